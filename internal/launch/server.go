package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/launch/node"
)

// Server is a deployment whose processes are running.
type Server struct {
	*deploy.Bound
	// Hosts describes the deployment's nodes, in its order.
	Hosts []node.Report

	deployment *deploy.Deployment
	nodes      Nodes
	opts       Options
	logs       string
	scratch    string // on each node's own disk
	site       deploy.Site
	copy       folderCopy
	life       context.Context
	end        context.CancelCauseFunc
	holders    []*watched
	processes  []*watched // one for each command that has started
}

// Start runs a deployment stage by stage, with a log for each process in the
// folder logs, and returns when it is ready: its gate has passed, and so has
// prove, which should ask for one real completion. If it cannot get there, it
// leaves nothing running; the error is a *Fault where a process or node is to blame.
func Start(ctx context.Context, d *deploy.Deployment, nodes Nodes, opts Options, logs string, prove Proof) (*Server, error) {
	s, err := open(ctx, d, nodes, opts, logs)
	if err != nil {
		return nil, err
	}
	if err = s.startStages(); err == nil {
		err = s.awaitReady(prove)
	}
	return s.unless(err)
}

// open does all that comes before the deployment's first process.
func open(ctx context.Context, d *deploy.Deployment, nodes Nodes, opts Options, logs string) (*Server, error) {
	if have := len(nodes.Names()); have < d.Nodes {
		return nil, fmt.Errorf("%s needs %d nodes, and the job has %d", d.Name, d.Nodes, have)
	}
	if err := os.MkdirAll(logs, 0o777); err != nil {
		return nil, err
	}
	opts.GPUVariable = cmp.Or(opts.GPUVariable, "CUDA_VISIBLE_DEVICES")
	s := &Server{Bound: &deploy.Bound{}, deployment: d, nodes: nodes, opts: opts, logs: logs}
	s.scratch = filepath.Join(os.TempDir(), "infersweep-"+strings.ToLower(rand.Text()[:12]))
	s.life, s.end = context.WithCancelCause(ctx)
	for _, stage := range []func() error{s.setUpHosts, s.copyFolders, s.bind, s.fetchImages, s.fetchModel} {
		if err := stage(); err != nil {
			return s.unless(err)
		}
	}
	return s, nil
}

// unless returns the server if err is nil, and else stops it.
func (s *Server) unless(err error) (*Server, error) {
	if err == nil {
		return s, nil
	}
	err = cmp.Or(context.Cause(s.life), err)
	s.Stop()
	return nil, err
}

// copyFolders keeps scripts, and root in a container, from writing in the user's checkout.
func (s *Server) copyFolders() (err error) {
	folder, name := &s.opts.Root, Workspace
	if s.deployment.Script == nil {
		if folder, name = &s.opts.Configs, "configs"; *folder == "" || !s.opts.Container.Runtime.Wraps() {
			return nil
		}
	}
	s.copy, err = copyFolder(*folder, filepath.Join(s.logs, name))
	*folder = s.copy.dir
	return err
}

// Life ends with the context given to Start, or as soon as a process ends, even
// with status 0. Its cause is then a *Fault.
func (s *Server) Life() context.Context { return s.life }

// Stop ends every process and waits for them.
func (s *Server) Stop() {
	s.end(nil)
	stopAll(s.processes)
	stopAll(s.holders)
	s.copy.trim()
}

func (s *Server) place(n int) int { return Place(s.deployment, n) }

// Place maps one of a deployment's nodes to one of the job's, and back, such
// that the load client's node is the one where the job runs.
func Place(d *deploy.Deployment, n int) int {
	switch n {
	case d.ClientNode:
		return 0
	case 0:
		return d.ClientNode
	}
	return n
}

func (s *Server) bind() error {
	ports, err := s.claim(s.life)
	if err != nil {
		return err
	}
	site := deploy.Site{
		Ports: ports, GPUVariable: s.opts.GPUVariable, Model: s.opts.Weights(s.deployment), Logs: s.logs, Scratch: s.scratch,
		Root: s.opts.Root, Configs: s.opts.Configs, Wheels: s.opts.Wheels, Self: s.opts.Self, Job: filepath.Base(s.scratch),
	}
	if s.opts.Apart() {
		site.Listen = "0.0.0.0"
	}
	for _, host := range s.Hosts {
		site.Nodes = append(site.Nodes, deploy.Node{Name: host.Name, Address: host.Address, GPUs: host.Devices})
	}
	if s.deployment.Script != nil && s.opts.Container.Runtime.Wraps() {
		site.Root = workspaceAlias
	}
	bound, err := s.deployment.Bind(site)
	if err != nil {
		return err
	}
	s.Bound, s.site = bound, site
	for name, text := range s.Files {
		if err := os.WriteFile(filepath.Join(s.logs, name), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) startStages() error {
	probed := 0
	for i, command := range s.Commands {
		if err := s.startCommand(command); err != nil {
			return err
		}
		if i+1 < len(s.Commands) && s.Commands[i+1].Stage == command.Stage {
			continue
		}
		for ; probed <= i; probed++ {
			if err := s.awaitProbes(probed); err != nil {
				return err
			}
		}
	}
	return nil
}

// task is a command on the job's nodes.
func (s *Server) task(c deploy.Command) Task {
	task := s.opts.Task(s.deployment, c, Folders{Logs: s.logs, Scratch: s.scratch})
	task.Nodes = nil
	for _, n := range c.Nodes {
		task.Nodes = append(task.Nodes, s.place(n))
	}
	return task
}

func (s *Server) startCommand(c deploy.Command) error {
	log, err := os.Create(filepath.Join(s.logs, c.Name+".log"))
	if err != nil {
		return err
	}
	process, err := s.watch(s.task(c), log)
	if err != nil {
		return fmt.Errorf("starting %s: %w", c.Name, err)
	}
	process.log = log.Name()
	s.processes = append(s.processes, process)
	if !c.Optional {
		go s.failWhenOver(process)
	}
	return nil
}

// watched is a process that something is waiting for.
type watched struct {
	Process
	name, node, log string
	announces       bool
	over            chan struct{}
	err             error // set before over is closed
}

// watch starts a task, and closes log when it has ended.
func (s *Server) watch(task Task, log io.WriteCloser) (*watched, error) {
	process, err := s.nodes.Start(task, log)
	if err != nil {
		log.Close()
		return nil, err
	}
	w := &watched{Process: process, name: task.Name, node: s.nodes.Names()[task.Nodes[0]], announces: task.Announce, over: make(chan struct{})}
	go func() {
		defer close(w.over)
		defer log.Close()
		w.err = process.Wait()
	}()
	return w, nil
}

func (s *Server) failWhenOver(w *watched) {
	<-w.over
	if s.life.Err() != nil {
		return
	}
	if lost, ok := errors.AsType[*Fault](w.err); ok {
		s.end(lost) // of the node, not of this process
		return
	}
	reason := "exit status 0"
	if w.err != nil {
		reason = w.err.Error()
	}
	s.end(s.fault(w, "ended: "+reason))
}

func stopAll(processes []*watched) {
	processes = slices.DeleteFunc(slices.Clone(processes), func(w *watched) bool { return w == nil })
	for _, w := range processes {
		w.Stop()
	}
	for _, w := range processes {
		<-w.over
	}
}
