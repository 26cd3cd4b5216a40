package replay

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"

	"infersweep/internal/load"
	"infersweep/internal/tokenizer"
)

const poolTokens = 500_000

// pool is the text that every prompt is cut from. It is escaped for JSON
// already, so that a request's body is a list of its slices.
type pool struct {
	text []byte
	// ends holds where each token begins, and then the text's length.
	ends []int32
}

// newPool makes a pool of code where the model's tokenizer is at hand. Otherwise
// it has words that are known to be one token each.
func newPool(ctx context.Context, tok tokenizer.Tokenizer, seed uint32) (*pool, error) {
	p, draws := &pool{ends: make([]int32, 1, poolTokens+1)}, rand.New(rand.NewPCG(uint64(seed), 0))
	word := func() string {
		return tokenizer.Builtin().Decode([]int{draws.IntN(tokenizer.Builtin().VocabSize())})
	}
	switch tok := tok.(type) {
	case *tokenizer.Server:
		words, err := tok.Words(ctx)
		if err != nil {
			return nil, err
		}
		word = func() string { return words.Following[draws.IntN(len(words.Following))] }
	case *tokenizer.Local:
		if tok != tokenizer.Builtin() {
			return p, p.fillWithCode(tok, draws)
		}
	}
	for !p.full() {
		p.add(word())
	}
	return p, nil
}

func (p *pool) fillWithCode(tok *tokenizer.Local, draws *rand.Rand) error {
	// A token is decoded after another, as some decoders drop a text's first space.
	anchor := tok.Encode("a")
	lead, texts := tok.Decode(anchor), map[int]string{}
	for !p.full() {
		ids := tok.Encode(filler(draws, 64<<10))
		if len(ids) == 0 {
			return errors.New("the tokenizer makes no tokens of source code")
		}
		for _, id := range ids {
			if _, known := texts[id]; !known {
				texts[id] = strings.TrimPrefix(tok.Decode(append(anchor, id)), lead)
			}
			p.add(texts[id])
		}
	}
	return nil
}

func (p *pool) full() bool { return len(p.ends) > poolTokens }

func (p *pool) add(token string) {
	var buffer [64]byte
	quoted := load.AppendString(buffer[:0], token)
	p.text = append(p.text, quoted[1:len(quoted)-1]...)
	p.ends = append(p.ends, int32(len(p.text)))
}

// block returns the first tokens of the block of a size that a key stands for.
func (p *pool) block(key uint64, size, tokens int) []byte {
	at := int(mix(key) % uint64(poolTokens-size))
	return p.text[p.ends[at]:p.ends[at+tokens]]
}

// mix is SplitMix64's finaliser: near keys give unrelated results.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
