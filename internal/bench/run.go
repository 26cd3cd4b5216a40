package bench

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"infersweep/internal/load"
	"infersweep/internal/result"
	"infersweep/internal/version"
)

// Run warms the server up and measures it. Failed requests are no error: see
// the result's Failed. If ctx ends during the measurement, the result holds what
// was measured and is marked partial; if it ends sooner, there is only its error.
func (p *Point) Run(ctx context.Context) (*result.Bench, error) {
	// Reading a vocabulary leaves more garbage than a thousand streams need.
	debug.FreeOSMemory()
	warmupFailures, err := p.warmUp(ctx)
	if err == nil {
		err = p.client.Connect(ctx, p.connections())
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, err
	}
	stopProfile := p.startProfile(ctx)
	defer stopProfile()
	stopSlowDown := p.startSlowDown(ctx)
	defer stopSlowDown()

	b := p.measure(ctx)
	b.Extra.WarmupFailures = warmupFailures
	p.describe(b)
	return b, nil
}

var records = sync.Pool{New: func() any { return new(load.Record) }}

// warmUp sends copies of the first request.
func (p *Point) warmUp(ctx context.Context) (result.Failures, error) {
	c := p.config
	if err := p.client.Connect(ctx, p.capped(c.Warmups)); err != nil || c.Warmups == 0 {
		return nil, err
	}
	request := load.Request{Path: c.endpoint(), Body: p.completion(p.prompts.Request(0)).AppendBody}
	var failures result.Failures
	var mu sync.Mutex
	dispatch, vitals := newVitals(ctx, c.Concurrency)
	start := time.Now()
	p.meter.begin(PhaseWarmup, start, c.Warmups, 0, p.client.Chunks())
	load.Schedule{Count: c.Warmups, Concurrency: c.Concurrency}.Run(dispatch, start, func(turn load.Turn) {
		rec := records.Get().(*load.Record)
		defer records.Put(rec)
		p.client.Do(ctx, request, rec)
		vitals.note(rec.Failure)
		turn.Release(rec.End)
		p.meter.add(rec, rec.Usage.CompletionTokens)
		if rec.Failure != nil && rec.Failure.Cause != load.CauseCancelled {
			mu.Lock()
			defer mu.Unlock()
			failures.Add(rec.Failure)
		}
	})
	for _, f := range failures {
		c.logf("%d of %d warm-up requests failed (%s): %s", f.Count, c.Warmups, f.Cause, f.Example)
	}
	return failures, vitals.end()
}

// measurement is the shared state of the measured requests.
type measurement struct {
	*Point
	vitals *vitals

	mu    sync.Mutex
	tally *result.Tally
	// told holds the causes of failure that the log has had.
	told map[load.Cause]bool
}

func (p *Point) measure(ctx context.Context) *result.Bench {
	c := p.config
	schedule := load.Schedule{Count: p.count, Duration: c.Duration, Concurrency: c.Concurrency}
	if c.openLoop() {
		schedule.Arrivals = p.prompts.Arrivals(c.Rate, c.Burstiness)
	}
	dispatch, vitals := newVitals(ctx, c.Concurrency)

	start, cpuBefore := time.Now(), processCPU()
	m := &measurement{Point: p, vitals: vitals, told: map[load.Cause]bool{}}
	m.tally = result.NewTally(start, result.TallyOptions{
		Metrics: c.Metrics, Percentiles: c.Percentiles, GoodputLimits: c.Goodput, Detailed: c.Detailed,
		Peak: c.Backend == BackendDynamo, OpenLoop: c.openLoop(), PromptWrap: p.promptWrap,
	})
	planned := p.count
	if c.Duration > 0 {
		planned = 0
	}
	p.meter.begin(PhaseMeasure, start, planned, c.Duration, p.client.Chunks())
	sent := schedule.Run(dispatch, start, func(turn load.Turn) { m.send(ctx, turn) })

	ending := result.Ending{CPU: processCPU() - cpuBefore, Cores: runtime.GOMAXPROCS(0)}
	if ctx.Err() != nil {
		ending.Interrupted = time.Now()
	}
	if err := vitals.end(); err != nil {
		c.logf("Stopped early: %v", err)
		ending.Unsent, ending.GivenUp = max(planned-sent, 0), c.Duration > 0
	} else if ctx.Err() == nil && c.Duration > 0 && sent == p.count && c.Prompts == 0 {
		c.logf("The %d prompts ran out before --duration did; none is sent twice, as a cache would answer it.", sent)
	}
	return m.tally.Bench(ending)
}

func (m *measurement) send(ctx context.Context, turn load.Turn) {
	rec := records.Get().(*load.Record)
	defer records.Put(rec)
	prompt := m.prompts.Request(turn.Index)
	m.client.Do(ctx, m.request(turn.Index, prompt), rec)
	m.vitals.note(rec.Failure)
	turn.Release(rec.End)

	output := m.outputTokens(ctx, rec, prompt.OutputLen)
	m.meter.add(rec, output)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.Add(result.Measured{Turn: turn, Record: rec, InputLen: prompt.InputLen, OutputLen: output})
	if f := rec.Failure; f != nil && f.Cause != load.CauseCancelled && !m.told[f.Cause] {
		m.told[f.Cause] = true
		m.config.logf("Request %d failed (%s): %s", turn.Index+1, f.Cause, f.Message)
	}
}

// outputTokens is the server's count, else that of the text. The chunks stand
// in where the text is empty or cannot be counted.
func (m *measurement) outputTokens(ctx context.Context, rec *load.Record, asked int) int {
	if rec.Failure != nil || rec.Usage.CompletionTokens > 0 {
		return rec.Usage.CompletionTokens
	}
	n, err := m.tokenizer.Count(ctx, string(rec.Text))
	switch {
	case err != nil || n == 0:
		return rec.Chunks
	case m.tokenizer.id == TokenizerBuiltin:
		return min(n, asked) // it takes a token for each byte of a word that it does not know
	}
	return n
}

// describe adds to the figures what was measured, and how.
func (p *Point) describe(b *result.Bench) {
	c := p.config
	b.BenchSetup = result.BenchSetup{
		Date: time.Now().Format(result.BenchDate), Backend: c.Backend, ModelID: c.Model,
		TokenizerID: p.tokenizer.id, BestOf: c.BestOf, NumPrompts: p.count,
	}
	if c.Duration > 0 {
		b.NumPrompts = b.Outcome.Requested + b.Extra.Abandoned
	}
	b.Metadata = c.Metadata
	b.BenchTraffic = result.BenchTraffic{RequestRate: result.RequestRate(c.Rate), Burstiness: result.Float(c.Burstiness)}
	if c.Concurrency > 0 {
		b.MaxConcurrency = &c.Concurrency
	}
	for i, text := range b.GeneratedTexts {
		b.GeneratedTexts[i] = p.client.Redact(text)
	}
	extra := b.Extra
	extra.Client, extra.Tokenizer, extra.Seed = "infersweep "+version.String(), p.tokenizer.String(), c.Seed
	extra.Self.Connections = p.client.Connections()
	if p.tokenizer.isGuess() && (extra.Prompts == nil || !extra.Prompts.Agrees) {
		extra.Marks.Add(result.MarkEstimatedTokens, "prompts were counted with the built-in tokenizer, not the model's")
	}
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
