package launch

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/deploy"
	"infersweep/internal/launch/container"
	"infersweep/internal/launch/node"
	"infersweep/internal/launch/step"
)

// finish runs a task that ends by itself, with its output in the log of its
// name. Whatever its status, the process is over when finish returns.
func (s *Server) finish(ctx context.Context, task Task) (*watched, error) {
	file, err := os.Create(filepath.Join(s.logs, task.Name+".log"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	output, log := io.Pipe()
	process, err := s.watch(task, log)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", task.Name, err)
	}
	process.log = file.Name()
	defer context.AfterFunc(ctx, process.Stop)()
	for lines := bufio.NewReader(output); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		_, _ = file.WriteString(line) // a full disk stops the task too
		if remark, found := strings.CutPrefix(line, node.Remark); found && s.opts.Say != nil {
			s.opts.Say(process.node + ": " + strings.TrimSpace(remark))
		}
	}
	<-process.over
	return process, context.Cause(ctx)
}

// onEach runs a program outside any container on some of the deployment's nodes at once.
func (s *Server) onEach(ctx context.Context, nodes []int, name string, spec step.Spec, infrastructure bool) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		group.Go(func() error {
			process, err := s.finish(ctx, Task{Name: fmt.Sprintf("%s-%d", name, n), Nodes: []int{s.place(n)}, Copies: 1, Spec: spec})
			var fault *Fault
			switch {
			case errors.Is(err, context.DeadlineExceeded) && s.life.Err() == nil:
				fault = s.fault(process, "ran out of time")
			case err == nil && process.err != nil:
				fault = s.fault(process, "failed: "+process.err.Error())
			default:
				return err
			}
			fault.Infrastructure = fault.Infrastructure || infrastructure
			return fault
		})
	}
	return group.Wait()
}

func (s *Server) allNodes() []int {
	nodes := make([]int, s.deployment.Nodes)
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}

// setUpHosts comes before the nodes are examined, as it may be what brings their fabric up.
func (s *Server) setUpHosts() error {
	setup, nodes := s.opts.HostSetup, s.allNodes()
	if setup == nil {
		return nil
	}
	if setup.Workers {
		nodes = s.workerNodes()
	}
	ctx, cancel := context.WithTimeout(s.life, setup.Timeout)
	defer cancel()
	spec := step.Spec{Argv: []string{"bash", setup.Script}, Env: append(pairs(s.opts.Env), pairs(setup.Env)...), Dir: s.opts.Root}
	return s.onEach(ctx, nodes, "host-setup", spec, true)
}

func (s *Server) fetch(nodes []int, name string, what node.Fetch) error {
	request, err := json.Marshal(what)
	if err != nil {
		return err
	}
	return s.onEach(s.life, nodes, name, step.Spec{Argv: []string{s.opts.Self, "node", "--fetch", string(request)}, Env: pairs(s.opts.Env)}, false)
}

// fetchImages gets each image ready first, so that no probe's budget is spent on it.
func (s *Server) fetchImages() error {
	runtime, done := s.opts.Container.Runtime, map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(s.opts.Images)) {
		image, nodes := s.opts.Images[key], s.allNodes()
		switch squash := image.Squash; {
		case done[image.Source()] || squash == nil && !runtime.Pulls():
			continue
		case squash != nil && (squash.Import == container.Unchecked || squash.Import == container.OnSubmitHost):
			continue
		case squash != nil && squash.Import == container.OnOneNode:
			nodes = nodes[:1]
		}
		done[image.Source()] = true
		if err := s.fetch(nodes, fmt.Sprint("image", len(done)), node.Fetch{Runtime: runtime, Image: &image}); err != nil {
			return err
		}
	}
	return nil
}

// fetchModel keeps several workers from downloading one model side by side. The
// other nodes follow the first, and find nothing to do where the cache is shared.
func (s *Server) fetchModel() error {
	d, processes := s.deployment, 0
	for _, p := range d.Processes {
		if p.Role.IsWorker() {
			processes += p.Tasks
		}
	}
	if d.Model.Source != deploy.FromHub || s.opts.Model != "" || s.opts.HubCache == "" || processes < 2 {
		return nil
	}
	nodes, what := s.workerNodes(), node.Fetch{Model: d.Model.Ref, Cache: s.opts.HubCache}
	if err := s.fetch(nodes[:1], "model", what); err != nil {
		return err
	}
	return s.fetch(nodes[1:], "model", what)
}
