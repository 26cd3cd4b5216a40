package replay

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"infersweep/internal/trace"
)

// recording is a trace with blocks of 10 tokens.
func recording(id string, entries ...string) string {
	return fmt.Sprintf(`{"id":%q,"models":["m"],"block_size":10,"hash_id_scope":"local","requests":[%s]}`+"\n", id, strings.Join(entries, ","))
}

// entry is a request of whole blocks, whose recorded reply is empty.
func entry(start, took float64, ids string) string {
	return fmt.Sprintf(`{"type":"n","model":"m","t":%g,"api_time":%g,"in":%d,"out":0,"hash_ids":[%s]}`, start, took, 10+10*strings.Count(ids, ","), ids)
}

func subagent(start float64, entries ...string) string {
	return fmt.Sprintf(`{"type":"subagent","t":%g,"agent_id":"x","subagent_type":"x","status":"ok","models":[],"requests":[%s]}`, start, strings.Join(entries, ","))
}

func traceFile(t testing.TB, text string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

// rehearsal is a replay on virtual time, against a server that takes 2 s for a request.
type rehearsal struct {
	traces string
	lanes  int
	change func(*Settings)
	// takes and overflow are the exceptions, by names such as "a/0".
	takes    map[string]time.Duration
	overflow string
}

// run lists each request with the second it was sent at. A w marks the warm-up.
func (r rehearsal) run(t *testing.T) (sent string, err error) {
	t.Helper()
	set, err := trace.Read(t.Context(), traceFile(t, r.traces), trace.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	settings := Defaults()
	settings.Window, settings.Warmups, settings.Plays = trace.Window{}, 0, len(set.Traces)
	if r.change != nil {
		r.change(&settings)
	}
	var log []string
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		s := newSchedule(t.Context(), settings, set.Traces, max(r.lanes, 1), func(ctx context.Context, c *call) outcome {
			name := fmt.Sprintf("%s/%d", c.stream.Name, c.index)
			mu.Lock()
			log = append(log, fmt.Sprintf("%9g:%s%s", time.Since(start).Seconds(), name, map[bool]string{true: "w"}[c.warmup]))
			mu.Unlock()
			select {
			case <-time.After(cmp.Or(r.takes[name], 2*time.Second)):
			case <-ctx.Done():
				mu.Lock()
				defer mu.Unlock()
				log = append(log, fmt.Sprintf("%9g:cancelled", time.Since(start).Seconds()))
			}
			return outcome{call: c, ended: time.Now(), overflow: name == r.overflow}
		})
		if err = s.warmUp(); err == nil {
			err = s.measure(time.Now())
		}
		s.stop(err)
	})
	slices.Sort(log)
	return strings.Join(strings.Fields(strings.Join(log, " ")), " "), err
}

