package trace

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// recording is a trace with blocks of 10 tokens.
func recording(id string, entries ...string) string {
	return fmt.Sprintf(`{"id":%q,"models":["m"],"block_size":10,"hash_id_scope":"local","requests":[%s]}`+"\n", id, strings.Join(entries, ",\n"))
}

// entry is a request that takes a second.
func entry(start float64, in, out int, ids string) string {
	return fmt.Sprintf(`{"type":"n","model":"m","t":%g,"api_time":1,"in":%d,"out":%d,"hash_ids":[%s]}`, start, in, out, ids)
}

func subagent(id string, start float64, entries ...string) string {
	return fmt.Sprintf(`{"type":"subagent","t":%g,"agent_id":%q,"subagent_type":"x","status":"ok","models":[],"duration_ms":null,"requests":[%s]}`, start, id, strings.Join(entries, ","))
}

func readText(t *testing.T, name, text string, filter Filter) (*Set, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Read(t.Context(), []string{path}, filter)
}

func mustRead(t *testing.T, name, text string) *Set {
	t.Helper()
	set, err := readText(t, name, text, Filter{})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func outline(t *Trace) string {
	var lines []string
	for _, s := range t.Profile(0, Window{}).Streams {
		ties, _ := json.Marshal(s.Ties)
		lines = append(lines, fmt.Sprintf("%s %s %v %s", s.Kind, strings.Join(s.Messages, " | "), s.Hits, strings.NewReplacer(`"`, "", "null", "-", "_turn", "").Replace(string(ties))))
	}
	return strings.Join(lines, "\n")
}

func TestStreamsAndMessages(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a reply becomes the assistant's, and loose tokens are dropped": {
			recording("a", entry(0, 25, 11, "1,2"), entry(2, 53, 0, "1,2,3,4,5"), entry(4, 60, 1, "1,2,3,4,5,6")),
			"root user:25 | user:20 assistant:20 user:13 | user:20 assistant:20 user:10 user:10 [0 2 5] -",
		},
		"a declared prefix is the system's": {
			strings.Replace(recording("a", entry(0, 35, 1, "1,2,3")), `"models"`, `"tool_tokens":9,"system_tokens":2,"models"`, 1),
			"root system:20 user:15 [0] -",
		},
		"an edited context is the same stream, and ends with the user": {
			recording("a", entry(0, 10, 99, "1"), entry(2, 40, 1, "1,2,3,4"), entry(4, 30, 1, "1,2,3")),
			"root user:10 | user:10 assistant:10 user:20 | user:10 assistant:10 user:10 [0 1 3] -",
		},
		"after a long pause, little in common is a new stream": {
			recording("a", entry(0, 30, 99, "1,2,3"), entry(4000, 20, 1, "1,9")),
			"root user:30 [0] -\nside user:20 [1] {spawn:0,join:-}",
		},
		"an overlapping request is a side stream": {
			recording("a", entry(0, 10, 0, "1"), entry(0.5, 20, 0, "1,7"), entry(3, 20, 0, "1,2")),
			"root user:10 | user:10 user:10 [0 1] -\nside user:20 [1] {spawn:0,join:1}",
		},
		"a title request does not become the root": {
			recording("a", entry(0, 10, 5, "9"), entry(2, 10, 0, "1"), entry(4, 20, 0, "1,2")),
			"root user:10 | user:10 | user:10 user:10 [0 0 1] -",
		},
		"a sub-agent's times may be its own, and one before any turn is dropped": {
			recording("a", subagent("early", 0, entry(0, 10, 0, "8")), entry(0, 10, 0, "1"), subagent("x", 5, entry(0, 10, 0, "1"), entry(2, 20, 0, "1,5")),
				entry(7, 20, 0, "1,2"), entry(9, 30, 0, "1,2,3")),
			"root user:10 | user:10 user:10 | user:10 user:10 user:10 [0 1 2] -\nsubagent user:10 | user:10 user:10 [1 1] {spawn:0,join:2}",
		},
		"Mooncake's lines go by time, and may end within a block": {
			`{"timestamp":900,"input_length":700,"output_length":1,"hash_ids":[1,3]}` + "\n" + `{"timestamp":0,"input_length":600,"output_length":2,"hash_ids":[1,2]}`,
			"request user:600 [0] -\nrequest user:700 [1] -",
		},
	} {
		if got := outline(mustRead(t, "t.json", c.text).Traces[0]); got != c.want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestBadTracesNameThePlace(t *testing.T) {
	good := recording("a", entry(0, 10, 1, "1"), entry(2, 20, 1, "1,2"))
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for text, want := range map[string]string{
		edit(`"in":20`, `"in":-20`):                        ":2: error: requests[1].in: want a number from 0",
		edit(`"in":20`, `"in":2.5`):                        ":2: error: requests[1].in: want a whole number",
		edit(`"in":20`, `"in":"20"`):                       `:2: error: requests[1].in: want a number, found "\"20\""`,
		edit(`"in":20,`, ``):                               ":2: error: requests[1].in: it is missing",
		edit(`"in":20`, `"in":20,"in":20`):                 "requests[1].in: it is given twice",
		edit(`"t":2`, `"t":-2`):                            "requests[1].t: it is before",
		edit(`[1,2]`, "[1,\n\n2.5,3]"):                     ":4: error: requests[1].hash_ids: want a 64-bit integer",
		edit(`[1,2]`, `[9223372036854775808,1]`):           "hash_ids: want a 64-bit integer",
		edit(`"api_time"`, `"api_tim"`):                    "requests[0].api_tim: unknown key; did you mean api_time?",
		edit(`"api_time":1`, `"status":"x"`):               "requests[0].status: a request has no such key",
		edit(`"n"`, `"q"`):                                 "requests[0].type: want",
		edit(`"local"`, `"global"`):                        `:1: error: hash_id_scope: it is "global"`,
		edit(`"block_size":10`, `"block_size":0`):          "block_size: want a number from 1",
		edit(`"models"`, `"tool_tokens":11,"models"`):      "hash_ids: tool_tokens and system_tokens take 2 blocks",
		good[:len(good)-6]:                                 ":2: error: requests[1].hash_ids: the file ends",
		good + good:                                        `:3: error: id: "a" is also the id of the trace at`,
		recording("a"):                                     "requests: there is no request",
		"":                                                 "the file holds no trace",
		"[" + good + "]":                                   "want an object",
		recording("a", subagent("x", 0, subagent("y", 0))): "sub-agents cannot be nested",
		recording("a", subagent("x", 0), subagent("x", 0)): `requests[1].agent_id: "x" is already`,
		`{"timestamp":0,"input_length":1}`:                 "output_length: it is missing",
	} {
		if _, err := readText(t, "bad.jsonl", text, Filter{}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bad.jsonl") {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	text := recording("a", entry(0, 20, 1, "-5,9223372036854775807"), entry(2, 30, 1, "-5,9223372036854775807,3"))
	var indented, zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, text)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if json.Indent(&indented, []byte(text), "", "\t") != nil || zipper.Close() != nil {
		t.Fatal("cannot make the forms")
	}
	plain := mustRead(t, "a.json", text)
	if got := slices.Collect(plain.Traces[0].Streams[0].Turns[0].last.Blocks()); !slices.Equal(got, []int64{-5, 1<<63 - 1}) {
		t.Errorf("the ids are %v", got)
	}
	for name, form := range map[string]string{
		"crlf.json": strings.ReplaceAll(indented.String(), "\n", "\r\n"), "bom.json": "\uFEFF" + text, "wide.json": wide,
		"a.json.gz": zipped.String(), "long.json": strings.ReplaceAll(text, `"in"`, `"input_length"`),
	} {
		if mustRead(t, name, form).Checksum() != plain.Checksum() {
			t.Errorf("%s reads differently", name)
		}
	}
	if mustRead(t, "a.json", strings.Replace(text, ",3]", ",4]", 1)).Checksum() == plain.Checksum() {
		t.Error("another id leaves the checksum as it was")
	}
}

func TestFilterDropsLongTracesFirst(t *testing.T) {
	text := recording("long", entry(0, 95, 6, "")) + recording("b", entry(0, 95, 5, "")) + recording("c", entry(0, 1, 1, ""))
	set, err := readText(t, "t.jsonl", text, Filter{MaxContext: 100, First: 1})
	if err != nil || len(set.Traces) != 1 || set.Traces[0].ID != "b" || set.TooLong != 1 {
		t.Errorf("got %+v, %v", set, err)
	}
	if _, err := readText(t, "t.jsonl", text, Filter{MaxContext: 1}); err == nil {
		t.Error("an empty set is no error")
	}
}

func TestTreeAgreesWithLists(t *testing.T) {
	draws, ids, held, seen := rand.New(rand.NewPCG(1, 1)), newTree(), cache{}, map[int64]bool{}
	lists, paths := [][]int64{nil}, []path{{}}
	for range 300 {
		list := lists[draws.IntN(len(lists))]
		list = slices.Clone(list[:len(list)-draws.IntN(min(len(list), 3)+1)])
		for range draws.IntN(4) {
			list = append(list, draws.Int64N(int64(3+len(lists)/2)))
		}
		lists, paths = append(lists, list), append(paths, ids.add(list))
	}
	for _, i := range draws.Perm(len(lists)) {
		list, j := lists[i], draws.IntN(len(lists))
		shared, hits := 0, 0
		for shared < min(len(list), len(lists[j])) && list[shared] == lists[j][shared] {
			shared++
		}
		for hits < len(list) && seen[list[hits]] {
			hits++
		}
		for _, id := range list {
			seen[id] = true
		}
		if p := paths[i]; !slices.Equal(p.slice(0, p.n), list) || common(p, paths[j]) != shared || held.take(p) != hits {
			t.Fatalf("the path of %v disagrees with it, beside %v", list, lists[j])
		}
	}
}

func TestDrawIsNumPys(t *testing.T) {
	if got := firstUniform(42); got != 0.7739560485559633 {
		t.Errorf("default_rng(42).random() is not %v", got)
	}
}

func TestDatasetComesFromTheHubOnce(t *testing.T) {
	downloads := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/datasets/semianalysisai/cc-traces-weka-062126-256k/resolve/") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("X-Repo-Commit", "abc")
		if w.Header().Set("ETag", `"def"`); r.Method == http.MethodGet {
			downloads++
		}
		fmt.Fprint(w, recording("a", entry(0, 1, 1, "")))
	}))
	defer server.Close()
	cache := t.TempDir()
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HUB_CACHE": cache, "HF_HUB_OFFLINE": "0"} {
		t.Setenv(name, value)
	}
	for _, name := range []string{StandardLoader("wren", true), "semianalysisai/cc-traces-weka-062126-256k"} {
		dataset, ok := FindDataset(name)
		path, err := dataset.Fetch(t.Context())
		want := filepath.Join(cache, "datasets--semianalysisai--cc-traces-weka-062126-256k/snapshots/abc/traces.jsonl")
		if !ok || err != nil || path != want || dataset.Loader != StandardLoader("dsr1", false) || downloads != 1 {
			t.Errorf("%s: %+v at %s after %d downloads: %v", name, dataset, path, downloads, err)
		}
	}
	for _, name := range []string{"typo", "traces/typo.jsonl", Builtin, "./a/b"} {
		if _, ok := FindDataset(name); ok {
			t.Errorf("%s would be asked of the hub", name)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(recording("a", entry(0, 25, 11, "1,2"), subagent("x", 5, entry(0, 10, 0, "1")), entry(0.5, 20, 0, "1,7"), entry(9, 10, 0, "1")))
	f.Fuzz(func(t *testing.T, text string) {
		set, err := readText(t, "t.json", text, Filter{})
		if err != nil {
			return
		}
		for _, trace := range set.Traces {
			p := trace.Profile(0, Window{})
			if sum := p.TokensByRole[System] + p.TokensByRole[User] + p.TokensByRole[Assistant]; sum != p.InputTokens {
				t.Errorf("the messages hold %d of %d tokens", sum, p.InputTokens)
			}
		}
	})
}
