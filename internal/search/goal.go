package search

import "math"

// Goal is what added points are for. The zero value wants none.
type Goal struct {
	Target Target `json:"target,omitempty"` // find the most load that holds it
	Climb  bool   `json:"climb,omitempty"`  // find each line's ends
	Fill   bool   `json:"fill,omitempty"`   // close the frontier's gaps
}

// Wanted reports whether the goal asks for anything.
func (g Goal) Wanted() bool { return g.Climb || g.Fill || len(g.Target) > 0 }

// Step is a point to measure.
type Step struct {
	Line, Conc int
	Why        string // for the user
	// Urgency is the gap's width as a share of the curve's highest speed. Other steps come before any gap.
	Urgency float64
}

// Next returns the most useful point that can be added here to the lines of one
// curve, given that left more may be measured anywhere, or false. It never
// returns a concurrency that was tried, so a search always ends.
func (g Goal) Next(lines []Line, left int) (Step, bool) {
	p := poolOf(lines)
	for i, t := range p.tracks {
		if conc, _ := t.approach(g.Target); t.Here.Has(conc) {
			return Step{i, conc, "for the target", math.Inf(1)}, true
		}
	}
	if g.Climb {
		if step, ok := p.climb(false); ok {
			return step, true
		}
	}
	if g.Fill {
		if step, ok := p.fill(left); ok {
			return step, true
		}
	}
	if g.Climb {
		return p.climb(true)
	}
	return Step{}, false
}

// climb extends a line at one of its ends. To prove that a full server gains
// nothing is the least urgent work of a search, and done only with evenIfFull.
func (p pool) climb(evenIfFull bool) (Step, bool) {
	for i, t := range p.tracks {
		if conc, _ := t.up(); t.Here.Has(conc) && (evenIfFull || !t.full()) {
			return Step{i, conc, "to find the highest throughput", math.Inf(1)}, true
		}
	}
	for i, t := range p.tracks {
		if conc, ok := t.down(p.fastest()); ok && t.Here.Has(conc) {
			return Step{i, conc, "to find the highest speed", math.Inf(1)}, true
		}
	}
	return Step{}, false
}
