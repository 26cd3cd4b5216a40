package search

import (
	"fmt"
	"math"
	"slices"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

// Advise notes in each of the curves' gaps which point should close it, or why none can.
func Advise(curves []curve.Curve) {
	for _, c := range curves {
		if len(c.Gaps) == 0 || c.Axes != curve.DefaultAxes() {
			continue
		}
		var lines []Line
		for _, point := range c.Points {
			lines = With(lines, *point.Result)
		}
		for i := range lines {
			lines[i].Span = Span{1, math.MaxInt}
		}
		frontier := c.Frontier()
		for _, h := range poolOf(lines).holes() {
			i := slices.IndexFunc(c.Gaps, func(g curve.Gap) bool { return g.From < h.fast.X && g.To > h.slow.X })
			if i >= 0 && len(h.guesses) > 0 {
				g := h.choose(h.guesses)
				c.Gaps[i].Try = curve.Trial{Config: lines[g.line].Config, Topology: lines[g.line].Topology, Conc: g.conc}
			}
		}
		for i, gap := range c.Gaps {
			if at := slices.IndexFunc(frontier, func(p curve.Point) bool { return p.X == gap.From }); gap.Try.Conc == 0 {
				c.Gaps[i].Unclosable = unclosable(frontier[at].Result, frontier[at+1].Result)
			}
		}
	}
}

func unclosable(slow, fast *result.Result) string {
	switch {
	case NameOf(slow.Labels) != NameOf(fast.Labels):
		return "it lies between two topologies, and neither is expected to reach the frontier there"
	case max(slow.Conc-fast.Conc, fast.Conc-slow.Conc) == 1:
		return fmt.Sprintf("there is none between %d and %d", fast.Conc, slow.Conc)
	}
	return "none that is not measured yet is expected to land in it"
}

// With adds a result to its line, or to a new one that only lends its points.
func With(lines []Line, r result.Result) []Line {
	name := NameOf(r.Labels)
	i := slices.IndexFunc(lines, func(l Line) bool { return l.Name == name })
	if i < 0 {
		i, lines = len(lines), append(lines, Line{Name: name})
	}
	lines[i].Samples = append(lines[i].Samples, SampleOf(r))
	return lines
}
