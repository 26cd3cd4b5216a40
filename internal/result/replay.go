package result

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

const agenticScenario = "agentic-coding"

// Agentic reports whether the point is a replay of agent traces, which has no fixed lengths.
func (l Labels) Agentic() bool { return l.ISL == 0 && l.OSL == 0 }

// Agentic reports whether the points are replays of agent traces.
func (s Series) Agentic() bool { return s.ISL == 0 && s.OSL == 0 }

// Figure is a number that is written to five places, as upstream's are.
type Figure float64

// MarshalJSON implements json.Marshaler.
func (f Figure) MarshalJSON() ([]byte, error) { return json.Marshal(math.Round(float64(f)*1e5) / 1e5) }

// Stats holds mean, p50, p75, p90, p95 and std. It is empty without samples.
type Stats map[string]Figure

// Replay is the figures of one replay of agent traces: upstream's aggregate, less the labels.
type Replay struct {
	KVOffload
	Dataset    Dataset        `json:"dataset"`
	Total      int            `json:"num_requests_total"` // warm-up included
	Successful int            `json:"num_requests_successful"`
	Accounting Accounting     `json:"request_accounting"`
	Requests   RequestMetrics `json:"request_metrics"`
	Server     ServerMetrics  `json:"server_metrics"`
	PoolTokens *Figure        `json:"kv_cache_pool_tokens"`
	Warnings   []string       `json:"warnings,omitempty"`

	Valid          bool     `json:"submission_valid"`
	InvalidReasons []string `json:"submission_invalid_reasons"`
	Overflows      int      `json:"context_overflow_count"`
	// Acceptance is the mean tokens of a speculative step by the server's counters.
	Acceptance       *Figure `json:"realized_acceptance_length"`
	GoldenAcceptance *Figure `json:"golden_acceptance_length"`
	Client           Account `json:"client"`

	Status     Status    `json:"-"`
	Reason     string    `json:"-"`
	Marks      Marks     `json:"-"`
	Start, End time.Time `json:"-"`
	// foreign is the file that it was read from, if it was.
	foreign []byte
}

// KVOffload says where the server keeps the cache that its GPUs have no room for.
type KVOffload struct {
	Tier    string   `json:"kv_offloading,omitempty"`
	Backend *Backend `json:"kv_offload_backend"`
	DRAM    *int     `json:"allocated_cpu_dram_gb,omitempty"`
}

// Backend names the program that offloads.
type Backend struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

// Dataset says what was replayed.
type Dataset struct {
	SourceType string   `json:"source_type"`
	Loader     string   `json:"loader,omitempty"`
	Name       string   `json:"hf_dataset_name,omitempty"`
	Split      string   `json:"hf_split,omitempty"`
	Paths      []string `json:"paths,omitempty"`
	Entries    int      `json:"num_dataset_entries"`
	Checksum   string   `json:"checksum"`
}

// Accounting says which records the figures rest on. A failed warm-up request is dropped twice.
type Accounting struct {
	Total    int            `json:"records_total"`
	Profiled int            `json:"records_profiled"`
	Dropped  int            `json:"records_dropped_total"`
	Warmup   int            `json:"records_warmup_dropped"`
	Errors   int            `json:"records_error_dropped"`
	Causes   map[string]int `json:"error_categories"`
}

// Account is the client's account of itself.
type Account struct {
	Name      string `json:"name"`
	Tokenizer string `json:"tokenizer"`
	Seed      uint32 `json:"seed"`
	Plays     int    `json:"plays"`
	// Cancelled counts the requests that were unanswered when the run ended.
	Cancelled   int `json:"cancelled_requests"`
	Connections int `json:"connections"`
	Replaced    int `json:"connections_replaced"`
	// SendLag is the seconds from a request's being due to its being sent.
	SendLag Stats `json:"send_lag"`
}

// RequestMetrics is what the client measured. Times are seconds.
type RequestMetrics struct {
	QPS        Stats            `json:"qps"`
	Latency    map[string]Stats `json:"latency"`
	Tokens     map[string]Stats `json:"tokens"`
	Throughput Throughput       `json:"throughput"`
	Cache      struct {
		Theoretical *Figure `json:"theoretical_cache_hit_rate"`
	} `json:"cache"`
}

// Throughput is tokens over the time from the first request's start to the last one's end.
type Throughput struct {
	Input    Rate   `json:"input,omitzero"`
	Output   Rate   `json:"output,omitzero"`
	Total    Rate   `json:"total,omitzero"`
	Duration Figure `json:"duration_seconds,omitzero"`
	// PerGPU is empty where the number of GPUs is unknown.
	PerGPU map[string]Figure `json:"per_gpu"`
}

