package changelog

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

// Change is what one revision did to the changelog of another.
type Change struct {
	// Added is the new entries in file order. An edited old entry is not new.
	Added []*Entry
	Repo  Repo // as the base's links name it

	file  string
	edits []edit
}

// edit is something that happened to the history.
type edit struct {
	kind     editKind
	was, now *Entry // either may be nil
	pos      diag.Pos
}

type editKind int

const (
	removed editKind = iota
	altered
	moved
	respaced   // only white space within its lines differs
	blankLines // only the blank lines in or after it differ
	inserted   // a new entry stands before an old one
	relinked
)

// Compare reads the changelog of two trees; file is the list, usually File. The
// findings are the faults of the entries that head added or edited, or of
// head's file as a whole. Entries that both trees begin with are not read.
func Compare(base, head fs.FS, file string) (*Change, diag.List) {
	before, _ := readText(base, file) // what could not be read has no history to keep
	after, findings := readText(head, file)
	if findings != nil {
		return &Change{file: file}, findings
	}
	c, findings := compareLists(file, before, after)
	return c, append(findings, c.compareOwnFiles(base, head)...)
}

func compareLists(file string, before, after []byte) (*Change, diag.List) {
	c := &Change{Repo: repoIn(before), file: file}
	if bytes.Equal(before, after) {
		return c, nil
	}
	shared := sharedStart(before, after)
	now, findings, parsed := parseFrom(file, after, shared)
	if !parsed {
		return c, findings
	}
	was, _, parsed := parseFrom(file, before, shared)
	if !parsed { // the change repairs the file
		c.Added = slices.DeleteFunc(now, func(e *Entry) bool { return bytes.Contains(before, []byte(e.PRLink+"\n")) && e.PRLink != Placeholder })
		return c, append(findings, faultsOf(c.Added)...)
	}
	c.pair(was, now)
	findings = append(findings, faultsOf(c.Added)...)
	for _, e := range c.edits {
		if e.kind == altered && e.was.faults == nil {
			findings = append(findings, e.now.faults...)
		}
	}
	return c, findings
}

// sharedStart is the offset of the last entry that starts in the same place in
// both texts, after the same bytes.
func sharedStart(a, b []byte) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return bytes.LastIndex(a[:same], []byte("\n- ")) + 1
}

