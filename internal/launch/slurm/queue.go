package slurm

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// State is a job's, as Slurm spells it.
type State string

// The states that are told apart. Forgotten is ours, for a job that Slurm no longer knows.
const (
	Pending   State = "PENDING"
	Running   State = "RUNNING"
	Completed State = "COMPLETED"
	Cancelled State = "CANCELLED"
	Failed    State = "FAILED"
	Timeout   State = "TIMEOUT"
	Preempted State = "PREEMPTED"
	NodeFail  State = "NODE_FAIL"
	BootFail  State = "BOOT_FAIL"
	Forgotten State = "FORGOTTEN"
)

// Final reports whether a job in this state is over and has left its nodes.
func (s State) Final() bool {
	return slices.Contains([]State{Completed, Cancelled, Failed, Timeout, Preempted, NodeFail, BootFail, Forgotten, "OUT_OF_MEMORY", "DEADLINE"}, s)
}

// Job is what Slurm says of a job.
type Job struct {
	ID     string        `json:"id"`
	State  State         `json:"state"`
	Ran    time.Duration `json:"ran_ns"`
	Nodes  string        `json:"nodes,omitempty"` // as a list such as n[1-3]
	Reason string        `json:"reason,omitempty"`
}

// Key picks out one job.
type Key string

// ByTag picks the job of a Batch. A tag, unlike an id, is never given to another job.
func ByTag(tag string) Key { return Key("--name=" + tag) }

// ByID picks a job that somebody else submitted.
func ByID(id string) Key { return Key("--jobs=" + id) }

// Find returns a job of this user's. The controller forgets one minutes after its end.
func Find(ctx context.Context, key Key) (Job, error) {
	rows, err := table(ctx, 5, "squeue", "--noheader", "--all", "--states=all", "--user="+strconv.Itoa(os.Getuid()), string(key), "--format=%i|%T|%M|%N|%r")
	if err != nil && strings.Contains(err.Error(), "Invalid job id") {
		err = nil
	}
	if len(rows) == 0 {
		return Job{State: Forgotten}, err
	}
	return readJob(rows[0]), nil
}

// Recall asks the accounts for a job that the controller has forgotten. Not every cluster keeps them.
func Recall(ctx context.Context, id string, key Key) Job {
	rows, _ := table(ctx, 5, "sacct", "--noheader", "--parsable2", "--allocations", "--jobs="+id, string(key), "--format=JobID,State,Elapsed,NodeList,Reason")
	if len(rows) > 0 {
		if job := readJob(rows[0]); job.State.Final() {
			return job
		}
	}
	return Job{ID: id, State: Forgotten}
}

func readJob(fields []string) Job {
	state, _, _ := strings.Cut(fields[1], " ") // CANCELLED by 1000
	ran, _ := ParseDuration(fields[2])         // INVALID, when clocks differ, counts as nothing
	return Job{ID: fields[0], State: State(state), Ran: ran, Nodes: fields[3], Reason: fields[4]}
}

// Interrupt sends TERM to a running job's program alone, so that it stops its steps in order.
func Interrupt(ctx context.Context, id string) error {
	_, err := command(ctx, "", "scancel", "--batch", "--signal=TERM", id)
	return err
}

// Cancel takes a job out of the queue, or has Slurm end all its processes.
func Cancel(ctx context.Context, id string) error {
	_, err := command(ctx, "", "scancel", id)
	return err
}
