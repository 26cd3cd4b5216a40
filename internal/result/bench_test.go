package result

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"infersweep/internal/load"
)

const milli = time.Millisecond

// fakeLoad feeds a Tally with made-up requests.
type fakeLoad struct {
	*Tally
	next int
}

func newFakeLoad(options TallyOptions) *fakeLoad {
	options.Metrics, options.Percentiles = LatencyNames(), []float64{90, 99.9}
	return &fakeLoad{Tally: NewTally(time.Unix(1e9, 0), options)}
}

// add adds a request of 100 prompt tokens and one output token per chunk.
func (f *fakeLoad) add(sent, ttft, gap time.Duration, tokens int, edits ...func(*Measured)) {
	rec := &load.Record{Sent: f.start.Add(sent), Chunks: tokens, Done: true, Usage: load.Usage{PromptTokens: 100, CompletionTokens: tokens}}
	rec.First = rec.Sent.Add(ttft)
	rec.Last = rec.First.Add(gap * time.Duration(tokens-1))
	rec.End, rec.Timing.Stamped = rec.Last, tokens
	for range tokens - 1 {
		rec.Gaps = append(rec.Gaps, float32(gap.Seconds()))
	}
	m := Measured{Turn: load.Turn{Index: f.next, Due: rec.Sent}, Record: rec, InputLen: 100, OutputLen: tokens}
	for _, edit := range edits {
		edit(&m)
	}
	f.next++
	f.Add(m)
}

func failing(cause load.Cause) func(*Measured) {
	return func(m *Measured) { m.Record.Failure = &load.Failure{Cause: cause, Message: "why"} }
}

func wantNear(t *testing.T, name string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", name, got, want)
	}
}

func TestFiguresFollowUpstreamsDefinitions(t *testing.T) {
	f := newFakeLoad(TallyOptions{GoodputLimits: map[string]float64{"ttft": 400, "tpot": 10}})
	f.add(0, 100*milli, 10*milli, 11)
	f.add(0, 200*milli, 30*milli, 31)
	f.add(0, 400*milli, 0, 1)
	f.add(time.Second, 0, 250*milli, 5, failing(load.CauseCut))
	b := f.Bench(Ending{Cores: 1})

	for key, want := range map[string]float64{
		"mean ttft": 700.0 / 3, "median ttft": 200, "std ttft": 124.7219, "p90 ttft": 360, "p99.9 ttft": 399.6,
		"mean tpot": 20, "std tpot": 10, "mean itl": 25, "std itl": 8.66025, "median e2el": 400,
	} {
		stat, metric, _ := strings.Cut(key, " ")
		got, _ := b.Stat(stat, metric)
		wantNear(t, key, got, want, 1e-5)
	}
	got := []any{b.Duration, b.Completed, b.TotalInputTokens, b.OutputThroughput, b.TotalTokenThroughput, *b.RequestGoodput, b.Extra.Goodput.Share, b.OutputLens, b.Extra.Failures, b.Failed()}
	want := []any{2.0, 3, 300, 21.5, 171.5, 1.0, 0.5, []int{11, 31, 1, 0}, Failures{{"cut", 1, "why"}}, true}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestExactlyFivePercentMayFail(t *testing.T) {
	for _, c := range []struct {
		requested, completed int
		want                 string
	}{{100, 95, "passed"}, {20, 19, "passed"}, {1000, 949, "failed"}, {0, 0, "failed"}} {
		if got := NewBenchOutcome(c.requested, c.completed).Status; got != c.want {
			t.Errorf("%d of %d: %s", c.completed, c.requested, got)
		}
	}
}

func TestHistogramIsGoodToATenthOfAPercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gaps, values := make([]float32, 20_000), make([]float64, 20_000)
	for i := range gaps {
		gaps[i] = float32(0.02 * math.Exp(2*random.NormFloat64()))
		values[i] = 1000 * float64(gaps[i])
	}
	var h histogram
	h.add(gaps)
	for _, p := range []float64{0, 1, 50, 90, 99.9, 100} {
		wantNear(t, "a percentile", h.distribution().percentile(p), newDistribution(values).percentile(p), 0.001)
	}
}

func TestIntervalsHoldTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var means, medians int
	for range 400 {
		values := make([]float64, 200)
		for i := range values {
			values[i] = 100 + 10*random.NormFloat64()
		}
		mean, _ := meanInterval(values)
		median, _ := newDistribution(values).percentileInterval(50)
		means += count(mean.Low <= 100 && 100 <= mean.High)
		medians += count(median.Low <= 100 && 100 <= median.High)
	}
	wantNear(t, "coverage of the mean", float64(means)/400, 0.95, 0.03)
	wantNear(t, "coverage of the median", float64(medians)/400, 0.96, 0.03)
	if _, ok := newDistribution(make([]float64, 200)).percentileInterval(99.9); ok {
		t.Error("200 samples gave an interval for p99.9")
	}
}

