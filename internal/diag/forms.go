package diag

import (
	"fmt"
	"io"
	"path"
	"strings"
)

// Record is a finding in the JSON form, where the message includes the hint.
type Record struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Message  string   `json:"message"`
}

// Records returns the JSON form, which is never null. A finding about a whole
// file is on its first line.
func (l List) Records() []Record {
	records := make([]Record, len(l))
	for i, f := range l {
		records[i] = Record{f.Rule, f.Severity, f.File, max(f.Line, 1), f.Message}
		if f.Hint != "" {
			records[i].Message += "; " + f.Hint
		}
	}
	return records
}

// WriteGitHub prints the workflow commands by which GitHub Actions annotates a
// pull request. The tree's root is the folder prefix of its repository.
func (l List) WriteGitHub(w io.Writer, prefix string) error {
	escapes := []string{"%", "%25", "\r", "%0D", "\n", "%0A"}
	message := strings.NewReplacer(escapes...)
	property := strings.NewReplacer(append(escapes, ":", "%3A", ",", "%2C")...)
	var text strings.Builder
	for _, r := range l.Records() {
		level := string(r.Severity)
		if r.Severity == Note {
			level = "notice"
		}
		fmt.Fprintf(&text, "::%s file=%s,line=%d,title=%s::%s\n",
			level, property.Replace(path.Join(prefix, r.File)), r.Line, property.Replace(r.Rule), message.Replace(r.Message))
	}
	_, err := io.WriteString(w, text.String())
	return err
}
