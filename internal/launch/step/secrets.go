package step

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"infersweep/internal/deploy"
)

// Secrets maps each credential to the name that is shown in its place. Engines
// print their settings, and scripts run with "set -x".
type Secrets map[string]string

// Secrets finds those that the program is given: in its flags, its variables and the ones it inherits.
func (spec Spec) Secrets() Secrets {
	const shortest = 6 // anything shorter is a setting, and would match by chance
	found := Secrets{}
	maps.Copy(found, spec.Hide)
	add := func(name, value string) {
		if deploy.IsSecret(name) && len(value) >= shortest {
			found[value] = name
		}
	}
	for _, pair := range slices.Concat(os.Environ(), spec.Env) {
		name, value, _ := strings.Cut(pair, "=")
		add(name, value)
	}
	for _, flag := range deploy.SecretFlags(spec.Argv) {
		add(flag.Name, flag.Value)
	}
	return found
}

// Redact returns text without the secrets.
func (s Secrets) Redact(text string) string {
	var out strings.Builder
	h := s.hider(&out)
	_, _ = io.WriteString(h, text) // it never fails
	h.flush()
	return out.String()
}

// RedactFile replaces a finished log that holds secrets by one that does not. It follows no link.
func (s Secrets) RedactFile(path string) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || len(s) == 0 {
		return err
	}
	text, err := os.ReadFile(path)
	if hidden := s.Redact(string(text)); err == nil && hidden != string(text) {
		return os.WriteFile(path, []byte(hidden), info.Mode())
	}
	return err
}

// pipe returns a file for the program's output, which reaches log without the
// secrets, and a function to call when the program is gone. The step does the
// copying, so the program waits for nothing but the log itself.
func (s Secrets) pipe(log *os.File) (output *os.File, drain func(), err error) {
	const patience = 5 * time.Second // for a pipe that some stranger was handed
	if len(s) == 0 {
		return log, func() {}, nil
	}
	// A log whose reader has died must not take the step along, which has yet to stop the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	source, output, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		h := s.hider(log)
		_, _ = io.Copy(h, source) // an error is the end of patience
		h.flush()
	}()
	return output, func() {
		output.Close()
		_ = source.SetReadDeadline(time.Now().Add(patience)) // pipes have deadlines
		<-copied
	}, nil
}

// hider writes a log with each secret's name in place of its value. It drops what the log refuses.
type hider struct {
	log    io.Writer
	names  Secrets
	values []string // the longest first, as one may hold another
	held   []byte   // what may be the start of a secret
}

func (s Secrets) hider(log io.Writer) *hider {
	longest := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	return &hider{log: log, names: s, values: slices.SortedFunc(maps.Keys(s), longest)}
}

func (h *hider) Write(output []byte) (int, error) {
	text := slices.Concat(h.held, output)
	safe := len(text)
	// Cutting in front of one secret may cut through another.
	for moved := true; moved; {
		moved = false
		for _, secret := range h.values {
			for start := max(0, safe-len(secret)+1); start < safe; start++ {
				if strings.HasPrefix(secret, string(text[start:min(len(text), start+len(secret))])) {
					safe, moved = start, true
				}
			}
		}
	}
	h.held = text[safe:]
	h.emit(text[:safe])
	return len(output), nil
}

// flush writes what no further output has completed.
func (h *hider) flush() { h.emit(h.held) }

func (h *hider) emit(text []byte) {
	for _, secret := range h.values {
		text = bytes.ReplaceAll(text, []byte(secret), []byte("$"+h.names[secret]))
	}
	if len(text) > 0 {
		_, _ = h.log.Write(text)
	}
}
