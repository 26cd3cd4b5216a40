package sweep

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"infersweep/internal/job"
	"infersweep/internal/result"
	"infersweep/internal/store"
)

// intake takes in what one job does. Its methods need the sweep's lock.
type intake struct {
	*sweep
	spec     *job.Spec
	ended    map[int]bool // by point
	attempts int          // that are recorded
	blame    result.Blame // for the first point that failed
	err      error        // the store's
}

// follow runs one job and stores each of its points. Its error is the store's:
// there is no use in measuring what cannot be kept.
func (s *sweep) follow(spec *job.Spec) error {
	s.mu.Lock()
	spec = s.searcher.equip(spec)
	in := &intake{sweep: s, spec: spec, ended: map[int]bool{}}
	ctx, release := s.guard.admit(in)
	s.mu.Unlock()
	running, stop := context.WithCancel(ctx)
	defer stop()
	var jobErr error
	// A job that an earlier process left in the queue must be seen to, if only to cancel it.
	started := wasSubmitted(spec) || ctx.Err() == nil && !in.skipIfOverloading()
	if started {
		jobErr = s.site.Run(running, spec, func(e job.Event) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if in.hear(ctx, e); in.err != nil {
				stop()
			}
		})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	defer release()
	if errors.Is(jobErr, ErrHangUp) {
		s.summary.Detached = true
		return in.err
	}
	cutShort := context.Cause(ctx) // before this job's own failures can end ctx
	for i := range in.spec.Points {
		in.settle(ctx, i, cutShort, jobErr)
	}
	s.searcher.refund(spec)
	if started && (cutShort == nil || in.blame != "") {
		in.recordAttempt(ctx, in.blame)
	}
	return in.err
}

// skipIfOverloading skips a job whose every point is known to overload its server.
func (in *intake) skipIfOverloading() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	var reasons []string
	for _, point := range in.spec.Points {
		why := in.spec.Overloading(in.overloads, point)
		if why == "" {
			return false
		}
		reasons = append(reasons, why)
	}
	for i, why := range reasons {
		in.skip(i, why)
	}
	return true
}

func (in *intake) hear(ctx context.Context, e job.Event) {
	if e.Extra != nil {
		e = in.adopt(e)
	}
	switch e.Kind {
	case job.Skipped:
		in.skip(e.Point, e.Text)
		return
	case job.Starting:
		in.summary.ServerStarts++
	case job.Released:
		in.summary.GPUSeconds += e.Seconds * float64(in.spec.GPUs())
	case job.Retrying:
		in.recordAttempt(ctx, result.BlameInfrastructure)
	}
	in.observer.Happened(in.spec, e)
	// Another node's file may not be visible yet; it is then taken at the end.
	if e.Kind == job.Committed {
		in.take(ctx, e.Point)
	}
}

func (in *intake) skip(point int, why string) {
	if !in.ended[point] {
		in.ended[point] = true
		in.summary.Points.Skipped++
		in.observer.Happened(in.spec, job.Event{Kind: job.Skipped, Point: point, Text: why})
	}
}

// settle deals with a point that its job, now over, may not have announced. It
// is stored from its files if they are whole. Else it has failed, unless the job was cut short.
func (in *intake) settle(ctx context.Context, i int, cutShort, jobErr error) {
	in.take(ctx, i)
	switch _, halted := errors.AsType[halt](cutShort); {
	case in.ended[i] || in.err != nil:
	case halted:
		in.skip(i, cutShort.Error())
	case cutShort == nil:
		point, cause := in.spec.Points[i], cmp.Or(jobErr, errors.New("the job ended without a result"))
		in.err = result.WritePoint(in.spec.PointDir(point), in.spec.Failed(point, cause), nil)
		in.take(ctx, i)
	}
}

// take stores a point from its folder, if one was committed there.
func (in *intake) take(ctx context.Context, i int) {
	if in.ended[i] || in.err != nil {
		return
	}
	dir := in.spec.PointDir(in.spec.Points[i])
	r, err := result.ReadPoint(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if in.err = err; err == nil {
		in.err = in.run.Add(ctx, dir, r)
	}
	if _, halted := errors.AsType[halt](context.Cause(ctx)); in.err != nil || halted && r.Status == result.Partial {
		return
	}
	in.ended[i] = true
	switch r.Status {
	case result.OK, result.Profiled:
		in.summary.Points.Measured++
	case result.Failed:
		in.summary.Points.Failed++
		// A search that finds a server's limit has not failed.
		if r.Blame != result.BlameOverload || in.spec.Points[i].Why == "" {
			in.blame = cmp.Or(in.blame, r.Blame, result.BlameRecipe)
		}
	}
	if r.Blame == result.BlameOverload {
		in.overloads = append(in.overloads, r)
	}
	in.observer.Stored(r)
	in.guard.learn(r)
	in.searcher.learn(r)
	if in.spec.Points[i].Why != "" {
		in.searcher.charge(r)
	}
}

func (in *intake) recordAttempt(ctx context.Context, blame result.Blame) {
	in.attempts++
	attempt := store.Attempt{Job: in.spec.Name, Number: in.attempts, Cluster: in.spec.Points[0].Labels.Cluster, Blame: blame}
	in.err = cmp.Or(in.err, in.run.AddAttempt(ctx, attempt))
}
