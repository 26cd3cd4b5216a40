package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"infersweep/internal/tokenizer"
)

// request holds the fields of a completion, a chat or a tokenize call that
// change the reply. Others are ignored.
type request struct {
	Model    string `json:"model"`
	Prompt   prompt `json:"prompt"`
	Messages []struct {
		Role    string  `json:"role"`
		Content content `json:"content"`
	} `json:"messages"`
	MaxTokens           *int `json:"max_tokens"`
	MaxCompletionTokens *int `json:"max_completion_tokens"`
	Stream              bool `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (r *request) outputTokens() int {
	const openAIDefault = 16
	return *cmp.Or(r.MaxCompletionTokens, r.MaxTokens, new(openAIDefault))
}

// tokens returns the prompt as the model would see it.
func (r *request) tokens(ctx context.Context) ([]int, error) {
	if len(r.Messages) == 0 {
		return r.Prompt, nil
	}
	messages := make([]tokenizer.Message, len(r.Messages))
	for i, m := range r.Messages {
		messages[i] = tokenizer.Message{Role: m.Role, Content: string(m.Content)}
	}
	text, err := tokenizer.Builtin().Chat(ctx, messages)
	return tokenizer.Builtin().Encode(text), err
}

// prompt is token ids, given as such or as text.
type prompt []int

func (p *prompt) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*p = tokenizer.Builtin().Encode(text)
	} else if json.Unmarshal(data, (*[]int)(p)) != nil {
		return errors.New("prompt must be one text or one list of token ids")
	}
	return nil
}

// content is a message's text, given whole or in parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Text string `json:"text"`
	}
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	*c = content(text.String())
	return err
}
