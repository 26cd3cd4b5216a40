package shell

import (
	"path"
	"slices"
	"strings"
)

// Copy is a folder of the tree that a launcher copies under another name.
type Copy struct{ From, To string }

// Copies returns a launcher's commands of the form cp -rT "$GITHUB_WORKSPACE/FROM" TO.
func (s *Script) Copies() []Copy {
	var copies []Copy
	for _, command := range s.Commands {
		args := command.Args
		if command.Program() != "cp" || len(args) < 4 {
			continue
		}
		onto := slices.ContainsFunc(args[1:len(args)-2], func(w Word) bool { return strings.Contains(w.Text, "T") })
		if from, ok := strings.CutPrefix(args[len(args)-2].Text, "${GITHUB_WORKSPACE}/"); ok && onto {
			copies = append(copies, Copy{path.Clean(from), path.Clean(args[len(args)-1].Text)})
		}
	}
	return copies
}

// Containers returns the names in the "containers:" maps that a launcher writes,
// as far as they are fixed texts, and whether it writes such a map.
func (s *Script) Containers() (names []string, found bool) {
	const heading = "containers:"
	s.each(heading, func(phrase []Word, i, offset int) {
		text := phrase[i].Text
		indent := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
		rest, below, _ := strings.Cut(text[offset+len(heading):], "\n")
		if strings.TrimSpace(indent+rest) == "" && below != "" {
			names, found = append(names, s.keysBelow(indent, below)...), true
		}
	})
	return names, found
}

// keysBelow returns the keys of the YAML lines that are indented further than their heading.
func (s *Script) keysBelow(indent, lines string) (keys []string) {
	for line := range strings.Lines(lines) {
		if strings.TrimSpace(line) == "" || line[0] == '$' { // a variable may hold more lines
			continue
		}
		if !strings.HasPrefix(line, indent+" ") {
			break
		}
		if key, _, ok := strings.Cut(line, ": "); ok {
			literals, _ := s.Literals(Word{Text: strings.Trim(key, `"' `)})
			for _, literal := range literals {
				keys = append(keys, literal.Text)
			}
		}
	}
	return keys
}
