package main

import (
	"math"

	"infersweep/internal/curve"
)

// curveError is the mean relative error of throughput over the true frontier's
// range of speeds. A speed that the measured frontier does not cover counts as 1.
func curveError(measured, truth curve.Curve) float64 {
	const readings = 400
	frontier, sum := truth.Frontier(), 0.0
	from, to := frontier[0].X, frontier[len(frontier)-1].X
	for i := range readings {
		x := from + (to-from)*(float64(i)+0.5)/readings
		want, _ := truth.At(x)
		got, _ := measured.At(x)
		sum += math.Abs(got-want) / want
	}
	return sum / readings
}

// widestGap is the widest step of the measured frontier that has a point of the
// true one in its middle half, as a share of the true range.
func widestGap(measured, truth curve.Curve) float64 {
	frontier := truth.Frontier()
	from, to := frontier[0].X, frontier[len(frontier)-1].X
	var xs []float64
	for _, p := range measured.Frontier() {
		xs = append(xs, p.X)
	}
	widest := 0.0
	for i := 1; i < len(xs); i++ {
		width := xs[i] - xs[i-1]
		for _, p := range frontier {
			if math.Abs(p.X-(xs[i-1]+width/2)) < width/4 {
				widest = max(widest, width)
			}
		}
	}
	return widest / (to - from)
}
