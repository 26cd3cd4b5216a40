package result

// BenchExtra is all that infersweep adds to upstream's result file. It lies
// under one key, because upstream's tools convert top-level keys by their
// spelling. What was not measured is left out, never zero.
type BenchExtra struct {
	// Client names the program and version that measured.
	Client string `json:"client"`
	Marks  Marks  `json:"marks"`
	// Tokenizer says where token counts came from, and why if it was a fallback.
	Tokenizer string `json:"tokenizer,omitempty"`
	Seed      uint32 `json:"seed"`

	Failures       Failures `json:"failures,omitempty"`
	WarmupFailures Failures `json:"warmup_failures,omitempty"`
	// Abandoned counts the requests in flight when the run was interrupted.
	Abandoned int `json:"abandoned,omitempty"`
	// MissingDone counts completed replies that lacked the closing [DONE] event.
	MissingDone int `json:"missing_done,omitempty"`
	// EstimatedOutputs counts completed replies for which the server gave no token count.
	EstimatedOutputs int `json:"estimated_outputs,omitempty"`

	// Intervals are 95% confidence intervals, by the key of the figure they belong to.
	Intervals map[string]Interval95 `json:"confidence_95,omitempty"`
	Steady    *SteadyState          `json:"steady_state,omitempty"`
	Goodput   *Goodput              `json:"goodput,omitempty"`
	// SlotWait is the wait under the concurrency cap, at a finite request rate.
	SlotWait *Delay       `json:"slot_wait_ms,omitempty"`
	Self     SelfCheck    `json:"self_check"`
	Prompts  *PromptCheck `json:"prompt_check,omitempty"`
}

// FailureCount counts the requests that failed for one cause.
type FailureCount struct {
	Cause string `json:"cause"`
	Count int    `json:"count"`
	// Example is the first such request's message.
	Example string `json:"example"`
}

// Interval95 is a 95% confidence interval, in its figure's unit.
type Interval95 struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Delay summarises waits, in milliseconds.
type Delay struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	Max  float64 `json:"max"`
}

// SteadyState holds the figures of the window between ramp and drain.
type SteadyState struct {
	// Start counts seconds from the start of the run.
	Start    float64 `json:"start"`
	Duration float64 `json:"duration"`
	// Requests counts the completed requests that began in the window; the latencies are theirs.
	Requests             int     `json:"requests"`
	RequestThroughput    float64 `json:"request_throughput"`
	OutputThroughput     float64 `json:"output_throughput"`
	TotalTokenThroughput float64 `json:"total_token_throughput"`
	TTFT                 *Delay  `json:"ttft_ms,omitempty"`
	TPOT                 *Delay  `json:"tpot_ms,omitempty"`
	E2EL                 *Delay  `json:"e2el_ms,omitempty"`
}

// Goodput counts the completed requests that met every limit.
type Goodput struct {
	// Limits are milliseconds, by latency metric.
	Limits   map[string]float64 `json:"limits_ms"`
	Requests int                `json:"requests"`
	// Share is Requests over all requests that ended, failed ones included.
	Share             float64 `json:"share"`
	RequestThroughput float64 `json:"request_throughput"`
	OutputThroughput  float64 `json:"output_throughput"`
}

// SelfCheck is the load client's account of its own work.
type SelfCheck struct {
	// SendLag runs from when a request was due, and had a slot, to its first byte's write.
	SendLag *Delay `json:"send_lag_ms,omitempty"`
	// ReadLag is, per request, the longest that a token chunk waited to be read.
	// It is known only with kernel stamps.
	ReadLag *Delay `json:"read_lag_ms,omitempty"`
	// Chunks counts token chunks, and StampedChunks those timed by the kernel.
	Chunks        int64 `json:"chunks"`
	StampedChunks int64 `json:"kernel_stamped_chunks"`
	// BlurredChunks counts those read so late that their time is in doubt.
	BlurredChunks int64 `json:"blurred_chunks"`
	// CPUSeconds is the process's, over the measured window.
	CPUSeconds float64 `json:"cpu_seconds"`
	Cores      int     `json:"cores"`
	// CPUBusy is CPUSeconds as a share of what those cores could give.
	CPUBusy float64 `json:"cpu_busy"`
	// Connections counts those opened, warm-up included.
	Connections int `json:"connections"`
	// Resent counts requests that found their kept connection closed, and took a new one.
	Resent int `json:"resent_requests"`
}

// PromptCheck compares prompt lengths over the requests for which the server gave its own count.
type PromptCheck struct {
	Requests   int     `json:"requests"`
	ClientMean float64 `json:"client_mean_tokens"`
	ServerMean float64 `json:"server_mean_tokens"`
	// Agrees allows for what a server adds itself: a BOS token, a chat template.
	Agrees bool `json:"agrees"`
}
