// Package shell reads bash scripts without running them: their commands, the
// values that their variables can take, and the settings that they pass on.
//
// It follows no control flow. A variable may hold any value that the script
// assigns to it anywhere.
package shell

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// The limits of a script. The parser recurses, so they also bound its stack.
const (
	maxSize     = 256 << 10
	maxBrackets = 1000
)

// Word is one shell word, or a here-document, without its quotes and comments.
type Word struct {
	// Text has "${NAME}" for a variable and "$()" for anything else that is computed.
	Text string
	Line int

	source string
}

// Command is one simple command.
type Command struct {
	Line    int
	Args    []Word // the program, then its arguments
	Targets []Word // the files that its output is redirected to
	Input   Word   // its here-document, if any
	Feed    []Word // the arguments of the command before it in a pipeline, if it is xargs
	Dir     Word   // the argument of the nearest cd or pushd above it
}

// Script is a parsed script. It is safe for concurrent use.
type Script struct {
	// Commands leaves out the messages that echo and printf write to the terminal.
	Commands []Command

	source  string
	phrases [][]Word // every run of words in which a flag can precede its value
	values  map[string][]Word
	reads   map[string]bool
}

// SyntaxError is the place where a script stops being bash.
type SyntaxError struct {
	Line int
	Text string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Text) }

// Parse reads a bash script. Its error is a *SyntaxError.
func Parse(source string) (*Script, error) {
	s := newScript(source)
	if err := s.add(source, 1, 0); err != nil {
		return nil, err
	}
	return s, nil
}

// Embedded presents a program in another language that has # comments, such as
// Python, as a script that holds it in a here-document.
func Embedded(interpreter, source string) *Script {
	s := newScript(source)
	program := Word{Text: dropComments(source), Line: 1}
	s.Commands = []Command{{Line: 1, Args: []Word{{Text: interpreter, Line: 1}}, Input: program}}
	s.phrases = [][]Word{{program}}
	return s
}

func newScript(source string) *Script {
	return &Script{source: source, values: map[string][]Word{}, reads: map[string]bool{}}
}

// bareKey is an unquoted key of an associative array, as in [a:$b].
var bareKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[([\w${}./-]+:[\w${}.:/-]+)\]`) })

// parse also returns the text that the tree's offsets refer to.
func parse(source string) (*syntax.File, string, error) {
	if err := checkLimits(source); err != nil {
		return nil, "", err
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		// The parser takes a bare key for arithmetic, which bash does not.
		source = bareKey().ReplaceAllString(source, `["$1"]`)
		file, err = syntax.NewParser().Parse(strings.NewReader(source), "")
	}
	if bad, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, "", &SyntaxError{int(bad.Pos.Line()), bad.Text}
	}
	if bad, ok := errors.AsType[syntax.LangError](err); ok {
		return nil, "", &SyntaxError{int(bad.Pos.Line()), bad.Feature + " is not bash"}
	}
	if err != nil {
		return nil, "", &SyntaxError{1, err.Error()}
	}
	return file, source, nil
}

func checkLimits(source string) error {
	if len(source) > maxSize {
		return &SyntaxError{1, fmt.Sprintf("it is larger than the limit of %d KiB", maxSize>>10)}
	}
	open := 0
	for i := range len(source) {
		switch source[i] {
		case '(', '{', '[':
			open++
		case ')', '}', ']':
			open = max(open-1, 0)
		}
		if open > maxBrackets {
			return &SyntaxError{1 + strings.Count(source[:i], "\n"), fmt.Sprintf("more than %d brackets are open", maxBrackets)}
		}
	}
	return nil
}

// Reads reports whether the script uses a variable's value other than in a message.
func (s *Script) Reads(name string) bool { return s.reads[name] }

// Program is the name of the command's program, without its folder.
func (c Command) Program() string {
	if len(c.Args) == 0 {
		return ""
	}
	return path.Base(c.Args[0].Text)
}

// After returns the arguments that follow program, which may itself be an
// argument of sudo, xargs, srun or the like.
func (c Command) After(program string) ([]Word, bool) {
	i := slices.IndexFunc(c.Args, func(w Word) bool {
		return strings.HasSuffix(w.Text, program) && path.Base(w.Text) == program
	})
	if i < 0 {
		return nil, false
	}
	return c.Args[i+1:], true
}

// Find returns each place where text occurs outside comments and messages, as
// the word from there on.
func (s *Script) Find(text string) []Word {
	var found []Word
	s.each(text, func(phrase []Word, i, offset int) { found = append(found, phrase[i].from(offset)) })
	return found
}

// each calls visit for every occurrence of text in a word.
func (s *Script) each(text string, visit func(phrase []Word, i, offset int)) {
	if !strings.Contains(s.source, text) {
		return
	}
	for _, phrase := range s.phrases {
		for i, word := range phrase {
			for offset := 0; ; offset += len(text) {
				next := strings.Index(word.Text[offset:], text)
				if next < 0 {
					break
				}
				offset += next
				visit(phrase, i, offset)
			}
		}
	}
}

func (w Word) from(offset int) Word {
	return Word{Text: w.Text[offset:], Line: w.Line + strings.Count(w.Text[:offset], "\n"), source: w.source}
}

// FileNames returns the names, without folders, of the files with one of the
// extensions that the script mentions.
func (s *Script) FileNames(extensions ...string) []string {
	var names []string
	for _, extension := range extensions {
		s.each(extension, func(phrase []Word, i, offset int) {
			text, end := phrase[i].Text, offset+len(extension)
			if end == len(text) || !isNameByte(text[end]) {
				start := strings.LastIndexFunc(text[:offset], func(r rune) bool { return r != '.' && r < 0x80 && !isNameByte(byte(r)) })
				names = append(names, text[start+1:end])
			}
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isNameByte(c byte) bool {
	return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
