package sim

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	chatPath = "/v1/chat/completions"
	// tokenText is every generated token, and one token of the built-in tokenizer.
	tokenText = " the"
)

// completion is a whole reply or one chunk of a stream, in OpenAI's format.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int      `json:"index"`
	Text         *string  `json:"text,omitempty"`
	Delta        *message `json:"delta,omitempty"`
	Message      *message `json:"message,omitempty"`
	FinishReason *string  `json:"finish_reason"`
}

type message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
	Details          struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func (w *worker) complete(rw http.ResponseWriter, r *http.Request) {
	var req request
	if !decode(rw, r, &req) {
		return
	}
	tokens, err := req.tokens(r.Context())
	input, output := len(tokens), req.outputTokens()
	switch {
	case err != nil:
		replyError(rw, http.StatusBadRequest, err.Error())
	case req.Model != "" && req.Model != w.Model:
		replyError(rw, http.StatusNotFound, fmt.Sprintf("the model %q does not exist; this server has %q", req.Model, w.Model))
	case input < 1 || output < 1:
		replyError(rw, http.StatusBadRequest, "the prompt and the output need at least one token each")
	case output > w.MaxModelLen-input:
		replyError(rw, http.StatusBadRequest, fmt.Sprintf(
			"the maximum context length is %d tokens, and the request has %d in its prompt and asks for %d", w.MaxModelLen, input, output))
	default:
		if w.Role == Prefill {
			output = 1
		}
		a := answer{
			sequence: w.engine.submit(tokens, output),
			chat:     r.URL.Path == chatPath,
			head:     completion{ID: "cmpl-" + rand.Text(), Object: "text_completion", Created: time.Now().Unix(), Model: w.Model},
		}
		defer a.abandoned.Store(true)
		if req.Stream {
			a.stream(r.Context(), rw, req.StreamOptions.IncludeUsage)
		} else {
			a.whole(r.Context(), rw)
		}
	}
}

// answer writes the reply to one request as the engine generates it.
type answer struct {
	*sequence
	chat bool
	head completion
}

func (a *answer) usage() *usage {
	u := &usage{PromptTokens: a.prompt, CompletionTokens: a.output, TotalTokens: a.prompt + a.output}
	u.Details.CachedTokens = a.cached
	return u
}

// await waits for steps to be released and returns how many have been in all,
// or false if the client has gone.
func (a *answer) await(ctx context.Context) (int, bool) {
	select {
	case <-a.wake:
		return int(a.released.Load()), true
	case <-ctx.Done():
		return 0, false
	}
}

func (a *answer) whole(ctx context.Context, rw http.ResponseWriter) {
	for done := false; !done; {
		released, ok := a.await(ctx)
		if !ok {
			return
		}
		done = a.tokensAfter(released) >= a.output
	}
	text := strings.Repeat(tokenText, a.output)
	only := choice{Text: &text, FinishReason: new("length")}
	if a.chat {
		a.head.Object, only.Text, only.Message = "chat.completion", nil, &message{"assistant", text}
	}
	a.head.Choices, a.head.Usage = []choice{only}, a.usage()
	reply(rw, http.StatusOK, a.head)
}

// stream sends one event per step. A write to a client that has gone ends ctx,
// so write errors need no handling of their own.
func (a *answer) stream(ctx context.Context, rw http.ResponseWriter, withUsage bool) {
	rw.Header().Set("Content-Type", "text/event-stream")
	flusher := http.NewResponseController(rw)
	var pending []byte
	if a.chat {
		a.head.Object = "chat.completion.chunk"
		pending = a.event(nil, choice{Delta: &message{Role: "assistant"}})
	}
	events := map[int][]byte{} // by their number of tokens
	for sent := 0; ; pending = pending[:0] {
		released, ok := a.await(ctx)
		if !ok {
			return
		}
		for ; sent < released; sent++ {
			count := a.tokensAfter(sent+1) - a.tokensAfter(sent)
			if a.tokensAfter(sent+1) == a.output {
				_, _ = rw.Write(append(pending, a.ending(count, withUsage)...))
				return
			}
			if events[count] == nil {
				events[count] = a.event(nil, a.delta(count))
			}
			pending = append(pending, events[count]...)
		}
		_, _ = rw.Write(pending)
		_ = flusher.Flush()
	}
}

func (a *answer) delta(tokens int) choice {
	text := strings.Repeat(tokenText, tokens)
	if a.chat {
		return choice{Delta: &message{Content: text}}
	}
	return choice{Text: &text}
}

// ending is a stream's last tokens and all that follows them.
func (a *answer) ending(tokens int, withUsage bool) []byte {
	last := a.delta(tokens)
	last.FinishReason = new("length")
	events := a.event(nil, last)
	if withUsage {
		events = append(events, a.event(a.usage())...)
	}
	return append(events, "data: [DONE]\n\n"...)
}

func (a *answer) event(counts *usage, choices ...choice) []byte {
	chunk := a.head
	chunk.Usage, chunk.Choices = counts, append([]choice{}, choices...)
	data, _ := json.Marshal(chunk) // strings and integers always encode
	return fmt.Appendf(nil, "data: %s\n\n", data)
}
