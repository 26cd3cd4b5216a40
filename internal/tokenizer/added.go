package tokenizer

import (
	"strings"
	"unicode"
)

// addedToken is text that is one token wherever it stands.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	LStrip     bool   `json:"lstrip"` // it takes in the white space before it
	RStrip     bool   `json:"rstrip"` // and after it
	SingleWord bool   `json:"single_word"`
	Normalized bool   `json:"normalized"` // it is looked for after normalising
}

// addedTokens is the stage that cuts them out: the earliest first, and of
// those the longest.
type addedTokens struct {
	starts [256]bool
	// prefixes holds every prefix of every token, with the token if it is one.
	prefixes map[string]*addedToken
}

func (a *addedTokens) add(t addedToken) {
	if a.prefixes == nil {
		a.prefixes = map[string]*addedToken{}
	}
	for n := 1; n < len(t.Content); n++ {
		if _, ok := a.prefixes[t.Content[:n]]; !ok {
			a.prefixes[t.Content[:n]] = nil
		}
	}
	a.starts[t.Content[0]] = true
	a.prefixes[t.Content] = &t
}

func (a *addedTokens) longest(text string) (found *addedToken) {
	for n := 1; n <= len(text); n++ {
		t, ok := a.prefixes[text[:n]]
		if !ok {
			break
		}
		if t != nil {
			found = t
		}
	}
	return found
}

func (a *addedTokens) apply(e *encoder, text string, at int) {
	done := 0
	for i := 0; i < len(text); i++ {
		if !a.starts[text[i]] {
			continue
		}
		t := a.longest(text[i:])
		if t == nil {
			continue
		}
		start, end := i, i+len(t.Content)
		if t.LStrip {
			start = done + len(strings.TrimRightFunc(text[done:start], unicode.IsSpace))
		}
		if t.RStrip {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		e.next(text[done:start], at+done)
		e.emit(t.ID, at+start, true)
		done, i = end, end-1
	}
	e.next(text[done:], at+done)
}
