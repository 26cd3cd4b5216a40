package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Settings returns the values that the script gives a setting in any of the
// forms NAME=value, --name value and "name": value. A hyphen and an underscore
// in the name count alike. Variables in the values are not yet resolved.
func (s *Script) Settings(name string) []Word {
	var values []Word
	for _, spelling := range spellings(name) {
		s.each(spelling, func(phrase []Word, i, offset int) {
			word, end := phrase[i], offset+len(spelling)
			before := word.Text[:offset]
			// A member of a flag's object may be given as --object.name.
			lead := before[strings.LastIndexAny(before, " \n=")+1:]
			isFlag := strings.HasSuffix(before, "--") || strings.HasPrefix(lead, "--") && strings.HasSuffix(lead, ".")
			if before = strings.TrimSuffix(before, "--"); before != "" && (isNameByte(before[len(before)-1]) || strings.HasSuffix(before, "${")) {
				return
			}
			value := word.from(end)
			if isFlag && value.Text == "" && i+1 < len(phrase) {
				values = append(values, phrase[i+1])
			} else if member, ok := strings.CutPrefix(value.Text, "."); ok && isFlag {
				if value.Text = member; !strings.ContainsAny(member, "= ") && i+1 < len(phrase) {
					value.Text += "=" + phrase[i+1].Text
				}
				values = append(values, value)
			} else if text, ok := valueAfterName(value.Text, isFlag); ok {
				value.Text = text
				values = append(values, value)
			}
		})
	}
	return values
}

// HasFlag reports whether the script holds --name, spelt either way.
func (s *Script) HasFlag(name string) bool {
	return slices.ContainsFunc(spellings(name), func(spelling string) bool {
		return slices.ContainsFunc(s.Find("--"+spelling), func(w Word) bool {
			rest := w.Text[len("--"+spelling):]
			return rest == "" || !isNameByte(rest[0])
		})
	})
}

func spellings(name string) []string {
	return slices.Compact([]string{strings.ReplaceAll(name, "-", "_"), strings.ReplaceAll(name, "_", "-")})
}

// valueAfterName takes the value from the text that follows a setting's name.
func valueAfterName(text string, isFlag bool) (string, bool) {
	text, below, _ := strings.Cut(text, "\n")
	if text == ":" && strings.HasPrefix(below, " ") { // YAML, with a map below
		member, _, _ := strings.Cut(below, "\n")
		return strings.TrimSpace(member), true
	}
	rest := strings.TrimLeft(text, `"'] `)
	switch {
	case strings.HasPrefix(rest, "=="):
		return "", false
	case strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":"):
		rest = rest[1:]
	case !isFlag || !strings.HasPrefix(text, " "):
		return "", false
	}
	rest = strings.TrimLeft(rest, `"' `)
	if strings.HasPrefix(rest, "{") { // JSON
		return rest[:max(strings.LastIndexByte(rest, '}')+1, 1)], true
	}
	const longest = 100 // of a number or a word
	return scalar().FindString(rest[:min(len(rest), longest)]), true
}

var (
	scalar   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\$\{\w+\}|\$\(\)|[^\s,"'})])*`) })
	variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{?(\w+)`) })
)

// Literals returns the fixed texts that a word can stand for, each with the line
// where it is written, and whether they are all that it can stand for.
func (s *Script) Literals(word Word) (literals []Word, complete bool) {
	complete = true
	seen := map[string]bool{}
	for pending := []Word{word}; len(pending) > 0; pending = pending[1:] {
		word := pending[0]
		name, isVariable := strings.CutPrefix(strings.TrimSuffix(word.Text, "}"), "${")
		switch {
		case !strings.Contains(word.Text, "$"):
			literals = append(literals, word)
		case !isVariable || len(s.values[name]) == 0:
			complete = false
		case !seen[name]:
			seen[name] = true
			pending = append(pending, s.values[name]...)
		}
	}
	return literals, complete
}

// Mentions reports whether a word matches, as it is written or through the
// variables in it.
func (s *Script) Mentions(word Word, matches func(text string) bool) bool {
	seen := map[string]bool{}
	for pending := []Word{word}; len(pending) > 0; pending = pending[1:] {
		word := pending[0]
		if matches(word.Text) || strings.Contains(word.Text, computed) && matches(word.source) {
			return true
		}
		for _, match := range variable().FindAllStringSubmatch(word.source, -1) {
			if name := match[1]; !seen[name] {
				seen[name] = true
				pending = append(pending, s.values[name]...)
			}
		}
	}
	return false
}
