package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"infersweep/internal/diag"
)

// RuleBadTrace is the rule of this package's findings.
const RuleBadTrace = "bad-trace"

// maxValue bounds any value but a list of requests or of ids.
const maxValue = 1 << 20

// scanner walks the outline of a JSON text. A trace may be a line of hundreds of
// megabytes, nearly all of it block ids: those it reads itself, without holding
// the line, and other values it hands to encoding/json. After the first fault it
// reads nothing more.
type scanner struct {
	in   *bufio.Reader
	file string
	line int
	// field is the way to the value being read: keys, and indices such as "[3]".
	field []string
	err   error

	raw []byte
	ids []int64
}

func newScanner(file string, in io.Reader) *scanner {
	return &scanner{in: bufio.NewReaderSize(in, 64<<10), file: file, line: 1}
}

func (s *scanner) fail(format string, args ...any) { s.failAt(s.line, "", format, args...) }

// failAt notes a fault in the value being read, or in its field key.
func (s *scanner) failAt(line int, key, format string, args ...any) {
	if s.err != nil {
		return
	}
	message := fmt.Sprintf(format, args...)
	if field := strings.Trim(strings.Join(s.field, ".")+"."+key, "."); field != "" {
		message = fmt.Sprintf("%.200s: %s", strings.ReplaceAll(field, ".[", "["), message)
	}
	s.err = diag.List{{Pos: diag.Pos{File: s.file, Line: line}, Rule: RuleBadTrace, Severity: diag.Error, Message: message}}
}

// window returns the bytes at hand, of which there are at least n before the end.
func (s *scanner) window(n int) []byte {
	if _, err := s.in.Peek(n); err != nil && !errors.Is(err, io.EOF) {
		s.fail("%v", err)
	}
	if s.err != nil {
		return nil
	}
	window, _ := s.in.Peek(s.in.Buffered())
	return window
}

func (s *scanner) skip(n int) { _, _ = s.in.Discard(n) } // they are buffered

// peek returns the next byte that is not white space, if there is one.
func (s *scanner) peek() (c byte, ok bool) {
	for window := s.window(1); len(window) > 0; window = s.window(1) {
		for i, c := range window {
			if c == '\n' {
				s.line++
			} else if c != ' ' && c != '\t' && c != '\r' {
				s.skip(i)
				return c, true
			}
		}
		s.skip(len(window))
	}
	return 0, false
}

func (s *scanner) accept(want byte) bool {
	c, _ := s.peek()
	if c == want {
		s.skip(1)
	}
	return c == want
}

func (s *scanner) expect(want byte, what string) {
	if !s.accept(want) {
		s.unexpected(what)
	}
}

func (s *scanner) unexpected(what string) {
	if window := s.window(1); len(window) == 0 {
		s.fail("the file ends where %s should be", what)
	} else {
		s.fail("want %s, found %.20q", what, window)
	}
}

// object calls read for each key, to read its value. It returns the keys.
func (s *scanner) object(read func(key string)) (keys map[string]bool) {
	keys = map[string]bool{}
	if s.expect('{', "an object"); s.accept('}') {
		return keys
	}
	for more := true; more && s.err == nil; more = s.accept(',') {
		key := s.text()
		s.expect(':', "a colon")
		if keys[key] {
			s.failAt(s.line, key, "it is given twice")
		}
		keys[key], s.field = true, append(s.field, key)
		read(key)
		s.field = s.field[:len(s.field)-1]
	}
	s.expect('}', "a comma or }")
	return keys
}

// list calls read for each element.
func (s *scanner) list(read func()) {
	if s.expect('[', "a list"); s.accept(']') {
		return
	}
	for i, more := 0, true; more && s.err == nil; i, more = i+1, s.accept(',') {
		s.field = append(s.field, "["+strconv.Itoa(i)+"]")
		read()
		s.field = s.field[:len(s.field)-1]
	}
	s.expect(']', "a comma or ]")
}

// value returns the text of the next value, which lasts until the next call.
func (s *scanner) value() []byte {
	s.peek()
	s.raw = s.raw[:0]
	depth, quoted, escaped := 0, false, false
	for window := s.window(1); len(window) > 0; window = s.window(1) {
		for i, c := range window {
			switch {
			case escaped:
				escaped = false
			case quoted && c != '\n':
				quoted, escaped = c != '"', c == '\\'
			case c == '"':
				quoted = true
			case depth == 0 && strings.IndexByte(",:]} \t\r\n", c) >= 0:
				s.skip(i)
				return s.raw
			case c == '[' || c == '{':
				depth++
			case c == ']' || c == '}':
				depth--
			}
			s.raw = append(s.raw, c)
		}
		if s.skip(len(window)); len(s.raw) > maxValue {
			s.fail("the value is longer than %d MiB", maxValue>>20)
		}
	}
	return s.raw
}

// decode reads the next value, which is not null, into target.
func (s *scanner) decode(target any, what string) {
	switch raw := s.value(); {
	case len(raw) == 0:
		s.unexpected(what)
	case string(raw) == "null" || json.Unmarshal(raw, target) != nil:
		s.fail("want %s, found %.40q", what, raw)
	default:
		s.line += bytes.Count(raw, []byte("\n"))
	}
}

// null takes the next value if that is null.
func (s *scanner) null() bool {
	const null = "null"
	s.peek()
	found := bytes.HasPrefix(s.window(len(null)), []byte(null))
	if found {
		s.skip(len(null))
	}
	return found
}

func (s *scanner) text() (text string) {
	s.decode(&text, "a string")
	return text
}

func (s *scanner) number(least, most float64) (n float64) {
	if s.decode(&n, "a number"); n < least || n > most {
		s.fail("want a number from %.0f to %.0f, found %s", least, most, s.raw)
	}
	return n
}

func (s *scanner) count(least, most int) int {
	n := s.number(float64(least), float64(most))
	if n != float64(int(n)) {
		s.fail("want a whole number, found %v", n)
	}
	return int(n)
}

// blockIDs reads a list of integers, which lasts until the next call.
func (s *scanner) blockIDs() []int64 {
	s.ids = s.ids[:0]
	if s.expect('[', "a list"); s.accept(']') {
		return nil
	}
	for more := true; more && s.err == nil; more = s.accept(',') {
		s.plainIDs()
		var id int64
		s.decode(&id, "a 64-bit integer")
		if s.ids = append(s.ids, id); len(s.ids) > maxTokens {
			s.fail("there are more than %d ids", maxTokens)
		}
	}
	s.expect(']', "a comma or ]")
	return s.ids
}

// plainIDs reads the ids at hand for as long as each is digits and a comma.
func (s *scanner) plainIDs() {
	const mostDigits = 19 // which cannot overflow a uint64
	ids, window := s.ids, s.window(1)
	var id uint64
	taken, digits, sign := 0, 0, int64(1)
scan:
	for i, c := range window {
		switch {
		case c-'0' <= 9:
			id, digits = id*10+uint64(c-'0'), digits+1
		case c == ',' && digits > 0 && digits <= mostDigits && int64(id) >= 0:
			ids, taken = append(ids, sign*int64(id)), i+1
			id, digits, sign = 0, 0, 1
		case i == taken && (c == ' ' || c == '\t' || c == '\r'):
			taken++
		case i == taken && c == '\n':
			taken, s.line = taken+1, s.line+1
		case i == taken && c == '-':
			sign = -1
		default:
			break scan
		}
	}
	s.ids = ids
	s.skip(taken)
}
