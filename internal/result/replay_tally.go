package result

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"infersweep/internal/load"
)

// Exchange is one finished request of a replay.
type Exchange struct {
	*load.Record
	Warmup bool
	Due    time.Time
	// Input and Output are the tokens sent and received, and Expected those of the recorded reply.
	Input, Output, Expected int
	// Hits of the prompt's Blocks would be in an endless cache.
	Hits, Blocks int
}

// Latencies are a completed request's times. Those between tokens are 0 for a reply of one.
type Latencies struct{ TTFT, E2EL, ITL, FullITL time.Duration }

// Latencies goes by the chunks that had text, or if none had, by all.
func (e Exchange) Latencies() Latencies {
	first, last := cmp.Or(e.FirstText, e.First), cmp.Or(e.LastText, e.Last)
	l := Latencies{TTFT: first.Sub(e.Sent), E2EL: last.Sub(e.Sent)}
	if gaps := time.Duration(e.Output - 1); gaps > 0 {
		l.ITL, l.FullITL = last.Sub(first)/gaps, e.End.Sub(first)/gaps
	}
	return l
}

// ReplayTally collects a replay's exchanges. Its zero value is empty.
type ReplayTally struct {
	accounting                  Accounting
	ttft, e2el, itl, fullITL    []float64
	perToken, lag               []float64
	input, output, expected     []float64
	first                       time.Time
	ends                        []time.Time
	hits, blocks, in, generated int
}

// Add counts an exchange, and keeps nothing of its record.
func (t *ReplayTally) Add(e Exchange) {
	a := &t.accounting
	if a.Total++; e.Warmup {
		a.Warmup++
	}
	if e.Failure != nil {
		if a.Errors++; a.Causes == nil {
			a.Causes = map[string]int{}
		}
		a.Causes[string(e.Failure.Cause)]++
	}
	if e.Warmup || e.Failure != nil {
		a.Dropped++
		return
	}
	if a.Profiled++; a.Profiled == 1 || e.Sent.Before(t.first) {
		t.first = e.Sent
	}
	l := e.Latencies()
	t.ttft, t.e2el = append(t.ttft, l.TTFT.Seconds()), append(t.e2el, l.E2EL.Seconds())
	t.itl, t.fullITL = append(t.itl, l.ITL.Seconds()), append(t.fullITL, l.FullITL.Seconds())
	t.perToken, t.lag = append(t.perToken, l.E2EL.Seconds()/float64(e.Output)), append(t.lag, e.Sent.Sub(e.Due).Seconds())
	t.input, t.output, t.expected = append(t.input, float64(e.Input)), append(t.output, float64(e.Output)), append(t.expected, float64(e.Expected))
	t.ends = append(t.ends, e.End)
	t.hits, t.blocks, t.in, t.generated = t.hits+e.Hits, t.blocks+e.Blocks, t.in+e.Input, t.generated+e.Output
}

// Replay gives the figures, with the server's. It leaves the verdict to the caller.
func (t *ReplayTally) Replay(server ServerMetrics) *Replay {
	r := &Replay{Total: t.accounting.Total, Successful: t.accounting.Profiled, Accounting: t.accounting, Server: server, PoolTokens: server.KV.GPUTokens}
	if r.Accounting.Causes == nil {
		r.Accounting.Causes = map[string]int{}
	}
	tokens := &r.Server.Tokens
	tokens.Prompt, tokens.Generation = cmp.Or(tokens.Prompt, new(Figure(t.in))), cmp.Or(tokens.Generation, new(Figure(t.generated)))
	tokens.Completed = r.Successful

	slices.SortFunc(t.ends, time.Time.Compare)
	itl, full := positive(t.itl), positive(t.fullITL)
	r.Requests = RequestMetrics{
		QPS: completionsPerSecond(t.ends), Throughput: t.throughput(),
		Latency: map[string]Stats{
			"ttft": newStats(positive(t.ttft)), "e2el": newStats(positive(t.e2el)),
			"itl": newStats(itl), "tpot": newStats(itl), "intvty": speeds(itl),
			"full_response_itl": newStats(full), "full_response_intvty": speeds(full), "e2e_norm_intvty": speeds(positive(t.perToken)),
		},
		Tokens: map[string]Stats{"input": newStats(t.input), "output_actual": newStats(t.output), "output_expected": newStats(t.expected)},
	}
	if t.blocks > 0 {
		r.Requests.Cache.Theoretical = new(Figure(t.hits) / Figure(t.blocks))
	}
	r.Client.SendLag = newStats(t.lag)
	if lag := r.Client.SendLag["mean"]; 1000*lag > minLateMS && lag > maxLateShare*r.Requests.Latency["e2el"]["mean"] {
		r.Marks.Add(MarkClientLimited, fmt.Sprintf("requests were sent %.0f ms late on average", 1000*lag))
	}
	return r
}

func (t *ReplayTally) throughput() Throughput {
	through := Throughput{PerGPU: map[string]Figure{}}
	if len(t.ends) > 0 {
		through.Duration = Figure(t.ends[len(t.ends)-1].Sub(t.first).Seconds())
		over := func(tokens int) Rate { return Rate{Figure(tokens) / through.Duration} }
		through.Input, through.Output, through.Total = over(t.in), over(t.generated), over(t.in+t.generated)
	}
	return through
}

func positive(values []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v <= 0 })
}

func newStats(values []float64) Stats {
	if len(values) == 0 {
		return Stats{}
	}
	d := newDistribution(values)
	stats := Stats{"mean": Figure(d.mean), "std": Figure(d.std)}
	for _, p := range []float64{50, 75, 90, 95} {
		stats[fmt.Sprint("p", p)] = Figure(d.percentile(p))
	}
	return stats
}

// speeds inverts each statistic of times per token, so that p90 is the slow
// tail. Only the spread is that of the requests' own speeds.
func speeds(times []float64) Stats {
	stats, each := newStats(times), make([]float64, len(times))
	for i, seconds := range times {
		each[i] = 1 / seconds
	}
	_, spread := meanAndStd(each)
	for name, seconds := range stats {
		if stats[name] = 1 / seconds; name == "std" {
			stats[name] = Figure(spread)
		}
	}
	return stats
}

// completionsPerSecond counts sorted times in each whole second from the first.
func completionsPerSecond(ends []time.Time) Stats {
	if len(ends) < 2 || !ends[len(ends)-1].After(ends[0]) {
		return Stats{}
	}
	span := ends[len(ends)-1].Sub(ends[0])
	counts := make([]float64, span/time.Second)
	for _, end := range ends {
		if second := int(end.Sub(ends[0]) / time.Second); second < len(counts) {
			counts[second]++
		}
	}
	stats := newStats(counts)
	if len(counts) == 0 {
		stats["mean"] = Figure(float64(len(ends)) / span.Seconds())
	}
	stats["window_seconds"], stats["samples"] = 1, Figure(len(counts))
	return stats
}
