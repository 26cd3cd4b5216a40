package launch

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/deploy"
	"infersweep/internal/launch/node"
	"infersweep/internal/launch/step"
	"infersweep/internal/recipe"
)

// Ports come from below the range that the kernel and Kubernetes hand out.
// They are drawn at random: a well-known one may be taken by another server
// between our check and our engine's start, and then answer in its place.
const (
	firstPort    = 10000
	lastPort     = 29999
	portAttempts = 8
)

// claim has every node describe itself and hold free ports, and returns the first
// number of each of the deployment's ports.
func (s *Server) claim(ctx context.Context) ([]int, error) {
	for attempt := 1; ; attempt++ {
		ports, byNode := drawPorts(s.deployment)
		s.Hosts = make([]node.Report, s.deployment.Nodes)
		holders := make([]*watched, s.deployment.Nodes)
		var group errgroup.Group
		for i := range s.Hosts {
			group.Go(func() (err error) {
				holders[i], s.Hosts[i], err = s.hold(ctx, i, byNode[i])
				return err
			})
		}
		err := group.Wait()
		busy := slices.IndexFunc(s.Hosts, func(r node.Report) bool { return r.BusyPort != 0 })
		if err == nil && busy < 0 {
			s.holders = holders
			for _, holder := range holders {
				go s.failWhenOver(holder)
			}
			return ports, nil
		}
		stopAll(holders)
		if err != nil {
			return nil, err
		}
		if attempt == portAttempts {
			return nil, s.nodeFault(busy, fmt.Sprintf("no free ports after %d tries; the last one taken was %d", attempt, s.Hosts[busy].BusyPort))
		}
	}
}

// drawPorts lays the deployment's ports out from a random base, so that none
// collide on a node; one that the recipe fixes keeps its number. It returns the first number of each, and all those of each node.
func drawPorts(d *deploy.Deployment) (first []int, byNode [][]int) {
	next := make([]int, d.Nodes)
	for _, port := range d.Ports {
		offset := 0
		for _, n := range port.Nodes {
			offset = max(offset, next[n])
		}
		for _, n := range port.Nodes {
			next[n] = offset + port.Count
		}
		first = append(first, offset)
	}
	base := firstPort + rand.N(max(1, lastPort-firstPort-slices.Max(next)))
	byNode = make([][]int, d.Nodes)
	for i, port := range d.Ports {
		if first[i] += base; port.Fixed {
			first[i] = port.Preferred
		}
		for _, n := range port.Nodes {
			for k := range port.Count {
				byNode[n] = append(byNode[n], first[i]+k)
			}
		}
	}
	return first, byNode
}

// hold starts "infersweep node" on one of the deployment's nodes and reads its report.
func (s *Server) hold(ctx context.Context, n int, ports []int) (*watched, node.Report, error) {
	req := node.Request{Ports: ports, Scratch: s.scratch, Reachable: s.deployment.Nodes > 1 || s.opts.Apart(), Interface: s.opts.Interface}
	if s.needsGPUs(n) > 0 {
		req.GPUVariable, req.Weights = s.opts.GPUVariable, s.opts.Weights(s.deployment)
	}
	if workers := s.workerNodes(); len(workers) > 1 && slices.Contains(workers, n) {
		req.Fabric = s.opts.Fabric
	}
	if s.opts.Container.Runtime.Wraps() {
		req.Folders = slices.DeleteFunc([]string{s.opts.HubCache, s.opts.Wheels}, func(dir string) bool { return dir == "" })
	}
	request, err := json.Marshal(req)
	if err != nil {
		return nil, node.Report{}, err
	}
	output, log := io.Pipe()
	task := Task{Name: "node", Nodes: []int{s.place(n)}, Copies: 1, Spec: step.Spec{Argv: []string{s.opts.Self, "node", string(request)}}}
	holder, err := s.watch(task, log)
	if err != nil {
		return nil, node.Report{}, s.nodeFault(n, err.Error())
	}
	defer context.AfterFunc(ctx, holder.Stop)()
	defer func() {
		go func() { _, _ = io.Copy(io.Discard, output) }() // or the launcher could block on its next line
	}()

	var other []string // what the launcher says
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var report node.Report
		switch {
		case json.Unmarshal(lines.Bytes(), &report) != nil:
			other = append(other, lines.Text())
		case report.Error != "":
			return holder, report, s.nodeFault(n, report.Error)
		case len(report.GPUs) > 0 && len(report.GPUs) < s.needsGPUs(n):
			return holder, report, s.nodeFault(n, fmt.Sprintf("the deployment needs %d GPUs here, and %d are in reach", s.needsGPUs(n), len(report.GPUs)))
		default:
			return holder, report, nil
		}
	}
	return holder, node.Report{}, cmp.Or(ctx.Err(), s.nodeFault(n, "infersweep cannot run there: "+strings.Join(other, "\n")))
}

// needsGPUs is the number of GPUs that one of the deployment's nodes must have.
func (s *Server) needsGPUs(n int) int {
	need := 0
	for _, p := range s.deployment.Processes {
		if len(p.GPUs) > 0 && slices.Contains(p.Nodes, n) && s.deployment.Engine != recipe.Sim {
			need = max(need, slices.Max(p.GPUs)+1)
		}
	}
	return need
}

// workerNodes lists the deployment's nodes that have GPUs in use.
func (s *Server) workerNodes() (nodes []int) {
	for _, p := range s.deployment.Processes {
		if p.Role.IsWorker() || p.Role == deploy.BashScript {
			nodes = append(nodes, p.Nodes...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}

// Fabric names what joins the workers' nodes.
func (s *Server) Fabric() string {
	var hosts []node.Report
	for _, n := range s.workerNodes() {
		hosts = append(hosts, s.Hosts[n])
	}
	return node.CommonFabric(hosts)
}

func (s *Server) nodeFault(n int, reason string) error {
	return &Fault{Node: s.nodes.Names()[s.place(n)], Reason: reason, Infrastructure: true}
}
