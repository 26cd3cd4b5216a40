package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"infersweep/internal/curve"
	"infersweep/internal/result"
	"infersweep/internal/search"
	"infersweep/internal/sim"
)

// topology is one way to serve a profile's model.
type topology struct {
	config sim.Config
	load   sim.Load
	cliff  int // the concurrency that fills the KV cache
	exact  map[int]search.Sample
}

// profile is a model on a chip, in one to three topologies that share a frontier.
type profile []*topology

func drawProfile(random *rand.Rand) profile {
	spread := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	chip := sim.Chip{
		Bandwidth: spread(2e12, 8e12), Compute: spread(0.5e15, 3e15), Link: spread(100e9, 900e9),
		LinkLatency: time.Duration(spread(200e3, 1200e3)),
	}
	load := sim.Load{Input: []int{1024, 8192}[random.IntN(2)], Output: 1024, RangeRatio: 0.8}
	parameters, cliff, smallest := spread(20e9, 200e9), spread(24, 240), 1<<random.IntN(2)
	p := make(profile, 1+random.IntN(3))
	for i := range p {
		users := int(cliff) << i // more chips hold more
		p[i] = &topology{load: load, cliff: users, exact: map[int]search.Sample{}, config: sim.Config{
			Profile:     sim.Profile{Chip: chip, TensorParallel: smallest << i, Parameters: parameters},
			CacheTokens: users * (load.Input + load.Output) * 9 / 10, MaxSequences: 1 << 20, MaxBatchedTokens: 8192,
		}}
	}
	return p
}

// measure is InferenceX's load, ten requests for each user, without noise.
func (t *topology) measure(conc int) search.Sample {
	if s, known := t.exact[conc]; known {
		return s
	}
	load := t.load
	load.Users, load.Requests = conc, 10*conc
	var (
		tokens   int
		perToken []float64
	)
	requests := sim.Rehearse(t.config, load)
	for _, r := range requests {
		tokens += r.Input + r.Output
		perToken = append(perToken, (r.Last-r.First).Seconds()/float64(r.Output-1))
	}
	slices.Sort(perToken)
	seconds := requests[len(requests)-1].Last.Seconds()
	t.exact[conc] = search.Sample{Conc: conc, Seconds: seconds, Metrics: result.Metrics{
		result.MedianIntvty: 1 / stat.Quantile(0.5, stat.Empirical, perToken, nil),
		result.TputPerGPU:   float64(tokens) / seconds / float64(t.config.Profile.TensorParallel),
	}}
	return t.exact[conc]
}

// noisy is a measurement on a chip whose speed is off by a random share, as with sim's --noise.
func (t *topology) noisy(conc int, noise float64, random *rand.Rand) search.Sample {
	s, factor := t.measure(conc), 1+noise*random.NormFloat64()
	return search.Sample{Conc: conc, Seconds: s.Seconds * factor, Metrics: result.Metrics{
		result.MedianIntvty: s.Metrics[result.MedianIntvty] / factor, result.TputPerGPU: s.Metrics[result.TputPerGPU] / factor,
	}}
}

// truth is a dense sweep without noise.
func (p profile) truth() curve.Curve {
	return p.dense(func(line, conc int) search.Sample { return p[line].measure(conc) })
}

// dense measures every concurrency up to 20, and then steps of 10% to past the cliff.
func (p profile) dense(measure meter) curve.Curve {
	lines := make([]search.Line, len(p))
	for i, t := range p {
		for conc := 1; conc <= t.cliff*3/2; conc += max(1, conc/10) {
			lines[i].Samples = append(lines[i].Samples, measure(i, conc))
		}
	}
	return curveOf(lines)
}

func curveOf(lines []search.Line) curve.Curve {
	var points []curve.Point
	for _, l := range lines {
		for _, s := range l.Samples {
			points = append(points, curve.Point{X: s.Metrics[result.MedianIntvty], Y: s.Metrics[result.TputPerGPU]})
		}
	}
	return curve.Of(points, curve.DefaultAxes())
}
