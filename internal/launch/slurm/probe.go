package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Survey is what a cluster's record needs to know of one partition.
type Survey struct {
	Cluster   string
	Partition string
	Others    []string // further partitions that have GPUs
	Node      Node     // one of the partition's most common kind
	Arch      string
	Accounts  []string // the user's, the default first; none where Slurm keeps no accounts
	Pyxis     bool
}

// Probe looks at a partition; without a name, at the default one if it has GPUs, and else at the one that has most.
func Probe(ctx context.Context, name string) (Survey, error) {
	inventory, err := ReadInventory(ctx)
	if err != nil {
		return Survey{}, err
	}
	p, err := inventory.choose(name)
	if err != nil {
		return Survey{}, err
	}
	s := Survey{Partition: p.Name, Node: p.usualNode()}
	for _, other := range inventory {
		if other != p && other.gpus() > 0 {
			s.Others = append(s.Others, other.Name)
		}
	}
	config, configErr := command(ctx, "", "scontrol", "show", "config")
	node, nodeErr := command(ctx, "", "scontrol", "show", "node", s.Node.Name)
	s.Cluster, s.Arch, s.Pyxis = setting(config, "ClusterName"), setting(node, "Arch"), HasPyxis(ctx)
	s.Accounts = accounts(ctx, s.Cluster, p.Name)
	if err := cmp.Or(configErr, nodeErr); err != nil || s.Arch != "" {
		return s, err
	}
	return s, fmt.Errorf("node %s has never told Slurm its architecture; probe again when it is up", s.Node.Name)
}

// HasPyxis reports whether srun takes that plug-in's options.
func HasPyxis(ctx context.Context) bool {
	_, err := command(ctx, "", "srun", "--container-image=none", "--version")
	return err == nil || !strings.Contains(err.Error(), "unrecognized option")
}

func setting(text, name string) string {
	if match := regexp.MustCompile(`\b` + name + ` *= *(\S+)`).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func (inv Inventory) choose(name string) (*Partition, error) {
	p := inv.Partition(name)
	switch {
	case name != "" && p == nil:
		return nil, inv.Unknown(name)
	case len(inv) == 0:
		return nil, errors.New("sinfo shows no partition")
	case name == "":
		p = slices.MaxFunc(inv, func(a, b *Partition) int { return cmp.Compare(a.gpus(), b.gpus()) })
		if i := slices.IndexFunc(inv, func(p *Partition) bool { return p.Default && p.gpus() > 0 }); i >= 0 {
			p = inv[i]
		}
	}
	if p.gpus() == 0 {
		return nil, fmt.Errorf("no GPUs are known to Slurm in partition %s", p.Name)
	}
	return p, nil
}

func (p *Partition) gpus() (total int) {
	for _, node := range p.Nodes {
		total += node.GPUs
	}
	return total
}

// usualNode is one of the kind that holds most of the partition's GPUs, in service if any is.
func (p *Partition) usualNode() (usual Node) {
	kind := func(n Node) string { return n.GPUType + ":" + strconv.Itoa(n.GPUs) }
	held := map[string]int{}
	for _, node := range p.Nodes {
		held[kind(node)] += node.GPUs
	}
	for _, node := range p.Nodes {
		if held[kind(node)] > held[kind(usual)] || kind(node) == kind(usual) && usual.Broken() {
			usual = node
		}
	}
	return usual
}

// accounts gives none where sacctmgr fails, as it does on a cluster without accounting.
func accounts(ctx context.Context, cluster, partition string) (names []string) {
	me, err := user.Current()
	if err != nil {
		return nil
	}
	show := func(args ...string) [][]string {
		rows, _ := table(ctx, 2, "sacctmgr", append([]string{"--noheader", "--parsable2", "show"}, args...)...)
		return rows
	}
	for _, row := range show("associations", "where", "users="+me.Username, "clusters="+cluster, "format=Account,Partition") {
		if (row[1] == "" || row[1] == partition) && !slices.Contains(names, row[0]) {
			names = append(names, row[0])
		}
	}
	for _, row := range show("user", me.Username, "format=User,DefaultAccount") {
		if i := slices.Index(names, row[1]); i > 0 {
			names[0], names[i] = names[i], names[0]
		}
	}
	return names
}
