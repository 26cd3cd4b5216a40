package tokenizer

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// A tiktoken file holds only tokens and ranks. The rest is in the model's own
// code, which is never run here: these are the values of Kimi's.
const (
	kimiClass    = "tokenization_kimi.TikTokenTokenizer"
	kimiReserved = 256 // ids after the file's, for special tokens

	kimiUpper   = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`
	kimiLower   = `[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`
	kimiLead    = `[^\r\n\p{L}\p{N}]?`
	kimiEnding  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)?`
	kimiPattern = `[\p{Han}]+` +
		`|` + kimiLead + kimiUpper + `*` + kimiLower + `+` + kimiEnding +
		`|` + kimiLead + kimiUpper + `+` + kimiLower + `*` + kimiEnding +
		`|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// parseTiktoken reads Kimi's tiktoken.model. The configuration names some of
// its reserved tokens.
func parseTiktoken(data []byte, named []addedToken) (*Local, error) {
	model := &bpe{ids: map[string]int32{}, wholeFirst: true, fromBytes: true, unknown: noID}
	var texts []string
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		encoded, rank, _ := strings.Cut(line, " ")
		text, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || rank != strconv.Itoa(len(texts)) {
			return nil, fmt.Errorf("line %d: want a token in base64, then the rank %d", i+1, len(texts))
		}
		texts = append(texts, string(text))
		model.ids[texts[len(texts)-1]] = int32(len(texts) - 1)
	}
	for b := range model.bytes {
		id, ok := model.ids[string([]byte{byte(b)})]
		if !ok {
			return nil, fmt.Errorf("it has no token for the byte %#02x", b)
		}
		model.bytes[b] = id
	}
	names := map[int32]string{}
	for _, t := range named {
		names[t.ID] = t.Content
	}
	special := &addedTokens{}
	for range kimiReserved {
		id := int32(len(texts))
		if names[id] == "" {
			names[id] = fmt.Sprintf("<|reserved_token_%d|>", id)
		}
		special.add(addedToken{ID: id, Content: names[id]})
		texts = append(texts, names[id])
	}
	pieces, err := newSplit(kimiPattern, keptAlone)
	if err != nil {
		return nil, err
	}
	stages := []stage{special, pieces, model}
	// Unlike others, Kimi counts its special tokens into the vocabulary's size.
	return &Local{stages: stages, decoder: decoder{texts: texts}, size: len(texts), seams: findSeams(stages)}, nil
}
