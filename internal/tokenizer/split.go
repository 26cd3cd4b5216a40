package tokenizer

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// behavior says what becomes of the text that a split's pattern matches.
type behavior int

const (
	isolated behavior = iota
	removed
	keptAlone // everything else is removed
	joinsPrevious
	joinsNext
)

// split is the stage that cuts text into pieces, which no token crosses.
type split struct {
	pattern  *regexp2.Regexp
	behavior behavior
}

// newSplit takes a pattern in the syntax of Oniguruma or Rust.
func newSplit(pattern string, b behavior) (*split, error) {
	// regexp2 accepts the following and reads them as something else. It spells
	// intersection with a negated class as subtraction.
	source := strings.ReplaceAll(pattern, "&&[^", "-[")
	if misread := regexp.MustCompile(`&&|\[:\^?[a-z]+:\]`).FindString(source); misread != "" {
		return nil, unsupported("%q in a split pattern", misread)
	}
	compiled, err := regexp2.Compile(source, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", unsupported("a split pattern"), err)
	}
	return &split{compiled, b}, nil
}

func (s *split) apply(e *encoder, text string, at int) {
	done := 0
	s.matches(e, text, func(start, end int) {
		switch s.behavior {
		case isolated:
			e.next(text[done:start], at+done)
			e.next(text[start:end], at+start)
		case removed:
			e.next(text[done:start], at+done)
		case keptAlone:
			e.next(text[start:end], at+start)
		case joinsPrevious:
			e.next(text[done:end], at+done)
		case joinsNext:
			e.next(text[done:start], at+done)
			end = start
		}
		done = end
	})
	if s.behavior != keptAlone {
		e.next(text[done:], at+done)
	}
}

// matches calls found with the byte range of each match.
func (s *split) matches(e *encoder, text string, found func(start, end int)) {
	base := len(e.runes) // the stages above are still using what is there
	for _, r := range text {
		e.runes = append(e.runes, r)
	}
	runes, bytes := 0, 0
	offset := func(index int) int {
		for ; runes < index; runes++ {
			_, n := utf8.DecodeRuneInString(text[bytes:])
			bytes += n
		}
		return bytes
	}
	// Matching fails only at a limit on time or stack, and neither is set.
	_ = s.pattern.FindRunesMatches(e.runes[base:], 0, func(m regexp2.MatchView) bool {
		index, length, _ := m.GroupRange(0)
		found(offset(index), offset(index+length))
		return true
	})
	e.runes = e.runes[:base]
}
