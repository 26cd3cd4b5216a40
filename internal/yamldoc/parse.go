package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"go.yaml.in/yaml/v4"

	"infersweep/internal/diag"
)

// The rules of this package's findings.
const (
	RuleSyntax    = "yaml-syntax"
	RuleDuplicate = "duplicate-key"
	RuleSchema    = "schema"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 16 << 20

// ReadBytes returns a file's content for Parse. It reads no more of a file
// than Parse needs to refuse it as too large.
func ReadBytes(fsys fs.FS, name string) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), MaxBytes)) + bytes.MinRead)
	}
	_, err = content.ReadFrom(io.LimitReader(file, MaxBytes+1))
	return content.Bytes(), err
}

// Read parses a file of fsys. A file that cannot be read is a finding too.
func Read(fsys fs.FS, name string, duplicates diag.Severity) (*Node, diag.List) {
	data, err := ReadBytes(fsys, name)
	if err != nil {
		return nil, Unreadable(name, err)
	}
	return Parse(name, data, duplicates)
}

// Unreadable is the finding for a file that ReadBytes could not read.
func Unreadable(name string, err error) diag.List {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return syntax(diag.Pos{File: name, Line: 1}, "cannot read the file: "+err.Error(), "")
}

// Parse reads one document; file names it in positions. The node is nil if the
// document does not parse, and Null if it is empty. Of a key that a map
// repeats the last value stands, and the finding has the severity duplicates.
func Parse(file string, data []byte, duplicates diag.Severity) (*Node, diag.List) {
	start := diag.Pos{File: file, Line: 1, Column: 1}
	if len(data) > MaxBytes {
		return nil, syntax(start, fmt.Sprintf("the file is larger than %d MiB", MaxBytes>>20), "split it")
	}
	var doc, second yaml.Node
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	if err == nil {
		err = loader.Load(&doc)
	}
	if errors.Is(err, io.EOF) {
		return &Node{Pos: start}, nil
	}
	if err == nil {
		err = loader.Load(&second)
	}
	if err == nil {
		start.Line = second.Line
		return nil, syntax(start, "a second document starts here", "a file holds one; remove the ---")
	}
	if !errors.Is(err, io.EOF) {
		return nil, syntaxError(start, data, err)
	}
	b := builder{file: file, duplicates: duplicates}
	root := b.node(doc.Content[0])
	if b.refusal != nil {
		return nil, b.refusal
	}
	return root, b.findings
}

func syntax(pos diag.Pos, message, hint string) diag.List {
	return diag.List{{Pos: pos, Rule: RuleSyntax, Severity: diag.Error, Message: message, Hint: hint}}
}

func syntaxError(pos diag.Pos, data []byte, err error) diag.List {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return syntax(pos, err.Error(), "")
	}
	if cause.Stage == yaml.ReaderStage {
		pos.Line += bytes.Count(data[:min(cause.Mark.Index, len(data))], []byte("\n"))
		return syntax(pos, cause.Message, "save the file as UTF-8 text")
	}
	pos.Line, pos.Column = max(cause.Mark.Line, 1), cause.Mark.Column
	message := cause.Message
	if cause.ContextMsg != "" {
		message += fmt.Sprintf(" (%s from line %d)", cause.ContextMsg, cause.ContextMark.Line)
	}
	return syntax(pos, message, syntaxHint(data, pos.Line))
}

// syntaxHint names the common causes that the parser's own words hide.
func syntaxHint(data []byte, line int) string {
	number := 0
	for text := range bytes.Lines(data) {
		number++
		switch {
		case bytes.HasPrefix(text, []byte("<<<<<<< ")):
			return fmt.Sprintf("line %d starts an unresolved merge conflict", number)
		case number == line && bytes.HasPrefix(text, []byte("```")):
			return "remove the Markdown fence"
		case number <= line && (bytes.Contains(text, []byte(":\u00a0")) || bytes.HasPrefix(bytes.TrimLeft(text, " -"), []byte("\u00a0"))):
			return fmt.Sprintf("line %d has a no-break space where a plain one must be", number)
		case number == line && bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t")):
			return "indent with spaces, not tabs"
		}
	}
	return ""
}
