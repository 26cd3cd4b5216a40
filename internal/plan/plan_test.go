package plan

import (
	"bytes"
	"strings"
	"testing"

	"infersweep/internal/catalog"
)

func TestRowsPrintInUpstreamsShapes(t *testing.T) {
	rows, _ := FullSweep(load(t, master), Sweep{})
	const common = `"image":"engine:1","model":"zoo/Otter","model-prefix":"otter","spec-decoding":"none",`
	const split = common + `"precision":"fp4","framework":"dynamo-vllm","runner":"cluster:z1-east","disagg":true,"kv-p2p-transfer":"wire",`
	const ones = `"pp":1,"dcp-size":1,"pcp-size":1,`
	const lengths = `"isl":8192,"osl":1024,"max-model-len":9472,"exp-name":"otter_8k1k","run-eval":false,`
	expectJSON(t, rows[0], `{`+common+ones+lengths+`"precision":"fp8","framework":"vllm","runner":"z1","tp":4,"ep":4,"dp-attn":false,"disagg":false,"conc":6}`)
	expectJSON(t, rows[6], `{`+split+lengths+`"conc":[64,16],
		"prefill":{`+ones+`"num-worker":1,"tp":4,"ep":1,"dp-attn":false,"additional-settings":["CONFIG_FILE=recipes/a.yaml"]},
		"decode":{`+ones+`"num-worker":1,"tp":8,"ep":1,"dp-attn":false,"additional-settings":null}}`)
	expectJSON(t, rows[7], `{`+split+`"conc":[32],"exp-name":"otter_p1x16ep16dpa_d2x8_conc32_kvdram-shelf","scenario-type":"agentic-coding",
		"duration":3600,"kv-offloading":"dram","kv-offload-backend":{"name":"shelf"},"total-cpu-dram-gb":1234,
		"prefill":{`+ones+`"num-worker":1,"tp":16,"ep":16,"dp-attn":true},"decode":{`+ones+`"num-worker":2,"tp":8,"ep":1,"dp-attn":false}}`)
	if r := rows[6]; r.Key != "otter-split" || r.Pos.Line != 38 || r.Recipe() != "recipes/a.yaml" || r.GPUs() != 12 {
		t.Errorf("the row is of %s at %v, with recipe %q and %d GPUs", r.Key, r.Pos, r.Recipe(), r.GPUs())
	}
}

func TestFullSweep(t *testing.T) {
	for _, c := range []struct {
		sweep      Sweep
		want, text string
	}{
		{Sweep{}, "6 12 24 48 96 100 64x16 32 8", ""},
		{Sweep{Step: 4, SingleNode: true}, "6 24 96 100", ""},
		{Sweep{MinConc: 20, MaxConc: 50}, "20 40 50 50 32", "puts 2 rows at a concurrency"},
		{Sweep{MaxConc: 4}, "4 4", "--max-conc 4"},
		{Sweep{MinConc: 101}, "", ""},
		{Sweep{MaxTP: 2}, "64x16 32 8", ""},
		{Sweep{KeyPrefixes: []string{"otter-sp"}, Precisions: []string{"fp4"}}, "64x16 32 8", ""},
		{Sweep{RunnerTypes: []string{"z2"}}, "error", `did you mean "z1"?`},
		{Sweep{Filter: Filter{SeqLens: []string{"1k1k"}}}, "32 8", "does not filter agentic rows"},
		{Sweep{Filter: Filter{RunnerNode: "z1-", Trim: true}}, "6 6 16 8", ""},
		{Sweep{Filter: Filter{Evals: WithEvals}}, "6 12 24 48 96+ 100+ 64x16+64 32 8", ""},
		{Sweep{Filter: Filter{Evals: WithEvals, Trim: true}}, "6+ 16+16 8", ""},
		{Sweep{Filter: Filter{Evals: EvalsOnly}}, "96! 100! 64x16!64 32!32", ""},
		{Sweep{Filter: Filter{Evals: AllEvals}}, "6! 12! 24! 48! 96! 100! 16x64! 8x32!32", ""},
		{Sweep{Filter: Filter{Evals: Smoke}}, "6 16 8 96! 64!64 32!32", ""},
	} {
		rows, findings := FullSweep(load(t, master), c.sweep)
		expect(t, rows, findings, c.want, c.text)
	}
}

func TestTestConfig(t *testing.T) {
	for _, c := range []struct {
		keys       string
		filter     Filter
		want, text string
	}{
		{"otter-split otter-*", Filter{}, "64x16 32 8 6 12 24 48 96 100", ""},
		{"*-s[!i]?it", Filter{Scenarios: []string{catalog.AgenticCoding}}, "32 8", ""},
		{"*", Filter{Conc: []int{16, 12, 7}}, "12 16", "no selected point has concurrency 7"},
		{"otter-single", Filter{RunnerNode: "z1", Conc: []int{6}}, "6 6 6", ""},
		{"otter-split", Filter{ExpNames: []string{"otter_8k1k"}}, "64x16", ""},
		{"otter-single", Filter{ExpNames: []string{"otter_8k1k"}}, "error", "6 rows have"},
		{"otter-singel", Filter{}, "error", `did you mean "otter-single"?`},
		{"[z-a]* ([*", Filter{}, "error", "no config matches (["},
	} {
		rows, findings := TestConfig(load(t, master), strings.Fields(c.keys), c.filter)
		expect(t, rows, findings, c.want, c.text)
	}
}

