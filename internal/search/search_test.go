package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

// server is a made-up engine: a step takes base and each seconds for each request, and at most room requests run.
type server struct {
	base, each float64
	gpus, room int
	fails      func(conc int) bool
	overload   bool
	collapse   bool // beyond its room it gets slower, as under preemption
}

var plain = server{base: 0.004, each: 0.0001, gpus: 1, room: 1 << 20}

func (s server) at(conc int) Sample {
	if s.fails != nil && s.fails(conc) {
		return Sample{Conc: conc, Overload: s.overload}
	}
	running := float64(min(conc, s.room))
	step := s.base + s.each*running
	if s.collapse && conc > s.room {
		step *= 2
	}
	return Sample{Conc: conc, Seconds: 1000 * step * float64(conc) / running, Metrics: result.Metrics{
		result.MedianIntvty: 1 / step, result.TputPerGPU: running / step / float64(s.gpus),
		"p99_ttft": 0.1 + 100*step*(float64(conc)-running)/running,
	}}
}

func (s server) line(concs ...int) Line {
	l := Line{Span: Span{1, 16384}, Here: Span{1, 16384}}
	for _, conc := range concs {
		l.Samples = append(l.Samples, s.at(conc))
	}
	return l
}

// pursue spends up to budget points on the lines, and returns the concurrencies that each got.
func pursue(g Goal, servers []server, lines []Line, budget int) [][]int {
	added := make([][]int, len(lines))
	for ; budget > 0; budget-- {
		step, wanted := g.Next(lines, budget)
		if !wanted {
			break
		}
		added[step.Line] = append(added[step.Line], step.Conc)
		lines[step.Line].Samples = append(lines[step.Line].Samples, servers[step.Line].at(step.Conc))
	}
	return added
}

func widestStep(lines []Line) (widest float64) {
	frontier := poolOf(lines).frontier
	for i := 1; i < len(frontier); i++ {
		widest = max(widest, frontier[i].X-frontier[i-1].X)
	}
	return widest
}

func best(l Line) float64 {
	return slices.MaxFunc(l.Samples, func(a, b Sample) int { return int(a.throughput() - b.throughput()) }).throughput()
}

func TestFillCutsAGapEvenly(t *testing.T) {
	for budget := 1; budget <= 5; budget++ {
		lines := []Line{plain.line(2, 256)}
		before := widestStep(lines)
		added := pursue(Goal{Fill: true}, []server{plain}, lines, budget)
		if after := widestStep(lines); after > 1.2*before/float64(budget+1) {
			t.Errorf("%v took a gap of %.0f to %.0f", added, before, after)
		}
	}
}

func TestFillStopsWhenNothingIsWorthAPoint(t *testing.T) {
	if added := pursue(Goal{Fill: true}, []server{plain}, []Line{plain.line(2, 256)}, 1000)[0]; len(added) > 20 || slices.Max(added) > 256 || slices.Min(added) < 2 {
		t.Errorf("added %v", added)
	}
}

func TestFillLeavesDominatedStretchesAlone(t *testing.T) {
	fast := server{base: 0.002, each: 0.00006, gpus: 2, room: 1 << 20}
	added := pursue(Goal{Fill: true}, []server{plain, fast}, []Line{plain.line(1, 64, 128), fast.line(1, 64)}, 3)
	if len(added[0]) > 0 || len(added[1]) != 3 {
		t.Errorf("added %v", added)
	}
}

func TestANarrowGapHereLeavesTheBudgetToAWideOneElsewhere(t *testing.T) {
	fast := server{base: 0.002, each: 0.00006, gpus: 2, room: 1 << 20}
	lines := []Line{plain.line(64, 256), fast.line(1, 64)}
	lines[1].Here = Span{}
	if step, wanted := (Goal{Fill: true}).Next(lines, 2); wanted {
		t.Errorf("got %+v", step)
	}
}

func TestClimbFindsBothEnds(t *testing.T) {
	full, collapsing, dying, unlucky := plain, plain, plain, plain
	full.room, collapsing.room, collapsing.collapse = 50, 50, true
	dying.fails, dying.overload = func(conc int) bool { return conc > 50 }, true
	unlucky.fails = func(conc int) bool { return conc == 32 }
	for name, c := range map[string]struct {
		server
		peak, highest int
		end           string
	}{
		"plain": {plain, 4096, 2048, Saturated}, "full": {full, 50, 128, Saturated}, "collapsing": {collapsing, 50, 128, Saturated},
		"dying": {dying, 50, 128, Failing}, "unlucky": {unlucky, 4096, 4096, Saturated},
	} {
		lines := []Line{c.line()}
		added := pursue(Goal{Climb: true, Fill: true}, []server{c.server}, lines, 12)[0]
		if got, peak := best(lines[0]), c.at(c.peak).throughput(); got < 0.9*peak || slices.Min(added) != 1 || slices.Max(added) > c.highest || lines[0].End() != c.end {
			t.Errorf("%s: %v reached %.0f of %.0f, and ended with %q", name, added, got, peak, lines[0].End())
		}
	}
}

