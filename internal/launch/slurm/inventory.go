package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"infersweep/internal/diag"
)

// Node is a machine of a partition.
type Node struct {
	Name      string
	State     string
	Reason    string // why it is out of service
	GPUs      int    // 0 where Slurm does not count them
	GPUType   string
	MemoryMiB int
}

// Partition is a queue and its machines.
type Partition struct {
	Name     string
	Default  bool
	Up       bool
	Longest  time.Duration // 0: no limit
	MaxNodes int           // of one job; 0: no limit
	Nodes    []Node
}

// Inventory is the cluster as sinfo shows it.
type Inventory []*Partition

// ReadInventory asks sinfo.
func ReadInventory(ctx context.Context) (Inventory, error) {
	rows, err := table(ctx, 9, "sinfo", "--noheader", "--all", "--Node", "--format=%P|%a|%l|%s|%N|%T|%G|%m|%E")
	return parseInventory(rows), err
}

// gpuResource matches gpu:4, gpu:h200:8 and the like, before any list of sockets.
var gpuResource = regexp.MustCompile(`(?:^|,)gpu:(?:([^:,(]+):)?(\d+)`)

func parseInventory(rows [][]string) Inventory {
	var inventory Inventory
	for _, f := range rows {
		name, isDefault := strings.CutSuffix(f[0], "*")
		p := inventory.Partition(name)
		if p == nil {
			// Whatever is no number here, such as "infinite", means no limit.
			p = &Partition{Name: name, Default: isDefault, Up: f[1] == "up"}
			p.Longest, _ = ParseDuration(f[2])
			p.MaxNodes, _ = strconv.Atoi(f[3][strings.LastIndex(f[3], "-")+1:])
			inventory = append(inventory, p)
		}
		node := Node{Name: f[4], State: f[5], Reason: f[8]}
		node.MemoryMiB, _ = strconv.Atoi(f[7])
		for _, match := range gpuResource.FindAllStringSubmatch(f[6], -1) {
			count, _ := strconv.Atoi(match[2])
			node.GPUs, node.GPUType = node.GPUs+count, match[1]
		}
		p.Nodes = append(p.Nodes, node)
	}
	return inventory
}

// Partition returns the partition of that name, or nil.
func (inv Inventory) Partition(name string) *Partition {
	if i := slices.IndexFunc(inv, func(p *Partition) bool { return p.Name == name }); i >= 0 {
		return inv[i]
	}
	return nil
}

// Unknown is the error for a name that is no partition's.
func (inv Inventory) Unknown(name string) error {
	var names []string
	for _, p := range inv {
		names = append(names, p.Name)
	}
	return fmt.Errorf("the cluster has no partition %q; %s", name, diag.Suggest(name, names))
}

// Broken reports whether the node takes no job until somebody sees to it.
func (n Node) Broken() bool {
	return slices.ContainsFunc([]string{"down", "drain", "fail", "inval"}, func(state string) bool { return strings.HasPrefix(n.State, state) })
}

func (n Node) String() string { return fmt.Sprintf("%s is %s (%s)", n.Name, n.State, n.Reason) }

// Broken returns those of the named nodes that are out of service.
func (inv Inventory) Broken(names []string) []Node {
	var broken []Node
	for _, p := range inv {
		for _, node := range p.Nodes {
			if node.Broken() && slices.Contains(names, node.Name) && !slices.Contains(broken, node) {
				broken = append(broken, node)
			}
		}
	}
	return broken
}

// Fit narrows a request to those of its partitions that can hold it, and to
// their time limit. Slurm itself lets a job that cannot fit wait for ever.
func (inv Inventory) Fit(r Request) (Request, error) {
	var fitting []string
	var refusals []error
	for _, name := range r.Partitions {
		p := inv.Partition(name)
		if p == nil {
			return r, inv.Unknown(name)
		}
		if err := p.holds(r); err != nil {
			refusals = append(refusals, err)
			continue
		}
		fitting, r.Longest = append(fitting, name), Shorter(r.Longest, p.Longest)
	}
	if fitting == nil {
		return r, errors.Join(refusals...)
	}
	r.Partitions, r.Limit = fitting, Shorter(r.Limit, r.Longest)
	return r, nil
}

// Shorter returns the stricter of two time limits, of which 0 is none.
func Shorter(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func (p *Partition) holds(r Request) error {
	const mostNamed = 5
	usable := 0
	var unusable []string
	for _, node := range p.Nodes {
		switch {
		case node.GPUs > 0 && node.GPUs < r.GPUs:
			unusable = append(unusable, fmt.Sprintf("%s has %d GPUs", node.Name, node.GPUs))
		case node.Broken():
			unusable = append(unusable, node.String())
		case slices.Contains(r.Exclude, node.Name):
			unusable = append(unusable, node.Name+" is excluded")
		default:
			usable++
		}
	}
	if len(unusable) > mostNamed {
		unusable = append(unusable[:mostNamed], fmt.Sprintf("and %d more", len(unusable)-mostNamed))
	}
	switch {
	case !p.Up:
		return fmt.Errorf("partition %s is not up", p.Name)
	case p.MaxNodes > 0 && r.Nodes > p.MaxNodes:
		return fmt.Errorf("it needs %d nodes, and partition %s gives a job at most %d", r.Nodes, p.Name, p.MaxNodes)
	case usable < r.Nodes:
		text := fmt.Sprintf("it needs %d nodes of %d GPUs, and partition %s has %d", r.Nodes, r.GPUs, p.Name, usable)
		return errors.New(strings.Join(append([]string{text}, unusable...), "; "))
	}
	return nil
}
