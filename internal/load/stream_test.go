package load

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"
)

func delta(fields string) string { return `data: {"choices":[{"delta":{` + fields + `}}]}` + "\n\n" }

func TestShapesOfStream(t *testing.T) {
	huge := strings.Repeat("x", 5<<20)
	for _, c := range []struct {
		name, reply, text string
		chunks, tokens    int
	}{
		{"plain", whole, "hello", 2, 2},
		{"CRLF", strings.ReplaceAll(whole, "\n", "\r\n"), "hello", 2, 2},
		{"no space", strings.ReplaceAll(whole, "data: ", "data:"), "hello", 2, 2},
		{"no blank lines", strings.ReplaceAll(whole, "\n\n", "\n"), "hello", 2, 2},
		{"byte order mark", "\uFEFF" + whole, "hello", 2, 2},
		{"other fields", ": ping\n\nid: 1\nretry: 5\n" + strings.ReplaceAll(whole, "data:", "event: message\ndata:"), "hello", 2, 2},
		{"named keep-alive", hello + "event: ping\ndata: 12:00:01\n\n" + lastWord + usage + done, "hello", 2, 2},
		{"data over lines", "data: {\"choices\":\ndata: [{\"text\":\"a\"}]}\n\n" + done, "a", 1, 0},
		{"no DONE", hello + lastWord + usage, "hello", 2, 2},
		{"no finish reason", hello + done, "hel", 1, 0},
		{"no last newline", hello + "data: [DONE]", "hel", 1, 0},
		{"empty choices first", `data: {"choices":[],"usage":null,"error":null}` + "\n\n" + whole, "hello", 2, 2},
		{"empty text", `data: {"choices":[{"text":""}]}` + "\n\n" + whole, "hello", 3, 2},
		{"running usage", `data: {"choices":[{"text":"世"}],"usage":{"completion_tokens":1}}` + "\n\n" +
			`data: {"choices":[{"text":"\u754c\n"}],"usage":{"completion_tokens":5}}` + "\n\n" + done, "世界\n", 2, 5},
		{"role first", delta(`"role":"assistant","content":""`) + delta(`"content":"a"`) + done, "a", 1, 0},
		{"role with text", delta(`"role":"assistant","content":"a"`) + done, "a", 1, 0},
		{"reasoning", delta(`"reasoning":"a"`) + delta(`"reasoning_content":"b"`) + delta(`"reasoning":"c","reasoning_content":"c"`) + done, "abc", 3, 0},
		{"tool call", delta(`"role":"assistant","tool_calls":[{"function":{"name":"f"}}]`) + delta(`"tool_calls":[{"function":{"arguments":"{"}}]`) + done, "{", 2, 0},
		{"huge event", delta(`"content":"`+huge+`"`) + done, huge, 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			// Byte by byte, every character and line is split across reads.
			parts := []string{c.reply}
			if len(c.reply) < 1000 {
				parts = nil
				for i := range len(c.reply) {
					parts = append(parts, c.reply[i:i+1])
				}
			}
			rec := ask(t.Context(), connect(t, Server{URL: serve(t, replying(parts...)).URL}))
			if rec.Failure != nil || string(rec.Text) != c.text || rec.Chunks != c.chunks || len(rec.Gaps) != c.chunks-1 || rec.Usage.CompletionTokens != c.tokens {
				t.Errorf("failure %v, text %.20q, %d chunks, %d gaps, usage %+v", rec.Failure, rec.Text, rec.Chunks, len(rec.Gaps), rec.Usage)
			}
			if rec.Done != strings.Contains(c.reply, "[DONE]") {
				t.Errorf("Done is %v", rec.Done)
			}
			if rec.First.Before(rec.Sent) || rec.Last.Before(rec.First) || rec.End.Before(rec.Last) {
				t.Errorf("times are out of order: %v %v %v %v", rec.Sent, rec.First, rec.Last, rec.End)
			}
		})
	}
}

func TestGzippedEventsAreTimedAsTheyCome(t *testing.T) {
	var client atomic.Pointer[Client]
	client.Store(connect(t, Server{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		before := client.Load().Chunks()
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		for _, event := range []string{hello, lastWord} {
			fmt.Fprint(packed, event)
			_ = packed.Flush()
		}
		flush(w, "")
		for client.Load().Chunks() < before+2 && r.Context().Err() == nil {
			runtime.Gosched()
		}
		fmt.Fprint(packed, done)
	}).URL}))
	for range 2 {
		wantHello(t, ask(t.Context(), client.Load()))
	}
}

