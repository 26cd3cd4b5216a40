package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"infersweep/internal/launch"
)

const (
	// stopPatience is how long srun may outlast its step's own patience, as it does when a node hangs.
	stopPatience = 30 * time.Second
	// signalSpread is how much sooner than the job a step may hear that Slurm is ending them all.
	signalSpread = 500 * time.Millisecond
)

// Allocation is the nodes of the Slurm job that this process runs in. It implements launch.Nodes.
type Allocation struct {
	ID    string
	opts  launch.Options
	names []string
	over  <-chan struct{}
}

// Enter finds the job from the variables that Slurm gives a batch script.
// ctx must end when the job is told to.
func Enter(ctx context.Context, opts launch.Options) (*Allocation, error) {
	a := &Allocation{ID: os.Getenv("SLURM_JOB_ID"), opts: opts, over: ctx.Done()}
	if a.ID == "" {
		return nil, errors.New("this is no Slurm job: SLURM_JOB_ID is not set")
	}
	var err error
	a.names, err = Hostnames(ctx, os.Getenv("SLURM_JOB_NODELIST"))
	if here := slices.Index(a.names, os.Getenv("SLURMD_NODENAME")); here > 0 {
		a.names[0], a.names[here] = a.names[here], a.names[0]
	}
	return a, err
}

// Names implements launch.Nodes.
func (a *Allocation) Names() []string { return a.names }

// TimeLeft asks Slurm each time, since an operator may extend a job.
func (a *Allocation) TimeLeft(ctx context.Context) (left time.Duration, limited bool) {
	out, _ := command(ctx, "", "squeue", "--noheader", "--jobs="+a.ID, "--format=%L")
	left, _ = ParseDuration(strings.TrimSpace(out)) // an unknown limit holds nothing back
	return left, left > 0
}

// Start implements launch.Nodes.
func (a *Allocation) Start(task launch.Task, log io.Writer) (launch.Process, error) {
	cmd := exec.Command("srun", append([]string{"--jobid=" + a.ID}, StepArgs(task, a.names, a.opts)...)...)
	process, err := launch.StartStep(cmd, task.Spec, log)
	if err != nil {
		return nil, err
	}
	stopped, stop := context.WithCancel(context.Background())
	return &stepProcess{Process: process, srun: cmd, jobOver: a.over, stopped: stopped.Done(), stop: stop}, nil
}

// StepArgs are srun's for a task of a job that holds the named nodes.
func StepArgs(task launch.Task, names []string, opts launch.Options) []string {
	each := task.Copies / len(task.Nodes)
	var hosts []string
	for _, n := range task.Nodes {
		hosts = append(hosts, slices.Repeat([]string{names[n]}, each)...)
	}
	options := []string{
		"--job-name=" + task.Name, "--overlap", "--kill-on-bad-exit=1", "--export=ALL",
		fmt.Sprintf("--ntasks=%d", task.Copies), fmt.Sprintf("--ntasks-per-node=%d", each), "--nodelist=" + strings.Join(hosts, ","),
	}
	if task.MPI == "" {
		options = append(options, "--nodes=1", "--mpi=none")
	} else {
		// Any other distribution would put rank 0 on the node that Slurm sorts first.
		options = append(options, "--distribution=arbitrary", "--mpi="+task.MPI, "--oversubscribe", "--cpu-bind=none")
	}
	pyxis := task.Container.SrunOptions()
	cluster := slices.DeleteFunc(slices.Clone(opts.SrunArgs), func(arg string) bool { return pyxis == nil && strings.Contains(arg, "-container-") })
	return slices.Concat(options, pyxis, cluster, Options(task.Srun), task.Container.Step(opts.Self))
}

type stepProcess struct {
	launch.Process
	srun             *exec.Cmd
	jobOver, stopped <-chan struct{}
	stop             func()
}

func (p *stepProcess) Stop() {
	p.stop()
	p.Process.Stop()
	time.AfterFunc(stopPatience, func() { _ = p.srun.Process.Kill() }) // an error means that it has ended
}

// Wait holds back the news of a step that a signal ended, so that the job's
// own end is never taken for a fault of the server.
func (p *stepProcess) Wait() error {
	err := p.Process.Wait()
	if status := p.srun.ProcessState.ExitCode(); status <= 0 || status > 128 {
		select {
		case <-p.jobOver:
		case <-p.stopped:
		case <-time.After(signalSpread):
		}
	}
	return err
}
