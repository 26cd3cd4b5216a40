package sweep

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"infersweep/internal/job"
	"infersweep/internal/result"
	"infersweep/internal/store"
)

// reused is an earlier measurement that stands for a planned point.
type reused struct {
	Result result.Result `json:"result"`
	Dir    string        `json:"dir"`
}

// split parts the jobs' points into those to measure and those that the store
// already answers for. A point whose software or weights may have changed since
// is taken over only from a run that was cut short, which this one then resumes.
func split(ctx context.Context, st *store.Store, jobs []*job.Spec, again bool) (left []*job.Spec, known []reused, err error) {
	now := time.Now().UTC()
	for _, spec := range jobs {
		rest := *spec
		rest.Points = nil
		var found []reused
		for _, point := range spec.Points {
			earlier, err := st.Last(ctx, spec.Identity(point))
			if err != nil {
				return nil, nil, err
			}
			if again || earlier == nil || !spec.Pinned(point) && earlier.State != store.Interrupted {
				rest.Points = append(rest.Points, point)
			} else {
				found = append(found, reused{relabel(earlier.Result, point, now), earlier.Dir})
			}
		}
		// An experiment and its baseline are worth comparing only from the same nodes.
		elsewhere := func(r reused) bool { return r.Result.Reused.From != found[0].Result.Reused.From }
		if spec.Baseline != nil && (rest.Points != nil || slices.ContainsFunc(found, elsewhere)) {
			rest.Points, found = spec.Points, nil
		}
		if known = append(known, found...); rest.Points != nil {
			left = append(left, &rest)
		}
	}
	return left, known, nil
}

// relabel gives an earlier measurement today's names for its point, which are no part of its identity.
func relabel(r result.Result, point job.Point, now time.Time) result.Result {
	hardware, load := r.Hardware, r.Load // what was measured, not planned
	r.Labels, r.Lineup, r.Reused = point.Labels, point.Lineup, result.Reuse{From: r.MeasuredIn(), At: now}
	r.Hardware, r.Load = hardware, load
	return r
}

// recoverRuns closes the runs whose process has died, with every point that
// they had committed to disk. Runs whose jobs outlive it are left to be attached.
func recoverRuns(ctx context.Context, st *store.Store) error {
	runs, err := st.Unfinished(ctx)
	for _, run := range runs {
		if _, statErr := os.Stat(filepath.Join(run.Dir, agendaFile)); statErr != nil {
			err = cmp.Or(err, recoverRun(ctx, run))
		}
	}
	return err
}

func recoverRun(ctx context.Context, run *store.Run) error {
	switch err := run.Claim(ctx); {
	case errors.Is(err, store.ErrClaimed):
		return nil
	case errors.Is(err, fs.ErrNotExist): // its folder was deleted
		return run.Abandon(ctx)
	case err != nil:
		return err
	}
	defer run.Release()
	manifests, err := fs.Glob(os.DirFS(run.Dir), "*/*/"+result.ManifestFile)
	for _, manifest := range manifests {
		dir := filepath.Join(run.Dir, filepath.Dir(manifest))
		r, readErr := result.ReadPoint(dir)
		if readErr == nil {
			err = cmp.Or(err, run.Add(ctx, dir, r))
		}
	}
	if err != nil {
		return err
	}
	return run.Abandon(ctx)
}
