package curve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"infersweep/internal/result"
)

// poolRepeats replaces the measurements of each point by their mean. Only those
// of the point's latest run count: an older run may have had more repeats.
func poolRepeats(points []Point) []Point {
	if !slices.ContainsFunc(points, func(p Point) bool { return p.Result.Repeat > 0 }) {
		return points
	}
	var groups [][]Point
	index := map[result.Labels]int{}
	for _, p := range points {
		key := p.Result.Labels
		key.Repeat, key.Fingerprint = 0, ""
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], p)
	}
	pooled := make([]Point, len(groups))
	for i, group := range groups {
		latest := slices.MaxFunc(group, func(a, b Point) int { return a.Result.Standing().Compare(b.Result.Standing()) })
		pooled[i] = mean(slices.DeleteFunc(group, func(p Point) bool { return p.Result.Run != latest.Result.Run }))
	}
	return pooled
}

// mean pools repeats. Its result has their mean metrics, and the marks of any of them.
func mean(repeats []Point) Point {
	if len(repeats) == 1 {
		return repeats[0]
	}
	r := *repeats[0].Result
	r.Marks, r.Metrics = nil, result.Metrics{}
	var xs, ys []float64
	samples := map[string][]float64{}
	for _, p := range repeats {
		xs, ys = append(xs, p.X), append(ys, p.Y)
		for name, value := range p.Result.Metrics {
			samples[name] = append(samples[name], value)
		}
		for _, mark := range p.Result.Marks {
			if !r.Marks.Has(mark.Kind) {
				r.Marks = append(r.Marks, mark)
			}
		}
	}
	for name, values := range samples {
		r.Metrics[name] = stat.Mean(values, nil)
	}
	pooled := Point{Result: &r, Repeats: len(repeats)}
	pooled.X, pooled.XError = interval(xs)
	pooled.Y, pooled.YError = interval(ys)
	return pooled
}

// interval returns the mean of two or more samples, and the half-width of its 95% confidence interval.
func interval(samples []float64) (mean, halfWidth float64) {
	mean, deviation := stat.MeanStdDev(samples, nil)
	n := float64(len(samples))
	return mean, distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * deviation / math.Sqrt(n)
}
