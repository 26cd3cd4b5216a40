package deploy

import (
	"fmt"
	"strconv"
	"strings"
)

// Text is a string with placeholders, such as "http://<host 0>:<port 2>".
// A "<" that is meant as itself is written twice, so nothing a user writes is
// ever taken for a placeholder.
type Text string

// Placeholders that take no index.
const (
	listenAddress Text = "<listen>"
	modelPath     Text = "<model>"
	logFolder     Text = "<logs>"
	scratchFolder Text = "<scratch>"
	catalogRoot   Text = "<root>"
	jobID         Text = "<job>"
	ownPath       Text = "<self>"
)

// Literal returns the Text that binds to exactly s.
func Literal(s string) Text { return Text(strings.ReplaceAll(s, "<", "<<")) }

func number(n int) Text { return Text(strconv.Itoa(n)) }

func numberList(numbers []int, separator string) Text {
	words := make([]Text, len(numbers))
	for i, n := range numbers {
		words[i] = number(n)
	}
	return join(words, separator)
}

func hostAddress(node int) Text { return "<host " + number(node) + ">" }

func hostName(node int) Text { return "<hostname " + number(node) + ">" }

func (id PortID) text() Text { return "<port " + number(int(id)) + ">" }

// expand replaces each placeholder by what value gives for the text between its brackets.
func (t Text) expand(value func(placeholder string) (string, error)) (string, error) {
	var out strings.Builder
	for rest := string(t); ; {
		before, after, found := strings.Cut(rest, "<")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if strings.HasPrefix(after, "<") {
			out.WriteByte('<')
			rest = after[1:]
			continue
		}
		placeholder, after, closed := strings.Cut(after, ">")
		if !closed {
			return "", fmt.Errorf("unclosed placeholder in %q", t)
		}
		bound, err := value(placeholder)
		if err != nil {
			return "", err
		}
		out.WriteString(bound)
		rest = after
	}
}

// literal undoes Literal.
func (t Text) literal() string { return strings.ReplaceAll(string(t), "<<", "<") }
