// Package diag holds findings: what is wrong in a user's file, where, and what
// would be right.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Pos is a place in a file. Lines and columns count from 1; 0 means unknown.
type Pos struct {
	File   string // relative to the tree's root, with forward slashes
	Line   int
	Column int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Severity says whether a finding stops the work.
type Severity string

// Only an Error stops a command or makes it exit 1.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Finding is one problem at one place.
type Finding struct {
	Pos
	Rule     string
	Severity Severity
	Message  string
	Hint     string // what to do about it; may be empty
}

func (f Finding) String() string {
	text := fmt.Sprintf("%s: %s", f.Severity, f.Message)
	if f.File != "" {
		text = f.Pos.String() + ": " + text
	}
	if f.Hint != "" {
		text += "; " + f.Hint
	}
	return text + " [" + f.Rule + "]"
}

// List is every finding of one run. Through Err it travels as an error.
type List []Finding

// Sort orders the findings by file, line and rule.
func (l List) Sort() {
	slices.SortStableFunc(l, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Rule, b.Rule))
	})
}

// Err returns the sorted list as an error if it holds an Error, and else nil.
func (l List) Err() error {
	if !slices.ContainsFunc(l, func(f Finding) bool { return f.Severity == Error }) {
		return nil
	}
	l.Sort()
	return l
}

// Error gives one finding on each line.
func (l List) Error() string {
	lines := make([]string, len(l))
	for i, f := range l {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}
