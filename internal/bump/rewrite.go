package bump

import (
	"bytes"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"unicode/utf8"

	"infersweep/internal/diag"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

// texts yields every text value below n.
func texts(n *yamldoc.Node) iter.Seq[*yamldoc.Node] {
	return func(yield func(*yamldoc.Node) bool) {
		for todo := []*yamldoc.Node{n}; len(todo) > 0; {
			next := todo[0]
			todo = append(todo[1:], next.Items...)
			for _, pair := range next.Pairs {
				todo = append(todo, pair.Value)
			}
			if next.Kind == yamldoc.String && !yield(next) {
				return
			}
		}
	}
}

// rewrite replaces values within their quotes, if any, and then proves by
// parsing the result that nothing else has changed.
func rewrite(fsys fs.FS, name string, changes map[diag.Pos]change) (tree.Edit, diag.List) {
	before, err := yamldoc.ReadBytes(fsys, name)
	if err != nil {
		return tree.Edit{}, yamldoc.Unreadable(name, err)
	}
	if findings := yamldoc.Editable(name, before); findings != nil {
		return tree.Edit{}, findings
	}
	want, findings := yamldoc.Parse(name, before, diag.Warning)
	if want == nil {
		return tree.Edit{}, findings
	}
	starts, last := map[int]change{}, want.Pos
	for n := range texts(want) {
		if c, found := changes[n.Pos]; found {
			n.Text, last = c.to, n.Pos
			if at := offsetOf(before, n.Pos, c.from); at >= 0 {
				starts[at] = c
			}
		}
	}
	after := bytes.Clone(before)
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(starts))) {
		after = slices.Replace(after, at, at+len(starts[at].from), []byte(starts[at].to)...)
	}
	if got, _ := yamldoc.Parse(name, after, diag.Warning); !got.Equal(want) {
		return tree.Edit{}, diag.List{{
			Pos: last, Rule: Rule, Severity: diag.Error,
			Message: "the new image would not read back from here as written", Hint: "write the old one on one line, in double quotes",
		}}
	}
	return tree.Edit{Name: name, Before: before, After: after}, nil
}

// offsetOf finds the first text at or after pos, or returns -1.
func offsetOf(data []byte, pos diag.Pos, text string) int {
	rest := bytes.TrimPrefix(data, []byte("\ufeff"))
	for range pos.Line - 1 {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	for range pos.Column - 1 {
		_, size := utf8.DecodeRune(rest)
		rest = rest[size:]
	}
	if at := bytes.Index(rest, []byte(text)); at >= 0 {
		return len(data) - len(rest) + at
	}
	return -1
}
