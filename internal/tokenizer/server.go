package tokenizer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// ErrNoEndpoint says that a server has no tokenizer to offer, as opposed to one
// that failed.
var ErrNoEndpoint = errors.New("the server has no such endpoint")

const (
	callTimeout = time.Minute
	maxReply    = 256 << 20
	batchBytes  = 256 << 10
)

// ServerOptions says how to reach a server.
type ServerOptions struct {
	Client  *http.Client // nil means http.DefaultClient
	BaseURL string       // with or without /v1
	Model   string
	APIKey  string
}

// Server is the tokenizer of a running vLLM, SGLang or llama.cpp.
type Server struct {
	options ServerOptions
	llama   bool // llama.cpp names its fields differently
	batch   int  // bytes of text that one call can always take

	mu    sync.Mutex
	words *Words
}

// serverRequest and serverReply hold the fields of every engine and endpoint.
type serverRequest struct {
	Model             string    `json:"model,omitempty"`
	Prompt            *string   `json:"prompt,omitempty"`
	Content           *string   `json:"content,omitempty"`
	Messages          []Message `json:"messages,omitempty"`
	Tokens            []int     `json:"tokens,omitempty"`
	AddSpecialTokens  *bool     `json:"add_special_tokens,omitempty"`
	SkipSpecialTokens *bool     `json:"skip_special_tokens,omitempty"`
}

type serverReply struct {
	Tokens      []int   `json:"tokens"`
	MaxModelLen float64 `json:"max_model_len"`
	Prompt      string  `json:"prompt"`  // vLLM
	Text        string  `json:"text"`    // SGLang
	Content     string  `json:"content"` // llama.cpp
}

func (r serverReply) text() string { return cmp.Or(r.Prompt, r.Text, r.Content) }

// refusal is an answer other than 200.
type refusal struct{ status, message string }

func (r refusal) Error() string { return strings.TrimSuffix(r.status+": "+r.message, ": ") }

// Connect finds out whether a server tokenizes, and how it likes to be asked.
func Connect(ctx context.Context, options ServerOptions) (*Server, error) {
	options.Client = cmp.Or(options.Client, http.DefaultClient)
	options.BaseURL = strings.TrimSuffix(strings.TrimRight(options.BaseURL, "/"), "/v1")
	// llama.cpp answers the others' request too, with no tokens.
	for _, llama := range []bool{false, true} {
		s := &Server{options: options, llama: llama, batch: batchBytes}
		reply, err := s.tokenize(ctx, "a")
		if err != nil {
			return nil, err
		}
		if len(reply.Tokens) > 0 {
			if reply.MaxModelLen > 0 { // some releases of vLLM refuse more tokens
				s.batch = int(min(reply.MaxModelLen-1, batchBytes))
			}
			return s, nil
		}
	}
	return nil, fmt.Errorf("/tokenize returns no tokens: %w", ErrNoEndpoint)
}

func (s *Server) tokenize(ctx context.Context, text string) (serverReply, error) {
	if s.llama {
		return s.call(ctx, "/tokenize", serverRequest{Content: &text})
	}
	return s.call(ctx, "/tokenize", serverRequest{Prompt: &text, AddSpecialTokens: new(false)})
}

func (s *Server) detokenize(ctx context.Context, ids []int) (string, error) {
	// Only SGLang drops special tokens unless told; the others ignore the field.
	reply, err := s.call(ctx, "/detokenize", serverRequest{Tokens: ids, SkipSpecialTokens: new(false)})
	return reply.text(), err
}

// Count implements Tokenizer with one call.
func (s *Server) Count(ctx context.Context, text string) (int, error) {
	reply, err := s.tokenize(ctx, text)
	return len(reply.Tokens), err
}

// Chat implements Tokenizer with the server's own template.
func (s *Server) Chat(ctx context.Context, messages []Message) (string, error) {
	if s.llama {
		reply, err := s.call(ctx, "/apply-template", serverRequest{Messages: messages})
		return reply.text(), err
	}
	reply, err := s.call(ctx, "/tokenize", serverRequest{Messages: messages})
	if err != nil {
		return "", fmt.Errorf("applying the server's chat template: %w", err)
	}
	return s.detokenize(ctx, reply.Tokens)
}

func (s *Server) call(ctx context.Context, path string, request serverRequest) (reply serverReply, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request.Model = s.options.Model
	body, err := s.post(ctx, path, request)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("the server's %s: %w", path, err)
	}
	return reply, nil
}

func (s *Server) post(ctx context.Context, path string, request serverRequest) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.options.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if s.options.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+s.options.APIKey)
	}
	resp, err := s.options.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply)); err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, s.refused(resp, string(body))
	}
	return body, nil
}

func (s *Server) refused(resp *http.Response, message string) error {
	if s.options.APIKey != "" {
		message = strings.ReplaceAll(message, s.options.APIKey, "[key]")
	}
	r := refusal{resp.Status, fmt.Sprintf("%.300s", strings.Join(strings.Fields(message), " "))}
	switch resp.StatusCode {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		// vLLM also answers 404 for a model that it does not serve, and quotes it.
		if !strings.Contains(message, "`"+s.options.Model+"`") {
			return fmt.Errorf("%w (%w)", ErrNoEndpoint, refusal{status: resp.Status})
		}
	}
	return r
}
