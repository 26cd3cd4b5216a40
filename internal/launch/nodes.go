// Package launch starts, watches and stops the processes of a Deployment, on
// whatever machines a job holds.
package launch

import (
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"syscall"

	"infersweep/internal/launch/container"
	"infersweep/internal/launch/step"
)

// Nodes are the machines that a job holds.
type Nodes interface {
	// Names lists them. The job itself runs on the first.
	Names() []string
	// Start begins a task and sends its output to log.
	Start(task Task, log io.Writer) (Process, error)
}

// Task is one program on one node, or an MPI program over several.
type Task struct {
	Name   string
	Nodes  []int // indices into Names
	Copies int   // over all its nodes
	MPI    string
	// Srun holds the recipe's options for the task's step. An empty value is a bare flag.
	Srun map[string]string
	// Container leads to "infersweep step": its SrunOptions, and then its Step.
	Container container.Container
	step.Spec
}

// Process is a task that has started.
type Process interface {
	// Wait returns once the task and everything it started have ended.
	Wait() error
	// Stop asks for that, and returns at once.
	Stop()
}

// Local is the machine that infersweep runs on.
type Local struct {
	Self string // the infersweep binary
}

// Names implements Nodes.
func (Local) Names() []string { return []string{"localhost"} }

// Start implements Nodes.
func (l Local) Start(task Task, log io.Writer) (Process, error) {
	words := task.Container.Step(l.Self)
	return StartStep(exec.Command(words[0], words[1:]...), task.Spec, log)
}

// StartStep starts cmd, which must lead to "infersweep step", and hands it spec.
func StartStep(cmd *exec.Cmd, spec step.Spec, log io.Writer) (Process, error) {
	cmd.Stdout, cmd.Stderr = log, log
	// Out of the terminal's reach: on Ctrl-C the job stops its load first, and
	// so never takes the server's end for a fault.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// A launcher that fails before it reads says why in its log and its status.
	if err := json.NewEncoder(lifeline).Encode(spec); err != nil && !errors.Is(err, syscall.EPIPE) {
		return nil, errors.Join(err, lifeline.Close(), cmd.Wait())
	}
	return stepProcess{cmd, lifeline}, nil
}

type stepProcess struct {
	*exec.Cmd
	lifeline io.Closer
}

func (p stepProcess) Stop() { _ = p.lifeline.Close() } // an error means that it is closed already
