package result

import (
	"cmp"
	"slices"
	"time"

	"infersweep/internal/load"
)

// TallyOptions say which figures a Tally gives.
type TallyOptions struct {
	// Metrics are some of LatencyNames; Percentiles run from 0 to 100.
	Metrics     []string
	Percentiles []float64
	// GoodputLimits are milliseconds, by latency metric.
	GoodputLimits map[string]float64
	// Detailed keeps every gap and text, so its memory grows with the tokens.
	Detailed bool
	// Peak adds sa-bench's peak output throughput.
	Peak bool
	// OpenLoop means that requests arrive at a finite rate.
	OpenLoop bool
	// PromptWrap is how many tokens the server may rightly add to a prompt.
	PromptWrap int
}

// Tally turns the records of a load into figures. It keeps a few numbers for
// each request and none for each chunk. It is not safe for concurrent use.
type Tally struct {
	options  TallyOptions
	start    time.Time
	samples  []sample
	gaps     histogram
	timeline timeline

	failures      Failures
	extra         BenchExtra
	outOfFiles    bool
	simulatedChip string
}

// Measured is one request as a Tally takes it.
type Measured struct {
	Turn   load.Turn
	Record *load.Record
	// InputLen is the client's count of the prompt.
	InputLen int
	// OutputLen is the server's count of the output, or else an estimate.
	OutputLen int
}

// sample is what is kept of a request. sent and end count from the load's start.
type sample struct {
	index                      int
	completed                  bool
	sent, end, ttft, e2el      time.Duration
	slotWait, sendLag, readLag time.Duration
	firstDoubt                 time.Duration
	input, output, serverInput int
	detail                     *detail
}

type detail struct {
	gaps          []float64
	text, failure string
}

// tpot is the time per output token after the first; false with only one token.
func (s sample) tpot() (time.Duration, bool) {
	if s.output < 2 {
		return 0, false
	}
	return (s.e2el - s.ttft) / time.Duration(s.output-1), true
}

// NewTally returns a Tally for a load that began at start.
func NewTally(start time.Time, options TallyOptions) *Tally {
	return &Tally{options: options, start: start}
}

// Add counts a request that has ended. It does not keep the record.
func (t *Tally) Add(m Measured) {
	rec := m.Record
	t.simulatedChip = cmp.Or(t.simulatedChip, rec.Simulated)
	if rec.Failure != nil && rec.Failure.Cause == load.CauseCancelled {
		t.extra.Abandoned++
		return
	}
	s := sample{
		index: m.Turn.Index, completed: rec.Failure == nil, input: m.InputLen,
		sent: rec.Sent.Sub(t.start), end: rec.End.Sub(t.start),
		slotWait: m.Turn.SlotWait, sendLag: max(rec.Sent.Sub(m.Turn.Due)-rec.Connecting, 0),
	}
	if t.options.Detailed {
		s.detail = newDetail(rec)
	}
	t.extra.Self.Resent += count(rec.Resent)
	if s.completed {
		s.ttft, s.e2el = rec.TTFT(), rec.E2EL()
		s.output, s.serverInput = m.OutputLen, rec.Usage.PromptTokens
		s.readLag, s.firstDoubt = rec.Timing.ReadLag, rec.Timing.FirstDoubt
		t.addStream(s, rec)
	} else {
		t.failures.Add(rec.Failure)
		t.outOfFiles = t.outOfFiles || rec.Failure.Cause == load.CauseOpenFiles
	}
	t.samples = append(t.samples, s)
}

func (t *Tally) addStream(s sample, rec *load.Record) {
	t.gaps.add(rec.Gaps)
	t.timeline.add(s.sent+s.ttft, rec.Gaps, s.output)
	t.extra.MissingDone += count(!rec.Done)
	t.extra.EstimatedOutputs += count(rec.Usage.CompletionTokens == 0)
	t.extra.Self.Chunks += int64(rec.Chunks)
	t.extra.Self.StampedChunks += int64(rec.Timing.Stamped)
	t.extra.Self.BlurredChunks += int64(rec.Timing.Blurred)
}

