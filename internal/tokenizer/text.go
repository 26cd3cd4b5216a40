package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Text is a text most of which lies on a tape. Its methods change it in place.
type Text struct {
	tape  *Tape
	spans []span // at least one; the last has none of the tape
}

// span is text of its own, then the tape's from byte lo up to hi.
type span struct {
	own    string
	lo, hi int
}

// Pieces returns the text in order. The long pieces are the tape's memory.
func (t *Text) Pieces() []string {
	pieces := make([]string, 0, 2*len(t.spans)-1)
	for _, s := range t.spans {
		for _, piece := range [...]string{s.own, t.tape.text[s.lo:s.hi]} {
			if piece != "" {
				pieces = append(pieces, piece)
			}
		}
	}
	return pieces
}

// Surround puts text at both ends.
func (t *Text) Surround(before, after string) {
	t.spans[0].own = before + t.spans[0].own
	t.spans[len(t.spans)-1].own += after
}

func isPythonSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

// TrimSpace takes off both ends what Python counts as white space.
func (t *Text) TrimSpace() {
	for i := range t.spans {
		s := &t.spans[i]
		if s.own = strings.TrimLeftFunc(s.own, isPythonSpace); s.own != "" {
			break
		}
		if s.lo = s.hi - len(strings.TrimLeftFunc(t.tape.text[s.lo:s.hi], isPythonSpace)); s.lo < s.hi {
			break
		}
	}
	for i := range slices.Backward(t.spans) {
		s := &t.spans[i]
		if s.hi = s.lo + len(strings.TrimRightFunc(t.tape.text[s.lo:s.hi], isPythonSpace)); s.lo < s.hi {
			break
		}
		if s.own = strings.TrimRightFunc(s.own, isPythonSpace); s.own != "" {
			break
		}
	}
}

// stripSpace takes one space off the start.
func (t *Text) stripSpace() {
	s := &t.spans[0]
	if s.own == "" && strings.HasPrefix(t.tape.text[s.lo:s.hi], " ") {
		s.lo++
	}
	s.own = strings.TrimPrefix(s.own, " ")
}

// overlap is how many cuts past its own part a seam's encoding must agree with
// the tape's. A split pattern looks at most one piece ahead.
const overlap = 2

// Encode returns the ids that Local.Encode gives for the same text. It encodes
// only the seams: each stretch of own text, with enough of the tape on either
// side to see its tokens fall in step with the tape's.
func (t *Text) Encode() *Tokens {
	t.tape.once.Do(t.tape.encode)
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	// A margin that outgrows the text leaves one seam and nothing to agree with.
	for margin := 0; ; margin = 4*margin + 1 {
		if runs, ok := t.encodeSeams(e, margin); ok {
			return &Tokens{t.tape.encoded, runs}
		}
	}
}

// encodeSeams leaves the encoding margin cuts of each span to fall in step, and
// reports whether they were enough.
func (t *Text) encodeSeams(e *encoder, margin int) ([]run, bool) {
	tape, cuts := t.tape, t.tape.cuts
	runs := make([]run, 0, len(t.spans)+1)
	var seam string
	var left run // the tape's ids with which the seam must start
	for _, s := range t.spans {
		in, out := tape.cutFrom(s.lo+1)+margin, tape.cutFrom(s.hi)-1-margin
		if out-in < 2*overlap {
			seam += s.own + tape.text[s.lo:s.hi]
			continue
		}
		right := run{lo: int(cuts[in].index), hi: int(cuts[in+overlap].index)}
		tokens := e.encode(tape.tok, seam+s.own+tape.text[s.lo:cuts[in+overlap].at], len(runs) > 0)
		own, ok := tape.encoded.between(left, tokens, right)
		if !ok {
			return nil, false
		}
		left = run{lo: int(cuts[out-overlap].index), hi: int(cuts[out].index)}
		runs = append(runs, run{own, right.lo, left.hi})
		seam = tape.text[cuts[out-overlap].at:s.hi]
	}
	own, ok := tape.encoded.between(left, e.encode(tape.tok, seam, len(runs) > 0), run{})
	return append(runs, run{own: own}), ok
}

// cutFrom returns the index of the first cut at or after a byte offset.
func (t *Tape) cutFrom(at int) int {
	i, _ := slices.BinarySearchFunc(t.cuts, int32(at), func(c cut, at int32) int { return cmp.Compare(c.at, at) })
	return i
}

// between returns the ids that tokens hold between two stretches of the tape,
// if they start with the one and end with the other, split the same way.
func (t *Tape) between(left run, tokens []token, right run) ([]int32, bool) {
	start, end := left.hi-left.lo, len(tokens)-(right.hi-right.lo)
	if start > end {
		return nil, false
	}
	for i, token := range tokens[:start] {
		// A seam's first token starts a piece only because the seam starts there.
		if token.id != t.ids[left.lo+i] || i > 0 && token.first != t.first[left.lo+i] {
			return nil, false
		}
	}
	for i, token := range tokens[end:] {
		if token.id != t.ids[right.lo+i] || token.first != t.first[right.lo+i] {
			return nil, false
		}
	}
	own := make([]int32, end-start)
	for i := range own {
		own[i] = tokens[start+i].id
	}
	return own, true
}
