package result

import (
	"math"
	"slices"
	"strconv"
	"time"
)

// latency returns a request's value of a metric other than ITL, if it has one.
func (s sample) latency(name string) (time.Duration, bool) {
	switch name {
	case LatencyTTFT:
		return s.ttft, true
	case LatencyTPOT:
		return s.tpot()
	default:
		return s.e2el, true
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// column returns one duration of each sample, in milliseconds.
func column(samples []sample, field func(sample) time.Duration) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = milliseconds(field(s))
	}
	return values
}

func latencies(samples []sample, name string) []float64 {
	values := make([]float64, 0, len(samples))
	for _, s := range samples {
		if d, ok := s.latency(name); ok {
			values = append(values, milliseconds(d))
		}
	}
	return values
}

// distribution is a set of samples in milliseconds, readable by rank.
type distribution struct {
	n         int64
	mean, std float64
	// ranked returns the sample of that rank, counting from 0.
	ranked func(int64) float64
}

func newDistribution(values []float64) distribution {
	sorted := slices.Sorted(slices.Values(values))
	mean, std := meanAndStd(values)
	return distribution{int64(len(values)), mean, std, func(rank int64) float64 { return sorted[rank] }}
}

// meanAndStd gives the population's standard deviation, as NumPy does.
func meanAndStd(values []float64) (mean, std float64) {
	n := float64(max(len(values), 1))
	for _, v := range values {
		mean += v
	}
	mean /= n
	for _, v := range values {
		std += (v - mean) * (v - mean)
	}
	return mean, math.Sqrt(std / n)
}

// percentile interpolates between the two nearest ranks, as NumPy does.
func (d distribution) percentile(p float64) float64 {
	rank, fraction := math.Modf(p / 100 * float64(d.n-1))
	low, high := d.ranked(int64(rank)), d.ranked(min(int64(rank)+1, d.n-1))
	return low + fraction*(high-low)
}

func newDelay(values []float64) *Delay {
	if len(values) == 0 {
		return nil
	}
	d := newDistribution(values)
	return &Delay{d.mean, d.percentile(50), d.percentile(99), d.percentile(100)}
}

// latency gives a metric's statistics, and adds their confidence intervals to intervals.
func (t *Tally) latency(name string, completed []sample, intervals map[string]Interval95) Latency {
	percentiles := append([]float64{50}, t.options.Percentiles...)
	names := []string{"median"}
	for _, p := range t.options.Percentiles {
		names = append(names, "p"+strconv.FormatFloat(p, 'f', -1, 64))
	}
	d := t.gaps.distribution()
	if name != LatencyITL {
		values := latencies(completed, name)
		d = newDistribution(values)
		if interval, ok := meanInterval(values); ok {
			intervals[latencyKey("mean", name)] = interval
		}
		for i, p := range percentiles {
			if interval, ok := d.percentileInterval(p); ok {
				intervals[latencyKey(names[i], name)] = interval
			}
		}
	}
	if d.n == 0 {
		return Latency{Name: name, Zeros: append([]string{"mean", "median", "std"}, names[1:]...)}
	}
	stats := []LatencyStat{{"mean", d.mean}, {"median", d.percentile(50)}, {"std", d.std}}
	for i, p := range t.options.Percentiles {
		stats = append(stats, LatencyStat{names[i+1], d.percentile(p)})
	}
	return Latency{Name: name, Stats: stats}
}

const (
	batches = 10
	// studentT is the 97.5th percentile of Student's t with batches-1 degrees of
	// freedom, and normalZ that of the normal distribution.
	studentT = 2.262
	normalZ  = 1.960
)

// meanInterval uses the means of consecutive batches. Requests that run side by
// side share the server's state, so taking each as independent would give too
// narrow an interval.
func meanInterval(values []float64) (Interval95, bool) {
	n := len(values)
	if n < batches {
		return Interval95{}, false
	}
	means := make([]float64, batches)
	for i := range means {
		means[i], _ = meanAndStd(values[i*n/batches : (i+1)*n/batches])
	}
	mean, _ := meanAndStd(values)
	_, std := meanAndStd(means)
	half := studentT * std / math.Sqrt(batches-1)
	return Interval95{max(mean-half, 0), mean + half}, true
}

// percentileInterval spans the ranks between which the true percentile falls.
// There is none where too few samples lie beyond it.
func (d distribution) percentileInterval(p float64) (Interval95, bool) {
	n, q := float64(d.n), p/100
	half := normalZ * math.Sqrt(n*q*(1-q))
	low, high := int64(math.Floor(n*q-half))-1, int64(math.Ceil(n*q+half))
	if low < 0 || high >= d.n {
		return Interval95{}, false
	}
	return Interval95{d.ranked(low), d.ranked(high)}, true
}
