package launch

import (
	"maps"
	"slices"
	"strings"

	"infersweep/internal/deploy"
)

// Lines gives each of Commands on one line, as a shell would take it, without secrets.
func (s *Server) Lines() []string {
	lines, secrets := make([]string, len(s.Commands)), s.secrets()
	for i, c := range s.Commands {
		var words []string
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			if !deploy.IsSecret(name) {
				words = append(words, name+"="+deploy.Quote(secrets.Redact(c.Env[name])))
			}
		}
		for _, word := range c.Exec() {
			words = append(words, deploy.Quote(secrets.Redact(word)))
		}
		lines[i] = strings.Join(words, " ")
	}
	return lines
}