// Rate is a throughput.
type Rate struct {
	PerSecond Figure `json:"tokens_per_second"`
}

// NewReplayed makes the result of a replay.
func NewReplayed(labels Labels, replay *Replay) Result {
	labels.Topology = labels.Topology.Normal()
	r := Result{Labels: labels, Status: replay.Status, Reason: replay.Reason, Marks: replay.Marks, Metrics: Metrics{}, Replay: replay}
	if !replay.Foreign() {
		r.Client, r.Seed, r.Start, r.End = replay.Client.Name, new(replay.Client.Seed), replay.Start.UTC(), replay.End.UTC()
	}

	// Unlike a fixed-length point's, each throughput is divided among all the GPUs.
	t := &replay.Requests.Throughput
	if gpus := Figure(labels.Topology.GPUs()); gpus > 0 && t.Duration > 0 {
		total, output, input := t.Total.PerSecond/gpus, t.Output.PerSecond/gpus, t.Input.PerSecond/gpus
		t.PerGPU = map[string]Figure{"total_tput_tps": total, "output_tput_tps": output, "input_tput_tps": input}
		r.Metrics = Metrics{TputPerGPU: float64(total), OutputTputPerGPU: float64(output), InputTputPerGPU: float64(input)}
	}
	// InferenceX's dashboard plots the speed over the full response.
	sources := map[string]string{"ttft": "ttft", "e2el": "e2el", "tpot": "full_response_itl", "intvty": "full_response_intvty"}
	for name, source := range sources {
		stats, given := replay.Requests.Latency[source]
		if !given {
			stats = replay.Requests.Latency[name] // in an older aggregate
		}
		for stat, value := range stats {
			if stat == "p50" {
				stat = "median"
			}
			r.Metrics[stat+"_"+name] = float64(value)
		}
	}
	for name, value := range map[string]*Figure{
		"theoretical_cache_hit_rate": replay.Requests.Cache.Theoretical, "server_gpu_cache_hit_rate": replay.Server.Cache.GPU,
		"server_overall_cache_hit_rate": replay.Server.Cache.Overall, "realized_acceptance_length": replay.Acceptance,
	} {
		if value != nil {
			r.Metrics[name] = float64(*value)
		}
	}
	return r
}

// ReadReplay reads the aggregate of InferenceX's own client, and its concurrency.
func ReadReplay(data []byte) (*Replay, int, error) {
	const maxErrorShare = 0.1
	var file struct {
		Replay
		Conc     int             `json:"conc"`
		Scenario string          `json:"scenario_type"`
		Backend  json.RawMessage `json:"kv_offload_backend"` // a name alone in older ones
	}
	if err := json.Unmarshal(data, &file); err != nil || file.Scenario != agenticScenario {
		return nil, 0, cmp.Or(err, errors.New("it is no aggregate of a replay"))
	}
	r := &file.Replay
	r.Status, r.foreign = OK, data
	if failed := r.Accounting.Errors; r.Successful == 0 || float64(failed) > maxErrorShare*float64(failed+r.Successful) {
		r.Status, r.Reason = Failed, fmt.Sprintf("%d requests failed, and %d completed", failed, r.Successful)
	}
	return r, file.Conc, nil
}

// Foreign reports whether another program's client measured the replay.
func (r *Replay) Foreign() bool { return r.foreign != nil }

// Aggregate is a result of NewReplayed. Its JSON form is upstream's nested aggregate.
type Aggregate Result

// MarshalJSON implements json.Marshaler.
func (a Aggregate) MarshalJSON() ([]byte, error) {
	labels, figures := Result(a), *a.Replay
	labels.Metrics = nil
	if a.ForcedAcceptance > 0 {
		figures.GoldenAcceptance = new(Figure(a.ForcedAcceptance))
	}
	var keys map[string]json.RawMessage
	parts := []any{labels, figures}
	if figures.Foreign() {
		// Its own keys stand, but for the figures per GPU, which it took from labels.
		parts = []any{json.RawMessage(figures.foreign), labels, map[string]RequestMetrics{"request_metrics": figures.Requests}}
	}
	for _, part := range parts {
		data, err := json.Marshal(part)
		if err = cmp.Or(err, json.Unmarshal(data, &keys)); err != nil {
			return nil, err
		}
	}
	delete(keys, "isl")
	delete(keys, "osl")
	if gpus := a.Topology.GPUs(); gpus > 0 {
		keys["num_gpus"], _ = json.Marshal(gpus) // a number always encodes
	} else {
		delete(keys, "tp")
	}
	return json.Marshal(keys)
}