func TestSteadyStateLeavesOutRampAndDrain(t *testing.T) {
	// A request every 100 ms for 30 s, each of 101 tokens over 5 s.
	f := newFakeLoad(TallyOptions{Peak: true})
	for i := range 300 {
		f.add(time.Duration(i)*100*milli, 50*milli, 50*milli, 101)
	}
	b := f.Bench(Ending{Cores: 1})
	wantNear(t, "the overall rate", b.OutputThroughput, 300*101/34.95, 1e-6)
	wantNear(t, "the steady rate", b.Extra.Steady.OutputThroughput, 1010, 0.003)
	wantNear(t, "the steady request rate", b.Extra.Steady.RequestThroughput, 10, 0.003)
	wantNear(t, "the peak", *b.PeakOutputThroughput, 1010, 0.005)

	oneWave := newFakeLoad(TallyOptions{})
	oneWave.add(0, time.Second, time.Second, 5)
	if steady := oneWave.Bench(Ending{Cores: 1}).Extra.Steady; steady != nil {
		t.Errorf("one wave has the steady state %+v", steady)
	}
}

func TestBenchMarks(t *testing.T) {
	serverCounts := func(n int) func(*Measured) { return func(m *Measured) { m.Record.Usage.PromptTokens = n } }
	for _, c := range []struct {
		name   string
		edit   func(*Measured)
		ending Ending
		want   MarkKind
	}{
		{name: "healthy"},
		{name: "BOS", edit: serverCounts(101)},
		{name: "no count of the prompt", edit: serverCounts(0)},
		{name: "slow to connect", edit: func(m *Measured) {
			m.Turn.Due, m.Record.Connecting = m.Turn.Due.Add(-time.Second), time.Second
		}},
		{name: "longer on the server", edit: serverCounts(120), want: MarkPromptDrift},
		{name: "shorter on the server", edit: serverCounts(90), want: MarkPromptDrift},
		{name: "no usage", edit: func(m *Measured) { m.Record.Usage = load.Usage{} }, want: MarkEstimatedTokens},
		{name: "simulator", edit: func(m *Measured) { m.Record.Simulated = "toy" }, want: MarkSimulated},
		{name: "late sends", edit: func(m *Measured) { m.Turn.Due = m.Turn.Due.Add(-200 * milli) }, want: MarkClientLimited},
		{name: "late first reads", edit: func(m *Measured) { m.Record.Timing.FirstDoubt = 20 * milli }, want: MarkClientLimited},
		{name: "late reads", edit: func(m *Measured) { m.Record.Timing.Blurred = 10 }, want: MarkClientLimited},
		{name: "no files", edit: failing(load.CauseOpenFiles), want: MarkClientLimited},
		{name: "busy", ending: Ending{CPU: 2 * time.Second}, want: MarkClientLimited},
		{name: "interrupted", edit: failing(load.CauseCancelled), ending: Ending{Interrupted: time.Unix(1e9+1, 0)}, want: MarkPartial},
	} {
		f := newFakeLoad(TallyOptions{PromptWrap: 4})
		if c.edit == nil {
			c.edit = func(*Measured) {}
		}
		f.add(0, 100*milli, 20*milli, 46, c.edit)
		c.ending.Cores = 2
		if marks := f.Bench(c.ending).Marks(); len(marks) != count(c.want != "") || c.want != "" && !marks.Has(c.want) {
			t.Errorf("%s: marks are %v, want %q", c.name, marks, c.want)
		}
	}
}

func TestBenchFileKeepsUpstreamsOrderAndReadsBack(t *testing.T) {
	f := newFakeLoad(TallyOptions{Detailed: true})
	f.add(0, 100*milli, 0, 1)
	b := f.Bench(Ending{Cores: 1})
	b.Metadata, b.RequestRate = []Metadatum{{"zone", "b"}, {"rack", "7"}}, RequestRate(math.Inf(1))
	data, err := json.Marshal(b)
	if err != nil {
		t.Fatal(err)
	}
	want := `date backend model_id tokenizer_id best_of num_prompts zone rack request_rate burstiness max_concurrency
		duration benchmark_start_time_unix benchmark_end_time_unix completed total_input_tokens total_output_tokens
		request_throughput request_goodput: output_throughput total_token_throughput input_lens output_lens
		ttfts itls generated_texts errors`
	keys := strings.Fields(want)
	for _, m := range LatencyNames() {
		keys = append(keys, strings.Fields(strings.ReplaceAll("mean_M_ms median_M_ms std_M_ms p90_M_ms p99.9_M_ms", "M", m))...)
	}
	pattern := `^\{"` + strings.Join(keys, `":[^:]*,"`) + `":[^:]*,"infersweep":\{.*\},"benchmark_outcome":\{[^{]*\}\}$`
	if !regexp.MustCompile(pattern).Match(data) || !strings.Contains(string(data), `"request_rate":"inf"`) || !strings.Contains(string(data), `"mean_tpot_ms":0.0,`) {
		t.Errorf("unexpected file: %s", data)
	}

	var back Bench
	if err := json.Unmarshal(data, &back); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(back); string(again) != string(data) {
		t.Errorf("read back as %s", again)
	}
	if ms, ok := back.Stat("mean", LatencyTPOT); ok {
		t.Errorf("one token has a TPOT of %v", ms)
	}
}