// parseFrom parses the entries from an offset on, keeping their line numbers.
func parseFrom(file string, text []byte, offset int) ([]*Entry, diag.List, bool) {
	if len(text) > yamldoc.MaxBytes || bytes.Contains(text[:offset], []byte(": &")) && bytes.Contains(text[offset:], []byte(": *")) {
		return parseList(file, text) // to be refused, or because an alias needs its anchor
	}
	newline := []byte("\n")
	return parseList(file, append(bytes.Repeat(newline, bytes.Count(text[:offset], newline)), text[offset:]...))
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// likeness gives the ways to recognise an old entry, surest first. An empty key
// recognises nothing.
var likeness = []func(*Entry) string{
	func(e *Entry) string { return content(e.Node) },
	func(e *Entry) string { return squeeze(content(e.Node)) },
	func(e *Entry) string { return content(e.Node.Without("pr-link")) },
	func(e *Entry) string { return fmt.Sprintf("%q%q", e.Description, e.PRLink) },
	func(e *Entry) string { return fmt.Sprintf("%q%q", e.ConfigKeys, e.Description) },
	func(e *Entry) string {
		if strings.HasSuffix(e.PRLink, Placeholder) {
			return ""
		}
		return e.PRLink
	},
	func(e *Entry) string { return fmt.Sprintf("%q%q", e.ConfigKeys, e.PRLink) },
}

// content is an entry's data as text; fmt sorts the keys.
func content(n *yamldoc.Node) string { return fmt.Sprintf("%#v", n.Value()) }

// match returns for each old entry the index of what it became, or -1.
func match(was, now []*Entry) []int {
	became, taken := slices.Repeat([]int{-1}, len(was)), make([]bool, len(now))
	for _, keyOf := range likeness {
		free := map[string][]int{}
		for j, e := range now {
			if !taken[j] {
				key := keyOf(e)
				free[key] = append(free[key], j)
			}
		}
		for i, e := range was {
			if became[i] >= 0 {
				continue
			}
			if key := keyOf(e); key != "" && len(free[key]) > 0 {
				became[i], free[key] = free[key][0], free[key][1:]
				taken[became[i]] = true
			}
		}
	}
	return became
}

func (c *Change) pair(was, now []*Entry) {
	became, old := match(was, now), make([]bool, len(now))
	previous, last := -1, -1
	for i, j := range became {
		if j < 0 {
			pos := diag.Pos{File: c.file, Line: 1}
			if len(now) > 0 {
				pos = now[min(previous+1, len(now)-1)].Pos()
			}
			c.edits = append(c.edits, edit{removed, was[i], nil, pos})
			continue
		}
		if j < previous {
			c.edits = append(c.edits, edit{moved, was[i], now[j], now[j].Pos()})
		}
		if kind, edited := editOf(was[i], now[j]); edited {
			c.edits = append(c.edits, edit{kind, was[i], now[j], firstDifference(was[i], now[j])})
		} else if i > 0 && previous == j-1 && j > 0 && gap(was[i-1], was[i]) != gap(now[j-1], now[j]) {
			c.edits = append(c.edits, edit{blankLines, was[i], now[j], now[j].Pos()})
		}
		old[j], previous, last = true, j, max(last, j)
	}
	for j, e := range now {
		if old[j] {
			continue
		}
		if c.Added = append(c.Added, e); j < last {
			c.edits = append(c.edits, edit{inserted, nil, e, e.Pos()})
		}
	}
}

// gap is the number of blank lines between two neighbours.
func gap(first, second *Entry) int {
	return second.Pos().Line - first.Pos().Line - strings.Count(first.Text, "\n")
}

// editOf says how an entry changed. Comments and quoting do not count.
func editOf(was, now *Entry) (kind editKind, edited bool) {
	written := func(e *Entry) []string {
		return slices.DeleteFunc(strings.Split(e.Text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	switch same := was.Node.Equal(now.Node); {
	case strings.TrimSuffix(was.Text, "\n") == strings.TrimSuffix(now.Text, "\n"):
		return 0, false
	case same && slices.Equal(written(was), written(now)):
		return blankLines, true
	case squeeze(was.Text) == squeeze(now.Text) && squeeze(content(was.Node)) == squeeze(content(now.Node)):
		return respaced, true
	case same:
		return 0, false
	case was.Node.Without("pr-link").Equal(now.Node.Without("pr-link")):
		return relinked, true
	}
	return altered, true
}

func firstDifference(was, now *Entry) diag.Pos {
	before, after := strings.Split(was.Text, "\n"), strings.Split(strings.TrimSuffix(now.Text, "\n"), "\n")
	same := 0
	for same < min(len(before), len(after)-1) && before[same] == after[same] {
		same++
	}
	return diag.Pos{File: now.Pos().File, Line: now.Pos().Line + same}
}

// compareOwnFiles adds the files that single pull requests wrote, which never change afterwards.
func (c *Change) compareOwnFiles(base, head fs.FS) (findings diag.List) {
	before, after := ownFiles(base, c.file), ownFiles(head, c.file)
	for _, name := range before {
		if sameFile(base, head, name) {
			continue
		}
		was, _ := readOwn(base, name, c.Repo)
		now, faults := readOwn(head, name, c.Repo)
		switch {
		case was == nil:
		case !slices.Contains(after, name):
			c.edits = append(c.edits, edit{removed, was, nil, diag.Pos{File: name, Line: 1}})
		case now == nil:
			findings = append(findings, faults...)
		default:
			if kind, edited := editOf(was, now); edited {
				c.edits = append(c.edits, edit{kind, was, now, firstDifference(was, now)})
			}
		}
	}
	for _, name := range after {
		if slices.Contains(before, name) {
			continue
		}
		e, faults := readOwn(head, name, c.Repo)
		if findings = append(findings, faults...); e != nil {
			c.Added, findings = append(c.Added, e), append(findings, e.faults...)
		}
	}
	return findings
}

// sameFile takes git's word where it can, as a tree may hold thousands of entries.
func sameFile(base, head fs.FS, name string) bool {
	id := func(fsys fs.FS) string {
		if revision, ok := fsys.(*tree.Tree); ok && revision.BlobID(name) != "" {
			return revision.BlobID(name)
		}
		data, _ := yamldoc.ReadBytes(fsys, name) // the caller reports a file that cannot be read
		return tree.Hash(data)
	}
	return id(base) == id(head)
}
