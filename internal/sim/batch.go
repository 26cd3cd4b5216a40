package sim

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

// sequence is one request inside the engine.
type sequence struct {
	arrived        time.Time
	prompt, output int      // tokens
	blocks         []uint64 // the prompt's, for the prefix cache
	// Each step after the first yields stride tokens on average. The phase,
	// from 0 to 1, decides which steps round up.
	stride, phase float64

	cached, prefilled int // tokens of the prompt
	steps             int // that yielded tokens

	// The request's handler reads what the engine wrote only after a release.
	released  atomic.Int64  // steps whose tokens the handler may send
	wake      chan struct{} // signalled after each release
	abandoned atomic.Bool
}

func (s *sequence) cacheNeed() int { return s.prompt + s.output }

// tokensAfter is how long the output is after so many steps.
func (s *sequence) tokensAfter(steps int) int {
	if steps == 0 {
		return 0
	}
	return min(s.output, 1+int(float64(steps-1)*s.stride+s.phase))
}

func (s *sequence) generated() int { return s.tokensAfter(s.steps) }

// pause is how long the chip must rest before its speed is drawn anew.
const pause = 10 * time.Millisecond

// batch schedules sequences as vLLM does: each step advances every decoding
// sequence and spends what is left of its budget on prompts, oldest first. It
// holds no clock.
type batch struct {
	Config
	freeCache        int // tokens
	prefixes         *prefixCache
	waiting, running []*sequence
	counters         counters

	phases, speeds *rand.Rand
	slowness       float64
	ended          time.Time // of the last step
}

func newBatch(cfg Config) *batch {
	return &batch{
		Config: cfg, freeCache: cfg.cacheTokens(), prefixes: newPrefixCache(cfg.prefixTokens()),
		counters: counters{acceptedAt: make([]int, cfg.Speculation.Tokens)},
		phases:   rand.New(rand.NewPCG(cfg.Seed, 1)), speeds: rand.New(rand.NewPCG(cfg.Seed, 2)),
	}
}

func (b *batch) idle() bool { return len(b.waiting)+len(b.running) == 0 }

func (b *batch) add(s *sequence) {
	s.stride, s.phase = max(1, b.Speculation.Acceptance), b.phases.Float64()
	b.waiting = append(b.waiting, s)
}

// step does the work of one step that begins at now. It returns how long that
// takes, and appends the sequences that gained tokens to advanced.
func (b *batch) step(now time.Time, advanced []*sequence) (time.Duration, []*sequence) {
	b.retire()
	b.admit(now)
	if len(b.running) == 0 {
		return 0, advanced
	}
	tokens, context := 0, 0
	for _, s := range b.running {
		if s.prefilled == s.prompt {
			tokens += 1 + b.Speculation.Tokens
			context += s.prompt + s.generated()
			advanced = append(advanced, b.advance(s))
		}
	}
	for _, s := range b.running {
		chunk := min(s.prompt-s.prefilled, b.MaxBatchedTokens-tokens)
		if chunk <= 0 {
			continue
		}
		tokens += chunk
		context += s.prefilled
		if s.prefilled += chunk; s.prefilled == s.prompt {
			advanced = append(advanced, b.advance(s))
		}
	}
	return b.withNoise(now, b.Profile.stepTime(tokens, context)), advanced
}

// withNoise scales a step's time by a factor that holds for a whole spell of
// work. Noise of each step's own would average out within any measurement.
func (b *batch) withNoise(now time.Time, took time.Duration) time.Duration {
	if b.slowness == 0 || now.Sub(b.ended) >= pause {
		b.slowness = max(0.1, 1+b.Noise*b.speeds.NormFloat64())
	}
	took = time.Duration(float64(took) * b.slowness)
	b.ended = now.Add(took)
	return took
}

// advance gives a sequence the tokens of one step.
func (b *batch) advance(s *sequence) *sequence {
	before := s.generated()
	s.steps++
	gained := s.generated() - before
	b.counters.generated += gained
	if before == 0 {
		b.counters.prompt += s.prompt
		b.prefixes.keep(s.blocks)
	} else if b.Speculation.Tokens > 0 {
		b.counters.drafts++
		for position := range gained - 1 {
			b.counters.acceptedAt[position]++
		}
	}
	if s.generated() == s.output {
		b.counters.finished++
	}
	return s
}

func (b *batch) retire() {
	b.running = slices.DeleteFunc(b.running, func(s *sequence) bool {
		over := s.generated() == s.output || s.abandoned.Load()
		if over {
			b.freeCache += s.cacheNeed()
		}
		return over
	})
}

// admit starts waiting sequences in order while there is room. It reserves a
// sequence's whole cache at once, so none is ever preempted.
func (b *batch) admit(now time.Time) {
	for len(b.waiting) > 0 && len(b.running) < b.MaxSequences {
		next := b.waiting[0]
		if next.arrived.After(now) || next.cacheNeed() > b.freeCache {
			return
		}
		b.waiting = b.waiting[1:]
		if !next.abandoned.Load() {
			b.start(next)
		}
	}
}

func (b *batch) start(s *sequence) {
	if !b.NoPrefixCache {
		// The last token is always computed, since the first output comes from it.
		s.cached = blockSize * min(b.prefixes.match(s.blocks), (s.prompt-1)/blockSize)
		b.counters.queried += s.prompt
		b.counters.hit += s.cached
	}
	s.prefilled = s.cached
	if b.Role == Decode {
		s.prefilled = s.prompt
	}
	b.freeCache -= s.cacheNeed()
	b.running = append(b.running, s)
}
