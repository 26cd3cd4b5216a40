package agent

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"infersweep/internal/deploy"
)

// hider writes a log with each secret variable's name in place of its value,
// which engines and setup scripts sometimes print.
type hider struct {
	log     io.Writer
	secrets map[string]string // value to name
	held    []byte            // what may be the start of a secret
}

// hiding returns a writer that hides the secrets among env, which holds NAME=value.
func hiding(log io.Writer, env []string) *hider {
	const shortest = 6 // anything shorter is a setting, and would match by chance
	h := &hider{log: log, secrets: map[string]string{}}
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); deploy.IsSecret(name) && len(value) >= shortest {
			h.secrets[value] = name
		}
	}
	return h
}

func (h *hider) Write(output []byte) (int, error) {
	text := slices.Concat(h.held, output)
	for secret, name := range h.secrets {
		text = bytes.ReplaceAll(text, []byte(secret), []byte("$"+name))
	}
	safe := len(text)
	for secret := range h.secrets {
		for start := max(0, len(text)-len(secret)); start < safe; start++ {
			if strings.HasPrefix(secret, string(text[start:])) {
				safe = start
			}
		}
	}
	h.held = bytes.Clone(text[safe:])
	_, err := h.log.Write(text[:safe])
	return len(output), err
}

// flush writes what turned out to be no secret.
func (h *hider) flush() {
	if len(h.held) > 0 {
		_, _ = h.log.Write(h.held) // as for all of a log
	}
}
