package tokenizer

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"infersweep/internal/testenv"
)

func (t *Tokens) flat() (ids []int) {
	for _, r := range t.runs {
		for _, id := range slices.Concat(r.own, t.tape.ids[r.lo:r.hi]) {
			ids = append(ids, int(id))
		}
	}
	return ids
}

// checkTape cuts, pads, trims and wraps stretches of a tape at random, and
// checks each step against decoding and encoding the whole.
func checkTape(t *testing.T, tok *Local, ids []int32, trials int) {
	rng := rand.New(rand.NewPCG(3, 4))
	tape := tok.NewTape(ids)
	for range trials {
		tokens := tape.Tokens()
		for range 1 + rng.IntN(2) {
			n := rng.IntN(1 << (1 + rng.IntN(8)))
			start := rng.IntN(len(ids) - n)
			tokens.AppendTape(start, start+n)
		}
		for range 3 {
			text := tokens.Decode()
			want := tok.Decode(tokens.flat())
			if rng.IntN(3) == 0 {
				before, after := jumble(rng, rng.IntN(3)), jumble(rng, rng.IntN(3))
				text.TrimSpace()
				text.Surround(before, after)
				want = before + strings.TrimFunc(want, isPythonSpace) + after
			}
			if pieces := text.Pieces(); strings.Join(pieces, "") != want || slices.ContainsFunc(pieces, func(s string) bool { return !utf8.ValidString(s) }) {
				t.Fatalf("decoded %q, want %q", pieces, want)
			}
			tokens = text.Encode()
			if got, want := tokens.flat(), tok.Encode(want); !slices.Equal(got, want) || tokens.Len() != len(want) {
				n := agreeing(got, want)
				t.Fatalf("%q encodes from token %d as %v, want %v", text.Pieces(), n, got[n:min(n+6, len(got))], want[n:min(n+6, len(want))])
			}
			change(t, rng, tokens, tok.VocabSize())
		}
	}
}

func change(t *testing.T, rng *rand.Rand, tokens *Tokens, size int) {
	n := max(0, tokens.Len()+rng.IntN(21)-10)
	if n <= tokens.Len() {
		want := tokens.flat()[:n]
		if tokens.Truncate(n); !slices.Equal(tokens.flat(), want) {
			t.Fatalf("truncated to %v, want %v", tokens.flat(), want)
		}
		return
	}
	if rng.IntN(2) == 0 || !tokens.Prolong(n) {
		for tokens.Len() < n {
			tokens.Append([]int32{rng.Int32N(int32(size))})
		}
	}
	if tokens.Len() != n {
		t.Fatalf("padded to %d tokens, want %d", tokens.Len(), n)
	}
}

// checkTapes tries the vocabulary in order, as prompts use it, and hard text.
func checkTapes(t *testing.T, tok *Local, trials int) {
	inOrder := make([]int32, tok.VocabSize()+1000)
	for i := range inOrder {
		inOrder[i] = int32(i % tok.VocabSize())
	}
	checkTape(t, tok, inOrder, trials)
	var hard []int32
	for _, id := range tok.Encode(jumble(rand.New(rand.NewPCG(5, 6)), 20000)) {
		hard = append(hard, int32(id))
	}
	checkTape(t, tok, hard, trials)
}

func TestTapeOfRealVocabularies(t *testing.T) {
	for _, dir := range testenv.Vocabularies(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			checkTapes(t, must(Open(t.Context(), dir))(t), 1000)
		})
	}
}

func TestTape(t *testing.T) {
	t.Run(BuiltinName, func(t *testing.T) { checkTapes(t, Builtin(), 500) })
	for name, model := range madeUpModels() {
		t.Run(name, func(t *testing.T) { checkTapes(t, model.open(t), 500) })
	}
}