func newDetail(rec *load.Record) *detail {
	d := &detail{gaps: make([]float64, len(rec.Gaps)), text: string(rec.Text)}
	for i, gap := range rec.Gaps {
		d.gaps[i] = float64(gap)
	}
	if rec.Failure != nil {
		d.failure = string(rec.Failure.Cause) + ": " + rec.Failure.Message
	}
	return d
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Failures counts failed requests by cause, in the order in which causes came.
type Failures []FailureCount

// Add counts one failure.
func (fs *Failures) Add(f *load.Failure) {
	i := slices.IndexFunc(*fs, func(c FailureCount) bool { return c.Cause == string(f.Cause) })
	if i < 0 {
		i, *fs = len(*fs), append(*fs, FailureCount{Cause: string(f.Cause), Example: f.Message})
	}
	(*fs)[i].Count++
}

// Ending describes the end of a load.
type Ending struct {
	// Interrupted is when the load was cut short, if it was.
	Interrupted time.Time
	// Unsent counts the requests given up because the server was gone. They are failures.
	Unsent int
	// GivenUp fails a timed load whose server was gone, as it has no count of those.
	GivenUp bool
	// CPU is the process's time during the load, on so many cores.
	CPU   time.Duration
	Cores int
}

// Bench returns the figures. The caller adds the setup and the traffic.
func (t *Tally) Bench(ending Ending) *Bench {
	slices.SortFunc(t.samples, func(a, b sample) int { return a.index - b.index })
	completed := slices.DeleteFunc(slices.Clone(t.samples), func(s sample) bool { return !s.completed })
	var duration time.Duration
	if !ending.Interrupted.IsZero() {
		duration = ending.Interrupted.Sub(t.start)
	}
	for _, s := range t.samples {
		duration = max(duration, s.end)
	}
	duration = max(duration, time.Nanosecond)

	extra := t.extra
	b := &Bench{BenchTotals: t.totals(completed, duration), Extra: &extra}
	b.Outcome = new(NewBenchOutcome(len(t.samples)+ending.Unsent, len(completed)))
	// Upstream's tools know nothing of marks, and would plot a partial load that had passed.
	if ending.GivenUp || !ending.Interrupted.IsZero() {
		b.Outcome.Status = outcomeFailed
	}
	extra.Failures = t.failures
	if ending.Unsent > 0 {
		extra.Failures = append(extra.Failures, FailureCount{"not-sent", ending.Unsent, "the server had stopped answering"})
	}
	extra.Intervals = map[string]Interval95{}
	for _, name := range LatencyNames() {
		if slices.Contains(t.options.Metrics, name) {
			b.Latency = append(b.Latency, t.latency(name, completed, extra.Intervals))
		}
	}
	if extra.Goodput = t.goodput(completed, duration, b.Outcome.Requested); extra.Goodput != nil {
		b.RequestGoodput = &extra.Goodput.RequestThroughput
	}
	if t.options.OpenLoop {
		extra.SlotWait = newDelay(column(t.samples, func(s sample) time.Duration { return s.slotWait }))
	}
	extra.Steady = t.steadyState(completed, extra.Intervals)
	t.check(&extra, completed, duration, ending)
	return b
}

func (t *Tally) totals(completed []sample, duration time.Duration) BenchTotals {
	seconds := duration.Seconds()
	b := BenchTotals{Duration: seconds, Completed: len(completed), InputLens: []int{}, OutputLens: []int{}}
	// The end follows from the start, so that a step of the wall clock cannot part them.
	b.StartUnix = float64(t.start.UnixMicro()) / 1e6
	b.EndUnix = b.StartUnix + seconds
	for _, s := range completed {
		b.TotalInputTokens += s.input
		b.TotalOutputTokens += s.output
	}
	b.RequestThroughput = float64(b.Completed) / seconds
	b.OutputThroughput = float64(b.TotalOutputTokens) / seconds
	b.TotalTokenThroughput = float64(b.TotalInputTokens+b.TotalOutputTokens) / seconds
	if t.options.Peak {
		b.PeakOutputThroughput = new(t.timeline.peak(duration))
	}
	for _, s := range t.samples {
		b.InputLens, b.OutputLens = append(b.InputLens, s.input), append(b.OutputLens, s.output)
		if d := s.detail; d != nil {
			b.TTFTs, b.ITLs = append(b.TTFTs, s.ttft.Seconds()), append(b.ITLs, d.gaps)
			b.GeneratedTexts, b.Errors = append(b.GeneratedTexts, d.text), append(b.Errors, d.failure)
		}
	}
	return b
}

func (t *Tally) goodput(completed []sample, duration time.Duration, requested int) *Goodput {
	limits := t.options.GoodputLimits
	if len(limits) == 0 {
		return nil
	}
	g, tokens := &Goodput{Limits: limits}, 0
	for _, s := range completed {
		good := true
		for name, limit := range limits {
			value, _ := s.latency(name) // a single token meets any limit on TPOT
			good = good && milliseconds(value) <= limit
		}
		if good {
			g.Requests++
			tokens += s.output
		}
	}
	g.Share = float64(g.Requests) / float64(max(requested, 1))
	g.RequestThroughput = float64(g.Requests) / duration.Seconds()
	g.OutputThroughput = float64(tokens) / duration.Seconds()
	return g
}
