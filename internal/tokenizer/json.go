package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxID is far above any real vocabulary, and bounds the tables made from one.
const maxID = 1 << 24

// jsonFile is tokenizer.json. Its post-processor only adds tokens such as BOS,
// which are never counted here.
type jsonFile struct {
	AddedTokens  []addedToken `json:"added_tokens"`
	Normalizer   *component   `json:"normalizer"`
	PreTokenizer *component   `json:"pre_tokenizer"`
	Decoder      *component   `json:"decoder"`
	Model        jsonModel    `json:"model"`
}

type jsonModel struct {
	Type         string           `json:"type"`
	Vocab        map[string]int32 `json:"vocab"`
	Merges       json.RawMessage  `json:"merges"`
	Dropout      float64          `json:"dropout"`
	UnkToken     string           `json:"unk_token"`
	Prefix       string           `json:"continuing_subword_prefix"`
	Suffix       string           `json:"end_of_word_suffix"`
	FuseUnk      bool             `json:"fuse_unk"`
	ByteFallback bool             `json:"byte_fallback"`
	IgnoreMerges bool             `json:"ignore_merges"`
}

// parseJSON reads tokenizer.json. The configuration may add tokens to it.
func parseJSON(data []byte, configured []addedToken) (*Local, error) {
	var f jsonFile
	err := json.Unmarshal(data, &f)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field == "model.vocab" && e.Value == "array" {
		f.Model.Type = "Unigram" // older files leave that unsaid
	}
	if f.Model.Type != "" && f.Model.Type != "BPE" { // the likelier cause of err
		return nil, unsupported("the model type %q", f.Model.Type)
	}
	if err != nil {
		return nil, err
	}
	f.addTokens(configured)
	l := &Local{size: len(f.Model.Vocab)}
	fromBytes := false
	if l.stages, fromBytes, err = f.stages(); err != nil {
		return nil, err
	}
	tokens, err := f.tokens()
	if err != nil {
		return nil, err
	}
	model, err := f.Model.build(fromBytes)
	if err != nil {
		return nil, err
	}
	if l.decoder, err = newDecoder(f.Decoder.steps(), tokens); err != nil {
		return nil, err
	}
	l.stages = append(l.stages, model)
	l.seams = findSeams(l.stages)
	return l, nil
}

func (f *jsonFile) addTokens(more []addedToken) {
	known := map[string]bool{}
	for _, t := range f.AddedTokens {
		known[t.Content] = true
	}
	f.AddedTokens = append(f.AddedTokens, slices.DeleteFunc(more, func(t addedToken) bool { return known[t.Content] })...)
	f.AddedTokens = slices.DeleteFunc(f.AddedTokens, func(t addedToken) bool { return t.Content == "" })
}

// stages returns all that comes before the model, and whether that is bytes.
func (f *jsonFile) stages() (stages []stage, fromBytes bool, err error) {
	var normalizers []stage
	for _, c := range f.Normalizer.steps() {
		s, err := c.normalizer()
		if err != nil {
			return nil, false, err
		}
		normalizers = append(normalizers, s)
	}
	raw, normalized := &addedTokens{}, &addedTokens{}
	for _, t := range f.AddedTokens {
		if t.SingleWord {
			return nil, false, unsupported("single_word, on the added token %q,", t.Content)
		}
		if !t.Normalized {
			raw.add(t)
		} else if t.Content = normalize(normalizers, t.Content); t.Content != "" {
			normalized.add(t)
		}
	}
	stages = slices.Concat([]stage{raw}, normalizers, []stage{normalized})
	for _, c := range f.PreTokenizer.steps() {
		if fromBytes {
			return nil, false, unsupported("the pre-tokenizer %q after ByteLevel", c.Type)
		}
		more, err := c.preTokenizer()
		if err != nil {
			return nil, false, err
		}
		stages, fromBytes = append(stages, more...), c.Type == "ByteLevel"
	}
	return stages, fromBytes, nil
}

func normalize(normalizers []stage, text string) string {
	for _, s := range normalizers {
		switch s := s.(type) {
		case prefix:
			text = s.mark + text
		case rewriting:
			text = s.rewrite(text)
		}
	}
	return text
}

// tokens returns each id's token, as the file spells it.
func (f *jsonFile) tokens() ([]string, error) {
	tokens := make([]string, len(f.Model.Vocab))
	var err error
	put := func(id int32, token string) {
		if id < 0 || id >= maxID {
			err = fmt.Errorf("the token %q has the id %d, outside 0 to %d", token, id, maxID-1)
			return
		}
		tokens = append(tokens, make([]string, max(0, int(id)+1-len(tokens)))...)
		tokens[id] = token
	}
	for token, id := range f.Model.Vocab {
		put(id, token)
	}
	for _, t := range f.AddedTokens {
		put(t.ID, t.Content)
	}
	return tokens, err
}

func (m *jsonModel) build(fromBytes bool) (*bpe, error) {
	switch {
	case len(m.Vocab) == 0 || m.Merges == nil:
		return nil, errors.New("it has no BPE vocabulary and merges")
	case m.Dropout != 0:
		return nil, unsupported("the model's dropout")
	case m.Prefix != "":
		return nil, unsupported("the model's continuing_subword_prefix")
	case m.Suffix != "":
		return nil, unsupported("the model's end_of_word_suffix")
	}
	b := &bpe{ids: m.Vocab, wholeFirst: m.IgnoreMerges, fromBytes: fromBytes, fuse: m.FuseUnk, unknown: noID}
	if id, ok := m.Vocab[m.UnkToken]; ok {
		b.unknown = id
	}
	for i := range b.bytes {
		b.bytes[i] = noID
	}
	if fromBytes {
		b.ids = make(map[string]int32, len(m.Vocab))
	}
	for token, id := range m.Vocab {
		if fromBytes {
			if raw, ok := fromAlphabet(token); ok {
				if b.ids[raw] = id; len(raw) == 1 {
					b.bytes[raw[0]] = id
				}
			}
		} else if value, ok := fallbackByte(token); ok && m.ByteFallback {
			b.bytes[value] = id
		}
	}
	var err error
	b.merges, err = m.merges()
	return b, err
}

func (m *jsonModel) merges() (map[uint64]merge, error) {
	pairs, err := m.pairs()
	if err != nil {
		return nil, fmt.Errorf("merges: %w", err)
	}
	merges := make(map[uint64]merge, len(pairs))
	for rank, pair := range pairs {
		left, hasLeft := m.Vocab[pair[0]]
		right, hasRight := m.Vocab[pair[1]]
		id, hasJoined := m.Vocab[pair[0]+pair[1]]
		if !hasLeft || !hasRight || !hasJoined {
			return nil, fmt.Errorf("the merge %q needs a token that the vocabulary lacks", pair)
		}
		merges[pairKey(left, right)] = merge{uint32(rank), id}
	}
	return merges, nil
}

// pairs reads the merges, which older files write as "left right".
func (m *jsonModel) pairs() (pairs [][2]string, err error) {
	if !bytes.HasPrefix(bytes.TrimLeft(m.Merges[1:], " \t\r\n"), []byte(`"`)) {
		err = json.Unmarshal(m.Merges, &pairs)
		return pairs, err
	}
	var lines []string
	err = json.Unmarshal(m.Merges, &lines)
	pairs = make([][2]string, len(lines))
	for i, line := range lines {
		pairs[i][0], pairs[i][1], _ = strings.Cut(line, " ")
	}
	return pairs, err
}
