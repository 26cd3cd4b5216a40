package result

import (
	"math"
	"slices"
	"time"
)

const timelineStep = 10 * time.Millisecond

// timeline holds the output tokens that arrived in each step since the start.
type timeline []float64

// add spreads a reply's tokens evenly over its chunks.
func (tl *timeline) add(first time.Duration, gaps []float32, tokens int) {
	const stepsPerSecond = float64(time.Second / timelineStep)
	at, each := max(first.Seconds(), 0), float64(tokens)/float64(len(gaps)+1)
	for i := 0; ; i++ {
		step := int(at * stepsPerSecond)
		if step >= len(*tl) {
			*tl = append(*tl, make([]float64, step+1-len(*tl))...)
		}
		(*tl)[step] += each
		if i == len(gaps) {
			return
		}
		at += float64(gaps[i])
	}
}

// rate returns the tokens per second between two times.
func (tl timeline) rate(from, to time.Duration) float64 {
	tokens := 0.0
	for step := int(from / timelineStep); step < len(tl) && time.Duration(step)*timelineStep < to; step++ {
		begin := time.Duration(step) * timelineStep
		tokens += tl[step] * float64(min(to, begin+timelineStep)-max(from, begin)) / float64(timelineStep)
	}
	return tokens / (to - from).Seconds()
}

// peak is the best rate over ten whole seconds, or over all of a shorter load.
func (tl timeline) peak(duration time.Duration) float64 {
	window, best := min(10*time.Second, duration), 0.0
	for from := time.Duration(0); from < duration; from += time.Second {
		best = math.Max(best, tl.rate(from, from+window))
	}
	return best
}

// steadyWindow leaves out the ramp and the drain. The ramp is over when a
// request has completed and all that were sent before then have a token. The
// drain begins with the last request's sending.
func steadyWindow(completed []sample) (from, to time.Duration) {
	firstEnd := slices.MinFunc(completed, func(a, b sample) int { return int(a.end - b.end) }).end
	from = firstEnd
	for _, s := range completed {
		if s.sent < firstEnd {
			from = max(from, s.sent+s.ttft)
		}
		to = max(to, s.sent)
	}
	return from, to
}

// steadyState is nil for a load too short to have one.
func (t *Tally) steadyState(completed []sample, intervals map[string]Interval95) *SteadyState {
	if len(completed) == 0 {
		return nil
	}
	from, to := steadyWindow(completed)
	inside := slices.DeleteFunc(slices.Clone(completed), func(s sample) bool { return s.sent < from })
	var input, output float64
	for _, s := range inside {
		input, output = input+float64(s.input), output+float64(s.output)
	}
	// A window shorter than a request shows only part of the cycle of prefill and decode.
	e2el := newDelay(latencies(inside, LatencyE2EL))
	if e2el == nil || milliseconds(to-from) < max(e2el.Mean, milliseconds(batches*timelineStep)) {
		return nil
	}
	rates := make([]float64, batches)
	for i := range time.Duration(batches) {
		rates[i] = t.timeline.rate(from+(to-from)*i/batches, from+(to-from)*(i+1)/batches)
	}
	intervals["steady_state.output_throughput"], _ = meanInterval(rates)
	// Requests and prompts follow from the output rate. Counted themselves, they
	// would jump with each wave of requests that the window's edges take or leave.
	rate := t.timeline.rate(from, to)
	return &SteadyState{
		Start: from.Seconds(), Duration: (to - from).Seconds(), Requests: len(inside),
		OutputThroughput:     rate,
		RequestThroughput:    rate * float64(len(inside)) / output,
		TotalTokenThroughput: rate * (input + output) / output,
		TTFT:                 newDelay(latencies(inside, LatencyTTFT)),
		TPOT:                 newDelay(latencies(inside, LatencyTPOT)),
		E2EL:                 e2el,
	}
}
