package deploy

import (
	"path"
	"strings"
)

// prelude gives the shell commands that carry out the setup.
func (s Setup) prelude(configs string) []string {
	var steps []string
	if s.Preamble != "" {
		steps = append(steps, s.Preamble)
	}
	if s.Script != "" {
		steps = append(steps, "bash "+Quote(path.Join(configs, s.Script)))
	}
	return steps
}

// Quote returns word as a POSIX shell must read it to get exactly that word.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
