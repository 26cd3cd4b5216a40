package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// computed stands in a Word's text for a part that only running the script gives.
const computed = "$()"

func (w *walker) line(node syntax.Node) int { return w.firstLine + int(node.Pos().Line()) - 1 }

func (w *walker) sourceOf(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(w.text))
	return w.text[min(int(node.Pos().Offset()), end):end]
}

func (w *walker) words(nodes []*syntax.Word) []Word {
	words := make([]Word, len(nodes))
	for i, node := range nodes {
		words[i] = w.word(node)
	}
	return words
}

func (w *walker) word(node *syntax.Word) Word {
	if len(node.Parts) == 0 {
		return Word{}
	}
	text := flatten(node.Parts)
	if strings.Contains(text, "\n") {
		text = dropComments(text)
	}
	return Word{Text: text, Line: w.line(node), source: w.sourceOf(node)}
}

func flatten(parts []syntax.WordPart) string {
	if len(parts) == 1 {
		return flattenPart(parts[0])
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(flattenPart(part))
	}
	return text.String()
}

func flattenPart(part syntax.WordPart) string {
	switch part := part.(type) {
	case *syntax.Lit:
		return strings.ReplaceAll(part.Value, `\"`, `"`)
	case *syntax.SglQuoted:
		return part.Value
	case *syntax.DblQuoted:
		return flatten(part.Parts)
	case *syntax.ParamExp:
		plain := part.Param != nil && !part.Length && !part.Excl && part.Slice == nil && part.Repl == nil
		if plain && (part.Exp == nil || givesDefault(part.Exp.Op) || part.Exp.Op == syntax.ErrorUnsetOrNull) {
			return "${" + part.Param.Value + "}"
		}
	}
	return computed
}

// dropComments removes the # comments from text of several lines, which in a
// script is YAML, Python or more shell. Every line stays in its place.
func dropComments(text string) string {
	if !strings.Contains(text, "#") {
		return text
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if start := commentStart(line); start < 0 {
			kept.WriteString(line)
		} else {
			kept.WriteString(strings.TrimRight(line[:start], " \t") + "\n")
		}
	}
	return kept.String()
}

func commentStart(line string) int {
	var quote byte
	for i := range len(line) {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t'):
			return i
		}
	}
	return -1
}

// Comment returns what follows the # of a line of shell, Python or YAML, and
// whether the line holds nothing else.
func Comment(line string) (text string, alone bool) {
	start := commentStart(line)
	if start < 0 {
		return "", false
	}
	return strings.TrimSpace(line[start+1:]), strings.TrimSpace(line[:start]) == ""
}
