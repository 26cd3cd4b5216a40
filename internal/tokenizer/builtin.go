package tokenizer

import (
	_ "embed" // for the word list
	"math/rand/v2"
	"strings"
	"sync"
)

//go:embed words.txt
var commonWords string

// builtinSize is as large as the largest real vocabularies, so that random
// prompts start at as many different places. Each word has many ids.
const builtinSize = 1 << 18

// Builtin returns the tokenizer that needs no files. Its tokens are common
// English words, each after a space, which real vocabularies also take as one
// token; all other text is a token per byte.
func Builtin() *Local { return builtin() }

var builtin = sync.OnceValue(func() *Local {
	texts := make([]string, 0, builtinSize+256+4)
	words := wordModel{}
	for word := range strings.FieldsSeq(commonWords) {
		words[" "+word] = int32(len(texts))
		texts = append(texts, " "+word)
	}
	for n, draws := uint64(len(texts)), rand.NewPCG(0, 0); len(texts) < builtinSize; {
		texts = append(texts, texts[draws.Uint64()%n])
	}
	for b := range 256 {
		texts = append(texts, string([]byte{byte(b)}))
	}
	marks := &addedTokens{}
	for _, mark := range []string{"<|system|>", "<|user|>", "<|assistant|>", "<|end|>"} {
		marks.add(addedToken{ID: int32(len(texts)), Content: mark})
		texts = append(texts, mark)
	}
	return &Local{stages: []stage{marks, words}, decoder: decoder{texts: texts}, size: builtinSize, format: builtinChat}
})

// wordModel holds the id of each word, with its space.
type wordModel map[string]int32

func (m wordModel) apply(e *encoder, text string, at int) {
	for i := 0; i < len(text); {
		id, end := builtinSize+int32(text[i]), i+1
		if text[i] == ' ' {
			j := end
			for j < len(text) && 'a' <= text[j] && text[j] <= 'z' {
				j++
			}
			if word, ok := m[text[i:j]]; ok {
				id, end = word, j
			}
		}
		e.emit(id, at+i, true)
		i = end
	}
}

func builtinChat(messages []Message) (string, error) {
	var parts []string
	for _, m := range messages {
		parts = append(parts, "<|", m.Role, "|>", m.Content, "<|end|>")
	}
	return strings.Join(append(parts, "<|assistant|>"), ""), nil
}
