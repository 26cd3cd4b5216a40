package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"infersweep/internal/tokenizer"
)

// wordCircle is the number of places at which a prompt of words can start: no
// fewer than in a real vocabulary.
const wordCircle = 1 << 18

// checkedPrompts is how many prompts of words the server is asked to confirm.
const checkedPrompts = 3

// wordWriter writes prompts for a tokenizer that is only a server's. They are
// rows of words that are a token each, so none has to be sent to be counted.
type wordWriter struct {
	tokenizer.Words
	circle    string  // unrolled
	offsets   []int32 // of each word in it
	prefix    string
	prefixLen int
	frame     frame
	overhead  int // tokens that any text has beyond its words
}

func newWordWriter(ctx context.Context, server *tokenizer.Server, f frame, prefix []int, longest int) (*wordWriter, error) {
	words, err := server.Words(ctx)
	if err != nil {
		return nil, err
	}
	w := &wordWriter{Words: words, prefixLen: len(prefix), frame: f, offsets: make([]int32, wordCircle+longest+1)}
	if f == (frame{}) {
		one, err := server.Count(ctx, "a")
		if err != nil {
			return nil, err
		}
		w.overhead = one - 1
	}
	var circle strings.Builder
	for i := range w.offsets {
		w.offsets[i] = int32(circle.Len())
		circle.WriteString(pick(w.Following, i%wordCircle))
	}
	w.circle, w.prefix = circle.String(), w.spell(prefix, true)
	return w, w.check(ctx, server, longest)
}

// pick returns the word at a place in the circle.
func pick(words []string, place int) string {
	return words[rand.NewPCG(uint64(place), 0).Uint64()%uint64(len(words))]
}

// spell returns the words at some places, which may open the text.
func (t *wordWriter) spell(places []int, opens bool) string {
	var text strings.Builder
	for i, place := range places {
		if i == 0 && opens {
			text.WriteString(pick(t.Opening, place))
		} else {
			text.WriteString(pick(t.Following, place))
		}
	}
	return text.String()
}

func (t *wordWriter) write(w window) ([]string, int) {
	n := max(w.length-t.overhead, 1)
	if len(w.lead) == 0 {
		w.lead, w.start = []int{w.start}, w.start+1
	}
	w.lead = w.lead[:min(len(w.lead), n)]
	rest := t.circle[t.offsets[w.start]:t.offsets[w.start+n-len(w.lead)]]
	return []string{t.frame.before, t.prefix, t.spell(w.lead, t.prefixLen == 0), rest, t.frame.after},
		t.frame.tokens + t.overhead + t.prefixLen + n
}

// check makes sure that the server counts whole prompts as it counted words.
func (t *wordWriter) check(ctx context.Context, server *tokenizer.Server, longest int) error {
	for i := range checkedPrompts {
		prompt, want := t.write(window{start: i * wordCircle / checkedPrompts, length: longest})
		got, err := server.Count(ctx, strings.Join(prompt, ""))
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("the server counts %d tokens in a prompt built to have %d: name the model's tokenizer files instead", got, want)
		}
	}
	return nil
}
