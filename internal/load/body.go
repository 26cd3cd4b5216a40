package load

import (
	"bytes"
	"encoding/json"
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

// AppendString appends the pieces as one JSON string, without joining them first.
func AppendString(dst []byte, pieces ...string) []byte {
	dst = append(dst, '"')
	for _, piece := range pieces {
		start := len(dst)
		out := bytes.NewBuffer(dst)
		enc := json.NewEncoder(out)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(piece) // a string always encodes
		dst = out.Bytes()
		dst = append(dst[:start], dst[start+len(`"`):len(dst)-len("\"\n")]...)
	}
	return append(dst, '"')
}
