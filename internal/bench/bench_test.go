package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"infersweep/internal/load"
	"infersweep/internal/result"
	"infersweep/internal/tokenizer"
)

// engine is a server that answers at once and notes what it was asked.
type engine struct {
	*httptest.Server
	// before may answer completion n, counting from 1, in the engine's place.
	before    func(n int, w http.ResponseWriter, r *http.Request) bool
	simulated bool
	noUsage   bool
	// wrap is added to its count of each prompt.
	wrap int

	mu          sync.Mutex
	calls       []string // the path and body of all but completions
	completions []asked
}

type asked struct {
	Model, Prompt       string
	Messages            []tokenizer.Message
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
}

// start returns a small load aimed at the engine.
func (e *engine) start(t *testing.T) Config {
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	e.Server = httptest.NewServer(e)
	t.Cleanup(e.Close)
	c := Defaults()
	c.Server.URL, c.Model, c.Tokenizer = e.URL, "made-up/model", TokenizerBuiltin
	c.Prompts, c.Concurrency, c.InputLen, c.OutputLen, c.RangeRatio = 20, 1, 200, 10, 0.5
	c.Log = new(strings.Builder)
	return c
}

func (e *engine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if e.simulated {
		w.Header().Set(load.SimulatedHeader, "toy")
	}
	var a asked
	_ = json.Unmarshal(body, &a)
	e.mu.Lock()
	if !strings.HasSuffix(r.URL.Path, "completions") {
		defer e.mu.Unlock()
		e.calls = append(e.calls, fmt.Sprintf("after %d: %s %s", len(e.completions), r.URL.Path, body))
		if r.URL.Path == "/tokenize" {
			http.NotFound(w, r)
		}
		return
	}
	e.completions = append(e.completions, a)
	n := len(e.completions)
	e.mu.Unlock()
	if e.before != nil && e.before(n, w, r) {
		return
	}
	tokens := max(a.MaxTokens, a.MaxCompletionTokens)
	fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"text":" the the"}]}`+"\n\n", tokens/2))
	fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"text":" the"}]}`+"\n\n", tokens%2))
	if len(a.Messages) > 0 {
		a.Prompt = a.Messages[0].Content
	}
	if !e.noUsage {
		fmt.Fprintf(w, `data: {"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\n", len(tokenizer.Builtin().Encode(a.Prompt))+e.wrap, tokens)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// seen returns what the engine has been asked so far.
func (e *engine) seen() []asked {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.completions
}

func prepare(t *testing.T, c Config) *Point {
	t.Helper()
	point, err := Prepare(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(point.Close)
	return point
}

func measure(t *testing.T, c Config) *result.Bench {
	t.Helper()
	b, err := prepare(t, c).Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func wantLog(t *testing.T, c Config, text string) {
	t.Helper()
	if log := fmt.Sprint(c.Log); !strings.Contains(log, text) {
		t.Errorf("the log lacks %q:\n%s", text, log)
	}
}

// wantMarks leaves client-limited aside, which a server that answers at once may well cause.
func wantMarks(t *testing.T, b *result.Bench, want ...result.MarkKind) {
	t.Helper()
	var got []result.MarkKind
	for _, m := range b.Marks() {
		if m.Kind != result.MarkClientLimited {
			got = append(got, m.Kind)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("marks are %v, want %v", b.Marks(), want)
	}
}

func TestWarmUpThenEachPromptInOrder(t *testing.T) {
	e := &engine{wrap: 1}
	c := e.start(t)
	c.Warmups, c.ServedModel = 3, "served"
	point := prepare(t, c)
	b, err := point.Run(t.Context())
	if err != nil || b.Failed() || len(e.seen()) != 23 || b.Extra.Self.Connections != 1 {
		t.Fatalf("%v after %d requests: %+v", err, len(e.seen()), b)
	}
	for i, a := range e.seen() {
		i = max(i-c.Warmups, 0)
		if a.Model != "served" || a.MaxTokens != b.OutputLens[i] || len(tokenizer.Builtin().Encode(a.Prompt)) != b.InputLens[i] {
			t.Errorf("request %d asked %s for %d tokens; the result says %d in, %d out", i, a.Model, a.MaxTokens, b.InputLens[i], b.OutputLens[i])
		}
	}
	wantMarks(t, b)
	if p := point.Progress(); p.Phase != PhaseMeasure || p.Completed != 20 || p.Done != 1 || p.TTFT <= 0 || p.OutputThroughput <= 0 {
		t.Errorf("progress: %+v", p)
	}
}

func TestChatWrappingIsNoDriftButOtherGrowthIs(t *testing.T) {
	for _, c := range []struct {
		backend string
		wrap    int
		want    []result.MarkKind
	}{{BackendChat, 70, nil}, {BackendChat, 600, []result.MarkKind{result.MarkPromptDrift}}, {"vllm", 70, []result.MarkKind{result.MarkPromptDrift}}} {
		config := (&engine{wrap: c.wrap}).start(t)
		config.Backend = c.backend
		wantMarks(t, measure(t, config), c.want...)
	}
}

func TestTextIsCountedWhereTheServerGivesNoUsage(t *testing.T) {
	counted, estimated := measure(t, new(engine).start(t)), measure(t, (&engine{noUsage: true}).start(t))
	if !slices.Equal(counted.OutputLens, estimated.OutputLens) {
		t.Errorf("estimated %v, want %v", estimated.OutputLens, counted.OutputLens)
	}
	wantMarks(t, estimated, result.MarkEstimatedTokens)
}

func TestBuiltinEstimateStaysWithinTheTokensAskedFor(t *testing.T) {
	c := (&engine{before: func(_ int, w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"text":" 世"}]}`+"\n\n", 10), "data: [DONE]\n\n")
		return true
	}}).start(t)
	c.RangeRatio = 1
	if b := measure(t, c); b.TotalOutputTokens != c.Prompts*c.OutputLen {
		t.Errorf("estimated %v", b.OutputLens)
	}
}

