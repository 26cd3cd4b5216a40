package search

import (
	"cmp"
	"math"
	"slices"
)

// Start is where a search of a line with no list begins.
const Start = 8

const (
	// stride is the ratio between two steps of a climb. Gaps are filled
	// afterwards, where the curve's shape calls for it.
	stride = 4
	// flat is the gain from doubling the concurrency below which throughput has stopped rising.
	flat = 1.09
	// closeToCeiling is the ratio within which the highest load that works has been found.
	closeToCeiling = 1.3
)

// Reasons for which a line goes no higher.
const (
	Saturated = "throughput has stopped rising"
	Failing   = "the server fails at a higher concurrency"
	AtLimit   = "it has reached the highest concurrency allowed (--max-conc, or its last variant)"
)

// saturated compares the highest sample with one at half its concurrency or
// less, as noise would hide the gain over a nearer one. A server that is full
// before the lower one is flat over a shorter stretch, which then suffices.
func (t track) saturated() bool {
	top := t.top()
	for _, low := range slices.Backward(t.good[:len(t.good)-1]) {
		doublings := math.Log2(float64(top.Conc) / float64(low.Conc))
		if doublings >= 1 || doublings >= 0.5 && knee(low, top) < float64(top.Conc) {
			return top.throughput() < low.throughput()*math.Pow(flat, doublings)
		}
	}
	return false
}

// beforeCliff returns a concurrency between the highest throughput and a fall
// right after it, where a higher one may hide, or 0.
func (t track) beforeCliff() int {
	peak := slices.MaxFunc(t.good, func(a, b Sample) int { return cmp.Compare(a.throughput(), b.throughput()) })
	next := t.good[min(t.above(peak.Conc+1), len(t.good)-1)]
	if next.throughput()*flat > peak.throughput() || float64(next.Conc) <= closeToCeiling*float64(peak.Conc) {
		return 0
	}
	return between(peak.Conc, next.Conc)
}

// full reports whether requests only wait at the highest sample, so that more load promises little.
func (t track) full() bool {
	return len(t.good) > 1 && t.beforeCliff() == 0 && knee(t.good[len(t.good)-2], t.top()) < 0.6*float64(t.top().Conc)
}

// up returns the next concurrency of a climb, or else why the line goes no
// higher. Other lines have no say: one that they beat now may lead at a higher load.
func (t track) up() (conc int, end string) {
	failures, ceiling := t.failures(), t.ceiling()
	switch {
	case len(t.Samples) == 0:
		conc = max(Start, t.Span.Min)
	case len(t.good) == 0:
		conc, end = t.Span.Min, Failing
	case t.saturated():
		if conc = t.beforeCliff(); !t.open(conc) {
			return 0, Saturated
		}
	case ceiling > 0 && float64(ceiling) <= closeToCeiling*float64(t.top().Conc):
		return 0, Failing
	case ceiling > 0:
		conc, end = between(t.top().Conc, ceiling), Failing
	case len(failures) > 0:
		conc, end = failures[0].Conc*3/2+1, Failing
	case t.full():
		if conc = int(knee(t.good[len(t.good)-2], t.top())); !t.open(conc) {
			conc = 2 * t.top().Conc
		}
	default:
		conc = stride * t.top().Conc
	}
	if conc = min(conc, t.Span.Max); t.open(conc) {
		return conc, ""
	}
	if len(t.good) > 0 && len(failures) == 1 && t.open(between(t.top().Conc, failures[0].Conc)) {
		return between(t.top().Conc, failures[0].Conc), ""
	}
	if len(t.failed) >= mostFailures {
		return 0, Failing
	}
	if end == "" {
		end = AtLimit
	}
	return 0, end
}

// down returns the line's lowest concurrency if that promises the curve's highest speed.
func (t track) down(fastest float64) (conc int, ok bool) {
	const doubt = 1.1 // of a prediction
	if len(t.good) < 2 || t.good[0].Conc <= t.Span.Min || !t.open(t.Span.Min) {
		return 0, false
	}
	speed, _ := t.predict(t.Span.Min)
	return t.Span.Min, speed*doubt > fastest
}

// End says why a line goes no higher, and is empty if its throughput may still rise.
func (l Line) End() string {
	_, end := trackOf(l).up()
	return end
}
