package workload

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"infersweep/internal/testenv"
	"infersweep/internal/tokenizer"
)

// startLlama serves a model and returns the server's tokenizer.
func startLlama(t *testing.T, model string) *tokenizer.Server {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	listener.Close()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "llama-server"), "--model", model, "--host", "127.0.0.1",
		"--port", port, "--offline", "--chat-template", "chatml", "--api-key", "secret", "--ctx-size", "2048")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	t.Cleanup(func() { <-exited })
	options := tokenizer.ServerOptions{Client: &http.Client{}, BaseURL: "http://127.0.0.1:" + port + "/v1", APIKey: "secret"}
	for deadline := time.After(time.Minute); ; {
		server, err := tokenizer.Connect(t.Context(), options)
		if err == nil {
			return server
		}
		select {
		case <-exited:
			t.Fatalf("llama-server ended: %v", cmd.ProcessState)
		case <-deadline:
			t.Fatal(err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// engine is what sets one engine's tokenizer endpoints apart.
type engine struct {
	textField   string // of /detokenize's reply
	maxModelLen int    // it refuses more tokens
	strict      bool   // it refuses ids that it lacks
}

var (
	vllm   = engine{textField: "prompt", maxModelLen: 10240}
	sglang = engine{textField: "text", strict: true}
)

func (e engine) handler(tok *tokenizer.Local) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := struct {
			Prompt   string
			Messages []tokenizer.Message
			Tokens   []int
			AddBOS   bool `json:"add_special_tokens"`
		}{AddBOS: true}
		err := json.NewDecoder(r.Body).Decode(&req)
		if req.Messages != nil {
			req.Prompt, err = tok.Chat(r.Context(), req.Messages)
		} else if req.AddBOS {
			req.Prompt = "BOS" + req.Prompt
		}
		ids := tok.Encode(req.Prompt)
		unknown := e.strict && slices.ContainsFunc(req.Tokens, func(id int) bool { return tok.Decode([]int{id}) == "" })
		switch {
		case err != nil || unknown || e.maxModelLen > 0 && len(ids) > e.maxModelLen:
			http.Error(w, "bad request", http.StatusBadRequest)
		case r.URL.Path == "/tokenize":
			_ = json.NewEncoder(w).Encode(map[string]any{"tokens": ids, "max_model_len": e.maxModelLen})
		default:
			_ = json.NewEncoder(w).Encode(map[string]string{e.textField: tok.Decode(req.Tokens)})
		}
	}
}

func checkLengths(t *testing.T, server *tokenizer.Server, counter tokenizer.Tokenizer) {
	_, err := counter.Chat(t.Context(), []tokenizer.Message{{Role: "user", Content: "a"}})
	for _, spec := range []RandomSpec{
		{Prompts: 50, InputLen: 1000, OutputLen: 8, RangeRatio: 1},
		{Prompts: 50, InputLen: 100, OutputLen: 8, RangeRatio: 1, Chat: err == nil},
		{Prompts: 10, InputLen: 100, OutputLen: 8, RangeRatio: 1, PrefixLen: 17, Chat: err == nil},
	} {
		source := must(Random(t.Context(), server, spec))(t)
		seen := map[string]bool{}
		for i := range 2 * spec.Prompts {
			r := source.Request(i)
			got := must(counter.Count(t.Context(), r.Text()))(t)
			if got != r.InputLen || got != spec.InputLen+spec.PrefixLen || seen[r.Text()] {
				t.Fatalf("%+v: request %d is a repeat, or claims %d tokens and has %d: %.200q", spec, i, r.InputLen, got, r.Text())
			}
			seen[r.Text()] = true
		}
	}
}

// checkServer returns the number of calls that three datasets took.
func checkServer(t *testing.T, tok *tokenizer.Local, e engine) int64 {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		e.handler(tok)(w, r)
	}))
	defer server.Close()
	checkLengths(t, must(tokenizer.Connect(t.Context(), tokenizer.ServerOptions{BaseURL: server.URL}))(t), tok)
	return calls.Load()
}

func TestServersTokenizerTakesFewCalls(t *testing.T) {
	for _, tok := range []*tokenizer.Local{tokenizer.Builtin(), madeUp(t, trimming)} {
		for _, e := range []engine{vllm, sglang} {
			if calls := checkServer(t, tok, e); calls > 60 {
				t.Errorf("%+v: %d calls", e, calls)
			}
		}
	}
}

func TestLlamaServerCountsWhatWasPlanned(t *testing.T) {
	server := startLlama(t, testenv.TinyGGUF(t))
	checkLengths(t, server, server)
}
