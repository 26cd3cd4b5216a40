package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/tokenizer"
)

// Limits on a load, past which a number is taken for a slip.
const (
	MaxPrompts = 10_000_000
	MaxTokens  = 1 << 24
)

// leadLen is how many random tokens set a prompt apart from all others.
const leadLen = 8

// RandomSpec describes InferenceX's random dataset.
type RandomSpec struct {
	Prompts    int
	InputLen   int     // the most tokens in a prompt, template included, prefix not
	OutputLen  int     // the most tokens in an answer
	RangeRatio float64 // lengths are uniform from this share of the most, to the most
	PrefixLen  int     // tokens that every prompt starts with
	Seed       uint32
	Distinct   bool // open each prompt with random tokens, so that no cache has seen it
	Chat       bool // wrap each prompt in the tokenizer's chat template
}

func (s RandomSpec) validate() error {
	var ratio error
	if !(0 <= s.RangeRatio && s.RangeRatio <= 1) {
		ratio = fmt.Errorf("the range ratio is %v; it must be from 0 to 1", s.RangeRatio)
	}
	return errors.Join(ratio,
		within("the number of prompts", s.Prompts, 1, MaxPrompts),
		within("the input length", s.InputLen, 1, MaxTokens),
		within("the output length", s.OutputLen, 1, MaxTokens),
		within("the prefix length", s.PrefixLen, 0, MaxTokens))
}

func within(what string, n, lo, hi int) error {
	if n < lo || n > hi {
		return fmt.Errorf("%s is %d; it must be from %d to %d", what, n, lo, hi)
	}
	return nil
}

// lengths is a range of them, both ends included.
type lengths struct{ least, most int }

// upTo never goes down to no tokens, which servers refuse.
func (s RandomSpec) upTo(most int) lengths {
	return lengths{max(1, int(float64(most)*s.RangeRatio)), most}
}

func (l lengths) draw(rng *rand.Rand) int { return l.least + rng.IntN(l.most-l.least+1) }

// window picks one prompt from a vocabulary laid out in a circle.
type window struct {
	start  int
	length int        // in tokens, the lead included
	lead   []int      // ids to go between the prefix and the circle's
	rng    *rand.Rand // for padding
}

// A writer turns windows into prompts, and counts their tokens.
type writer interface {
	write(w window) (prompt []string, tokens int)
}

type random struct {
	schedule
	writer
	seed          uint32
	size          int // of the circle
	input, output lengths
	planned       []Request
}

// Random builds the random dataset. A seed gives the lengths that it gives in
// InferenceX and, with the model's own files, the offsets and arrivals too.
func Random(ctx context.Context, tok tokenizer.Tokenizer, spec RandomSpec) (Source, error) {
	if err := spec.validate(); err != nil {
		return nil, err
	}
	var wrap frame
	if spec.Chat {
		var err error
		if wrap, err = findFrame(ctx, tok); err != nil {
			return nil, err
		}
	}
	if wrap.tokens >= spec.InputLen {
		return nil, fmt.Errorf("the chat template takes %d tokens, which leaves no room in an input length of %d", wrap.tokens, spec.InputLen)
	}
	r := &random{seed: spec.Seed, input: spec.upTo(spec.InputLen - wrap.tokens), output: spec.upTo(spec.OutputLen)}
	r.from = newGenerator(spec.Seed)
	var err error
	switch tok := tok.(type) {
	case *tokenizer.Local:
		r.size = tok.VocabSize()
		r.writer = newTokenWriter(tok, wrap, r.from.integers(spec.PrefixLen, 0, r.size-1), r.input.most)
	case *tokenizer.Server:
		r.size = wordCircle
		r.writer, err = newWordWriter(ctx, tok, wrap, r.from.integers(spec.PrefixLen, 0, r.size-1), r.input.most)
	default:
		err = fmt.Errorf("random prompts cannot be made with a %T", tok)
	}
	if err == nil {
		err = r.plan(ctx, spec.Prompts, spec.Distinct)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *random) plan(ctx context.Context, n int, distinct bool) error {
	inputs := r.from.integers(n, r.input.least, r.input.most)
	outputs := r.from.integers(n, r.output.least, r.output.most)
	offsets := r.from.integers(n, 0, r.size-1)
	r.planned = make([]Request, n)
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < n && ctx.Err() == nil; i += workers {
				w := window{start: (offsets[i] + i) % r.size, length: inputs[i], rng: r.rng(i)}
				if distinct {
					w.lead = r.lead(w)
				}
				prompt, tokens := r.write(w)
				r.planned[i] = Request{prompt, tokens, outputs[i]}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// rng gives each request draws of its own, whichever core builds it and when.
func (r *random) rng(i int) *rand.Rand { return rand.New(rand.NewPCG(uint64(r.seed), uint64(i))) }

func (r *random) Len() int { return len(r.planned) }

func (r *random) Cap() int { return math.MaxInt }

// lead draws an opening that no cache has seen. The circle has only so many places to start.
func (r *random) lead(w window) (ids []int) {
	for range min(leadLen, w.length) {
		ids = append(ids, w.rng.IntN(r.size))
	}
	return ids
}

// Request makes those beyond the plan on demand.
func (r *random) Request(i int) Request {
	if i < len(r.planned) {
		return r.planned[i]
	}
	rng := r.rng(i)
	w := window{start: rng.IntN(r.size), length: r.input.draw(rng), rng: rng}
	w.lead = r.lead(w)
	prompt, tokens := r.write(w)
	return Request{prompt, tokens, r.output.draw(rng)}
}
