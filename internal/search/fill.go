package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"infersweep/internal/curve"
)

// pool is the lines of one curve, and their common frontier.
type pool struct {
	tracks   []track
	frontier []curve.Point // by rising speed
}

func poolOf(lines []Line) pool {
	var (
		p      pool
		points []curve.Point
	)
	for _, l := range lines {
		t := trackOf(l)
		p.tracks = append(p.tracks, t)
		for _, s := range t.good {
			points = append(points, curve.Point{X: s.speed(), Y: s.throughput()})
		}
	}
	p.frontier = curve.Of(points, curve.DefaultAxes()).Frontier()
	return p
}

// Frontier returns, for each of a curve's lines, the concurrencies that are on its frontier.
func Frontier(lines []Line) [][]int {
	p, concs := poolOf(lines), make([][]int, len(lines))
	for i, t := range p.tracks {
		for _, s := range t.good {
			if slices.ContainsFunc(p.frontier, func(at curve.Point) bool { return at.X == s.speed() && at.Y == s.throughput() }) {
				concs[i] = append(concs[i], s.Conc)
			}
		}
	}
	return concs
}

func (p pool) fastest() float64 {
	if len(p.frontier) == 0 {
		return 0
	}
	return p.frontier[len(p.frontier)-1].X
}

// guess is a point that could be measured, at the place where it is expected.
type guess struct {
	line, conc int
	curve.Point
}

// guesses lists what the lines could add, among their samples and somewhat beyond them.
func (p pool) guesses() []guess {
	var all []guess
	for i, t := range p.tracks {
		if len(t.good) == 0 {
			continue
		}
		highest := t.top().Conc
		if !t.saturated() && len(t.failures()) == 0 {
			highest *= 2
		}
		for conc := 1; conc <= highest; conc = roundAfter(conc) {
			if t.open(conc) {
				x, y := t.predict(conc)
				all = append(all, guess{i, conc, curve.Point{X: x, Y: y}})
			}
		}
	}
	return all
}

// roundAfter steps through the numbers that people would write: all up to 16, then eight to each doubling.
func roundAfter(conc int) int { return conc + max(1, 1<<int(math.Log2(float64(conc)))/8) }

// hole is the stretch between two neighbours on the frontier, and the guesses that would land in it.
type hole struct {
	slow, fast curve.Point
	guesses    []guess
	parts      int // into which the budget can cut it
}

// margin is the share of a hole, at either end, where a point would not count as closing it.
const margin = 0.15

func (p pool) holes() []hole {
	var holes []hole
	all := p.guesses()
	expected := slices.Clone(p.frontier)
	for _, g := range all {
		expected = append(expected, g.Point)
	}
	best := curve.Of(expected, curve.DefaultAxes())
	all = slices.DeleteFunc(all, func(g guess) bool {
		y, _ := best.At(g.X)
		return g.Y < 0.9*y // another topology does better at that speed
	})
	for i := 1; i < len(p.frontier); i++ {
		h := hole{slow: p.frontier[i-1], fast: p.frontier[i], parts: 1}
		for _, g := range all {
			if share := h.share(g); g.X > h.slow.X && g.X < h.fast.X && g.Y > h.fast.Y && share > margin && share < 1-margin {
				h.guesses = append(h.guesses, g)
			}
		}
		holes = append(holes, h)
	}
	return holes
}

// distance is mostly the difference in speed. A large ratio of throughputs adds
// to it, since that too makes a reading between two points uncertain.
func distance(a, b curve.Point, scale float64) float64 {
	const weight = 0.05
	return math.Hypot(a.X-b.X, weight*scale*math.Log(a.Y/b.Y))
}

// share is how far along the hole a guess lies.
func (h hole) share(g guess) float64 {
	from, to := distance(h.slow, g.Point, h.fast.X), distance(g.Point, h.fast, h.fast.X)
	return from / (from + to)
}

func (h hole) width() float64 { return distance(h.slow, h.fast, h.fast.X) }

// choose picks the guess nearest to the middle one of the hole's cuts.
func (h hole) choose(guesses []guess) guess {
	parts := max(2, h.parts)
	wanted := float64(parts/2) / float64(parts)
	return slices.MinFunc(guesses, func(a, b guess) int {
		return cmp.Compare(math.Abs(h.share(a)-wanted), math.Abs(h.share(b)-wanted))
	})
}

// resolution is the share of a curve's highest speed below which a hole is not worth a point.
const resolution = 0.08

// fill picks a point for the widest hole that one from here can close. It first
// deals out all the points left: halving each hole in turn would leave uneven
// ones, and a narrow hole here must not take what a wide one elsewhere needs.
func (p pool) fill(left int) (Step, bool) {
	holes := p.holes()
	slices.SortStableFunc(holes, func(a, b hole) int { return cmp.Compare(b.width(), a.width()) })
	for range left {
		widest, width := -1, min(curve.GapWidth, resolution*p.fastest())
		for i, h := range holes {
			if part := h.width() / float64(h.parts); part >= width && h.parts <= len(h.guesses) {
				widest, width = i, part
			}
		}
		if widest < 0 {
			break
		}
		holes[widest].parts++
	}
	for _, h := range holes {
		here := slices.DeleteFunc(h.guesses, func(g guess) bool { return !p.tracks[g.line].Here.Has(g.conc) })
		if h.parts > 1 && len(here) > 0 {
			g := h.choose(here)
			return Step{g.line, g.conc, fmt.Sprintf("for the gap from %.1f to %.1f tokens/s/user", h.slow.X, h.fast.X), h.width() / p.fastest()}, true
		}
	}
	return Step{}, false
}
