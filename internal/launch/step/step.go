// Package step runs one program so that nothing of it can outlive its owner.
//
// The owner starts "infersweep step", directly or through srun or a container
// runtime, writes a Spec to its standard input and keeps that pipe open. When
// the pipe closes, on purpose or because the owner died, the program and all
// its descendants are stopped. Arguments and variables travel in the Spec, so
// no shell or launcher rewrites them and no process list shows a secret. Secrets
// that the program prints are replaced by their names.
package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// The time between TERM and KILL. What a dead program leaves behind gets less,
// because its failure is reported only once all of it is gone.
const (
	grace         = 10 * time.Second
	leftoverGrace = time.Second
)

// notStarted is the exit status for a program that cannot start, as in a shell.
const notStarted = 127

// Arrived is the line that an announced step starts with.
const Arrived = "infersweep: the container is up"

// Spec is the program to run.
type Spec struct {
	Argv  []string `json:"argv"`
	Env   []string `json:"env,omitempty"`   // NAME=value, over the inherited variables
	Unset []string `json:"unset,omitempty"` // inherited variables to remove
	Dir   string   `json:"dir,omitempty"`
	// Announce has the step print Arrived first, which tells a launcher's failure from the program's.
	Announce bool `json:"announce,omitempty"`
	// HandBack names folders in which nothing is to be left that belongs to root.
	HandBack []string `json:"hand_back,omitempty"`
	// Hide holds secrets that reach the program in some other way than as its flags and variables.
	Hide Secrets `json:"hide,omitempty"`
}

// Main runs the Spec on in until the program exits, in closes or ctx ends. It
// returns the program's exit status: 128 plus the number for a signal. It takes
// over the process's environment and children, so it needs a process of its own.
func Main(ctx context.Context, in io.Reader) int {
	var spec Spec
	if err := json.NewDecoder(in).Decode(&spec); err != nil {
		fmt.Fprintln(os.Stderr, "infersweep: reading the step:", err)
		return notStarted
	}
	if spec.Announce {
		fmt.Println(Arrived)
	}
	for _, dir := range spec.HandBack {
		defer handBack(dir)
	}
	output, drain, err := spec.Secrets().pipe(os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "infersweep:", err)
		return notStarted
	}
	defer drain()
	cmd, err := start(spec, output)
	if err != nil {
		fmt.Fprintln(os.Stderr, "infersweep:", err)
		return notStarted
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, in) // an error, like the end, means that the owner is gone
	}()

	exited, allGone := reap(cmd.Process.Pid)
	var status syscall.WaitStatus
	select {
	case status = <-exited:
		if status.Signaled() {
			fmt.Fprintf(output, "infersweep: %s ended by signal: %v\n", cmd.Args[0], status.Signal())
		}
		stopAll(cmd.Process.Pid, leftoverGrace, allGone)
	case <-ctx.Done():
		stopAll(cmd.Process.Pid, grace, allGone)
		status = <-exited
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func start(spec Spec, output *os.File) (*exec.Cmd, error) {
	if len(spec.Argv) == 0 {
		return nil, errors.New("the step names no program")
	}
	// Set here rather than on the command, so that the Spec's PATH finds the program.
	var errs []error
	for _, name := range spec.Unset {
		errs = append(errs, os.Unsetenv(name))
	}
	for _, pair := range spec.Env {
		name, value, _ := strings.Cut(pair, "=")
		errs = append(errs, os.Setenv(name, value))
	}
	if err := errors.Join(append(errs, adoptOrphans())...); err != nil {
		return nil, err
	}
	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = spec.Dir, output, output
	cmd.SysProcAttr = childAttributes()
	return cmd, cmd.Start()
}

// reap waits for every child, adopted ones too. It sends the status of pid,
// and closes allGone when no child is left.
func reap(pid int) (exited <-chan syscall.WaitStatus, allGone <-chan struct{}) {
	statuses, gone := make(chan syscall.WaitStatus, 1), make(chan struct{})
	go func() {
		defer close(gone)
		for {
			var status syscall.WaitStatus
			switch child, err := syscall.Wait4(-1, &status, 0, nil); {
			case child == pid:
				statuses <- status
			case err != nil && !errors.Is(err, syscall.EINTR):
				return
			}
		}
	}()
	return statuses, gone
}

// stopAll asks everything below this process to end, and kills what is left
// after patience. Descendants become children as their parents die, so it looks
// for new ones until none is left.
func stopAll(group int, patience time.Duration, allGone <-chan struct{}) {
	deadline := time.Now().Add(patience)
	asked := map[int]bool{}
	for {
		for _, target := range append(straysOutside(group), -group) {
			// An error means that the target has just ended.
			if time.Now().After(deadline) {
				_ = syscall.Kill(target, syscall.SIGKILL)
			} else if !asked[target] {
				asked[target] = true
				_ = syscall.Kill(target, syscall.SIGTERM)
			}
		}
		select {
		case <-allGone:
			_ = syscall.Kill(-group, syscall.SIGKILL) // where orphans cannot be adopted
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}
