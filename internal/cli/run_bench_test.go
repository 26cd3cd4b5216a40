package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

// BenchmarkSharedServer sweeps seven concurrencies on one server and on one for
// each, in turns, with a start-up twice as long as a mean point. It reports the
// ratio of their GPU-seconds, and how far their figures differ beside how far
// repeated runs do. Each iteration is one sweep of each kind; use at least three.
func BenchmarkSharedServer(b *testing.B) {
	const load = "\nbenchmark: {num_prompts_mult: 10, num_warmup_mult: 1}"
	b.Run("sim", func(b *testing.B) {
		benchmarkSharing(b, "example/tern", "1, 2, 4, 8, 16, 32, 64", func(startup float64) string {
			return fmt.Sprintf("engine: sim\nroles: {agg: {args: {parameters: 6, startup-time: %.3fs}}}", startup) + load
		})
	})
	b.Run("llama-server", func(b *testing.B) {
		testenv.Program(b, "llama-server")
		// Its prompt cache is on, as by default.
		benchmarkSharing(b, testenv.TinyGGUF(b), "2, 3, 4, 6, 8, 12, 16", func(startup float64) string {
			return fmt.Sprintf(`engine: {type: llama.cpp, command: [sh, -c, 'sleep %.3f; exec llama-server "$@"', sh]}
roles: {agg: {args: {parallel: 16, ctx-size: 4096, threads: 1, chat-template: chatml, offline: true}}}`, startup) + load
		})
	})
}

func benchmarkSharing(b *testing.B, model, concs string, recipe func(startup float64) string) {
	trial := newRunProject(b, model, recipe(0), concs)
	trial.run(exitDone, nil)
	var took []float64
	for _, r := range trial.results() {
		took = append(took, r.Took)
	}

	var spent [2]float64
	samples := map[string]*[2][]float64{} // by metric and concurrency
	for round := 0; b.Loop(); round++ {
		for mode, flag := range []string{"--again", "--fresh-server"} {
			p := newRunProject(b, model, recipe(2*stat.Mean(took, nil)), concs)
			spent[mode] += p.run(exitDone, []string{flag, "--seed", fmt.Sprint(round)}).GPUSeconds
			for _, r := range p.results() {
				for _, metric := range []string{result.TputPerGPU, result.MedianIntvty, result.MedianTTFT} {
					key := fmt.Sprint(metric, " ", r.Conc)
					if samples[key] == nil {
						samples[key] = new([2][]float64)
					}
					samples[key][mode] = append(samples[key][mode], r.Metrics[metric])
				}
			}
		}
	}

	shifts, spreads := map[string][]float64{}, map[string][]float64{}
	for key, modes := range samples {
		metric, _, _ := strings.Cut(key, " ")
		shared, fresh := stat.Mean(modes[0], nil), stat.Mean(modes[1], nil)
		shifts[metric] = append(shifts[metric], 100*math.Abs(shared/fresh-1))
		spreads[metric] = append(spreads[metric], 100*(slices.Max(modes[1])-slices.Min(modes[1]))/fresh)
	}
	b.ReportMetric(spent[0]/spent[1], "shared/fresh-GPU-seconds")
	for metric := range shifts {
		b.ReportMetric(stat.Mean(shifts[metric], nil), metric+"-shift-%")
		b.ReportMetric(stat.Mean(spreads[metric], nil), metric+"-spread-%")
	}
}
