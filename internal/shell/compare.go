package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Canonical returns a text that two scripts share exactly if they differ only
// in comments and spacing. One that is not bash goes through WithoutComments.
func Canonical(source string) string {
	file, _, err := parse(source)
	if err != nil {
		return WithoutComments(source)
	}
	var printed strings.Builder
	if err := syntax.NewPrinter(syntax.SingleLine(true)).Print(&printed, file); err != nil {
		return WithoutComments(source)
	}
	return WithoutComments(printed.String()) // those of here-documents
}

// WithoutComments drops # comments, blank lines and spaces at the ends of lines.
// It keeps indentation, which has a meaning in Python and YAML.
func WithoutComments(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(dropComments(text)) {
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}
