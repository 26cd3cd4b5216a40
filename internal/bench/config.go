// Package bench measures one fixed-length point: it builds the prompts, warms
// the server up, sends the load and gives InferenceX's result file.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"infersweep/internal/load"
	"infersweep/internal/result"
	"infersweep/internal/workload"
)

// Config describes one load. Start from Defaults.
type Config struct {
	Server load.Server
	// Backend is one of Backends. Endpoint, if empty, is its usual path.
	Backend, Endpoint string
	// Model names the model in the result, and to the server unless ServedModel is set.
	Model, ServedModel string
	// LoRAModules, if any, are the models asked for, one at random per request.
	LoRAModules []string

	// Tokenizer is TokenizerBuiltin, TokenizerServer, or a model's name or folder.
	// If empty it is the first to be had of the model's, the server's and the built-in one.
	Tokenizer string
	// ChatTemplate wraps each prompt as a user's turn; DeepSeekV4 does so in that model's format.
	ChatTemplate, DeepSeekV4 bool
	// NoThinking has the DeepSeek-V4 format ask for an answer without reasoning.
	NoThinking bool

	// PromptsFile holds JSON Lines to send in place of random prompts.
	PromptsFile                    string
	InputLen, OutputLen, PrefixLen int
	RangeRatio                     float64
	Seed                           uint32
	// Distinct opens each random prompt with tokens that no other prompt starts with, whatever its seed.
	Distinct bool
	// Prompts counts the measured requests. Zero is as many as Duration allows,
	// else all of PromptsFile, else DefaultPrompts.
	Prompts, Warmups int
	// Duration, unless zero, is the time after which no request starts.
	Duration time.Duration

	// Concurrency caps the requests in flight, unless it is zero.
	Concurrency int
	// Rate is requests per second; +Inf is the closed loop.
	Rate, Burstiness float64

	IgnoreEOS bool
	BestOf    int
	Logprobs  *int

	// Profile has the server profile itself during the measured requests.
	Profile  bool
	SlowDown SlowDown

	// Metrics are some of result.LatencyNames.
	Metrics     []string
	Percentiles []float64
	// Goodput holds limits in milliseconds, by latency metric.
	Goodput map[string]float64
	// Detailed adds each request's times, text and error to the result.
	Detailed bool
	Metadata []result.Metadatum

	// Log gets a line for each thing that the user should know. It may be nil.
	Log io.Writer
}

// SlowDown holds SGLang workers back at the start of a load, so that their batches fill.
type SlowDown struct {
	// Servers are the workers' base URLs.
	Servers []string
	// Sleep is added to each forward pass, For so long.
	Sleep, For time.Duration
}

// DefaultPrompts is the number of requests where nothing else gives it.
const DefaultPrompts = 1000

// Defaults returns the defaults of InferenceX's client. Only Model is missing.
func Defaults() Config {
	return Config{
		Server:   load.Server{URL: "http://127.0.0.1:8000"},
		Backend:  "vllm",
		InputLen: 1024, OutputLen: 128, RangeRatio: 1,
		Rate: math.Inf(1), Burstiness: 1,
		BestOf:  1,
		Metrics: result.LatencyNames(), Percentiles: []float64{90, 99, 99.9},
	}
}

// The back ends that differ from plain completions.
const (
	BackendChat = "openai-chat"
	// BackendDynamo is sa-bench's: completions, with two more keys in the result.
	BackendDynamo = "dynamo"
)

// Backends lists the values of Config.Backend.
func Backends() []string {
	return []string{"vllm", "openai", BackendChat, "sglang", BackendDynamo, "lmdeploy", "scalellm"}
}

