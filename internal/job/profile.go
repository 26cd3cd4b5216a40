package job

import (
	"context"

	"infersweep/internal/result"
)

// profile sends one wave of requests to warm the server up, and another under
// the engine's profiler. A trace of a whole load would fill the disk.
func (t *target) profile(ctx context.Context, p Point, emit func(Event)) (raw figures, client result.Command, err error) {
	p.Load.Profile, p.Load.Prompts, p.Load.Warmups = false, p.Labels.Conc, 0
	if _, client, err = t.measure(ctx, p, emit); err != nil {
		return figures{}, client, err
	}
	p.Load.Seed++ // or the prefix cache would spare the prefill
	traces, failed := t.launched.Profile(ctx, func() { raw, client, err = t.measure(ctx, p, emit) })
	if failed != nil {
		return figures{}, client, failed
	}
	t.traces = traces
	return raw, client, err
}

// markProfiled keeps a result off the curves: tracing slows an engine down.
func markProfiled(r *result.Result, traces string) {
	if r.Status == result.OK && traces != "" {
		r.Status, r.Reason = result.Profiled, "the traces are in "+traces
	}
}
