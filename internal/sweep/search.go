package sweep

import (
	"cmp"
	"context"
	"slices"
	"time"

	"infersweep/internal/job"
	"infersweep/internal/result"
	"infersweep/internal/search"
	"infersweep/internal/store"
)

// Search says which points a run adds to the planned ones. The zero value adds none.
type Search struct {
	Goal search.Goal
	// Points and GPUTime limit the added points of the whole run. With neither, each line has a few points.
	Points  int
	GPUTime time.Duration
	MaxConc int
	Load    LoadOptions
	Planner *Planner // nil for a server that is already up
}

// Default budgets, in points for each line.
const (
	fillPoints   = 4
	climbPoints  = 7
	targetPoints = 9
	// mostPoints bounds a line's points where only GPU time is limited.
	mostPoints = 100
)

// Start is the first concurrency of a line that has no list.
func (s Search) Start() int { return min(search.Start, s.MaxConc) }

// Budget is the most that a run of the jobs may add.
func (s Search) Budget(jobs []*job.Spec) search.Budget {
	each := 0
	if s.Goal.Fill {
		each += fillPoints
	}
	if s.Goal.Climb {
		each += climbPoints
	}
	if len(s.Goal.Target) > 0 {
		each += targetPoints
	}
	if s.GPUTime > 0 {
		each = mostPoints
	}
	return search.Budget{Points: cmp.Or(s.Points, each*len(linesOf(jobs))), GPUSeconds: cmp.Or(s.GPUTime.Seconds(), search.Unlimited)}
}

// searcher shares a run's budget among its jobs, and knows every line. It needs the sweep's lock.
type searcher struct {
	Search
	lines []*line
	// purses hold the budget of the lines that may prove to share a curve. spare is what is nobody's.
	purses     map[result.Series]*search.Budget
	spare      search.Budget
	jobs       int // numbered so far
	overloaded int // added points
}

// newSearcher takes all the planned jobs, and what is left of them to run.
func newSearcher(s Search, jobs, left []*job.Spec) *searcher {
	if !s.Goal.Wanted() {
		return nil
	}
	r := &searcher{Search: s, lines: linesOf(jobs), purses: map[result.Series]*search.Budget{}, spare: s.Budget(jobs), jobs: len(jobs)}
	for i, l := range r.lines {
		r.survey(l)
		for _, spec := range left {
			if slices.ContainsFunc(spec.Points, func(p job.Point) bool { return l.holds(p.Labels) }) {
				l.pending = append(l.pending, spec.Name)
			}
		}
		if r.purses[l.series] == nil {
			r.purses[l.series] = &search.Budget{}
		}
		r.purses[l.series].Add(r.spare.Take(1, len(r.lines)-i))
	}
	return r
}

func (r *searcher) lineOf(labels result.Labels) *line {
	if i := slices.IndexFunc(r.lines, func(l *line) bool { return l.holds(labels) }); i >= 0 {
		return r.lines[i]
	}
	return nil
}

// learn hears of each point that is stored.
func (r *searcher) learn(point result.Result) {
	if r == nil || point.Status == result.Partial {
		return
	}
	if l := r.lineOf(point.Labels); l != nil {
		l.Samples = append(l.Samples, search.SampleOf(point))
		if point.Status == result.OK {
			l.hardware, l.startup = point.Hardware, max(l.startup, point.Startup)
		}
	}
}

// equip returns a job with what it needs to add points: what is known, and a share of the budget.
func (r *searcher) equip(spec *job.Spec) *job.Spec {
	if r == nil || spec.Points[0].Why != "" {
		return spec
	}
	equipped := *spec
	for _, l := range r.lines {
		at := slices.IndexFunc(l.stations, func(s station) bool { return s.spec.Name == spec.Name })
		if at < 0 {
			continue
		}
		// Only with the last of its jobs does a line have the shape to go by.
		l.pending = slices.DeleteFunc(l.pending, func(name string) bool { return name == spec.Name })
		if here := l.stations[at].here; len(l.pending) == 0 && here.Max > 0 {
			waiting := 1
			for _, other := range r.lines {
				if other != l && other.series == l.series && len(other.Samples) == 0 {
					waiting++
				}
			}
			equipped.Searches = append(equipped.Searches, r.turn(l, l.stations[at].point, here, r.purses[l.series].Turn(waiting)))
		}
	}
	return &equipped
}