func TestTokenizerWhereNoneIsNamed(t *testing.T) {
	c := (&engine{simulated: true}).start(t)
	c.Tokenizer = ""
	b := measure(t, c)
	if wantMarks(t, b, result.MarkSimulated); b.Extra.Tokenizer != TokenizerBuiltin {
		t.Errorf("against a simulator: %s", b.Extra.Tokenizer)
	}

	c = (&engine{wrap: 50}).start(t)
	c.Tokenizer = ""
	b = measure(t, c)
	wantMarks(t, b, result.MarkPromptDrift, result.MarkEstimatedTokens)
	if wantLog(t, c, "Using the tokenizer builtin"); !strings.Contains(b.Extra.Tokenizer, "/tokenize") {
		t.Errorf("the result does not say why: %s", b.Extra.Tokenizer)
	}

	for _, c.Tokenizer = range []string{"made-up/other", TokenizerServer} {
		if _, err := Prepare(t.Context(), c); err == nil {
			t.Errorf("the tokenizer %s was replaced by another", c.Tokenizer)
		}
	}
}

func TestUnknownComponentIsNotReplacedByAGuess(t *testing.T) {
	c := new(engine).start(t)
	c.Tokenizer, c.Model = "", t.TempDir()
	if err := os.WriteFile(filepath.Join(c.Model, "tokenizer.json"), []byte(`{"model":{"type":"WordPiece"}}`), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := Prepare(t.Context(), c); err == nil || !strings.Contains(err.Error(), `"WordPiece" is not supported`) {
		t.Errorf("got %v", err)
	}
}

func TestFailuresAreCountedByCauseAndHideTheKey(t *testing.T) {
	e := &engine{before: func(n int, w http.ResponseWriter, r *http.Request) bool {
		if n <= 3 {
			http.Error(w, "no quota for "+r.Header.Get("Authorization"), http.StatusTooManyRequests)
		}
		return n <= 3
	}}
	c := e.start(t)
	c.Warmups, c.Server.APIKey, c.Detailed = 1, "sk-hidden", true
	b := measure(t, c)
	example := "HTTP 429 Too Many Requests: no quota for Bearer [redacted]"
	if !b.Failed() || !slices.Equal(b.Extra.Failures, result.Failures{{Cause: "http-429", Count: 2, Example: example}}) || len(b.Extra.WarmupFailures) != 1 {
		t.Errorf("outcome %+v, failures %v and %v", b.Outcome, b.Extra.Failures, b.Extra.WarmupFailures)
	}
	wantLog(t, c, "1 of 1 warm-up requests failed")
	if file, _ := json.Marshal(b); strings.Contains(fmt.Sprint(string(file), c.Log), "sk-hidden") {
		t.Error("the key leaked")
	}
}

func TestDeadServerEndsTheRun(t *testing.T) {
	e := new(engine)
	e.before = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
		if n == 3 {
			e.Listener.Close()
			panic(http.ErrAbortHandler)
		}
		return false
	}
	c := e.start(t)
	c.Prompts, c.Rate = 10_000, 100
	b := measure(t, c)
	if last := b.Extra.Failures[len(b.Extra.Failures)-1]; b.Completed != 2 || b.Outcome.Failed != 9998 || last.Cause != "not-sent" || last.Count < 9990 {
		t.Errorf("outcome %+v, failures %v", b.Outcome, b.Extra.Failures)
	}
	if _, err := prepare(t, c).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("a second run gave %v", err)
	}
}

