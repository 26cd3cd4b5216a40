package curve

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/interp"
)

// Of makes a curve of points that are already placed on the axes.
func Of(points []Point, axes Axes) Curve {
	c := Curve{Axes: axes, Points: slices.Clone(points)}
	markFrontier(c.Points, axes)
	slices.SortStableFunc(c.Points, func(a, b Point) int { return cmp.Compare(a.X, b.X) })
	c.Gaps = findGaps(c.Frontier(), axes)
	return c
}

// At reads the frontier between its points, along Steffen's monotone cubic as
// InferenceX draws it. Outside the measured range there is no reading.
func (c Curve) At(x float64) (y float64, covered bool) {
	var xs, ys []float64
	for _, p := range c.Frontier() {
		xs, ys = append(xs, p.X), append(ys, p.Y)
	}
	switch {
	case len(xs) == 0 || !(x >= xs[0] && x <= xs[len(xs)-1]):
		return 0, false
	case len(xs) == 1:
		return ys[0], true
	}
	var cubic interp.PiecewiseCubic
	cubic.FitWithDerivatives(xs, ys, steffenSlopes(xs, ys))
	return min(max(cubic.Predict(x), slices.Min(ys)), slices.Max(ys)), true
}

func steffenSlopes(xs, ys []float64) []float64 {
	secant := func(i int) float64 { return (ys[i+1] - ys[i]) / (xs[i+1] - xs[i]) }
	slopes, last := make([]float64, len(xs)), len(xs)-1
	for i := 1; i < last; i++ {
		left, right := secant(i-1), secant(i)
		parabola := (left*(xs[i+1]-xs[i]) + right*(xs[i]-xs[i-1])) / (xs[i+1] - xs[i-1])
		slopes[i] = (math.Copysign(1, left) + math.Copysign(1, right)) * min(math.Abs(left), math.Abs(right), math.Abs(parabola)/2)
	}
	slopes[0] = (3*secant(0) - slopes[1]) / 2
	slopes[last] = (3*secant(last-1) - slopes[last-1]) / 2
	return slopes
}
