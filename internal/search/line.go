// Package search decides which concurrency to measure next: to close a
// frontier's gaps, to find a topology's ends, or to find the most load that
// holds a target. It is pure, and keeps no state between two decisions.
package search

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"infersweep/internal/result"
)

// Sample is what one measurement showed.
type Sample struct {
	Conc     int            `json:"conc"`
	Metrics  result.Metrics `json:"metrics,omitempty"` // none if it failed
	Overload bool           `json:"overload,omitempty"`
	Seconds  float64        `json:"seconds,omitempty"` // that it held the server
}

// SampleOf takes from a result what a search goes by.
func SampleOf(r result.Result) Sample {
	s := Sample{Conc: r.Conc, Overload: r.Blame == result.BlameOverload, Seconds: r.Took}
	if r.Status == result.OK {
		s.Metrics = r.Metrics
	}
	return s
}

func (s Sample) speed() float64      { return s.Metrics[result.MedianIntvty] }
func (s Sample) throughput() float64 { return s.Metrics[result.TputPerGPU] }
func (s Sample) good() bool          { return s.speed() > 0 && s.throughput() > 0 }

// Name tells a line from the others of its curve.
type Name struct {
	Config   string `json:"config,omitempty"`
	Topology string `json:"topology"`
	Load     string `json:"load,omitempty"`
}

// NameOf names the line that a point is on.
func NameOf(l result.Labels) Name { return Name{l.Config, l.Topology.Normal().String(), l.Load} }

// Line is the points of a curve that differ only in concurrency.
type Line struct {
	Name
	Samples []Sample `json:"samples"` // in any order; those of one concurrency are averaged
	// Span is what may be measured at all; with none, the line only lends its
	// points. Here is the part of it that whoever asks can measure now.
	Span Span `json:"span,omitzero"`
	Here Span `json:"here,omitzero"`
	// Weight is the GPU-seconds that a point costs for each second of one sample: GPUs times repeats.
	Weight float64 `json:"weight,omitempty"`
}

// Span is a range of concurrencies, with both its ends. The zero value is empty.
type Span struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Has reports whether conc is in the range.
func (s Span) Has(conc int) bool { return conc >= max(1, s.Min) && conc <= s.Max }

// track is a line's samples, put in order.
type track struct {
	Line
	good   []Sample // by rising concurrency, one for each
	failed []Sample // likewise, where nothing succeeded
}

func trackOf(l Line) track {
	t, byConc := track{Line: l}, map[int][]Sample{}
	for _, s := range l.Samples {
		byConc[s.Conc] = append(byConc[s.Conc], s)
	}
	for _, conc := range slices.Sorted(maps.Keys(byConc)) {
		if s := average(byConc[conc]); s.good() {
			t.good = append(t.good, s)
		} else {
			t.failed = append(t.failed, s)
		}
	}
	return t
}

func average(repeats []Sample) Sample {
	mean, counts := Sample{Conc: repeats[0].Conc, Metrics: result.Metrics{}}, map[string]float64{}
	for _, s := range repeats {
		mean.Overload, mean.Seconds = mean.Overload || s.Overload, max(mean.Seconds, s.Seconds)
		for name, value := range s.Metrics {
			counts[name]++
			mean.Metrics[name] += (value - mean.Metrics[name]) / counts[name]
		}
	}
	return mean
}

func (t track) top() Sample { return t.good[len(t.good)-1] }

// above finds the first good sample at conc or beyond.
func (t track) above(conc int) int {
	i, _ := slices.BinarySearchFunc(t.good, conc, func(s Sample, conc int) int { return cmp.Compare(s.Conc, conc) })
	return i
}

// nearness is the ratio within which two concurrencies tell the same, given the noise of a measurement.
const nearness = 1.05

// mostFailures is at how many concurrencies a line may fail before it is given up.
const mostFailures = 4

// open reports whether conc may be measured, and would tell something new.
func (t track) open(conc int) bool {
	near := func(s Sample) bool { return float64(max(conc, s.Conc)) < nearness*float64(min(conc, s.Conc)) }
	return len(t.failed) < mostFailures && t.Span.Has(conc) && !slices.ContainsFunc(t.Samples, near)
}

// failures lists the failed samples above every good one.
func (t track) failures() []Sample {
	return slices.DeleteFunc(slices.Clone(t.failed), func(s Sample) bool { return len(t.good) > 0 && s.Conc < t.top().Conc })
}

// ceiling is the concurrency from which the server fails, or 0. One failure may
// be bad luck, unless it was for lack of memory.
func (t track) ceiling() int {
	if failures := t.failures(); len(failures) > 1 || len(failures) == 1 && failures[0].Overload {
		return failures[0].Conc
	}
	return 0
}

// queued is the share of its users that a server must have gained without
// decoding more at once, for it to count as full.
const queued = 0.8

// knee is the concurrency between two samples from which requests only wait,
// or the higher one's if they do not. By Little's law, throughput over speed is
// proportional to the number of requests being decoded.
func knee(low, high Sample) float64 {
	decoding := float64(low.Conc) * (high.throughput() / high.speed()) / (low.throughput() / low.speed())
	if decoding > queued*float64(high.Conc) {
		return float64(high.Conc)
	}
	return max(decoding, float64(low.Conc)+1)
}

// predict estimates speed and throughput at conc, from one or more good samples.
// A step of a batch takes a fixed time and some more for each request, so the
// time per token and the time per request are close to linear in concurrency.
func (t track) predict(conc int) (speed, throughput float64) {
	if only := t.top(); len(t.good) == 1 { // the middle of a typical curve: both times are half fixed
		slower := (1 + float64(conc)/float64(only.Conc)) / 2
		return only.speed() / slower, only.throughput() * float64(conc) / float64(only.Conc) / slower
	}
	i := min(max(t.above(conc), 1), len(t.good)-1)
	low, high := t.good[i-1], t.good[i]
	from, to, at := float64(low.Conc), knee(low, high), float64(conc)
	if to < float64(high.Conc) {
		at = min(at, to)
	}
	along := func(a, b float64) float64 {
		// Far below the samples, noise could carry a line through zero.
		return max(a+(b-a)*(at-from)/(to-from), min(a, b)*min(1, at/from))
	}
	return 1 / along(1/low.speed(), 1/high.speed()), at / along(from/low.throughput(), to/high.throughput())
}

// Seconds estimates how long a point at conc would hold the server. With a fixed
// number of requests for each user, that follows the time of one request.
func (l Line) Seconds(conc int) float64 {
	t := trackOf(l)
	if len(t.good) == 0 {
		return 0
	}
	near := t.good[min(t.above(conc), len(t.good)-1)]
	_, throughput := t.predict(conc)
	return near.Seconds * (float64(conc) / throughput) / (float64(near.Conc) / near.throughput())
}

// between is the geometric middle of two concurrencies.
func between(low, high int) int { return int(math.Round(math.Sqrt(float64(low) * float64(high)))) }
