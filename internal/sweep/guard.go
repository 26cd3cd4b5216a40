package sweep

import (
	"context"
	"fmt"

	"infersweep/internal/job"
	"infersweep/internal/result"
)

// halt is the cause with which a guard stops jobs.
type halt string

func (h halt) Error() string { return string(h) }

// bucket is what fail-fast stops together.
type bucket struct {
	multinode bool
	isl, osl  int
}

func bucketOf(l result.Labels) bucket { return bucket{l.Topology.Multinode, l.ISL, l.OSL} }

// guard stops the jobs that a failure has made pointless. It needs the sweep's lock, except to await the canary.
type guard struct {
	options Options
	all     context.Context
	stopAll context.CancelCauseFunc
	halted  map[bucket]halt
	jobs    map[*intake]context.CancelCauseFunc // those under way
	resumed bool                                // points were reused, so the canary may lie past the end of their curve
	sung    chan struct{}                       // closed once the canary has passed, or where there is none
}

func newGuard(ctx context.Context, options Options) *guard {
	g := &guard{options: options, halted: map[bucket]halt{}, jobs: map[*intake]context.CancelCauseFunc{}, sung: make(chan struct{})}
	g.all, g.stopAll = context.WithCancelCause(ctx)
	if !options.Canary {
		close(g.sung)
	}
	return g
}

func (g *guard) close() { g.stopAll(nil) }

// admit returns the context in which a job may run, until release.
func (g *guard) admit(in *intake) (ctx context.Context, release func()) {
	ctx, stop := context.WithCancelCause(g.all)
	g.jobs[in] = stop
	g.enforce()
	return ctx, func() {
		delete(g.jobs, in)
		stop(nil)
	}
}

// enforce stops each job whose next point is in a bucket that has failed. One server may have points in several.
func (g *guard) enforce() {
	for in, stop := range g.jobs {
		for i, point := range in.spec.Points {
			if !in.ended[i] {
				if why := g.halted[bucketOf(point.Labels)]; why != "" {
					stop(why)
				}
				break
			}
		}
	}
}

// lightestFirst moves the job that begins with the lowest concurrency to the
// front, for when the planned canary may be among the reused points.
func lightestFirst(jobs []*job.Spec) {
	for i, spec := range jobs {
		if spec.Points[0].Labels.Conc < jobs[0].Points[0].Labels.Conc {
			copy(jobs[1:], jobs[:i])
			jobs[0] = spec
		}
	}
}

// awaitCanary returns once the run's first point has ended, if that is its canary.
func (g *guard) awaitCanary() {
	select {
	case <-g.sung:
	case <-g.all.Done():
	}
}

// learn hears of each point that ends. Overload stops no bucket: it is the end of a curve, not a fault of the change.
func (g *guard) learn(r result.Result) {
	failed := r.Status == result.Failed
	if g.options.Canary {
		if g.options.Canary = false; failed && (!g.resumed || r.Blame != result.BlameOverload) {
			g.stopAll(halt("the canary failed"))
		}
		close(g.sung)
	}
	if b := bucketOf(r.Labels); g.halted[b] == "" && failed && g.options.FailFast && r.Blame != result.BlameOverload {
		g.halted[b] = halt(fmt.Sprintf("--fail-fast, after the failure of %s at concurrency %d", r.Topology, r.Conc))
	}
	g.enforce()
}
