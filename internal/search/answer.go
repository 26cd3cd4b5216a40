package search

import (
	"fmt"
	"math"
	"slices"

	"infersweep/internal/result"
)

// bracket returns the index of the highest good sample that holds the target, or -1.
func (t track) bracket(target Target) int {
	for i, s := range slices.Backward(t.good) {
		if target.holds(s) {
			return i
		}
	}
	return -1
}

// approach returns the next concurrency on the way to the most load that holds
// the target, or else what keeps the line from holding more.
func (t track) approach(target Target) (conc int, end string) {
	if len(target) == 0 {
		return 0, ""
	}
	held := t.bracket(target)
	if held == len(t.good)-1 {
		return t.up()
	}
	broken := t.good[held+1]
	if held < 0 {
		conc = max(t.Span.Min, broken.Conc/(2*stride))
	} else {
		conc = t.cut(target, t.good[held], broken)
	}
	if t.open(conc) && conc < broken.Conc {
		return conc, ""
	}
	worst := slices.IndexFunc(target, func(l Limit) bool { return l.strain(broken) > 1 })
	if value, measured := broken.Metrics[target[worst].Metric]; measured {
		return 0, fmt.Sprintf("at concurrency %d, %s is %.4g", broken.Conc, target[worst].Metric, value)
	}
	return 0, target[worst].Metric + " was not measured"
}

// cut returns the open concurrency nearest to where the first limit is expected
// to break, or 0. It keeps off the ends of a wide bracket, which a cliff would
// otherwise make it creep along.
func (t track) cut(target Target, held, broken Sample) (conc int) {
	low, high, share := float64(held.Conc), float64(broken.Conc), 1.0
	for _, l := range target {
		if a, b := l.strain(held), l.strain(broken); b > 1 {
			share = min(share, (1-a)/(b-a))
		}
	}
	inset := math.Pow(high/low, 0.2)
	wanted := min(max(low+share*(high-low), low*inset), high/inset)
	for c := held.Conc + 1; c < broken.Conc; c++ {
		if t.open(c) && (conc == 0 || math.Abs(float64(c)-wanted) < math.Abs(float64(conc)-wanted)) {
			conc = c
		}
	}
	return conc
}

// Answer is the most load at which a line held a target.
type Answer struct {
	Name
	Conc int `json:"conc"` // 0 if the target held nowhere
	// Metrics has the throughput, the speed and the target's metrics at Conc.
	Metrics result.Metrics `json:"metrics,omitempty"`
	// Limit says what keeps the line from more. It is empty if the search was cut short.
	Limit string `json:"limit,omitempty"`
}

// Answer reads a line's answer off its samples.
func (l Line) Answer(target Target) Answer {
	t, answer := trackOf(l), Answer{Name: l.Name}
	_, answer.Limit = t.approach(target)
	if held := t.bracket(target); held >= 0 {
		s := t.good[held]
		answer.Conc, answer.Metrics = s.Conc, result.Metrics{result.TputPerGPU: s.throughput(), result.MedianIntvty: s.speed()}
		for _, limit := range target {
			answer.Metrics[limit.Metric] = s.Metrics[limit.Metric]
		}
	}
	return answer
}
