package load

import (
	"bytes"
	"sync"

	"github.com/valyala/fastjson"
)

// parsers are shared, not kept per stream: the one in use stays in the cache.
var parsers = sync.Pool{New: func() any { return new(fastjson.Parser) }}

// event acts on one event's data, and reports whether that was JSON.
func (s *stream) event(data []byte) bool {
	if text, ok := s.frame.text(data); ok {
		s.rec.Text = append(s.rec.Text, text...)
		s.token()
		return true
	}
	parser := parsers.Get().(*fastjson.Parser)
	defer parsers.Put(parser)
	event, err := parser.ParseBytes(data)
	if err != nil {
		return false
	}
	if present(event.Get("error")) || string(event.GetStringBytes("object")) == "error" {
		s.fail(CauseErrorEvent, errorMessage(data))
		return true
	}
	usage := event.Get("usage")
	if present(usage) {
		if n := usage.GetInt("prompt_tokens"); n > 0 {
			s.rec.Usage.PromptTokens = n
		}
		if n := usage.GetInt("completion_tokens"); n > 0 {
			s.rec.Usage.CompletionTokens = n
		}
	}
	if choices := event.GetArray("choices"); len(choices) > 0 {
		before := len(s.rec.Text)
		if s.choice(choices[0]); !present(usage) && !s.finished {
			s.frame.learn(data, s.rec.Text[before:])
		}
	}
	return true
}

func (s *stream) choice(choice *fastjson.Value) {
	finish := choice.GetStringBytes("finish_reason")
	if bytes.Equal(finish, []byte("error")) || bytes.Equal(finish, []byte("abort")) {
		s.fail(CauseErrorEvent, "the server ended the request with finish reason "+string(finish))
		return
	}
	s.finished = s.finished || len(finish) > 0
	delta := choice.Get("delta")
	if !present(delta) {
		s.rec.Text = append(s.rec.Text, choice.GetStringBytes("text")...)
		s.token()
		return
	}
	before := len(s.rec.Text)
	s.rec.Text = appendDelta(s.rec.Text, delta)
	roleOnly := len(s.rec.Text) == before && len(finish) == 0 && present(delta.Get("role")) && len(delta.GetArray("tool_calls")) == 0
	if !roleOnly {
		s.token()
	}
}

// appendDelta appends all the generated text of a chat delta.
func appendDelta(text []byte, delta *fastjson.Value) []byte {
	// Some servers send the reasoning under both its names.
	reasoning := delta.GetStringBytes("reasoning_content")
	if len(reasoning) == 0 {
		reasoning = delta.GetStringBytes("reasoning")
	}
	text = append(append(text, reasoning...), delta.GetStringBytes("content")...)
	for _, call := range delta.GetArray("tool_calls") {
		text = append(text, call.GetStringBytes("function", "arguments")...)
	}
	return text
}

func present(v *fastjson.Value) bool { return v != nil && v.Type() != fastjson.TypeNull }
