package tokenizer

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A rewriter changes text in units that do not depend on each other.
type rewriter interface {
	rewrite(text string) string
	// unit returns the length of text's first unit, before and after.
	unit(text string) (before, after int)
}

// rewriting is the stage of a rewriter.
type rewriting struct{ rewriter }

func (r rewriting) apply(e *encoder, text string, at int) {
	changed := r.rewrite(text)
	if changed == text || !e.locate {
		e.next(changed, at)
		return
	}
	made := len(e.tokens)
	e.next(changed, 0)
	before, after := 0, 0
	for i := made; i < len(e.tokens); i++ {
		t := &e.tokens[i]
		for after < int(t.at) && before < len(text) {
			b, a := r.unit(text[before:])
			before, after = before+b, after+a
		}
		if after == int(t.at) {
			t.at = int32(at + before)
		} else {
			t.at = nowhere
		}
	}
}

type replacement struct{ old, new string }

func (r replacement) rewrite(text string) string { return strings.ReplaceAll(text, r.old, r.new) }

func (r replacement) unit(text string) (before, after int) {
	if strings.HasPrefix(text, r.old) {
		return len(r.old), len(r.new)
	}
	return 1, 1
}

type unicodeForm struct{ form norm.Form }

func (u unicodeForm) rewrite(text string) string { return u.form.String(text) }

func (u unicodeForm) unit(text string) (before, after int) {
	before = u.form.NextBoundaryInString(text, true)
	return before, len(u.rewrite(text[:before]))
}

// prefix is the stage that marks the start of each part with a space, or with
// what stands for one.
type prefix struct {
	mark      string
	always    bool // even where the part already starts with it
	firstOnly bool // only the part that starts the text
}

func (p prefix) apply(e *encoder, text string, at int) {
	made := len(e.tokens)
	if made == 0 && e.resumed || made > 0 && p.firstOnly || !p.always && strings.HasPrefix(text, p.mark) {
		e.next(text, at)
		return
	}
	e.next(p.mark+text, 0)
	for i := made; i < len(e.tokens); i++ {
		if t := &e.tokens[i]; int(t.at) > len(p.mark) {
			t.at += int32(at - len(p.mark))
		} else {
			t.at = nowhere
		}
	}
}
