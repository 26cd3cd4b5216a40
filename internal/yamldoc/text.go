package yamldoc

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"infersweep/internal/diag"
)

// Text returns a file as UTF-8 without a byte-order mark, for those who look
// at its lines as well as parse it.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither transformer fails
	return text
}

// Editable has a finding for a file whose bytes cannot be edited as text in place.
func Editable(file string, data []byte) diag.List {
	if len(data) > MaxBytes || utf8.Valid(data) {
		return nil // parsing refuses the former
	}
	return syntax(diag.Pos{File: file, Line: 1}, "only a UTF-8 file can be edited in place", "save it as UTF-8")
}

// UnixText is Text with each line ending in a line feed alone.
func UnixText(data []byte) []byte {
	text := bytes.ReplaceAll(Text(data), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
