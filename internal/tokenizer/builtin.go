package tokenizer

import (
	"context"
	_ "embed"
	"strings"
	"sync"
)

//go:embed words.txt
var commonWords string

const (
	builtinWords = 1 << 18
	firstByte    = builtinWords
	firstMark    = firstByte + 256
)

var marks = []string{"<|system|>", "<|user|>", "<|assistant|>", "<|end|>"}

// Local is a tokenizer that runs in this process.
type Local struct {
	words []string
	ids   map[string]int
}

// Builtin returns the tokenizer that needs no files. Its tokens are common
// English words, each after a space, and single bytes for all other text.
var Builtin = sync.OnceValue(func() *Local {
	l := &Local{ids: map[string]int{}}
	for id, word := range strings.Fields(commonWords) {
		l.words = append(l.words, " "+word)
		l.ids[" "+word] = id
	}
	return l
})

// VocabSize is the number of ids that random prompts draw from.
func (l *Local) VocabSize() int { return builtinWords }

// Encode returns the ids of text, and adds none of its own.
func (l *Local) Encode(text string) []int {
	ids := make([]int, 0, len(text)/4)
	for text != "" {
		id, n := firstByte+int(text[0]), 1
		switch text[0] {
		case ' ':
			end := 1
			for end < len(text) && text[end]-'a' < 26 {
				end++
			}
			if word, ok := l.ids[text[:end]]; ok {
				id, n = word, end
			}
		case '<':
			for i, mark := range marks {
				if strings.HasPrefix(text, mark) {
					id, n = firstMark+i, len(mark)
				}
			}
		}
		ids, text = append(ids, id), text[n:]
	}
	return ids
}

// Decode returns the text of ids, leaving out any that the vocabulary lacks.
func (l *Local) Decode(ids []int) string {
	var text strings.Builder
	for _, id := range ids {
		switch {
		case id < 0:
		case id < len(l.words):
			text.WriteString(l.words[id])
		case id < firstByte:
			x := uint64(id) * 0x9e3779b97f4a7c15
			x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
			text.WriteString(l.words[(x>>32)%uint64(len(l.words))])
		case id < firstMark:
			text.WriteByte(byte(id - firstByte))
		case id < firstMark+len(marks):
			text.WriteString(marks[id-firstMark])
		}
	}
	return text.String()
}

// Count implements Tokenizer. It never fails.
func (l *Local) Count(_ context.Context, text string) (int, error) {
	return len(l.Encode(text)), nil
}

// Chat implements Tokenizer.
func (l *Local) Chat(_ context.Context, messages []Message) (string, error) {
	var text strings.Builder
	for _, m := range messages {
		text.WriteString("<|" + m.Role + "|>" + m.Content + "<|end|>")
	}
	return text.String() + "<|assistant|>", nil
}
