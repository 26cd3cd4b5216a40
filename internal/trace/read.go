package trace

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"infersweep/internal/diag"
)

// Filter chooses among the traces read. Its zero value keeps all.
type Filter struct {
	// MaxContext drops a trace that has a request of more tokens, input and output together.
	MaxContext int `json:"max_context,omitempty"`
	// First keeps so many of the rest. What follows them is not read.
	First int `json:"first,omitempty"`
}

// Set is the traces of one replay, in the order of their files.
type Set struct {
	Traces []*Trace
	// TooLong counts the traces that the filter's MaxContext dropped.
	TooLong int
}

// Read reads files, and the .json and .jsonl files of folders in the order of
// their names. Builtin stands for itself. A fault in one is a diag.List.
func Read(ctx context.Context, paths []string, filter Filter) (*Set, error) {
	r := reader{Filter: filter, places: map[string]diag.Pos{}}
	for _, path := range paths {
		files, err := filesOf(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if r.full() {
				break
			}
			if err := r.readFile(ctx, file); err != nil {
				return nil, err
			}
		}
	}
	if len(r.Traces) == 0 {
		return nil, fmt.Errorf("each of the %d traces has a request of more than %d tokens, so none is left", r.TooLong, filter.MaxContext)
	}
	return &r.Set, nil
}

func filesOf(path string) ([]string, error) {
	if path == Builtin {
		return []string{path}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		ext := filepath.Ext(strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz"))
		if (ext == ".json" || ext == ".jsonl") && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && files == nil {
		err = fmt.Errorf("%s holds no .json or .jsonl file", path)
	}
	return files, err
}

type reader struct {
	Filter
	Set
	places map[string]diag.Pos // of each id
}

func (r *reader) full() bool { return r.First > 0 && len(r.Traces) >= r.First }

func (r *reader) readFile(ctx context.Context, name string) error {
	if name == Builtin {
		return r.read(ctx, name, sample())
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		if content, err = gzip.NewReader(file); err != nil {
			return diag.List{{Pos: diag.Pos{File: name}, Rule: RuleBadTrace, Severity: diag.Error, Message: "it is not gzipped: " + err.Error()}}
		}
	}
	return r.read(ctx, name, content)
}

func (r *reader) read(ctx context.Context, name string, content io.Reader) error {
	s := newScanner(name, transform.NewReader(bufio.NewReaderSize(content, 256<<10), unicode.BOMOverride(transform.Nop)))
	if _, ok := s.peek(); !ok {
		s.fail("the file holds no trace")
	}
	var lone []*request
	ids := newTree()
	for _, ok := s.peek(); ok && !r.full(); _, ok = s.peek() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if o := parseObject(s, ids, 0); lone != nil || o.keys["timestamp"] || o.keys["input_length"] {
			o.checkKeys(s, mooncakeKeys, "a line of a Mooncake trace")
			o.position, lone = len(lone), append(lone, &o.request)
		} else {
			r.addRecording(s, o)
			ids = newTree()
		}
	}
	if lone != nil && s.err == nil {
		id, _, _ := strings.Cut(filepath.Base(name), ".")
		r.add(s, 1, buildOpenLoop(id, lone))
	}
	return s.err
}

func (r *reader) addRecording(s *scanner, o *object) {
	if o.checkKeys(s, traceKeys, "a trace"); len(o.requests) == 0 {
		s.failAt(o.line, "requests", "there is no request at the top level")
	}
	if s.err == nil {
		r.add(s, o.line, build(s, o))
	}
}

func (r *reader) add(s *scanner, line int, t *Trace) {
	if first, repeated := r.places[t.ID]; repeated {
		s.failAt(line, "id", "%.80q is also the id of the trace at %s", t.ID, first)
	}
	r.places[t.ID] = diag.Pos{File: s.file, Line: line}
	for turn := range t.turns() {
		if r.MaxContext > 0 && turn.In+turn.Requested() > r.MaxContext {
			r.TooLong++
			return
		}
	}
	r.Traces = append(r.Traces, t)
}

// OpenLoop reports whether any of the traces is.
func (s *Set) OpenLoop() bool {
	return slices.ContainsFunc(s.Traces, func(t *Trace) bool { return t.OpenLoop })
}

// Checksum is equal for sets that replay alike, however their files are laid out.
func (s *Set) Checksum() string {
	hash := sha256.New()
	var data []byte
	put := func(numbers ...float64) {
		for _, n := range numbers {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(n))
		}
	}
	for _, t := range s.Traces {
		data = fmt.Appendf(data[:0], "%q %d", t.ID, t.BlockSize)
		for _, stream := range t.Streams {
			put(float64(len(stream.Turns)), float64(stream.Spawn), float64(stream.Join), stream.Lag)
			for _, turn := range stream.Turns {
				put(turn.Start, turn.End, float64(turn.In), float64(turn.Out), float64(turn.Hits), float64(turn.last.from))
				data = append(data, turn.last.packed...)
			}
		}
		hash.Write(data)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
