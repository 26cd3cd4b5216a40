package sweep

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"infersweep/internal/job"
	"infersweep/internal/launch/slurm"
	"infersweep/internal/result"
)

const (
	// logInterval is the time between looks at a job's log.
	logInterval = 100 * time.Millisecond
	// logPatience is as long as NFS caches what it knows of a file.
	logPatience = time.Minute
	// The controller serves the whole cluster, so it is asked less and less often, down to this.
	slowestQuery = 10 * time.Second
	// A job that is told to stop has stopPatience to do so in order, before Slurm is told to end it.
	stopPatience = 20 * time.Second
	// cancelPatience bounds the wait for a cancelled job to leave its nodes.
	cancelPatience = 3 * time.Minute
)

// follower watches one submission through its log and the queue.
type follower struct {
	*submission
	spec *job.Spec
	emit func(job.Event)

	read     int64      // bytes of the log
	other    []string   // the last of its lines that are no events
	began    bool       // it holds an event
	serving  bool       // a server has started and not released its GPUs
	released float64    // seconds
	end      *job.Event // the job's last word
	done     []int      // points that need no other try
	// doubtful is a failed point, held back until it is known that no node was to blame.
	doubtful []int
}

// follow returns when the job is over, or on a hang-up. If ctx ends otherwise, it cancels the job.
func (f *follower) follow(ctx context.Context) error {
	over := f.Job.State.Final() || f.watch(ctx)
	if !over && errors.Is(context.Cause(ctx), ErrHangUp) {
		return ErrHangUp
	}
	if !over {
		f.cancel(context.WithoutCancel(ctx))
	}
	// A job that went well has had its last word, which a shared file system may be slow to show.
	deadline := time.Now().Add(logPatience)
	for f.readLog(); f.Job.State == slurm.Completed && f.end == nil && ctx.Err() == nil && time.Now().Before(deadline); f.readLog() {
		time.Sleep(logInterval)
	}
	if f.serving {
		f.emit(job.Event{Kind: job.Released, Seconds: max(0, f.Job.Ran.Seconds()-f.released)})
	}
	return cmp.Or(ctx.Err(), f.save())
}

// watch reports whether the job came to its end before ctx did.
func (f *follower) watch(ctx context.Context) bool {
	var due time.Time
	for pause := logInterval; ctx.Err() == nil; {
		ended := f.end != nil
		if f.readLog(); f.end != nil && !ended {
			due, pause = time.Time{}, logInterval
		}
		if time.Now().After(due) {
			if f.query(ctx); f.Job.State.Final() {
				return true
			}
			due, pause = time.Now().Add(pause), min(pause*5/4, slowestQuery)
		}
		select {
		case <-ctx.Done():
		case <-time.After(logInterval):
		}
	}
	return false
}

// query brings Job up to date. A controller that does not answer ends no job.
func (f *follower) query(ctx context.Context) {
	key := slurm.ByTag(f.Tag)
	if f.Tag == "" {
		key = slurm.ByID(f.Job.ID)
	}
	found, err := slurm.Find(ctx, key)
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		f.emit(job.Event{Kind: job.Note, Text: fmt.Sprintf("%v; asking again", err)})
		return
	case found.State == slurm.Forgotten:
		found = slurm.Recall(ctx, f.Job.ID, key)
	case found.State == slurm.Pending && found.Reason != "None":
		f.emit(job.Event{Kind: job.Waiting, Text: fmt.Sprintf("Slurm job %s is pending: %s", found.ID, found.Reason)})
	}
	found.Nodes, found.Ran = cmp.Or(found.Nodes, f.Job.Nodes), max(found.Ran, f.Job.Ran)
	if found.State.Final() && found.State != slurm.Completed && found.Nodes != "" {
		// Without these, a fault is only described less well.
		f.Hosts, _ = slurm.Hostnames(ctx, found.Nodes)
		inventory, _ := slurm.ReadInventory(ctx)
		f.Broken = inventory.Broken(f.Hosts)
	}
	f.Job = found
}

// cancel ends this one job, and waits until it has left its nodes.
func (f *follower) cancel(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, cancelPatience)
	defer stop()
	watchFor := func(patience time.Duration) {
		ctx, stop := context.WithTimeout(ctx, patience)
		defer stop()
		f.watch(ctx)
	}
	if f.query(ctx); f.Job.State == slurm.Running && f.Tag != "" && slurm.Interrupt(ctx, f.Job.ID) == nil {
		watchFor(stopPatience)
	}
	for !f.Job.State.Final() && ctx.Err() == nil {
		_ = slurm.Cancel(ctx, f.Job.ID) // the queue shows whether it worked
		watchFor(slowestQuery)
	}
	if !f.Job.State.Final() {
		f.emit(job.Event{Kind: job.Note, Text: fmt.Sprintf("Slurm job %s has not ended after %v; see to it with scancel %[1]s", f.Job.ID, cancelPatience)})
	}
}

// readLog takes in the log's new lines. It opens the file each time, which is
// what makes NFS show another machine's writes.
func (f *follower) readLog() {
	const mostOther = 10
	file, err := os.Open(filepath.Join(f.dir, jobLog))
	if err != nil {
		return // the verdict says that the job wrote nothing
	}
	defer file.Close()
	part := f.part(f.spec)
	for lines := bufio.NewReader(io.NewSectionReader(file, f.read, 1<<62)); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return // half a line is read again
		}
		f.read += int64(len(line))
		if e, ok := job.ParseEvent(part, line); ok {
			e.Point = f.Points[e.Point]
			f.take(e)
		} else {
			f.other = append(f.other[max(0, len(f.other)-mostOther+1):], strings.TrimSpace(line))
		}
	}
}

func (f *follower) take(e job.Event) {
	f.began = true
	switch e.Kind {
	case job.Starting, job.Loading:
		f.serving = true
		f.confirm()
	case job.Released:
		f.serving, f.released = false, f.released+e.Seconds
	case job.Skipped:
		f.confirm()
		f.done = append(f.done, e.Point)
	case job.Ended:
		f.end = &e
		return
	case job.Committed:
		if r, err := result.ReadPoint(f.spec.PointDir(f.spec.Points[e.Point])); err == nil && r.Status != result.OK && r.Status != result.Profiled {
			f.doubtful = append(f.doubtful, e.Point)
			return
		}
		f.done = append(f.done, e.Point)
	}
	f.emit(e)
}

// confirm lets the failures stand that the job has gone on from.
func (f *follower) confirm() {
	for _, point := range f.doubtful {
		f.done = append(f.done, point)
		f.emit(job.Event{Kind: job.Committed, Point: point})
	}
	f.doubtful = nil
}