func TestFailedStreams(t *testing.T) {
	for _, c := range []struct {
		name    string
		handler http.HandlerFunc
		cause   Cause
		text    string
	}{
		{"error object", replying(hello, `data: {"error":{"message":"out of memory"}}`+"\n\n", done), CauseErrorEvent, "out of memory"},
		{"flat error", replying(`data: {"object":"error","message":"too long"}`+"\n\n", done), CauseErrorEvent, "too long"},
		{"error event", replying(hello, "event: error\ndata: worker lost\n\n", done), CauseErrorEvent, "worker lost"},
		{"error field", replying(`error: {"message":"no slot"}` + "\n\n"), CauseErrorEvent, "no slot"},
		{"aborted", replying(hello, strings.Replace(lastWord, "length", "abort", 1), done), CauseErrorEvent, "abort"},
		{"truncated", replying(hello), CauseTruncated, "after 1 chunks"},
		{"no tokens", replying(usage, done), CauseNoTokens, ""},
		{"broken JSON", replying(hello, "data: {oops\n\n", lastWord, done), CauseMalformed, "{oops"},
		{"broken message", replying("event: ping\n\nevent: message\ndata: {oops\n\n", whole), CauseMalformed, "{oops"},
		{"no stream", replying("<html>Sign in</html>"), CauseMalformed, "Sign in"},
		{"cut", func(w http.ResponseWriter, _ *http.Request) {
			flush(w, hello)
			panic(http.ErrAbortHandler)
		}, CauseCut, "after 1 chunks"},
		{"status", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"detail":"slow down"}`, http.StatusTooManyRequests)
		}, "http-429", "slow down"},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := connect(t, Server{URL: serve(t, c.handler).URL})
			for range 2 { // the second finds whatever the first left
				rec := ask(t.Context(), client)
				if wantFailure(t, rec, c.cause, c.text); rec.Resent {
					t.Error("the request was sent again")
				}
			}
		})
	}
}

// offline returns a stream whose arrivals the test sets.
func offline(t testing.TB) *stream {
	s := &stream{client: &Client{stall: time.Hour, secrets: strings.NewReplacer()}, arrival: &arrival{}, rec: &Record{}}
	s.watch.start(s.client, &countingSocket{})
	t.Cleanup(func() { s.watch.stop() })
	return s
}

func feed(s *stream, reply io.Reader) { s.readEvents(reply, bufio.NewReader(http.NoBody)) }

func TestChunksOfOneLateReadAreInDoubt(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name     string
		earliest instant
		want     Timing
	}{
		{"the server sent them together", 99 * ms, Timing{Stamped: 3, ReadLag: 2 * ms, FirstDoubt: ms}},
		{"the client was away", 40 * ms, Timing{Stamped: 3, ReadLag: 61 * ms, FirstDoubt: 60 * ms, Blurred: 2}},
	} {
		s := offline(t)
		*s.arrival = arrival{earliest: c.earliest, at: 100 * ms, read: 101 * ms, stamped: true}
		feed(s, strings.NewReader(hello+hello+lastWord))
		if s.rec.Timing != c.want {
			t.Errorf("%s: %+v, want %+v", c.name, s.rec.Timing, c.want)
		}
	}
}

func TestAStepOfTheWallClockReachesNoFigure(t *testing.T) {
	const wall = 1000 * time.Hour
	before := clocks{mono: time.Second, wall: wall}
	for _, step := range []time.Duration{0, time.Hour, -time.Hour, 3 * time.Millisecond, -3 * time.Millisecond} {
		// The packet comes 10 ms after before and is read 10 ms later, with the step on either side of it.
		after := clocks{mono: before.mono + 20*time.Millisecond, wall: wall + 20*time.Millisecond + step}
		for _, stamp := range []time.Duration{wall + 10*time.Millisecond, wall + 10*time.Millisecond + step} {
			at, ok := after.monotonic(stamp, before)
			if ok != (step == 0) || ok && at != before.mono+10*time.Millisecond {
				t.Errorf("step %v: got %v, %v", step, at, ok)
			}
		}
	}
	if _, ok := before.monotonic(0, before); ok {
		t.Error("an absent stamp was accepted")
	}
}

func TestAChunkAllocatesNothing(t *testing.T) {
	allocations := func(chunks int) float64 {
		s := offline(t)
		reply := []byte(strings.Repeat(delta(`"content":"a\n"`)+delta(`"content":"b"`), chunks))
		return testing.AllocsPerRun(5, func() {
			s.rec.reset()
			feed(s, bytes.NewReader(reply))
		})
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	if few, many := allocations(10), allocations(10_000); many > few+50 {
		t.Errorf("%v allocations for 10 chunks, %v for 10,000", few, many)
	}
}

type forgetful struct {
	io.Reader
	stream *stream
}

func (f forgetful) Read(p []byte) (int, error) {
	f.stream.frame = frame{}
	return f.Reader.Read(p)
}

func FuzzStream(f *testing.F) {
	for _, second := range []string{`b`, ``, `\"`, `b","role":"x`, `"},"finish_reason":"stop","x":{"y":"`} {
		f.Add(delta(`"content":"a"`) + delta(`"content":"`+second+`"`))
		f.Add(delta(`"role":"a","content":"a"`) + delta(`"role":"`+second+`","content":"a"`) + done)
	}
	f.Add(whole)
	f.Add(delta(`"role":"x"`) + "data: {\ndata: }\n\nevent: error\n")
	f.Fuzz(func(t *testing.T, reply string) {
		atOnce, byByte := offline(t), offline(t)
		feed(atOnce, strings.NewReader(reply))
		// The second stream forgets its frame at each byte, so it parses every event.
		feed(byByte, forgetful{iotest.OneByteReader(strings.NewReader(reply)), byByte})
		outcome := func(r *Record) string { return fmt.Sprint(r.Failure, r.Chunks, string(r.Text), r.Usage, r.Done) }
		if a, b := outcome(atOnce.rec), outcome(byByte.rec); a != b {
			t.Errorf("at once: %s\nby byte: %s", a, b)
		}
		if atOnce.rec.Failure == nil && atOnce.rec.Chunks == 0 {
			t.Error("completed without a token")
		}
	})
}
