package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"infersweep/internal/tokenizer"
)

// RandomSpec describes InferenceX's random dataset.
type RandomSpec struct {
	Prompts    int
	InputLen   int     // the most tokens in a prompt, template included, prefix not
	OutputLen  int     // the most tokens in an answer
	RangeRatio float64 // lengths are uniform from this share of the most, to the most
	PrefixLen  int     // tokens that every prompt starts with
	Seed       uint32
	Chat       bool // wrap each prompt in the tokenizer's chat template
}

type random struct {
	schedule
	spec    RandomSpec
	extra   int
	tok     *tokenizer.Local
	prefix  string
	text    string
	at      []int
	planned []Request
}

// Random builds the random dataset. A seed gives the lengths, offsets and
// arrivals that it gives in InferenceX.
func Random(ctx context.Context, tok tokenizer.Tokenizer, spec RandomSpec) (Source, error) {
	local, ok := tok.(*tokenizer.Local)
	if !ok {
		return nil, errors.New("random prompts need a local tokenizer")
	}
	r := &random{spec: spec, tok: local}
	if spec.Chat {
		r.extra = 3
	}
	most, size := spec.InputLen-r.extra, local.VocabSize()
	if most < 1 {
		return nil, fmt.Errorf("an input length of %d leaves no room for a prompt", spec.InputLen)
	}
	var text strings.Builder
	for i := range size + most + 1 {
		r.at = append(r.at, text.Len())
		text.WriteString(local.Decode([]int{i % size}))
	}
	r.text = text.String()
	g := newGenerator(spec.Seed)
	r.prefix = local.Decode(g.integers(spec.PrefixLen, 0, size-1))
	inputs := g.integers(spec.Prompts, int(float64(most)*spec.RangeRatio), most)
	outputs := g.integers(spec.Prompts, int(float64(spec.OutputLen)*spec.RangeRatio), spec.OutputLen)
	for i, offset := range g.integers(spec.Prompts, 0, size-1) {
		r.planned = append(r.planned, r.build(nil, (offset+i)%size, inputs[i], outputs[i]))
	}
	r.from = g
	return r, ctx.Err()
}

func (r *random) build(lead []int, start, input, output int) Request {
	prompt := []string{r.prefix, r.tok.Decode(lead), r.text[r.at[start]:r.at[start+input-len(lead)]]}
	if r.spec.Chat {
		prompt = append(append([]string{"<|user|>"}, prompt...), "<|end|><|assistant|>")
	}
	return Request{Prompt: prompt, InputLen: r.spec.PrefixLen + input + r.extra, OutputLen: output}
}

func (r *random) Len() int { return len(r.planned) }
func (r *random) Cap() int { return math.MaxInt }

func (r *random) Request(i int) Request {
	if i < len(r.planned) {
		return r.planned[i]
	}
	rng, size := rand.New(rand.NewPCG(uint64(r.spec.Seed), uint64(i))), r.tok.VocabSize()
	like := r.planned[i%len(r.planned)]
	input := like.InputLen - r.spec.PrefixLen - r.extra
	lead := []int{rng.IntN(size), rng.IntN(size), rng.IntN(size), rng.IntN(size)}
	return r.build(lead[:min(input, 4)], rng.IntN(size), input, like.OutputLen)
}
