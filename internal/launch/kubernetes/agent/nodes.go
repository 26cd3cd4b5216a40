package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/launch"
)

const (
	// claimPatience covers the moment between a container's start and its agent's listening.
	claimPatience = time.Minute
	// causePatience is how long the cluster has to say why a pod has gone silent.
	causePatience = 10 * time.Second
)

// Pod is one of a job's nodes.
type Pod struct {
	Name    string `json:"name"`
	Machine string `json:"machine"`
	// Agents gives an address for each task's name. The one for "" takes all other tasks.
	Agents map[string]string `json:"agents"`
}

func (p Pod) agent(task string) string { return cmp.Or(p.Agents[task], p.Agents[""]) }

// Nodes is the leader's end. It implements launch.Nodes between Claim and Release.
type Nodes struct {
	Self    string // the infersweep binary, in every pod
	KeyFile string
	Pods    []Pod
	// Env lies under each task's own variables.
	Env []string
	// Files returns what each pod of a task must have before it starts.
	Files func() ([]File, error)
	// Causes has a context for each pod, which ends once the cluster has told why the pod did.
	Causes []context.Context

	config *tls.Config
	claims []*call
}

// Claim makes every agent this process's own, and gives each pod the files.
func (n *Nodes) Claim(ctx context.Context, files []File) (err error) {
	if n.config, err = readKey(n.KeyFile); err != nil {
		return err
	}
	var group errgroup.Group
	claims := make([][]*call, len(n.Pods))
	for i, pod := range n.Pods {
		group.Go(func() error {
			for _, address := range slices.Compact(slices.Sorted(maps.Values(pod.Agents))) {
				req := request{Claim: true}
				if address == pod.agent("") {
					req.Files = files
				}
				c, err := n.claim(ctx, i, address, req)
				if err != nil {
					return err
				}
				claims[i] = append(claims[i], c)
			}
			return nil
		})
	}
	err = group.Wait()
	n.claims = slices.Concat(claims...)
	return err
}

func (n *Nodes) claim(ctx context.Context, pod int, address string, req request) (*call, error) {
	for deadline := time.Now().Add(claimPatience); ; time.Sleep(100 * time.Millisecond) {
		c, err := dial(ctx, n.config, address, req)
		switch {
		case err == nil:
			if err = c.outcome(io.Discard); err == nil {
				return c, nil
			}
			c.conn.Close()
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case time.Now().Before(deadline) && n.Causes[pod].Err() == nil:
			continue
		}
		return nil, n.explain(pod, err)
	}
}

// Release ends the agents, and with them the pods, which frees their GPUs.
func (n *Nodes) Release() {
	for _, c := range n.claims {
		c.conn.Close()
	}
}

// Names implements launch.Nodes.
func (n *Nodes) Names() []string {
	names := make([]string, len(n.Pods))
	for i, pod := range n.Pods {
		names[i] = pod.Machine
	}
	return names
}

// Start implements launch.Nodes.
func (n *Nodes) Start(task launch.Task, log io.Writer) (launch.Process, error) {
	files, err := n.Files()
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, pod := range task.Nodes {
		if err := n.send(pod, files); err != nil {
			return nil, n.explain(pod, err)
		}
		addresses = append(addresses, n.Pods[pod].agent(task.Name))
	}
	spec, first := task.Spec, task.Nodes[0]
	spec.Env = slices.Concat(n.Env, spec.Env)
	// A lone rank needs no launcher: MPI then makes a world of one.
	if task.Copies > 1 {
		if spec, err = mpirun(n.Self, n.KeyFile, addresses, task.Copies, spec); err != nil {
			return nil, err
		}
	}
	c, err := dial(n.Causes[first], n.config, addresses[0], request{Run: &spec})
	if err != nil {
		return nil, n.explain(first, err)
	}
	return process{n, first, c, log}, nil
}

// send has a pod's main agent write files, so that they all have one owner.
func (n *Nodes) send(pod int, files []File) error {
	if len(files) == 0 {
		return nil
	}
	c, err := dial(n.Causes[pod], n.config, n.Pods[pod].agent(""), request{Files: files})
	if err != nil {
		return err
	}
	defer c.conn.Close()
	return c.outcome(io.Discard)
}

// explain turns a broken connection into the fault of a pod, with the cluster's reason if it gives one.
func (n *Nodes) explain(pod int, err error) error {
	if !errors.Is(err, errBroken) {
		return err
	}
	select {
	case <-n.Causes[pod].Done():
		err = context.Cause(n.Causes[pod])
	case <-time.After(causePatience):
	}
	return &launch.Fault{Node: n.Pods[pod].Machine, Reason: fmt.Sprintf("pod %s: %v", n.Pods[pod].Name, err), Infrastructure: true}
}

type process struct {
	nodes *Nodes
	pod   int
	call  *call
	log   io.Writer
}

func (p process) Stop() { p.call.stop() }

func (p process) Wait() error {
	defer p.call.conn.Close()
	defer context.AfterFunc(p.nodes.Causes[p.pod], func() { p.call.conn.Close() })()
	return p.nodes.explain(p.pod, p.call.outcome(p.log))
}
