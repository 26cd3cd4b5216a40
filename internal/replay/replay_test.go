package replay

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
	"infersweep/internal/testenv"
	"infersweep/internal/tokenizer"
	"infersweep/internal/trace"
)

// received is a request as the server saw it.
type received struct {
	header    http.Header
	Messages  []tokenizer.Message
	MaxTokens int  `json:"max_completion_tokens"`
	IgnoreEOS bool `json:"ignore_eos"`
	Thinking  bool
	Nvext     struct {
		Control struct{ Action string } `json:"session_control"`
	}
}

type witness struct {
	Config
	mu       sync.Mutex
	requests []received
	// answer may reply in place of the server to the request of that index.
	answer func(i int, w http.ResponseWriter) bool
}

// newWitness configures one whole play of each trace.
func newWitness(t *testing.T, traces string) *witness {
	w := &witness{Config: Config{Settings: Defaults(), Lanes: 1, Model: "m", Tokenizer: "builtin", Dir: t.TempDir(), Log: io.Discard}}
	w.Traces, w.Window, w.Warmups, w.Plays = traceFile(t, traces), trace.Window{}, 0, strings.Count(traces, "\n")
	mux := http.NewServeMux()
	mux.HandleFunc(load.ChatPath, func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		got := received{header: r.Header}
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil {
			t.Error(err)
		}
		if w.requests = append(w.requests, got); w.answer == nil || !w.answer(len(w.requests)-1, rw) {
			fmt.Fprint(rw, "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}],\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":1}}\n\ndata: [DONE]\n\n")
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.Server.URL = server.URL
	return w
}

func (w *witness) run(ctx context.Context, t *testing.T) *result.Replay {
	t.Helper()
	data, err := w.Read(ctx)
	if err != nil {
		t.Fatal(err)
	}
	replay, err := Prepare(ctx, w.Config, data)
	if err != nil {
		t.Fatal(err)
	}
	defer replay.Close()
	figures, err := replay.Run(ctx)
	if err != nil {
		t.Fatal(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return figures
}

// turns is a conversation without pauses.
func turns(n int) string {
	var entries []string
	for i, ids := 0, "0"; i < n; i, ids = i+1, fmt.Sprint(ids, ",", i+1) {
		entries = append(entries, entry(float64(i), 1, ids))
	}
	return recording("a", entries...)
}

func TestRequestsOnTheWire(t *testing.T) {
	text := recording("a", entry(0, 1, "1,2"), subagent(1, entry(1, 1, "1,7")), strings.Replace(entry(2, 1, "1,2,3"), `"in":30,"out":0`, `"in":45,"out":9`, 1))
	w := newWitness(t, strings.Replace(text, `"models"`, `"system_tokens":10,"models"`, 1))
	w.Plays, w.Warmups, w.Sessions, w.Extra = 2, 1, Sessions(), []string{"thinking:true"}
	figures := w.run(t.Context(), t)
	if len(w.requests) != 6 || figures.Total != 6 || figures.Successful != 5 || figures.Status != result.OK {
		t.Fatalf("%d requests gave %+v", len(w.requests), figures)
	}
	warm, child, next, again := w.requests[0], w.requests[1], w.requests[2], w.requests[3]
	if !slices.Equal(warm.Messages, next.Messages[:2]) || !strings.HasPrefix(warm.Messages[1].Content, "[rid:") {
		t.Errorf("the measured prompt %q does not begin with the warm-up's %q", next.Messages, warm.Messages)
	}
	marker, _, _ := strings.Cut(warm.Messages[1].Content, "\n\n")
	if again.Messages[0] != warm.Messages[0] || strings.HasPrefix(again.Messages[1].Content, marker) || !strings.HasPrefix(child.Messages[0].Content, marker+"\n\n"+warm.Messages[0].Content) {
		t.Errorf("plays must share the system prompt alone, and streams their marker and blocks: %q, %q", again.Messages, child.Messages)
	}
	if n := len(tokenizer.Builtin().Encode(next.Messages[2].Content)); n != 25 || next.MaxTokens != 9 || child.MaxTokens != 1 || !next.IgnoreEOS || !next.Thinking {
		t.Errorf("the new message has %d tokens in %+v, after %+v", n, next, child)
	}
	root := warm.header.Get("X-Correlation-ID")
	for _, name := range []string{"X-Correlation-ID", "X-Session-ID", "X-SMG-Routing-Key", "X-Dynamo-Session-ID"} {
		if next.header.Get(name) != root || child.header.Get(name) == root || again.header.Get(name) == root {
			t.Errorf("%s does not follow the stream", name)
		}
	}
	if child.header.Get("X-Dynamo-Parent-Session-ID") != root || warm.Nvext.Control.Action != "bind" || next.Nvext.Control.Action != "close" {
		t.Errorf("Dynamo is told %v, %v and %v", child.header, warm.Nvext, next.Nvext)
	}
}

func TestFailuresAndValidity(t *testing.T) {
	const overflow = `{"error":{"message":"too much","code":"context_length_exceeded"}}`
	for name, c := range map[string]struct {
		body            string
		failing         []int
		change          func(*Settings)
		sent, overflows int
		status          result.Status
		reasons         string
	}{
		"an error is passed over":    {"no", []int{3}, nil, 20, 0, result.OK, ""},
		"an overflow ends a stream":  {overflow, []int{3}, nil, 4, 1, result.OK, "context_overflow_rate_exceeded "},
		"nothing but an overflow":    {overflow, []int{0}, nil, 1, 1, result.Failed, "no_completed_requests context_overflow_rate_exceeded "},
		"many errors stop the run":   {"no", []int{3, 4}, nil, 10, 0, result.Failed, "run_cancelled "},
		"or fail it afterwards":      {"no", []int{3, 4, 5}, func(s *Settings) { s.LiveErrors = 1 }, 20, 0, result.Failed, "failed_request_rate_exceeded "},
		"a root's warm-up must work": {"no", []int{1}, func(s *Settings) { s.Warmups = 5 }, 2, 0, result.Failed, "run_cancelled "},
		"a metric may be required":   {"", nil, func(s *Settings) { s.RequiredMetric = "vllm:" }, 20, 0, result.Failed, "required_server_metrics_missing "},
	} {
		w := newWitness(t, turns(20))
		if c.change != nil {
			c.change(&w.Settings)
		}
		w.answer = func(i int, rw http.ResponseWriter) bool {
			if slices.Contains(c.failing, i) {
				http.Error(rw, c.body, http.StatusBadRequest)
			}
			return slices.Contains(c.failing, i)
		}
		got := w.run(t.Context(), t)
		if len(w.requests) != c.sent || got.Overflows != c.overflows || got.Accounting.Errors != len(c.failing)-c.overflows ||
			got.Status != c.status || strings.Join(got.InvalidReasons, " ") != c.reasons+"unsafe_override" {
			t.Errorf("%s: %d requests gave %+v", name, len(w.requests), got)
		}
	}
}

func TestSilenceAtTheEndFailsALongReplay(t *testing.T) {
	for reach, want := range map[time.Duration]bool{56 * time.Minute: false, 58 * time.Minute: true} {
		r := &Replay{config: Config{Settings: Defaults()}, data: &Data{&trace.Set{}, result.Dataset{Loader: "listed"}}}
		r.ledger.completed, r.ledger.lastToken = 1, r.ledger.start.Add(reach)
		var got result.Replay
		if r.judge(&got, ending{}); got.Valid != want || (got.Status == result.OK) != want {
			t.Errorf("with the last token after %v: %s, %v", reach, got.Status, got.InvalidReasons)
		}
	}
}

func TestRecordsAreWrittenAsTheyFinish(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w := newWitness(t, turns(9))
	w.answer = func(i int, _ http.ResponseWriter) bool {
		if data, _ := os.ReadFile(filepath.Join(w.Dir, ExportFile)); strings.Count(string(data), `"benchmark_phase":"profiling"`) != i {
			t.Errorf("before request %d the file holds %s", i, data)
		}
		if i == 3 {
			interrupt()
		}
		return false
	}
	if got := w.run(ctx, t); got.Status != result.Partial || got.Successful < 3 || !got.Marks.Has(result.MarkPartial) {
		t.Errorf("an interrupted replay gave %+v", got)
	}
}

func TestClosedConnectionIsReplaced(t *testing.T) {
	w := newWitness(t, turns(3))
	w.answer = func(i int, rw http.ResponseWriter) bool {
		if i == 1 {
			conn, _, _ := http.NewResponseController(rw).Hijack()
			conn.Close()
		}
		return i == 1
	}
	if got := w.run(t.Context(), t); got.Successful != 3 || got.Accounting.Errors != 0 || got.Client.Replaced != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestEnvironment(t *testing.T) {
	s := Defaults()
	ignored, err := s.ApplyEnv(map[string]string{
		"AIPERF_EXPERIMENTAL_FAST": "1", "AIPERF_TRACE_IDLE_GAP_CAP_SECONDS": "1.5", "AIPERF_HTTP_X_SESSION_ID_FROM_CORRELATION_ID": "true",
		"AIPERF_HTTP_TCP_USER_TIMEOUT": "9", "PORT": "1",
	}, "dynamo-vllm")
	if got := fmt.Sprint(s.Duration, s.Warmups, s.IdleCap, s.Sessions, ignored, err); got != "20m0s 1 1.5s [x-session-id dynamo-nvext] [AIPERF_HTTP_TCP_USER_TIMEOUT] <nil>" {
		t.Error(got)
	}
	if _, err := s.ApplyEnv(map[string]string{"DURATION": "5m"}, ""); err == nil || !strings.Contains(err.Error(), "DURATION") {
		t.Errorf("a bad duration gave %v", err)
	}
}

func TestBlocksHaveTheirLengthInRealVocabularies(t *testing.T) {
	vocabularies := testenv.Vocabularies(t)
	for _, dir := range vocabularies[:min(len(vocabularies), 1)] {
		tok, err := tokenizer.Open(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		p, err := newPool(t.Context(), tok, 1)
		if err != nil {
			t.Fatal(err)
		}
		quoted, text := []byte{'"'}, ""
		for key := range uint64(100) {
			quoted = append(quoted, p.block(key, 64, 64)...)
		}
		if err := json.Unmarshal(append(quoted, '"'), &text); err != nil {
			t.Fatal(err)
		}
		if n := len(tok.Encode(text)); n < 6300 || n > 6500 {
			t.Errorf("%s: 100 blocks of 64 are %d tokens", dir, n)
		}
	}
}

func BenchmarkRequestOf200kTokens(b *testing.B) {
	ids := strings.Repeat("7,", 3124) + "7"
	text := strings.Replace(recording("a", strings.Replace(entry(0, 1, ids), `"in":31250`, `"in":200000`, 1)), `"block_size":10`, `"block_size":64`, 1)
	set, err := trace.Read(b.Context(), traceFile(b, text), trace.Filter{})
	if err != nil {
		b.Fatal(err)
	}
	w := writer{}
	w.pool, _ = newPool(b.Context(), tokenizer.Builtin(), 1)
	for c := newPlay(set.Traces[0], 0, false, time.Now()).call(0, 0, time.Now()); b.Loop(); {
		w.request(c)
	}
}