func (r *searcher) turn(l *line, template job.Point, here search.Span, budget search.Budget) job.Search {
	s := job.Search{
		Goal: r.Goal, Budget: budget, Template: template, Seed: r.Load.Seed, Repeat: max(1, r.Load.Repeat),
		Own: l.Line, Others: map[string][]search.Line{},
	}
	s.Own.Here = here
	for _, other := range r.lines {
		if other != l && other.series == l.series && other.hardware != "" {
			s.Others[other.hardware] = append(s.Others[other.hardware], other.Line)
		}
	}
	return s
}

// refund takes back what a job that is over has not spent.
func (r *searcher) refund(spec *job.Spec) {
	if r == nil {
		return
	}
	for _, s := range spec.Searches {
		r.purses[r.lineOf(s.Template.Labels).series].Add(s.Budget)
	}
}

// charge pays for a measurement that was added.
func (r *searcher) charge(point result.Result) {
	if r == nil {
		return
	}
	if point.Blame == result.BlameOverload {
		r.overloaded++
	}
	cost := search.Budget{GPUSeconds: point.Took * float64(point.Topology.GPUs())}
	if point.Repeat == 0 {
		cost.Points = 1
	}
	if l := r.lineOf(point.Labels); l != nil {
		r.purses[l.series].Spend(cost)
	}
}

// recall takes over the points that earlier runs measured on the lines, where
// they may be reused. Those that a search added count against the budget, so
// that the same command again measures only what is missing.
func (s *sweep) recall(ctx context.Context, st *store.Store) error {
	r := s.searcher
	for _, l := range r.lines {
		stored, err := st.Newest(ctx, store.Filter{Models: []string{l.series.Model}, ISLs: []int{l.series.ISL}, OSLs: []int{l.series.OSL}})
		if err != nil {
			return err
		}
		seen := map[int]bool{}
		for _, station := range l.stations {
			seen[station.point.Labels.Conc] = true
		}
		for _, earlier := range stored {
			if !l.holds(earlier.Labels) || seen[earlier.Conc] || !l.Span.Has(earlier.Conc) {
				continue
			}
			seen[earlier.Conc] = true
			if err := s.recallAt(ctx, st, l, earlier.Conc); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweep) recallAt(ctx context.Context, st *store.Store, l *line, conc int) error {
	spec, ok := s.searcher.job(ctx, l, conc, "")
	if !ok {
		return nil
	}
	left, known, err := split(ctx, st, []*job.Spec{spec}, false)
	if err != nil || len(left) > 0 {
		return err
	}
	s.summary.Points.Planned += len(known)
	s.summary.Points.Reused += len(known)
	s.observer.Planned(s.summary.Points.Planned)
	for _, earlier := range known {
		if err := s.reuse(ctx, earlier); err != nil {
			return err
		}
		if earlier.Result.Added {
			s.summary.Points.Added++
			s.searcher.charge(earlier.Result)
		}
	}
	return nil
}

// adopt counts a point that the job has added, and returns its event as that of a planned point.
func (in *intake) adopt(e job.Event) job.Event {
	e.Point = slices.IndexFunc(in.spec.Points, func(p job.Point) bool { return p.Name == e.Extra.Name })
	if e.Point < 0 {
		grown := *in.spec // the site still reads the job that it was given
		grown.Points = append(slices.Clip(grown.Points), *e.Extra)
		e.Point, in.spec = len(in.spec.Points), &grown
		in.announce(in.spec, e.Point)
		in.guard.enforce()
	}
	switch {
	case e.Kind == job.Added && e.Text != "":
		e.Kind = job.Skipped
	case e.Kind == job.Added:
		e.Kind = job.Committed
	}
	return e
}
