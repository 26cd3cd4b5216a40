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

// apply takes as a piece each space with the small letters after it, and each
// other byte.
func (m wordModel) apply(e *encoder, text string, at int) {
	for start, end := 0, 1; start < len(text); start, end = end, end+1 {
		for text[start] == ' ' && end < len(text) && 'a' <= text[end] && text[end] <= 'z' {
			end++
		}
		if id, ok := m[text[start:end]]; ok {
			e.emit(id, at+start, true)
			continue
		}
		for i := start; i < end; i++ {
			e.emit(builtinSize+int32(text[i]), at+i, i == start)
		}
	}
}

func builtinChat(messages []Message) (string, error) {
	var parts []string
	for _, m := range messages {
		parts = append(parts, "<|", m.Role, "|>", m.Content, "<|end|>")
	}
	return strings.Join(append(parts, "<|assistant|>"), ""), nil
}
