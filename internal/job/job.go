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
// failed and the rest go on, on a new server if the old one died. An error means
// that the remaining points were not tried: ctx ended, a server would not
// start, or files could not be written. emit may be called from any goroutine.
func Run(ctx context.Context, spec *Spec, nodes launch.Nodes, emit func(Event)) error {
	j := job{Spec: spec, nodes: nodes, emit: emit}
	for j.next < len(spec.Points) {
		if err := j.serve(ctx); err != nil {
			return err
		}
	}
	return nil
}

type job struct {
	*Spec
	nodes  launch.Nodes
	emit   func(Event)
	next   int // the first point that is not written yet
	starts int
	follow Follow // for a script that submits
	pace   pace
}

// serve measures points on one server for as long as it lives.
func (j *job) serve(ctx context.Context) error {
	began := time.Now()
	defer func() { j.emit(Event{Kind: Released, Seconds: time.Since(began).Seconds()}) }()
	if j.Deployment == nil {
		return j.measureAll(ctx, ctx, &target{url: j.BaseURL, hardware: j.Hardware})
	}

	if err := j.pace.admit(ctx, j.nodes, j.Points[j.next]); err != nil {
		return err
	}
	logs := j.nextLogs()
	j.emit(Event{Kind: Starting, Text: logs})
	if j.Deployment.Script != nil {
		return j.runScript(ctx, logs)
	}
	t := &target{model: j.Deployment.ServedModel, direct: true}
	server, err := launch.Start(ctx, j.Deployment, j.nodes, j.options(), logs, func(ctx context.Context, url string) error {
		t.url = url
		return t.prove(ctx, j.Points[j.next].Load.Chat)
	})
	if err != nil {
		return err
	}
	defer server.Stop()
	if err := cmp.Or(t.describe(j.Spec, server), server.SaveMetrics(ctx, logs)); err != nil {
		return err
	}
	j.emit(Event{Kind: Ready, Seconds: time.Since(began).Seconds()})
	return j.measureAll(ctx, server.Life(), t)
}

// options are the job's Launch, with its remarks turned into events.
func (j *job) options() launch.Options {
	options := j.Launch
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

// measureAll works through the points until life, which ends with ctx or with the server.
func (j *job) measureAll(ctx, life context.Context, t *target) error {
	for j.next < len(j.Points) {
		point := j.Points[j.next]
		point.Labels.Hardware = t.hardware
		if err := j.pace.admit(ctx, j.nodes, point); err != nil {
			return err
		}
		began := time.Now()
		raw, client, err := t.measure(life, point, func(e Event) {
			e.Point = j.next
			j.emit(e)
		})
		if raw == nil && ctx.Err() != nil {
			return ctx.Err()
		}
		var r result.Result
		if err == nil {
			r, err = result.New(point.Labels, raw)
		}
		if err != nil {
			r = result.NewFailed(point.Labels, err.Error())
		}
		if fault := t.death(life, r.Status != result.OK); fault != nil {
			r.Status, r.Reason = result.Failed, fault.Error()
		}
		t.annotate(&r, client)
		markForeign(&r, raw, "the recipe's own command")
		markProfiled(&r, t.traces)
		j.trace(&r, point)
		if t.launched != nil {
			if err := t.launched.SaveMetrics(life, j.PointDir(point)); err != nil {
				return err
			}
		}
		if err := result.WritePoint(j.PointDir(point), r, raw); err != nil {
			return err
		}
		j.emit(Event{Kind: Committed, Point: j.next})
		j.next++
		j.pace = paceOf(point, time.Since(began))
		if life.Err() != nil {
			return cmp.Or(ctx.Err(), infrastructureFault(life))
		}
	}
	return nil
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