func TestInterruptKeepsWhatWasMeasuredAndRestoresTheServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	e := &engine{before: func(n int, _ http.ResponseWriter, r *http.Request) bool {
		if n == 7 {
			cancel()
			<-r.Context().Done()
		}
		return false
	}}
	c := e.start(t)
	c.Warmups, c.Profile, c.SlowDown = 1, true, SlowDown{Servers: []string{e.URL}, Sleep: time.Second / 2, For: time.Hour}
	b, err := prepare(t, c).Run(ctx)
	if err != nil || b.Completed != 5 || b.Extra.Abandoned != 1 || !b.Failed() {
		t.Fatalf("%v: %+v", err, b)
	}
	wantMarks(t, b, result.MarkPartial)
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, want := range [][2]string{
		{"after 1: /start_profile {", `,"num_steps":1,"merge_profiles":true,"profile_by_stage":true}`},
		{"after 1: /slow_down", `{"forward_sleep_time":0.5}`},
		{"after 7: /slow_down", `{"forward_sleep_time":null}`},
		{"after 7: /stop_profile {", `{"include_usage":true}}`},
	} {
		if !strings.HasPrefix(e.calls[i], want[0]) || !strings.HasSuffix(e.calls[i], want[1]) {
			t.Errorf("call %d is %s, want %s", i, e.calls[i], want)
		}
	}
}

func TestTimedRunSendsNoPromptTwice(t *testing.T) {
	e := new(engine)
	c := e.start(t)
	c.Prompts, c.Duration, c.Rate, c.Concurrency, c.LoRAModules = 0, 200*time.Millisecond, 500, 0, []string{"a", "b"}
	b := measure(t, c)
	prompts, models := map[string]bool{}, map[string]bool{}
	for _, a := range e.seen() {
		prompts[a.Prompt], models[a.Model] = true, true
	}
	// The arrivals follow from the seed, however late the machine is.
	if b.Completed < 70 || b.Completed > 130 || b.NumPrompts != b.Completed || len(prompts) != b.Completed || !models["a"] || !models["b"] {
		t.Errorf("%d of %d completed, with %d different prompts, for %v", b.Completed, b.NumPrompts, len(prompts), models)
	}
}

func TestOwnPrompts(t *testing.T) {
	e := new(engine)
	c := e.start(t)
	c.PromptsFile = filepath.Join(t.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(c.PromptsFile, []byte(`{"prompt":"one"}`+"\n"+`{"prompt":"two"}`), 0o666); err != nil {
		t.Fatal(err)
	}
	if b := measure(t, c); b.NumPrompts != 2 || b.Failed() || e.seen()[1].Prompt != "two" {
		t.Errorf("sent %v", e.seen())
	}
	wantLog(t, c, "has only 2 prompts")
}