func TestFaultsThatOnlyPlanningShows(t *testing.T) {
	const point = "      - {tp: 4, ep: 4, conc-start: 6, conc-end: 100}\n"
	for _, c := range [][4]string{
		{"tp: 16,", "tp: 12,", "error", "must divide, or be a multiple of, the 8"},
		{"runner: cluster:z1-east", "runner: cluster:z1-west", "error", "needs available-cpu-dram-mib"},
		{point, point + "      - {tp: 4, ep: 4, conc-list: [12]}\n", "6 12 24 48 96 100 12 64x16 32 8", "concurrency 12 repeats a row"},
	} {
		rows, findings := FullSweep(load(t, strings.Replace(master, c[0], c[1], 1)), Sweep{})
		expect(t, rows, findings, c[2], c[3])
	}
}

func TestReadRowsTakesBothFormsBack(t *testing.T) {
	cat := load(t, master)
	rows, _ := FullSweep(cat, Sweep{Filter: Filter{Evals: Smoke, RunnerNode: "east"}})
	for _, printed := range []any{Printable(rows), Arrange(rows, Metadata{}, &Mode{Canary: true}, cat.Stage).Printable()} {
		read, err := ReadRows("p.json", bytes.NewReader(append([]byte("\ufeff"), marshal(printed)...)))
		if err != nil {
			t.Fatal(err)
		}
		Identify(cat, read)
		if brief(read) != brief(rows) || read[0].Key != "otter-single" || read[5].Key != "otter-split" || read[1].Recipe() != "recipes/a.yaml" {
			t.Errorf("read %s, the first of %q", brief(read), read[0].Key)
		}
	}
	for text, want := range map[string]string{
		"[\n{": "line 2", "{}": "neither a list", `[{"tp": "8"}]`: "string is not valid for tp", `[{"model": "m"}]`: "row 1 lacks a valid framework",
	} {
		if _, err := ReadRows("p.json", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}

func TestCanonicalJSONIsPythons(t *testing.T) {
	got := canonical(nil, map[string]any{"b": []any{1.0, 0.8, 1e-5, 1e16, 7, nil, []any{}}, "a": "<é\n😀/\x7f\">", "B": true})
	if want := `{"B":true,"a":"<\u00e9\n\ud83d\ude00/\u007f\">","b":[1.0,0.8,1e-05,1e+16,7,null,[]]}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestPriority(t *testing.T) {
	cat := load(t, master, PolicyFile, `version: 1
base-score: 1.0
adjustments:
  event: {push: 2}
  multi-node: 1.25
  agentic: 0.0005
  precision: {fp4: 0.75}
  framework-prefix: {dynamo: 0.5, dynamo-vllm: 9}
labels:
  skip-queue: {name: hurry}
  checklist-complete: {names: [ticked], adjustment: 0.25}
  patchwork: {names: [patched], score: 0, waived-by: [waived]}
`)
	policy, findings := ReadPolicy(cat.FS)
	if findings != nil {
		t.Fatal(findings)
	}
	for want, occasion := range map[string]Occasion{
		"3.501": {}, // exactly 3.5005, which a float would round down
		"5.501": {Event: "push"},
		"0.000": {Labels: []string{"patched", "ticked"}},
		"3.751": {Labels: []string{"patched", "ticked", "waived", "hurry"}, PR: 7},
		"1.750": {Criteria: []string{"fp4"}},
	} {
		rows, _ := FullSweep(cat, Sweep{})
		if policy.Annotate(rows, occasion); rows[7].Priority != want || rows[7].SkipQueuePR != occasion.PR {
			t.Errorf("%+v scores %s, want %s", occasion, rows[7].Priority, want)
		}
	}
}

func TestLabels(t *testing.T) {
	for labels, want := range map[string]Mode{
		"docs":                           {},
		"sweep-enabled":                  {Starts: true, Trim: true},
		"full-sweep-fail-fast all-evals": {Starts: true, Canary: true, FailFast: true, AllEvals: true, Reusable: true},
		"agentx-fast full-sweep-enabled": {Starts: true, Canary: true, AgenticFast: true},
	} {
		if got, err := (Occasion{Labels: strings.Fields(labels)}).Mode(); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", labels, got, err)
		}
	}
	if _, err := (Occasion{Labels: []string{"sweep-enabled", "full-sweep-enabled"}}).Mode(); err == nil {
		t.Error("two primary labels pass")
	}
}

func TestCanaryFallsBackToAnyThroughputRow(t *testing.T) {
	rows, _ := FullSweep(load(t, master), Sweep{})
	for from, want := range map[int]string{0: "6", 3: "48", 6: "8"} {
		if got := brief(rows[from:][Canary(rows[from:], catalog.StageClassic):][:1]); got != want {
			t.Errorf("of %s the canary is %s", brief(rows[from:]), got)
		}
	}
	if got := Canary([]Row{{Eval: Eval{EvalOnly: true}}}, catalog.StageClassic); got != -1 {
		t.Errorf("an eval is the canary: %d", got)
	}
}

func TestTable(t *testing.T) {
	rows, _ := FullSweep(load(t, master), Sweep{Filter: Filter{Evals: WithEvals}})
	var out strings.Builder
	if err := WriteTable(&out, rows); err != nil {
		t.Fatal(err)
	}
	want := `CONFIG              RUNNER           LOADS         JOBS  POINTS  EVALS  SERVERS  GPUS PER SERVER
otter-single        z1               8k1k          6     6       2      1        4
otter-split         cluster:z1-east  8k1k,agentic  3     4       1      2        12-32
total of 2 configs                                 9     10      3      3        4-32
`
	if out.String() != want {
		t.Errorf("got:\n%s", out.String())
	}
}
