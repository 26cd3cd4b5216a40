package sweep

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"infersweep/internal/job"
	"infersweep/internal/launch/slurm"
)

// verdict is why a Slurm job left points undone, and what may be done about it.
type verdict struct {
	err       error
	again     bool     // another job may do better
	outOfTime bool     // so long as this one got somewhere
	blamed    []string // nodes to stay away from
}

// judge goes by the job's final state and its last word. That a job has left the queue proves nothing.
func (f *follower) judge() verdict {
	name, state := "Slurm job "+f.Job.ID, f.Job.State
	var broken, described []string
	for _, node := range f.Broken {
		broken, described = append(broken, node.Name), append(described, node.String())
	}
	switch {
	case state == slurm.Cancelled:
		return verdict{err: fmt.Errorf("%s was cancelled from outside", name)}
	case state == slurm.Timeout:
		return verdict{err: fmt.Errorf("%s reached its time limit", name), again: true, outOfTime: true}
	case state == slurm.Preempted:
		return infrastructure(nil, "%s was preempted on %s", name, f.Job.Nodes)
	case state == slurm.NodeFail || state == slurm.BootFail:
		return infrastructure(broken, "%s", strings.Join(append([]string{fmt.Sprintf("%s lost a node of %s", name, f.Job.Nodes)}, described...), "; "))
	case f.end != nil:
		return f.judgeEnd()
	case f.began:
		return verdict{err: fmt.Errorf("%s ended as %s on %s before it was done%s", name, state, f.Job.Nodes, f.lastLines())}
	case len(f.Hosts) == 0:
		return verdict{err: fmt.Errorf("%s left the queue as %s and wrote no event%s", name, state, f.lastLines())}
	case len(f.other) > 0:
		return infrastructure(f.Hosts[:1], "node %s cannot run infersweep%s", f.Hosts[0], f.lastLines())
	}
	return infrastructure(f.Hosts[:1], "%s", strings.Join(append(described, fmt.Sprintf(
		"node %s wrote nothing to %s: its disk is full, or it does not see the store, which must lie on a shared file system (--store)",
		f.Hosts[0], filepath.Join(f.dir, jobLog))), "; "))
}

func (f *follower) judgeEnd() verdict {
	switch text := f.end.Text; {
	case f.end.Node != "":
		return infrastructure([]string{f.end.Node}, "%s", text)
	case strings.HasPrefix(text, job.ErrOutOfTime.Error()):
		f.confirm()
		return verdict{err: errors.New(text), again: true, outOfTime: true}
	case text != "":
		return verdict{err: errors.New(text)}
	}
	return verdict{}
}

func infrastructure(blamed []string, format string, args ...any) verdict {
	return verdict{err: fmt.Errorf("%w: %s", job.ErrInfrastructure, fmt.Sprintf(format, args...)), again: true, blamed: blamed}
}

func (f *follower) lastLines() string {
	if len(f.other) == 0 {
		return ""
	}
	return "; " + filepath.Join(f.dir, jobLog) + " ends:\n  " + strings.Join(f.other, "\n  ")
}
