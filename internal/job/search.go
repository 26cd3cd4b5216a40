package job

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"infersweep/internal/launch"
	"infersweep/internal/result"
	"infersweep/internal/search"
)

// Search lets a job add points to one line once its planned ones are done, on the server that is up.
type Search struct {
	Goal   search.Goal   `json:"goal"`
	Budget search.Budget `json:"budget"`
	// Template is a point of the line. Added ones differ in concurrency, and take their seeds from Seed.
	Template Point  `json:"template"`
	Seed     uint32 `json:"seed"`
	Repeat   int    `json:"repeat"`
	// Own is the line, and Others are the rest of its curve, by the hardware that they ran on.
	Own    search.Line              `json:"own"`
	Others map[string][]search.Line `json:"others,omitempty"`
}

// OwnSeed gives a point prompts of its own, the same in every run, so that it
// gains nothing from what the job's earlier points left in the server's prefix
// cache. Names have no say, as the seed is part of the point's identity.
func (s *Spec) OwnSeed(base uint32, p Point) uint32 {
	l := p.Labels
	seed := crc32.ChecksumIEEE(fmt.Appendln(nil, base, l.ISL, l.OSL, l.Conc, l.Repeat))
	for slices.ContainsFunc(s.Points, func(other Point) bool { return other.OnBaseline == p.OnBaseline && other.Load.Seed == seed }) {
		seed++
	}
	return seed
}

// At returns the point at another concurrency, with as many requests for each user.
func (p Point) At(conc int) Point {
	p.Load.Prompts, p.Load.Warmups = p.Load.Prompts/p.Labels.Conc*conc, p.Load.Warmups/p.Labels.Conc*conc
	p.Labels.Conc = conc
	return p
}

// searching returns the job of a spec, which it leaves as it is. Events of added
// points carry the point itself, as an index would mean nothing to a follower.
func searching(spec *Spec, nodes launch.Nodes, emit func(Event)) *job {
	own := *spec
	own.Points, own.Searches = slices.Clone(spec.Points), slices.Clone(spec.Searches)
	j := &job{Spec: &own, nodes: nodes}
	j.emit = func(e Event) {
		if e.Point >= len(spec.Points) {
			e.Point, e.Extra = 0, new(j.Points[e.Point])
			if e.Kind == Committed || e.Kind == Skipped {
				e.Kind = Added
			}
		}
		emit(e)
	}
	return j
}

// learn gives a point's result to the search of its line, and after the last point adds the next.
func (j *job) learn(ctx context.Context, point Point, r result.Result) {
	for i := range j.Searches {
		s := &j.Searches[i]
		if l := s.Template.Labels; search.NameOf(l) == search.NameOf(point.Labels) && l.ISL == r.ISL && l.OSL == r.OSL {
			s.Own.Samples = append(slices.Clip(s.Own.Samples), search.SampleOf(r))
			if point.Why != "" {
				s.Budget.GPUSeconds -= r.Took * float64(j.GPUs())
			}
		}
	}
	for i := 0; i < len(j.Searches) && j.next == len(j.Points) && ctx.Err() == nil; i++ {
		j.extend(ctx, i, r.Hardware)
	}
}

// extend adds the point that a search wants next, if its budget and the job's time allow.
func (j *job) extend(ctx context.Context, number int, hardware string) {
	s := &j.Searches[number]
	step, wanted := s.Goal.Within(s.Budget, append([]search.Line{s.Own}, s.Others[hardware]...))
	point := s.Template.At(step.Conc)
	if !wanted || j.pace.times(s.Repeat).admit(ctx, j.nodes, point) != nil {
		return
	}
	s.Budget.Points--
	for repeat := range s.Repeat {
		point.Labels.Repeat, point.Why = repeat, step.Why
		point.Load.Seed = j.OwnSeed(s.Seed, point)
		point.Name = fmt.Sprintf("added%d-isl%d-osl%d-conc%d-%d", number+1, point.Labels.ISL, point.Labels.OSL, step.Conc, repeat+1)
		j.Points = append(j.Points, point)
		j.emit(Event{Kind: Adding, Point: len(j.Points) - 1})
	}
}

func (pc pace) times(n int) pace { return pc * pace(n) }

// With returns the job for some of its points, as when it is tried again. Its
// searches would know nothing of the others, and might add them a second time.
func (s *Spec) With(points []Point) *Spec {
	part := *s
	if part.Points = points; len(points) < len(s.Points) {
		part.Searches = nil
	}
	return &part
}
