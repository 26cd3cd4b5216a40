package kubernetes

import (
	"strings"

	"infersweep/internal/yamldoc"
)

// writeYAML adds a value to a stream of YAML documents. It lays the value's JSON
// out anew, since a YAML library takes longer over that than all else in rendering.
func writeYAML(out *strings.Builder, value any) {
	out.WriteString("---\n")
	l := layout{out, string(raw(value))}
	l.value("", "")
}

// layout turns JSON without spaces into YAML's block style.
type layout struct {
	out  *strings.Builder
	json string // what is left of it
}

// value writes the next value. Its first line begins with lead, and the others with indent.
func (l *layout) value(lead, indent string) {
	if !l.opensBlock() {
		l.write(lead, l.scalar(), "\n")
		return
	}
	isList, deeper := l.json[0] == '[', indent+"  "
	for ; l.take(1) != "}"; lead = indent {
		if isList {
			l.write(lead)
			l.value("- ", deeper)
		} else {
			l.member(lead, indent, deeper)
		}
		if l.json[0] == ']' {
			l.take(1)
			return
		}
	}
}

func (l *layout) member(lead, indent, deeper string) {
	l.write(lead, l.scalar(), l.take(1))
	switch {
	case !l.opensBlock():
		l.value(" ", "")
		return
	case l.json[0] == '[':
		deeper = indent
	}
	l.write("\n")
	l.value(deeper, deeper)
}

func (l *layout) opensBlock() bool {
	return l.json[0] == '{' && l.json[1] != '}' || l.json[0] == '[' && l.json[1] != ']'
}

// scalar takes a text, number, word or empty collection. JSON's spelling of each is also YAML's.
func (l *layout) scalar() string {
	switch l.json[0] {
	case '{', '[':
		return l.take(2)
	case '"':
		end := 1
		for ; l.json[end] != '"'; end++ {
			if l.json[end] == '\\' {
				end++
			}
		}
		if text := l.json[1:end]; isPlain(text) {
			l.take(end + 1)
			return text
		}
		return l.take(end + 1)
	}
	return l.take(strings.IndexAny(l.json, ",]}"))
}

// isPlain reports whether a text needs no quotes. kubectl reads YAML 1.1, where "on" and "y" are no texts.
func isPlain(text string) bool {
	isStart := func(r rune) bool { return r == '/' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	isOdd := func(r rune) bool { return !isStart(r) && (r < '-' || r > ':') && r != '_' && r != '=' }
	word := strings.TrimPrefix(text, "--")
	return len(word) > 1 && isStart(rune(word[0])) && !strings.ContainsFunc(word, isOdd) && !strings.HasSuffix(word, ":") && yamldoc.KindOf(word) == yamldoc.String
}

func (l *layout) take(n int) (taken string) {
	taken, l.json = l.json[:n], l.json[n:]
	return taken
}

func (l *layout) write(texts ...string) {
	for _, text := range texts {
		l.out.WriteString(text)
	}
}
