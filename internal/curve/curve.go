// Package curve turns measured points into curves: which points belong
// together, which lie on the frontier, and where it has holes. It is pure.
package curve

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"infersweep/internal/result"
)

// Axes are the two metrics that a curve trades against each other.
type Axes struct{ X, Y result.Metric }

// DefaultAxes are median speed per user and total throughput per GPU.
func DefaultAxes() Axes {
	x, _ := result.Describe(result.MedianIntvty)
	y, _ := result.Describe(result.TputPerGPU)
	return Axes{x, y}
}

// Curve is one series, placed on a pair of axes.
type Curve struct {
	result.Series
	Axes    Axes       `json:"-"`
	Points  []Point    `json:"points"` // by rising X
	Gaps    []Gap      `json:"gaps"`
	Omitted []Omission `json:"omitted,omitempty"`
}

// Point is a result at its place.
type Point struct {
	Result   *result.Result
	X, Y     float64
	Frontier bool
	// Repeats is how many measurements X and Y are the means of. From two up,
	// XError and YError are the half-widths of their 95% confidence intervals.
	Repeats        int
	XError, YError float64
}

// Omission is a good result of the series that is not on the curve.
type Omission struct {
	Result *result.Result
	Reason string
}

// Build groups results into curves, sorted by name. Results should hold one
// measurement of each point; of identical ones the first is on the frontier.
// Results that are not OK are ignored.
func Build(results []result.Result, axes Axes) []Curve {
	groups := map[result.Series][]*result.Result{}
	for i := range results {
		if r := &results[i]; r.Status == result.OK {
			groups[r.Series()] = append(groups[r.Series()], r)
		}
	}
	curves := make([]Curve, 0, len(groups))
	for series, members := range groups {
		curves = append(curves, build(series, members, axes))
	}
	slices.SortFunc(curves, func(a, b Curve) int { return compareSeries(a.Series, b.Series) })
	return curves
}

func build(series result.Series, members []*result.Result, axes Axes) Curve {
	// Agent traces are compared at their slow tail, as InferenceX does.
	if series.Agentic() && axes == DefaultAxes() {
		axes.X, _ = result.Describe(result.P90Intvty)
	}
	c := Curve{Series: series, Axes: axes, Points: []Point{}}
	heads := newestOfEachConfig(members)
	for _, r := range members {
		reason := cmp.Or(outdated(r, heads[r.Config]), unmeasured(r, axes.X), unmeasured(r, axes.Y))
		if reason != "" {
			c.Omitted = append(c.Omitted, Omission{r, reason})
			continue
		}
		c.Points = append(c.Points, Point{Result: r, X: r.Metrics[axes.X.Name], Y: r.Metrics[axes.Y.Name], Repeats: 1})
	}
	placed := Of(poolRepeats(c.Points), axes)
	c.Points, c.Gaps = placed.Points, placed.Gaps
	return c
}

func newestOfEachConfig(members []*result.Result) map[string]*result.Result {
	heads := map[string]*result.Result{}
	for _, r := range members {
		if head := heads[r.Config]; head == nil || !r.Standing().Before(head.Standing()) {
			heads[r.Config] = r
		}
	}
	return heads
}

// outdated says why r no longer describes its config, going by the config's
// newest point. Kept on the curve, such a point could give a frontier that no
// version of the config reaches.
func outdated(r, head *result.Result) string {
	switch {
	case r.Run == head.Run:
		return ""
	case r.Image != head.Image:
		return fmt.Sprintf("measured on image %q, which %q has replaced", r.Image, head.Image)
	case len(head.Lineup) == 0 || slices.Contains(head.Lineup, r.Deployment):
		return ""
	case r.Config == "":
		return "its server may have been restarted with other settings since"
	}
	return "measured with a recipe that " + r.Config + " no longer has"
}

func unmeasured(r *result.Result, m result.Metric) string {
	if value := r.Metrics[m.Name]; value > 0 && !math.IsInf(value, 1) {
		return ""
	}
	return "no figure for " + m.Name
}

// compareSeries keeps together the curves that can share a chart.
func compareSeries(a, b result.Series) int {
	if order := cmp.Or(cmp.Compare(a.Model, b.Model), a.ISL-b.ISL, a.OSL-b.OSL); order != 0 {
		return order
	}
	if a.Simulated != b.Simulated {
		if a.Simulated {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Hardware, b.Hardware), cmp.Compare(a.Framework, b.Framework), cmp.Compare(a.Precision, b.Precision),
		cmp.Compare(a.SpecDecoding, b.SpecDecoding), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Origin, b.Origin),
		cmp.Compare(a.Experiment, b.Experiment))
}
