package chart

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// scale is a linear axis from 0 to a round number.
type scale struct {
	step  float64
	steps int
}

// newScale covers most, with a little room, in at most about limit steps.
func newScale(most float64, limit int) scale {
	if most <= 0 {
		most = 1
	}
	most *= 1.02
	rough := most / float64(limit)
	decade := math.Pow(10, math.Floor(math.Log10(rough)))
	step := 10 * decade
	for _, factor := range []float64{5, 2.5, 2, 1} {
		if factor*decade >= rough {
			step = factor * decade
		}
	}
	return scale{step, int(math.Ceil(most / step))}
}

// share says how far along the axis a value lies, from 0 to 1.
func (s scale) share(value float64) float64 { return value / (s.step * float64(s.steps)) }

// label names the i-th tick.
func (s scale) label(i int) string {
	exact, _ := strconv.ParseFloat(strconv.FormatFloat(s.step*float64(i), 'g', 10, 64), 64) // 3 × 0.1 is 0.3
	return humanize.Commaf(exact)
}

// figure writes a measurement to three digits or more; reruns differ in the third.
func figure(value float64) string {
	switch {
	case value >= 999.5:
		return humanize.Commaf(math.Round(value))
	case value >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	case value >= 1:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return strconv.FormatFloat(value, 'f', 3, 64)
}
