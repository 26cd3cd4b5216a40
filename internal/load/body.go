package load

import (
	"encoding/binary"
	"strconv"
)

// The usual paths of the two kinds of completion.
const (
	CompletionsPath = "/v1/completions"
	ChatPath        = "/v1/chat/completions"
)

// Completion is a request for a continuation of one prompt, in the fields that
// InferenceX's client sends.
type Completion struct {
	// Chat sends the prompt as a user's message.
	Chat  bool
	Model string
	// Prompt is the text in pieces, none of which ends inside a character.
	Prompt    []string
	MaxTokens int
	IgnoreEOS bool
	// BestOf and Logprobs are not sent in a chat. A BestOf of zero is 1.
	BestOf   int
	Logprobs *int
}

// AppendBody appends the request's JSON to dst.
func (c Completion) AppendBody(dst []byte) []byte {
	dst = AppendString(append(dst, `{"model":`...), c.Model)
	if c.Chat {
		dst = AppendString(append(dst, `,"messages":[{"role":"user","content":`...), c.Prompt...)
		dst = appendInt(dst, `}],"temperature":0.0,"max_completion_tokens":`, c.MaxTokens)
	} else {
		dst = AppendString(append(dst, `,"prompt":`...), c.Prompt...)
		dst = appendInt(dst, `,"temperature":0.0,"best_of":`, max(c.BestOf, 1))
		dst = appendInt(dst, `,"max_tokens":`, c.MaxTokens)
		if c.Logprobs == nil {
			dst = append(dst, `,"logprobs":null`...)
		} else {
			dst = appendInt(dst, `,"logprobs":`, *c.Logprobs)
		}
	}
	dst = append(dst, `,"stream":true,"stream_options":{"include_usage":true}`...)
	if c.IgnoreEOS {
		dst = append(dst, `,"ignore_eos":true`...)
	}
	return append(dst, '}')
}

func appendInt(dst []byte, key string, n int) []byte {
	return strconv.AppendInt(append(dst, key...), int64(n), 10)
}

// AppendString appends the pieces, which must be valid UTF-8, as one JSON string.
// A burst of long prompts is hundreds of megabytes, which encoding/json would
// join and then walk character by character while replies wait to be read.
func AppendString(dst []byte, pieces ...string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, rest := range pieces {
		for {
			n := plainPrefix(rest)
			if dst = append(dst, rest[:n]...); n == len(rest) {
				break
			}
			switch c := rest[n]; {
			case c == '\n':
				dst = append(dst, `\n`...)
			case c < ' ':
				dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
			default:
				dst = append(dst, '\\', c)
			}
			rest = rest[n+1:]
		}
	}
	return append(dst, '"')
}

// plainPrefix counts the leading bytes that JSON takes as they are.
func plainPrefix(s string) (n int) {
	const each, tops = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(s); n += 8 {
		// A subtraction sets the top bit of a byte that is a control, a quote or a backslash.
		w := binary.LittleEndian.Uint64([]byte(s[n : n+8]))
		if ((w-each*' ')|((w^each*'"')-each)|((w^each*'\\')-each))&^w&tops != 0 {
			break
		}
	}
	for n < len(s) && s[n] >= ' ' && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}
