package workload

import "infersweep/internal/tokenizer"

// repairs is how often a prompt is measured and put right before it is taken
// as it is.
const repairs = 10

// tokenWriter writes prompts from consecutive ids of a local tokenizer.
type tokenWriter struct {
	tape      *tokenizer.Tape // the circle, unrolled, and then the prefix
	size      int
	prefixAt  int
	prefixLen int
	frame     frame
}

func newTokenWriter(tok *tokenizer.Local, f frame, prefix []int, longest int) *tokenWriter {
	// A window reads on past its end when its text has too few tokens.
	w := &tokenWriter{size: tok.VocabSize(), prefixAt: tok.VocabSize() + 2*longest, prefixLen: len(prefix), frame: f}
	ids := make([]int32, w.prefixAt, w.prefixAt+len(prefix))
	for i := range ids {
		ids[i] = int32(i % w.size)
	}
	// Standing last, the prefix is never read on from.
	w.tape = tok.NewTape(append(ids, narrow(prefix)...))
	return w
}

func narrow(ids []int) []int32 {
	narrowed := make([]int32, len(ids))
	for i, id := range ids {
		narrowed[i] = int32(id)
	}
	return narrowed
}

func (t *tokenWriter) write(w window) ([]string, int) {
	ids := t.tape.Tokens()
	ids.AppendTape(t.prefixAt, t.prefixAt+t.prefixLen)
	ids.Append(narrow(w.lead))
	ids.AppendTape(w.start, w.start+w.length-len(w.lead))
	text, tokens := t.repair(ids.Decode(), w)
	if t.frame != (frame{}) {
		if t.frame.trims {
			text.TrimSpace()
		}
		text.Surround(t.frame.before, t.frame.after)
		tokens = text.Encode().Len()
	}
	return text.Pieces(), tokens
}

// repair brings text to its length, which decoding and encoding seldom keep.
// Too long a text is cut as InferenceX cuts it. Too short a one reads on along
// the circle, where InferenceX adds ids that depend on its number of workers.
func (t *tokenWriter) repair(text *tokenizer.Text, w window) (*tokenizer.Text, int) {
	want, readOn := t.prefixLen+w.length, false
	for round := 0; ; round++ {
		ids := text.Encode()
		have := ids.Len()
		switch {
		case have == want || round == repairs:
			return text, have
		case have > want:
			ids.Truncate(want)
		case !readOn && ids.Prolong(want):
			readOn = true // a second time would give the same text again
		default:
			padding := make([]int32, want-have)
			for i := range padding {
				padding[i] = int32(w.rng.IntN(t.size))
			}
			ids.Append(padding)
		}
		text = ids.Decode()
	}
}
