package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"infersweep/internal/launch"
	"infersweep/internal/result"
)

// deathNotice is how long the end of a server's process may take to be seen,
// after its requests have begun to fail.
const deathNotice = 2 * time.Second

// Run measures the job's points in order. A point that fails is written as
// failed and the rest go on, on a new server if the old one died or has stopped
// answering, except those that are sure to run out of memory too. An error means
// that the remaining points were not tried: ctx ended, a server would not start, a
// machine failed, or files could not be written. emit may be called from any goroutine.
func Run(ctx context.Context, spec *Spec, nodes launch.Nodes, emit func(Event)) error {
	j := searching(spec, nodes, emit)
	for j.next < len(j.Points) {
		if err := j.serve(ctx); err != nil {
			return err
		}
	}
	return nil
}

type job struct {
	*Spec
	nodes     launch.Nodes
	emit      func(Event)
	next      int // the first point that is not written yet
	starts    int
	follow    Follow // for a script that submits
	pace      pace
	overloads []result.Result
}

// serve measures points on one server for as long as it lives.
func (j *job) serve(ctx context.Context) error {
	began := time.Now()
	defer func() { j.emit(Event{Kind: Released, Seconds: time.Since(began).Seconds()}) }()
	first, on := j.Points[j.next], j.current()
	if on.Deployment == nil {
		return j.measureAll(ctx, ctx, &target{url: j.BaseURL, hardware: j.Hardware})
	}

	if err := j.pace.admit(ctx, j.nodes, first); err != nil {
		return err
	}
	recordings, err := j.readTraces(ctx, first)
	if err != nil {
		return err
	}
	logs := j.nextLogs()
	j.emit(Event{Kind: Starting, Text: logs})
	if j.follow != nil {
		return j.submit(ctx, logs)
	}
	if on.Deployment.Script != nil {
		return j.runScript(ctx, logs)
	}
	t := &target{model: on.Deployment.ServedModel, direct: true, recordings: recordings}
	end := j.next + 1
	for end < len(j.Points) && !j.Starts(end) {
		end++
	}
	finishBuilding := buildAhead(ctx, on, j.Points[j.next:end])
	server, err := launch.Start(ctx, on.Deployment, j.nodes, j.options(), logs, func(ctx context.Context, url string) error {
		t.url = url
		return t.prove(ctx, first.Load.Chat)
	})
	t.ahead, t.startup = finishBuilding(), time.Since(began).Seconds()
	defer func() {
		for _, unused := range t.ahead {
			unused.Close()
		}
	}()
	if err != nil {
		return err
	}
	defer server.Stop()
	if err := cmp.Or(t.describe(on, server), server.SaveMetrics(ctx, logs)); err != nil {
		return err
	}
	j.emit(Event{Kind: Ready, Seconds: t.startup})
	return j.measureAll(ctx, server.Life(), t)
}

// current is the part of the job that the next point runs on.
func (j *job) current() *Spec { return j.For(j.Points[j.next]) }

// options are the current Launch, with its remarks turned into events.
func (j *job) options() launch.Options {
	options := j.current().Launch
	options.Say = func(text string) { j.emit(Event{Kind: Note, Text: text}) }
	return options
}

// nextLogs names a folder for a server's logs, past those of an earlier try on other nodes.
func (j *job) nextLogs() string {
	for {
		j.starts++
		logs := filepath.Join(j.Dir, fmt.Sprintf("server-%d", j.starts))
		if _, err := os.Stat(logs); err != nil {
			return logs
		}
	}
}

// measureAll works through one server's points until life, which ends with ctx or with that server.
func (j *job) measureAll(ctx, life context.Context, t *target) error {
	for on, first := j.current(), j.next; j.next == first || j.staysUp(on); {
		r, err := j.measureNext(ctx, life, t)
		if err != nil {
			return err
		}
		j.emit(Event{Kind: Committed, Point: j.next})
		point := j.Points[j.next]
		if j.next++; r.Blame == result.BlameOverload {
			j.overloads = append(j.overloads, r)
		}
		j.skipOverloading()
		j.learn(ctx, point, r)
		if life.Err() != nil || r.Status == result.Failed && j.wedged(life, t, on) {
			return cmp.Or(ctx.Err(), infrastructureFault(life))
		}
	}
	return nil
}

// staysUp reports whether there is a next point, and the server of on that is up is the one for it.
func (j *job) staysUp(on *Spec) bool {
	return j.next < len(j.Points) && j.current() == on && !j.Starts(j.next)
}

// measureNext measures the next point and writes it, unless ctx or the machine
// cut it short before there was anything to keep.
func (j *job) measureNext(ctx, life context.Context, t *target) (r result.Result, err error) {
	point := j.Points[j.next]
	point.Labels.Hardware = t.hardware
	if err := j.pace.admit(ctx, j.nodes, point); err != nil {
		return r, err
	}
	began := time.Now()
	raw, client, err := t.measure(life, point, func(e Event) {
		e.Point = j.next
		j.emit(e)
	})
	took := time.Since(began)
	if raw == (figures{}) && ctx.Err() != nil {
		return r, ctx.Err()
	}
	if err == nil {
		r, err = raw.result(point.Labels)
	}
	if err != nil {
		r = result.NewFailed(point.Labels, err.Error())
	}
	switch fault := t.death(life, r.Status != result.OK); {
	case fault != nil && fault.Infrastructure:
		return r, fault
	case fault != nil && fault.OutOfMemory:
		r.Status, r.Reason, r.Blame = result.Failed, fault.Error(), result.BlameOverload
	case fault != nil:
		r.Status, r.Reason, r.Blame = result.Failed, fault.Error(), result.BlameRecipe
	case r.Status == result.Failed:
		r.Blame = result.BlameRecipe
	}
	r.Took, j.pace = took.Seconds(), paceOf(point, took)
	t.annotate(&r, client)
	markForeign(&r, raw, "the recipe's own command")
	markProfiled(&r, t.traces)
	j.trace(&r, point)
	if t.launched != nil {
		if err := t.launched.SaveMetrics(life, j.PointDir(point)); err != nil {
			return r, err
		}
	}
	return r, result.WritePoint(j.PointDir(point), r, raw.bench)
}

// skipOverloading passes over the next points for as long as they ask more of their server than it has already failed at.
func (j *job) skipOverloading() {
	for ; j.next < len(j.Points); j.next++ {
		why := j.Overloading(j.overloads, j.Points[j.next])
		if why == "" {
			return
		}
		j.emit(Event{Kind: Skipped, Point: j.next, Text: why})
	}
}

// death returns the fault that ended the server, if one has. With suspect it
// allows time for that to be noticed, since a log's end says more than a broken connection.
func (t *target) death(life context.Context, suspect bool) *launch.Fault {
	if suspect && t.launched != nil {
		select {
		case <-life.Done():
		case <-time.After(deathNotice):
		}
	}
	fault, _ := errors.AsType[*launch.Fault](context.Cause(life))
	return fault
}

// infrastructureFault is the cause of a server's end if no new one should be tried on its nodes.
func infrastructureFault(life context.Context) error {
	if fault, ok := errors.AsType[*launch.Fault](context.Cause(life)); ok && fault.Infrastructure {
		return fault
	}
	return nil
}
