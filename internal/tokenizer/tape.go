package tokenizer

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Tape is a long row of tokens that is decoded and encoded once, so that any
// number of texts cut from it cost only their edges, in time and in memory.
type Tape struct {
	tok     *Local
	ids     []int32
	first   []bool  // which ids start a piece; nil unless encoding made them
	text    string  // the ids, decoded
	offsets []int32 // where each id's text starts, or nowhere

	once    sync.Once
	encoded *Tape // the text, encoded; it need not give the same ids
	cuts    []cut
}

// cut is a place in a tape's text where its encoding may be joined to another.
type cut struct {
	at    int32 // in the text
	index int32 // in the encoded ids
}

// NewTape makes a tape of ids below VocabSize.
func (l *Local) NewTape(ids []int32) *Tape {
	t := &Tape{tok: l, ids: ids, offsets: make([]int32, len(ids))}
	text, start := make([]byte, 0, 7*len(ids)), 0
	for i, id := range ids {
		t.offsets[i] = nowhere
		if l.standsAlone(id) {
			text, start = l.appendText(text, ids[start:i]), i
			t.offsets[i] = int32(len(text))
		}
	}
	t.text = string(l.appendText(text, ids[start:]))
	return t
}

// encode fills in encoded and cuts.
func (t *Tape) encode() {
	e := encoder{locate: true, tokens: make([]token, 0, len(t.ids)+len(t.ids)/8)}
	tokens := e.encode(t.tok, t.text, true)
	ids, first := make([]int32, len(tokens)), make([]bool, len(tokens))
	for i, token := range tokens {
		ids[i], first[i] = token.id, token.first
	}
	t.cuts = t.tok.seams.cuts(t.text, tokens)
	next := t.tok.NewTape(ids)
	t.encoded, next.first = next, first
	if next.text == t.text {
		next.once.Do(func() { next.text, next.encoded, next.cuts = t.text, next, t.cuts })
	}
}

// seams says where, besides between pieces, two encodings that agree on the
// tokens nearby must go on agreeing. Byte-pair encoding alone allows any place:
// a row of tokens is an encoding just if each pair of neighbours is one. The
// limits come from what surrounds it. They matter because a vocabulary that
// lists its Chinese tokens together decodes to pieces of many kilobytes.
type seams struct {
	// between accepts characters in a run of which the splits behave the same
	// however the run began. It is nil if there are none.
	between func(rune) bool
	// clearance is the distance in bytes to keep from a piece's ends, so that
	// what is left of it is never short enough to be looked up whole.
	clearance int
}

func findSeams(stages []stage) (s seams) {
	var splits []string
	for _, stage := range stages {
		switch stage := stage.(type) {
		case *split:
			splits = append(splits, stage.pattern.String())
		case *bpe:
			if stage.wholeFirst {
				for token := range stage.ids {
					s.clearance = max(s.clearance, len(token))
				}
			}
		}
	}
	switch patterns := strings.Join(splits, " "); {
	case !strings.ContainsAny(patterns, "*+{"):
		s.between = func(rune) bool { return true }
	case strings.HasPrefix(patterns, `[\p{Han}]+|`):
		s.between = func(r rune) bool { return unicode.Is(unicode.Han, r) }
	case !strings.Contains(patterns, `\p{Lu}`): // splitting by case remembers far back
		s.between = func(r rune) bool { return r >= utf8.RuneSelf && !unicode.IsSpace(r) && !unicode.IsNumber(r) }
	}
	return s
}

func (s seams) cuts(text string, tokens []token) []cut {
	cuts := make([]cut, 0, len(tokens))
	for start, end := 0, 1; start < len(tokens); start, end = end, end+1 {
		for end < len(tokens) && !tokens[end].first {
			end++
		}
		low, high := int(tokens[start].at)+s.clearance, int(tokens[end-1].at)-s.clearance
		for i := start; i < end; i++ {
			at := int(tokens[i].at)
			if at == nowhere || !utf8.RuneStart(text[at]) {
				continue
			}
			if i == start || (s.clearance == 0 || low <= at && at <= high) && s.inRun(text, at) {
				cuts = append(cuts, cut{int32(at), int32(i)})
			}
		}
	}
	return cuts
}

func (s seams) inRun(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return s.between != nil && s.between(before) && s.between(after)
}
