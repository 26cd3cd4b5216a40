package diag

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// widestLine is how many characters of a source line are shown.
const widestLine = 160

// WriteText prints each finding for a person: its place and message, the line
// that source gives for the place, and the fix.
func (l List) WriteText(w io.Writer, source func(Pos) string) error {
	var text strings.Builder
	for _, f := range l {
		hint := f.Hint
		f.Hint = ""
		fmt.Fprintln(&text, Printable(f.String()))
		if line := strings.TrimSpace(source(f.Pos)); line != "" {
			if runes := []rune(line); len(runes) > widestLine {
				line = string(runes[:widestLine]) + "..."
			}
			fmt.Fprintf(&text, "%6d | %s\n", f.Line, Printable(line))
		}
		if hint != "" {
			fmt.Fprintf(&text, "%6s : %s\n", "fix", Printable(hint))
		}
		text.WriteByte('\n')
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Printable keeps a file's text on one line and from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Summary counts the findings, as in "1 error, 0 warnings, 2 notes".
func (l List) Summary() string {
	counts := map[Severity]int{}
	for _, f := range l {
		counts[f.Severity]++
	}
	var parts []string
	for _, severity := range []Severity{Error, Warning, Note} {
		part := fmt.Sprintf("%d %s", counts[severity], severity)
		if counts[severity] != 1 {
			part += "s"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
