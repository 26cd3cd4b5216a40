package reach

import (
	"strings"
	"sync"

	"infersweep/internal/diag"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

// memo computes each value once, for any number of goroutines.
type memo struct{ values sync.Map }

func remember[T any](m *memo, key any, compute func() T) T {
	value, ok := m.values.Load(key)
	if !ok {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(compute))
	}
	return value.(func() T)()
}

func rememberWithFindings[T any](m *memo, key any, compute func() (T, diag.List)) (T, diag.List) {
	return remember(m, key, func() func() (T, diag.List) { return sync.OnceValues(compute) })()
}

// Files reads a tree's files, each at most once.
type Files struct {
	*tree.Tree
	contents memo
	parsed   *memo // by name and contents, so revisions can share it
}

type content struct {
	data []byte
	id   string
	err  error
}

func (f *Files) content(name string) content {
	return remember(&f.contents, name, func() content {
		data, err := f.ReadFile(name)
		if err != nil {
			return content{err: err}
		}
		return content{data, tree.Hash(data), nil}
	})
}

// ID is equal for files with equal contents, and "" for one that cannot be read.
func (f *Files) ID(name string) string {
	if id := f.BlobID(name); id != "" {
		return id
	}
	return f.content(name).id
}

// Text returns a file as UTF-8 with Unix line ends, however it was saved.
func (f *Files) Text(name string) (string, error) {
	c := f.content(name)
	if c.err != nil {
		return "", c.err
	}
	return string(yamldoc.UnixText(c.data)), nil
}

// Lines returns the lines of Text, or none if the file cannot be read.
func (f *Files) Lines(name string) []string {
	type linesOf string
	return remember(f.parsed, linesOf(f.ID(name)), func() []string {
		text, err := f.Text(name)
		if err != nil {
			return nil
		}
		return strings.Split(text, "\n")
	})
}

// Parsed returns what parse makes of a file. A file that another revision holds
// unchanged is neither read nor parsed again, so the result must not be edited.
func Parsed[T any](f *Files, name string, parse func(name string, data []byte) (T, diag.List)) (T, diag.List) {
	type key struct{ name, id string } // a type of its own for each T
	return rememberWithFindings(f.parsed, key{name, f.ID(name)}, func() (nothing T, _ diag.List) {
		c := f.content(name)
		if c.err != nil {
			return nothing, yamldoc.Unreadable(name, c.err)
		}
		return parse(name, c.data)
	})
}

// Line returns the text at a position, or "".
func (f *Files) Line(pos diag.Pos) string {
	if lines := f.Lines(pos.File); pos.Line > 0 && pos.Line <= len(lines) {
		return lines[pos.Line-1]
	}
	return ""
}
