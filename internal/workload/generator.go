package workload

import (
	"math"
	"math/bits"
	"time"

	"gonum.org/v1/gonum/mathext/prng"
)

// generator makes the draws that NumPy's RandomState makes from the same seed,
// which is what lets a seed name the same load here and in InferenceX. A copy
// carries on independently.
type generator struct {
	bits     prng.MT19937
	spare    float64 // normal deviates come in pairs
	hasSpare bool
}

func newGenerator(seed uint32) generator {
	var g generator
	g.bits.Seed(uint64(seed))
	return g
}

// integers draws n values from lo to hi inclusive.
func (g *generator) integers(n, lo, hi int) []int {
	span := uint32(hi - lo)
	mask := uint32(1<<bits.Len32(span) - 1)
	values := make([]int, n)
	for i := range values {
		var v uint32
		for span > 0 {
			if v = g.bits.Uint32() & mask; v <= span {
				break
			}
		}
		values[i] = lo + int(v)
	}
	return values
}

// uniform draws 53 bits in [0, 1).
func (g *generator) uniform() float64 {
	high, low := uint64(g.bits.Uint32()>>5), uint64(g.bits.Uint32()>>6)
	return float64(high<<26|low) / (1 << 53)
}

func (g *generator) exponential() float64 { return -math.Log(1 - g.uniform()) }

// normal uses Marsaglia's polar method.
func (g *generator) normal() float64 {
	if g.hasSpare {
		g.hasSpare = false
		return g.spare
	}
	for {
		x, y := 2*g.uniform()-1, 2*g.uniform()-1
		if s := x*x + y*y; s > 0 && s < 1 {
			scale := math.Sqrt(-2 * math.Log(s) / s)
			g.spare, g.hasSpare = scale*x, true
			return scale * y
		}
	}
}

// gamma draws with scale 1.
func (g *generator) gamma(shape float64) float64 {
	switch {
	case shape == 1:
		return g.exponential()
	case shape < 1:
		return g.smallGamma(shape)
	}
	return g.largeGamma(shape)
}

// smallGamma rejects from a power law joined to an exponential tail.
func (g *generator) smallGamma(shape float64) float64 {
	for {
		u, limit := g.uniform(), g.exponential()
		if u > 1-shape {
			tail := -math.Log((1 - u) / shape)
			u, limit = 1-shape+shape*tail, limit+tail
		}
		if x := math.Pow(u, 1/shape); x <= limit {
			return x
		}
	}
}

// largeGamma uses Marsaglia and Tsang's method.
func (g *generator) largeGamma(shape float64) float64 {
	d := shape - 1.0/3
	for {
		x := g.normal()
		v := 1 + x/math.Sqrt(9*d)
		if v <= 0 {
			continue
		}
		v = v * v * v
		if u := g.uniform(); u < 1-0.0331*x*x*x*x || math.Log(u) < x*x/2+d*(1-v+math.Log(v)) {
			return d * v
		}
	}
}

// schedule draws arrivals from where a source's other draws left its generator.
type schedule struct{ from generator }

// Arrivals implements Source.
func (s *schedule) Arrivals(rate, burstiness float64) func() time.Duration {
	const century = 100 * 365 * 24 * 3600 // keeps an absurd rate from overflowing
	g, seconds := s.from, 0.0
	return func() time.Duration {
		at := time.Duration(min(seconds, century) * float64(time.Second))
		if !math.IsInf(rate, 1) {
			seconds += g.gamma(burstiness) / (rate * burstiness)
		}
		return at
	}
}