func TestADominatedTopologyStillClimbs(t *testing.T) {
	quick, late := server{base: 0.002, each: 0.0001, gpus: 1, room: 64}, server{base: 0.02, each: 0.00001, gpus: 2, room: 1 << 20}
	lines := []Line{quick.line(1, 8, 32, 128, 512), late.line(8, 32)}
	if pursue(Goal{Climb: true}, []server{quick, late}, lines, 10); best(lines[1]) < 4*best(lines[0]) {
		t.Errorf("the slow topology got to %.0f, and the quick one has %.0f", best(lines[1]), best(lines[0]))
	}
}

func TestClimbEndsAtTheLimit(t *testing.T) {
	endless := server{base: 0.01, gpus: 1, room: 1 << 20}
	lines := []Line{endless.line()}
	lines[0].Span.Max = 300
	if added := pursue(Goal{Climb: true, Fill: true}, []server{endless}, lines, 100)[0]; !slices.Equal(added, []int{8, 32, 128, 300, 1}) || lines[0].End() != AtLimit {
		t.Errorf("added %v, ended with %q", added, lines[0].End())
	}
}

func TestEverySearchEndsWhateverItMeasures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	goal := Goal{Climb: true, Fill: true, Target: Target{{result.MedianIntvty, 50}}}
	for range 50 {
		lines := []Line{plain.line(), plain.line()}
		for step, wanted := goal.Next(lines, 5); wanted; step, wanted = goal.Next(lines, 5) {
			l := &lines[step.Line]
			if !l.Span.Has(step.Conc) || slices.ContainsFunc(l.Samples, func(s Sample) bool { return s.Conc == step.Conc }) || math.IsNaN(l.Seconds(step.Conc)) {
				t.Fatalf("%+v after %+v", step, l.Samples)
			}
			l.Samples = append(l.Samples, Sample{Conc: step.Conc, Seconds: 1, Metrics: result.Metrics{
				result.MedianIntvty: float64(random.IntN(6) * 40), result.TputPerGPU: float64(random.IntN(9) * 100),
			}})
		}
	}
}

func TestTargetIsFoundWithinAFewPoints(t *testing.T) {
	full := plain
	full.room = 100
	for text, want := range map[string]int{"50 tokens/s/user and p99 TTFT under 2 s": 235, "100 tok/s/user": 60, "235 tok/s/user": 2, "900 tok/s/user": 0} {
		target, _ := ParseTarget(text)
		lines := []Line{full.line()}
		added := pursue(Goal{Target: target}, []server{full}, lines, 100)[0]
		got := lines[0].Answer(target)
		if got.Conc > want || float64(got.Conc) < 0.9*float64(want) || len(added) > 8 || !strings.HasPrefix(got.Limit, "at concurrency") {
			t.Errorf("%s: %+v from %v, want %d", text, got, added, want)
		}
	}
}

func TestParseTarget(t *testing.T) {
	want := Target{{result.MedianIntvty, 50}, {"p99_ttft", 2}}
	for _, text := range []string{
		"50 tokens/s/user and p99 TTFT under 2 s", "median_intvty>=50,p99_ttft<2000ms", "at least 50 tok/s per user, and TTFT p99 ≤ 2s", want.String(),
	} {
		if got, err := ParseTarget(text); !slices.Equal(got, want) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "needs a metric", "p99 ttft < 2": "s or ms", "ttft over 2 s": "upper limit", "under 50 tok/s": "lower limit", "-5 tok/s": `"-"`,
		"p95 ttft < 2 s": `"p95"`, "50 tok/s ttft 2 s": "join limits", "inf tok/s": `"inf"`, "1,500 tok/s": "needs a metric",
	} {
		if _, err := ParseTarget(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestAdviceNamesAConcurrencyOrWhyThereIsNone(t *testing.T) {
	var results []result.Result
	add := func(s server, concs ...int) {
		for _, conc := range concs {
			topology := result.Topology{Prefill: result.Role{TP: s.gpus, GPUs: s.gpus}}
			results = append(results, result.Result{Labels: result.Labels{ISL: 8, OSL: 8, Conc: conc, Topology: topology}, Status: result.OK, Metrics: s.at(conc).Metrics})
		}
	}
	add(plain, 1, 256)
	add(server{base: 0.001, each: 0.0004, gpus: 8, room: 2}, 1, 2, 8)
	curves := curve.Build(results, curve.DefaultAxes())
	Advise(curves)
	gaps := curves[0].Gaps
	if len(gaps) != 3 || gaps[0].Try.Topology != "TP1" || gaps[0].Try.Conc < 30 || gaps[0].Try.Conc > 50 ||
		!strings.Contains(gaps[1].Unclosable, "two topologies") || !strings.Contains(gaps[2].Unclosable, "between 1 and 2") {
		t.Errorf("got %+v", gaps)
	}
}
