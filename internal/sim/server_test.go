package sim

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"infersweep/internal/load"
)

func serve(t *testing.T, cfg Config) *httptest.Server {
	t.Helper()
	cfg.Model, cfg.Profile, cfg.MaxModelLen, cfg.MaxSequences, cfg.MaxBatchedTokens = "m", testProfile(8), 100, 8, 64
	if err := cfg.Validate(); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(Handler(t.Context(), cfg))
	t.Cleanup(server.Close)
	return server
}

// ask sends body, or a GET if it is empty, and checks the status and the reply's texts.
func ask(t *testing.T, url, body string, status int, texts ...string) (reply, chip string) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != status {
		t.Fatalf("%s: status %d, want %d: %s", body, resp.StatusCode, status, data)
	}
	for _, text := range texts {
		if !strings.Contains(string(data), text) {
			t.Errorf("%s: reply lacks %s:\n%s", body, text, data)
		}
	}
	return string(data), resp.Header.Get(load.SimulatedHeader)
}

const streamOfFive = `{"model":"m","prompt":[1,2,3],"max_tokens":5,"stream":true,"stream_options":{"include_usage":true}}`

func TestStreamHasOneEventPerToken(t *testing.T) {
	reply, chip := ask(t, serve(t, Config{}).URL+"/v1/completions", streamOfFive, 200,
		`"finish_reason":"length"`, `"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":5`, "data: [DONE]\n\n")
	if n := strings.Count(reply, `"text":" the"`); n != 5 || chip != "aurora" {
		t.Errorf("%d tokens from chip %q, want 5 from aurora", n, chip)
	}
}

func TestChat(t *testing.T) {
	url := serve(t, Config{}).URL + chatPath
	ask(t, url, `{"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}],"max_completion_tokens":2}`, 200,
		`"message":{"role":"assistant","content":" the the"}`)
	ask(t, url, `{"messages":[{"role":"user","content":"hi"}],"max_tokens":1,"stream":true}`, 200,
		`"delta":{"role":"assistant","content":""}`, `"delta":{"content":" the"},"finish_reason":"length"`)
}

func TestBadRequestsAreRefused(t *testing.T) {
	url := serve(t, Config{}).URL + "/v1/completions"
	ask(t, url, `{"model":"other","prompt":"x"}`, 404, `\"other\" does not exist`)
	ask(t, url, `{"prompt":"x","max_tokens":100}`, 400, "maximum context length is 100")
	ask(t, url, `{"prompt":"x","max_tokens":0}`, 400, "at least one token")
	ask(t, url, `{"prompt":["a","b"]}`, 400, "one text or one list")
}

func TestEveryRequestCrossesPrefillAndDecode(t *testing.T) {
	for _, dying := range []Role{Prefill, Decode} {
		workers := map[Role]*httptest.Server{Prefill: serve(t, Config{Role: Prefill}), Decode: serve(t, Config{Role: Decode})}
		url := serve(t, Config{Role: Router, Prefills: []string{workers[Prefill].URL}, Decodes: []string{workers[Decode].URL}}).URL
		ask(t, url+"/workers", "", 200, `"prefill_count":1`, `"decode_count":1`)
		if _, chip := ask(t, url+"/v1/completions", streamOfFive, 200, `"completion_tokens":5`); chip != "aurora" {
			t.Errorf("the router names the chip %q", chip)
		}
		workers[dying].Close()
		ask(t, url+"/workers", "", 200, `"`+string(dying)+`_count":0`)
		ask(t, url+"/v1/completions", streamOfFive, 502, workers[dying].URL)
	}
}
