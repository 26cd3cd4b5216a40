package result

// Bench is the load client's result file for one fixed-length load, in
// InferenceX's format. Times are in seconds and rates per second, except in
// Latency. It reads and writes itself as JSON, with the keys in upstream's order.
type Bench struct {
	BenchSetup
	// Metadata are the user's own keys. On reading, any unknown key with a string value.
	Metadata []Metadatum
	BenchTraffic
	BenchTotals
	// Latency holds the statistics of the reported metrics, in the file's order.
	Latency []Latency
	// Extra is nil in a file that another client wrote.
	Extra *BenchExtra
	// Outcome is nil in the files of older clients.
	Outcome *BenchOutcome
}

// BenchSetup says what was measured.
type BenchSetup struct {
	// Date is the local time at the end of the run, laid out as BenchDate.
	Date        string `json:"date"`
	Backend     string `json:"backend"`
	ModelID     string `json:"model_id"`
	TokenizerID string `json:"tokenizer_id"`
	BestOf      int    `json:"best_of"`
	NumPrompts  int    `json:"num_prompts"`
}

// BenchDate is the time layout of BenchSetup.Date.
const BenchDate = "20060102-150405"

// Metadatum is a key that the user added to the result file.
type Metadatum struct{ Key, Value string }

// BenchTraffic says how requests arrived.
type BenchTraffic struct {
	RequestRate RequestRate `json:"request_rate"`
	Burstiness  Float       `json:"burstiness"`
	// MaxConcurrency is nil where there was no cap.
	MaxConcurrency *int `json:"max_concurrency"`
}

// BenchTotals are the counts and throughputs, over completed requests.
type BenchTotals struct {
	Duration float64 `json:"duration"`
	// StartUnix and EndUnix bound the measured window; zero where the file lacks them.
	StartUnix         float64 `json:"benchmark_start_time_unix,omitzero"`
	EndUnix           float64 `json:"benchmark_end_time_unix,omitzero"`
	Completed         int     `json:"completed"`
	TotalInputTokens  int     `json:"total_input_tokens"`
	TotalOutputTokens int     `json:"total_output_tokens"`
	RequestThroughput float64 `json:"request_throughput"`
	// RequestGoodput is nil without limits to meet. The colon is part of upstream's key.
	RequestGoodput   *float64 `json:"request_goodput:"`
	OutputThroughput float64  `json:"output_throughput"`
	// PeakOutputThroughput is a key of sa-bench's files, so of the dynamo back end's only.
	PeakOutputThroughput *float64 `json:"peak_output_tokens_per_s,omitempty"`
	TotalTokenThroughput float64  `json:"total_token_throughput"`
	// InputLens and OutputLens have an entry per request; a failed one has output 0.
	InputLens  []int `json:"input_lens"`
	OutputLens []int `json:"output_lens"`
	// These four have an entry per request in a detailed result, and are otherwise nil.
	TTFTs          []float64   `json:"ttfts,omitzero"`
	ITLs           [][]float64 `json:"itls,omitzero"`
	GeneratedTexts []string    `json:"generated_texts,omitzero"`
	Errors         []string    `json:"errors,omitzero"`
}

// The latency metrics, as the file's keys spell them.
const (
	LatencyTTFT = "ttft"
	LatencyTPOT = "tpot"
	LatencyITL  = "itl"
	LatencyE2EL = "e2el"
)

// LatencyNames lists the latency metrics in the file's order.
func LatencyNames() []string {
	return []string{LatencyTTFT, LatencyTPOT, LatencyITL, LatencyE2EL}
}

// Latency is the statistics of one metric.
type Latency struct {
	Name string
	// Stats is empty where there were no samples. Upstream's format has zeros
	// for that, so Zeros then names the statistics to write as such.
	Stats []LatencyStat
	Zeros []string
}

// LatencyStat is one statistic of a latency metric.
type LatencyStat struct {
	// Name is "mean", "median", "std", or a percentile such as "p99.9".
	Name string
	MS   float64
}

// Stat returns a statistic in milliseconds, such as ("p99", LatencyTTFT), and
// whether it was measured.
func (b *Bench) Stat(stat, metric string) (ms float64, ok bool) {
	for _, l := range b.Latency {
		for _, s := range l.Stats {
			if l.Name == metric && s.Name == stat {
				return s.MS, true
			}
		}
	}
	return 0, false
}

// Marks returns the result's caveats.
func (b *Bench) Marks() Marks {
	if b.Extra == nil {
		return nil
	}
	return b.Extra.Marks
}

// Failed reports whether too many requests failed for the figures to be used.
func (b *Bench) Failed() bool {
	if b.Outcome != nil {
		return b.Outcome.Status != outcomePassed
	}
	return NewBenchOutcome(b.NumPrompts, b.Completed).Status != outcomePassed
}

// BenchOutcome is the verdict on the share of requests that failed.
type BenchOutcome struct {
	// Status is "passed" or "failed".
	Status         string  `json:"status"`
	Requested      int     `json:"requested"`
	Completed      int     `json:"completed"`
	Failed         int     `json:"failed"`
	MaxFailureRate float64 `json:"max_failure_rate"`
}

const (
	outcomePassed     = "passed"
	outcomeFailed     = "failed"
	maxFailurePercent = 5
)

// NewBenchOutcome fails a load where over 5% of the requests failed, or none completed.
func NewBenchOutcome(requested, completed int) BenchOutcome {
	o := BenchOutcome{outcomePassed, requested, completed, requested - completed, maxFailurePercent / 100.0}
	// In integers, so that exactly 5% is not lost to rounding.
	if o.Failed*100 > requested*maxFailurePercent || completed == 0 {
		o.Status = outcomeFailed
	}
	return o
}