// Validate reports every fault of the configuration, in the words of the command's flags.
func (c Config) Validate() error {
	var faults []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	within := func(flag string, n, least, most int) {
		require(least <= n && n <= most, "%s must be from %d to %d", flag, least, most)
	}
	_, err := load.ParseBaseURL(c.Server.URL)
	require(err == nil, "%w", err)
	for _, worker := range c.SlowDown.Servers {
		_, err := load.ParseBaseURL(worker)
		require(err == nil, "--slow-down-server: %w", err)
	}
	if !slices.Contains(Backends(), c.Backend) {
		faults = append(faults, fmt.Errorf("the back end %q is not supported; use one that speaks OpenAI's protocol: %s", c.Backend, strings.Join(Backends(), ", ")))
	} else {
		path, _, _ := strings.Cut(c.endpoint(), "?")
		require(strings.HasSuffix(path, "completions") && strings.HasSuffix(path, "chat/completions") == c.chat(),
			"--endpoint %s does not fit --backend %s: %s needs a path ending in chat/completions, the others one ending in completions", path, c.Backend, BackendChat)
	}
	require(c.Model != "", "--model must not be empty")
	require(!c.DeepSeekV4 || c.ChatTemplate, "--dsv4 needs --use-chat-template")
	within("--random-input-len", c.InputLen, 1, workload.MaxTokens)
	within("--random-output-len", c.OutputLen, 1, workload.MaxTokens)
	within("--random-prefix-len", c.PrefixLen, 0, workload.MaxTokens)
	require(c.RangeRatio >= 0 && c.RangeRatio <= 1, "--random-range-ratio must be from 0 to 1")
	within("--num-prompts", cmp.Or(c.Prompts, DefaultPrompts), 1, workload.MaxPrompts)
	within("--num-warmups", c.Warmups, 0, workload.MaxPrompts)
	within("--max-concurrency", c.Concurrency, 0, workload.MaxPrompts)
	require(c.Rate > 0, "--request-rate must be above 0, or inf")
	require(c.Burstiness > 0 && !math.IsInf(c.Burstiness, 1), "--burstiness must be a number above 0")
	require(c.BestOf >= 1, "--best-of must be at least 1")
	require(c.Duration >= 0 && c.Server.StallTimeout >= 0, "--duration and --stall-timeout must not be negative")
	require(c.Duration == 0 || c.Concurrency > 0 || c.openLoop(), "--duration needs --max-concurrency or a finite --request-rate")
	for _, name := range c.Metrics {
		require(slices.Contains(result.LatencyNames(), name), "--percentile-metrics has %q; want some of %s", name, strings.Join(result.LatencyNames(), ", "))
	}
	for i, p := range c.Percentiles {
		require(p >= 0 && p <= 100, "--metric-percentiles has %v; want 0 to 100", p)
		require(!slices.Contains(c.Percentiles[:i], p), "--metric-percentiles has %v twice", p)
	}
	for name, limit := range c.Goodput {
		require(slices.Contains(result.LatencyNames(), name) && name != result.LatencyITL, "--goodput has %q; want ttft, tpot or e2el", name)
		require(limit >= 0 && !math.IsInf(limit, 1), "--goodput %s must be a number of milliseconds, not %v", name, limit)
	}
	for i, m := range c.Metadata {
		require(m.Key != "", "--metadata has a value without a key")
		require(!result.IsBenchKey(m.Key), "--metadata cannot set %q, which the result itself uses", m.Key)
		require(!slices.ContainsFunc(c.Metadata[:i], func(o result.Metadatum) bool { return o.Key == m.Key }), "--metadata has %q twice", m.Key)
	}
	return errors.Join(faults...)
}

func (c Config) chat() bool          { return c.Backend == BackendChat }
func (c Config) openLoop() bool      { return !math.IsInf(c.Rate, 1) }
func (c Config) servedModel() string { return cmp.Or(c.ServedModel, c.Model) }

func (c Config) endpoint() string {
	if c.chat() {
		return cmp.Or(c.Endpoint, load.ChatPath)
	}
	return cmp.Or(c.Endpoint, load.CompletionsPath)
}

func (c Config) logf(format string, args ...any) {
	if c.Log != nil {
		fmt.Fprintf(c.Log, format+"\n", args...)
	}
}
