package sweep

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"infersweep/internal/job"
	"infersweep/internal/search"
	"infersweep/internal/store"
)

// curves groups the lines by their curve, once their results have named the hardware.
func (r *searcher) curves() (curves [][]*line) {
	for _, l := range r.lines {
		i := slices.IndexFunc(curves, func(c []*line) bool { return c[0].series == l.series && c[0].hardware == l.hardware })
		if i < 0 {
			i, curves = len(curves), append(curves, nil)
		}
		curves[i] = append(curves[i], l)
	}
	return curves
}

// everywhere returns a curve's lines for one who may start any server. A line
// that has no result is not worth another, unless only its load was too high.
func everywhere(curve []*line) []search.Line {
	lines := make([]search.Line, len(curve))
	for i, l := range curve {
		lines[i] = l.Line
		if !l.closed && (l.hardware != "" || slices.ContainsFunc(l.Samples, func(s search.Sample) bool { return s.Overload })) {
			lines[i].Here = l.Span
		}
	}
	return lines
}

// nextRound returns one job for each curve that still wants a point, as far as the budget goes, the widest gap first.
func (r *searcher) nextRound(ctx context.Context) (jobs []*job.Spec) {
	for _, purse := range r.purses {
		r.spare.Add(*purse)
		*purse = search.Budget{}
	}
	urgency := func(curve []*line) float64 {
		step, _ := r.Goal.Next(everywhere(curve), 1)
		return step.Urgency
	}
	curves := slices.DeleteFunc(r.curves(), func(c []*line) bool { return urgency(c) == 0 })
	slices.SortStableFunc(curves, func(a, b []*line) int { return cmp.Compare(urgency(b), urgency(a)) })
	for i, curve := range curves {
		// The first point is paid from the whole budget, so that a share too small for one does not go to waste.
		step, wanted := r.Goal.Within(r.spare, everywhere(curve))
		if !wanted {
			continue
		}
		l := curve[step.Line]
		start := search.Budget{GPUSeconds: l.startup * float64(l.stations[0].spec.GPUs())}
		first := search.Budget{Points: 1, GPUSeconds: l.Seconds(step.Conc) * l.Weight}
		if start.GPUSeconds+first.GPUSeconds > r.spare.GPUSeconds {
			continue
		}
		spec, admitted := r.job(ctx, l, step.Conc, step.Why)
		if l.closed = !admitted; !admitted {
			continue
		}
		r.jobs++
		r.spare.Spend(start)
		r.spare.Spend(first)
		share := r.spare.Take(1, len(curves)-i)
		share.GPUSeconds += first.GPUSeconds // the job pays for it as for any added point
		r.purses[l.series].Points++
		spec.Searches = []job.Search{r.turn(l, spec.Points[0], l.neighbour(step.Conc).here, share)}
		jobs = append(jobs, spec)
	}
	return jobs
}

// search runs the planned jobs, and then whatever else the goal needs.
func (s *sweep) search(ctx context.Context, st *store.Store, jobs []*job.Spec, again bool) (err error) {
	if !again {
		err = s.recall(ctx, st)
	}
	if err == nil {
		err = s.runJobs(jobs)
	}
	if err == nil {
		err = s.searchOn(ctx, st.Dir())
	}
	if ctx.Err() == nil && !s.summary.Detached {
		s.summary.Search = s.searcher.report()
		if s.guard.all.Err() != nil || len(s.guard.halted) > 0 {
			s.summary.Search.OutOfBudget = false // a failure ended it
		}
	}
	return err
}

// searchOn starts servers for the points that none could add while it was up.
func (s *sweep) searchOn(ctx context.Context, storeDir string) error {
	for s.guard.all.Err() == nil && !s.summary.Detached {
		jobs := s.searcher.nextRound(ctx)
		jobs = slices.DeleteFunc(jobs, func(spec *job.Spec) bool { return s.guard.halted[bucketOf(spec.Points[0].Labels)] != "" })
		if len(jobs) == 0 {
			break
		}
		if slurm, ok := s.site.(*Slurm); ok {
			if err := slurm.install(storeDir, jobs); err != nil {
				return err
			}
		}
		for _, spec := range jobs {
			spec.Dir = filepath.Join(s.run.Dir, spec.Name)
			for i := range spec.Points {
				s.announce(spec, i)
			}
		}
		if err := s.runJobs(jobs); err != nil {
			return err
		}
		for _, spec := range jobs {
			l, conc := s.searcher.lineOf(spec.Points[0].Labels), spec.Points[0].Labels.Conc
			l.closed = !slices.ContainsFunc(l.Samples, func(s search.Sample) bool { return s.Conc == conc && (s.Metrics != nil || s.Overload) })
		}
	}
	return nil
}

// announce counts an added point, and says what it is for.
func (s *sweep) announce(spec *job.Spec, i int) {
	s.summary.Points.Planned++
	s.summary.Points.Added++
	s.observer.Planned(s.summary.Points.Planned)
	if point := spec.Points[i]; point.Labels.Repeat == 0 {
		l := point.Labels
		text := fmt.Sprintf("Adding %s %s conc %d %s", cmp.Or(l.Config, l.Model), l.Topology, l.Conc, point.Why)
		s.observer.Happened(spec, job.Event{Kind: job.Note, Text: text})
	}
}
