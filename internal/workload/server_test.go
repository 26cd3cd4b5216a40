package workload

import (
	"net"
	"net/http"
	"os/exec"
	"strconv"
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

func TestLlamaServerCountsWhatWasPlanned(t *testing.T) {
	server := startLlama(t, testenv.TinyGGUF(t))
	for _, spec := range []RandomSpec{
		{Prompts: 20, InputLen: 300, OutputLen: 8, RangeRatio: 1},
		{Prompts: 20, InputLen: 300, OutputLen: 8, RangeRatio: 1, PrefixLen: 17, Chat: true},
	} {
		source := must(Random(t.Context(), server, spec))(t)
		for i := range 2 * spec.Prompts {
			r := source.Request(i)
			if got := must(server.Count(t.Context(), r.Text()))(t); got != r.InputLen || got != spec.InputLen+spec.PrefixLen {
				t.Fatalf("%+v: request %d claims %d tokens, and the server counts %d", spec, i, r.InputLen, got)
			}
		}
	}
}
