package launch

import (
	"maps"
	"slices"
	"strings"

	"infersweep/internal/deploy"
)

// Lines gives each of Commands on one line, as a shell would take it, without secrets.
func (s *Server) Lines() []string {
	lines := make([]string, len(s.Commands))
	for i, c := range s.Commands {
		var words []string
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			if !deploy.IsSecret(name) {
				words = append(words, name+"="+deploy.Quote(c.Env[name]))
			}
		}
		for _, word := range c.Exec() {
			words = append(words, deploy.Quote(word))
		}
		lines[i] = s.redact(strings.Join(words, " "))
	}
	return lines
}