func TestSchedule(t *testing.T) {
	three := recording("a", entry(0, 1, "1"), entry(4, 1, "1,2"), entry(5, 1, "1,2,3"))
	delegating := recording("a", entry(0, 1, "1"), subagent(2, entry(3, 1, "7"), entry(5, 1, "7,8")), entry(6, 1, "1,2"))
	long := recording("a", entry(0, 1, "1"), entry(47, 1, "1,2"), entry(54, 1, "1,2,3"), entry(58, 1, "1,2,3,4"), entry(100, 1, "1,2,3,4,5"))
	halfway := func(warmups int) func(*Settings) {
		return func(s *Settings) { s.Window, s.Warmups = trace.Window{From: 0.5, To: 0.5}, warmups }
	}
	for want, r := range map[string]rehearsal{
		// The pause after a reply is the recorded one, however long the reply took.
		"0:a/0 5:a/1 7:a/2": {traces: three},
		// A child starts after its spawn turn's reply, and the join waits for it.
		"0:a/0 3:a::sa:x/0 6:a::sa:x/1 8:a/1": {traces: delegating},
		// A child that overlapped its spawn turn counts from when that was sent.
		"0:a/0 1:a::sa:x/0 3:a/1": {traces: recording("a", entry(0, 5, "1"), subagent(1, entry(1, 1, "7")), entry(5, 1, "1,2"))},
		// The root and a side stream each wait for what the other had ended before.
		"0:a/0 1:a::fa:000/0 10:a/1 40:a::fa:000/1": {
			traces: recording("a", entry(0, 2, "1"), entry(1, 1, "1,7"), entry(3, 1, "1,2"), entry(22, 1, "1,7,8")),
			takes:  map[string]time.Duration{"a::fa:000/0": 9 * time.Second, "a/1": 30 * time.Second},
		},
		// The lane is free only once a background child has ended, and the traces wrap.
		"0:a/0 2:a::sa:x/0 4:b/0 6:a/0 8:a::sa:x/0": {
			traces: recording("a", entry(0, 1, "1"), subagent(2, entry(2, 1, "7"))) + recording("b", entry(0, 1, "1")),
			change: func(s *Settings) { s.Plays = 3 },
		},
		// The server is never left alone for more than 10 s.
		"0:a/0 12:a/1": {traces: recording("a", entry(0, 1, "1"), entry(900, 1, "1,2"))},
		// While another lane keeps it busy, a play waits 300 s at most.
		"0:a/0 0:b/0 302:a/1": {
			traces: recording("a", entry(0, 1, "1"), entry(900, 1, "1,2")) + recording("b", entry(0, 1, "1")),
			lanes:  2, takes: map[string]time.Duration{"b/0": 1000 * time.Second},
		},
		// The last turn before the start point primes the cache, and the clock starts with the next.
		"0:a/1w 2:a/2 7:a/3 19:a/4": {traces: long, change: halfway(0)},
		// Further warm-up requests have no delays.
		"0:a/1w 2:a/2w 4:a/3w 6:a/4": {traces: long, change: halfway(2)},
		// Primers and first turns keep their distances from the start points.
		"0:b/0w 7:a/1w 9:a/2 14:a/3 15:b/1 27:a/4": {traces: long + recording("b", entry(0, 1, "1"), entry(20, 1, "1,2")), lanes: 2, change: halfway(0)},
		// An overflow ends its stream alone, and with the root, the children not yet spawned.
		"0:a/0 3:a::sa:x/0 7:a/1": {traces: delegating, overflow: "a::sa:x/0"},
		"0:a/0":                   {traces: delegating, overflow: "a/0"},
		// Nothing is sent after the duration, and the drain has an end.
		"0:a/0 5:a/1 36:cancelled": {traces: three, takes: map[string]time.Duration{"a/1": time.Hour}, change: func(s *Settings) { s.Duration = 6 * time.Second }},
		// Mooncake's requests wait for nothing but their time.
		"0:t::1/0 1:t::2/0 61:t::3/0": {traces: `{"timestamp":5000,"input_length":1,"output_length":1}
			{"timestamp":6000,"input_length":1,"output_length":1}
			{"timestamp":66000,"input_length":1,"output_length":1}`},
	} {
		if got, err := r.run(t); got != want || err != nil {
			t.Errorf("sent %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestWarmupDeadlineIsNamed(t *testing.T) {
	sent, err := rehearsal{
		traces: recording("a", entry(0, 1, "1")), takes: map[string]time.Duration{"a/0": time.Hour},
		change: func(s *Settings) { s.Warmups = 1 },
	}.run(t)
	if sent != "0:a/0w 1800:cancelled" || err == nil || !strings.Contains(err.Error(), "warm-up's grace period of 30m0s") {
		t.Errorf("sent %s: %v", sent, err)
	}
}

func TestDisorderedTraceStillEnds(t *testing.T) {
	// By its place the side stream follows the last turn, which by its time follows the side stream.
	sent, err := rehearsal{traces: recording("a", entry(0, 2, "1"), entry(9, 1, "1,2"), entry(1, 1, "1,7"))}.run(t)
	if strings.Count(sent, "/") != 3 || err != nil {
		t.Errorf("sent %s: %v", sent, err)
	}
}
