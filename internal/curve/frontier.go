package curve

import (
	"cmp"
	"slices"

	"infersweep/internal/result"
)

// GapWidth is the step in speed per user, in tokens/s, from which a curve is
// taken to have a hole. The widest in a sample of InferenceX's published curves is 49.
const GapWidth = 50

// Gap is a stretch of X between neighbours on the frontier where nothing was measured.
type Gap struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Once package search has looked at a gap, one of these is set.
	Try        Trial  `json:"try,omitzero"`
	Unclosable string `json:"unclosable,omitempty"` // why no concurrency can close it
}

// Trial is a point that is expected to land in a gap.
type Trial struct {
	Config   string `json:"config,omitempty"`
	Topology string `json:"topology"`
	Conc     int    `json:"conc"`
}

// Frontier returns the points that no other beats, by rising X.
func (c Curve) Frontier() []Point {
	return slices.DeleteFunc(slices.Clone(c.Points), func(p Point) bool { return !p.Frontier })
}

// IsGap says whether the stretch between two neighbours on the frontier is a gap.
func (c Curve) IsGap(from, to Point) bool {
	return slices.ContainsFunc(c.Gaps, func(g Gap) bool { return g.From == from.X && g.To == to.X })
}

// markFrontier walks from the best X to the worst, and keeps each point that
// improves on the best Y so far. It reorders points.
func markFrontier(points []Point, axes Axes) {
	slices.SortStableFunc(points, func(a, b Point) int {
		return cmp.Or(advantage(axes.X, b.X, a.X), advantage(axes.Y, b.Y, a.Y))
	})
	// As upstream draws it, a throughput curve over latency runs on along its plateau.
	keepTies := !axes.X.HigherIsBetter && axes.Y.HigherIsBetter
	var best *Point
	for i := range points {
		p := &points[i]
		p.Frontier = best == nil || advantage(axes.Y, p.Y, best.Y) > 0 || keepTies && p.Y == best.Y && p.X != best.X
		if p.Frontier {
			best = p
		}
	}
}

// advantage is positive where a is a better value of m than b.
func advantage(m result.Metric, a, b float64) int {
	if m.HigherIsBetter {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}

func findGaps(frontier []Point, axes Axes) []Gap {
	gaps := []Gap{}
	if axes.X.Unit != DefaultAxes().X.Unit {
		return gaps
	}
	for i := 1; i < len(frontier); i++ {
		if from, to := frontier[i-1].X, frontier[i].X; to-from >= GapWidth {
			gaps = append(gaps, Gap{From: from, To: to})
		}
	}
	return gaps
}
