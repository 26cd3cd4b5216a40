package sweep

import (
	"context"
	"errors"
	"fmt"

	"infersweep/internal/job"
	"infersweep/internal/launch/slurm"
	"infersweep/internal/result"
)

func submits(spec *job.Spec) bool {
	return spec.Deployment.Script != nil && spec.Deployment.Script.Submits
}

// runScript is Run for a script that calls sbatch itself. Nothing of ours runs
// inside its job, so this process outstays a hang-up to take in the result.
func (s *Slurm) runScript(ctx context.Context, spec *job.Spec, emit func(job.Event)) error {
	if _, err := result.ReadPoint(spec.PointDir(spec.Points[0])); err == nil {
		return nil // an earlier process saw it through
	}
	staying, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrHangUp) {
			cancel()
		}
	})()
	return Place{Self: spec.Launch.Self}.RunSubmitter(staying, spec, emit, slurm.Environ(), func(ctx context.Context, id string) error {
		emit(job.Event{Kind: job.Waiting, Text: "its script submitted Slurm job " + id})
		f := &follower{submission: &submission{Job: slurm.Job{ID: id}, dir: spec.Dir}, spec: spec, emit: emit}
		if !f.watch(ctx) {
			f.cancel(context.WithoutCancel(ctx))
			return ctx.Err()
		}
		return fmt.Errorf("its Slurm job ended as %s on %s", f.Job.State, f.Job.Nodes) // which counts only if it left no result
	})
}
