package tokenizer

import "slices"

// Tokens is a row of ids, most of which lie on a tape. Its methods change it in
// place, so it must not be copied.
type Tokens struct {
	tape *Tape
	runs []run
}

// run is ids of its own, then the tape's from lo up to hi.
type run struct {
	own    []int32
	lo, hi int
}

// Tokens returns an empty row.
func (t *Tape) Tokens() *Tokens { return &Tokens{tape: t} }

// Len returns the number of ids.
func (t *Tokens) Len() (n int) {
	for _, r := range t.runs {
		n += len(r.own) + r.hi - r.lo
	}
	return n
}

// Append adds ids below VocabSize.
func (t *Tokens) Append(ids []int32) { t.runs = append(t.runs, run{own: ids}) }

// AppendTape adds the tape's ids from lo up to hi.
func (t *Tokens) AppendTape(lo, hi int) { t.runs = append(t.runs, run{lo: lo, hi: hi}) }

// Truncate keeps the first n ids.
func (t *Tokens) Truncate(n int) {
	for i := range t.runs {
		r := &t.runs[i]
		r.own = r.own[:min(n, len(r.own))]
		r.hi = min(r.hi, r.lo+n-len(r.own))
		n -= len(r.own) + r.hi - r.lo
	}
}

// Prolong brings the length up to n by reading on along the tape, in place of
// any ids after the last stretch of it. It reports false, and changes nothing,
// if there is no such stretch or the tape ends too soon.
func (t *Tokens) Prolong(n int) bool {
	missing := n - t.Len()
	for i, r := range slices.Backward(t.runs) {
		if r.hi == r.lo {
			missing += len(r.own)
			continue
		}
		if r.hi+missing > len(t.tape.ids) {
			break
		}
		t.runs[i].hi += missing
		t.runs = t.runs[:i+1]
		return true
	}
	return false
}

// Decode returns the text that Local.Decode gives for the same ids.
func (t *Tokens) Decode() *Text {
	tape, text := t.tape, &Text{tape: t.tape, spans: make([]span, 0, len(t.runs))}
	loose, scratch := make([]int32, 0, 32), make([]byte, 0, 128)
	for _, r := range t.runs {
		loose = append(loose, r.own...)
		// Tokens at either end may make one character with their neighbours.
		lo, hi := r.lo, r.hi-1
		for lo < hi && tape.offsets[lo] == nowhere {
			lo++
		}
		for lo < hi && tape.offsets[hi] == nowhere {
			hi--
		}
		if lo >= hi {
			loose = append(loose, tape.ids[r.lo:r.hi]...)
			continue
		}
		own := tape.tok.appendText(scratch, append(loose, tape.ids[r.lo:lo]...))
		text.spans = append(text.spans, span{string(own), int(tape.offsets[lo]), int(tape.offsets[hi])})
		loose = append(loose[:0], tape.ids[hi:r.hi]...)
	}
	text.spans = append(text.spans, span{own: string(tape.tok.appendText(scratch, loose))})
	if tape.tok.stripSpace {
		text.stripSpace()
	}
	return text
}
