package sim

import (
	"slices"
	"sync/atomic"
	"time"
)

// sequence is one request inside the engine.
type sequence struct {
	arrived        time.Time
	prompt, output int // tokens
	prefilled      int
	generated      int

	// The engine and the request's handler share only these.
	released  atomic.Int64  // tokens that the handler may send
	wake      chan struct{} // signalled after each release
	abandoned atomic.Bool
}

func (s *sequence) cacheNeed() int { return s.prompt + s.output }

// batch schedules sequences as vLLM does: each step gives every decoding
// sequence one token and spends what is left of its budget on prompts, oldest
// first. It holds no clock.
type batch struct {
	profile          Profile
	maxSequences     int
	maxTokens        int // per step
	freeCache        int // tokens
	waiting, running []*sequence
}

func (b *batch) idle() bool { return len(b.waiting)+len(b.running) == 0 }

// step does the work of one step that begins at now. It returns how long that
// takes, and appends the sequences that gained a token to advanced.
func (b *batch) step(now time.Time, advanced []*sequence) (time.Duration, []*sequence) {
	b.retire()
	b.admit(now)
	if len(b.running) == 0 {
		return 0, advanced
	}
	tokens, context := 0, 0
	for _, s := range b.running {
		if s.prefilled == s.prompt {
			tokens++
			context += s.prompt + s.generated
			s.generated++
			advanced = append(advanced, s)
		}
	}
	for _, s := range b.running {
		chunk := min(s.prompt-s.prefilled, b.maxTokens-tokens)
		if chunk <= 0 {
			continue
		}
		tokens += chunk
		context += s.prefilled
		if s.prefilled += chunk; s.prefilled == s.prompt {
			s.generated++
			advanced = append(advanced, s)
		}
	}
	return b.profile.stepTime(tokens, context), advanced
}

func (b *batch) retire() {
	b.running = slices.DeleteFunc(b.running, func(s *sequence) bool {
		over := s.generated == s.output || s.abandoned.Load()
		if over {
			b.freeCache += s.cacheNeed()
		}
		return over
	})
}

// admit starts waiting sequences in order while there is room. It reserves a
// sequence's whole cache at once, so none is ever preempted.
func (b *batch) admit(now time.Time) {
	for len(b.waiting) > 0 && len(b.running) < b.maxSequences {
		next := b.waiting[0]
		if next.arrived.After(now) || next.cacheNeed() > b.freeCache {
			return
		}
		b.waiting = b.waiting[1:]
		if !next.abandoned.Load() {
			b.freeCache -= next.cacheNeed()
			b.running = append(b.running, next)
		}
	}
}
