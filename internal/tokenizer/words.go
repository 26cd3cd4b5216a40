package tokenizer

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Words is text whose length in tokens is known without asking: each is one
// token, in any order.
type Words struct {
	Opening   []string // to start a text or a message
	Following []string // to go anywhere after that
}

const (
	enoughWords = 64
	// idsPerCall bounds a call; lastID is past the end of the largest vocabulary.
	idsPerCall = 1 << 15
	lastID     = 1 << 18
)

// Words finds, once, the words of the server's vocabulary. In a vocabulary with
// next to none, such as a test model's, they are letters.
func (s *Server) Words(ctx context.Context) (Words, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.words == nil {
		words, err := s.findWords(ctx)
		if err != nil {
			return Words{}, err
		}
		s.words = &words
	}
	return *s.words, nil
}

func (s *Server) findWords(ctx context.Context) (words Words, err error) {
	reply, err := s.tokenize(ctx, "a\nb")
	if err != nil {
		return words, err
	}
	if len(reply.Tokens) < 3 {
		return words, errors.New("the server's tokenizer has no token for a line break")
	}
	newline := reply.Tokens[len(reply.Tokens)-2]
	candidates, err := s.listWords(ctx, newline)
	if err != nil {
		return words, err
	}
	if words.Following, err = s.singleTokens(ctx, candidates, newline); err != nil {
		return words, err
	}
	// Templates and tokenizers add or trim a space at the start, so a word that
	// opens must be one token with it and without.
	bare := make([]string, len(words.Following))
	for i, word := range words.Following {
		bare[i] = word[1:]
	}
	if words.Opening, err = s.singleTokens(ctx, bare, newline); err != nil {
		return words, err
	}
	letters := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	if len(words.Opening) < enoughWords {
		words.Opening = letters
	}
	if len(words.Following) < enoughWords {
		words.Following = letters
	}
	return words, nil
}

// listWords reads the vocabulary in growing blocks for words that follow a
// space. No engine tells its size here: past the end they fail or give nothing.
func (s *Server) listWords(ctx context.Context, newline int) ([]string, error) {
	var words []string
	for word := range strings.FieldsSeq(commonWords) {
		words = append(words, " "+word)
	}
	isWord := regexp.MustCompile(`^ \pL+$`).MatchString
	for lo, hi := 0, 256; lo < lastID; lo, hi = hi, hi+min(hi, idsPerCall) {
		var ids []int
		for id := lo; id < hi; id++ {
			ids = append(ids, newline, id)
		}
		text, err := s.detokenize(ctx, ids)
		if errors.As(err, &refusal{}) || err == nil && strings.TrimSpace(text) == "" {
			break
		}
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(text, "\n") {
			if isWord(line) {
				words = append(words, line)
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words), nil
}

// singleTokens returns the candidates that are one token on a line of their own.
func (s *Server) singleTokens(ctx context.Context, candidates []string, newline int) (single []string, err error) {
	for len(candidates) > 0 {
		n, size := 1, len("a\n\n")+len(candidates[0])
		for ; n < len(candidates) && size+len(candidates[n])+1 < s.batch; n++ {
			size += len(candidates[n]) + 1
		}
		reply, err := s.tokenize(ctx, "a\n"+strings.Join(candidates[:n], "\n")+"\n")
		if err != nil {
			return nil, err
		}
		var breaks []int
		for i, id := range reply.Tokens {
			if id == newline {
				breaks = append(breaks, i)
			}
		}
		if len(breaks) != n+1 {
			return nil, errors.New("the server's tokenizer joins line breaks to words, so their lengths cannot be told")
		}
		for i, word := range candidates[:n] {
			if breaks[i+1]-breaks[i] == 2 {
				single = append(single, word)
			}
		}
		candidates = candidates[n:]
	}
	return single, nil
}
