package result

import (
	"regexp"
	"strings"
	"sync"
)

// Metrics holds a point's figures under the names of upstream's row. A figure
// that was not measured has no entry.
type Metrics map[string]float64

// The metrics that other packages ask for by name.
const (
	TputPerGPU       = "tput_per_gpu"
	OutputTputPerGPU = "output_tput_per_gpu"
	InputTputPerGPU  = "input_tput_per_gpu"
	MedianIntvty     = "median_intvty"
	P90Intvty        = "p90_intvty"
	MedianTTFT       = "median_ttft"
	MedianE2EL       = "median_e2el"
)

// Metric says what a figure means.
type Metric struct {
	Name           string
	Title          string
	Unit           string
	Formula        string // what is counted, and what it is divided by
	HigherIsBetter bool
}

var throughputs = map[string]Metric{
	TputPerGPU:       {Title: "Throughput per GPU", Unit: "tokens/s/GPU", Formula: "input + output tokens ÷ all GPUs", HigherIsBetter: true},
	OutputTputPerGPU: {Title: "Output throughput per GPU", Unit: "tokens/s/GPU", Formula: "output tokens ÷ decode GPUs", HigherIsBetter: true},
	InputTputPerGPU:  {Title: "Input throughput per GPU", Unit: "tokens/s/GPU", Formula: "input tokens ÷ prefill GPUs", HigherIsBetter: true},
}

// distributions are the metrics taken over requests, named <statistic>_<key>.
// In a formula, STAT stands for the statistic.
var distributions = map[string]Metric{
	"intvty": {Title: "Speed per user", Unit: "tokens/s/user", Formula: "1 ÷ STAT time per output token", HigherIsBetter: true},
	"ttft":   {Title: "Time to first token", Unit: "s", Formula: "STAT over requests"},
	"tpot":   {Title: "Time per output token", Unit: "s", Formula: "STAT over requests"},
	"itl":    {Title: "Time between chunks", Unit: "s", Formula: "STAT over chunks"},
	"e2el":   {Title: "End-to-end latency", Unit: "s", Formula: "STAT over requests"},
}

var statisticName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(mean|median|std|p\d+(\.\d+)?)$`)
})

// Describe returns the declaration of the metric with this name, if it has one.
// std_intvty has none: rows carry it, but the inverse of a spread means nothing.
func Describe(name string) (Metric, bool) {
	m, ok := throughputs[name]
	if !ok {
		stat, key, _ := strings.Cut(name, "_")
		m, ok = distributions[key]
		if !ok || !statisticName().MatchString(stat) || name == "std_intvty" {
			return Metric{}, false
		}
		m.Formula = strings.Replace(m.Formula, "STAT", stat, 1)
	}
	m.Name = name
	return m, true
}

// addThroughput divides a deployment's tokens per second among its GPUs.
func (m Metrics) addThroughput(total, output float64, t Topology) {
	outputGPUs := t.Decode.GPUs
	if outputGPUs == 0 {
		outputGPUs = t.Prefill.GPUs
	}
	m[TputPerGPU] = total / float64(t.GPUs())
	m[OutputTputPerGPU] = output / float64(outputGPUs)
	m[InputTputPerGPU] = (total - output) / float64(t.Prefill.GPUs)
}

// addLatency records a statistic such as "median_tpot", given in milliseconds.
func (m Metrics) addLatency(name string, ms float64) {
	m[name] = ms / 1000
	if stat, ok := strings.CutSuffix(name, "_tpot"); ok && ms > 0 {
		m[stat+"_intvty"] = 1000 / ms
	}
}
