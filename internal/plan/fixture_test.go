package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
)

const runners = `labels:
  z1: [z1-east_0, z1-west_0]
  cluster:z1-east: [z1-east_0]
hardware:
  cluster:z1-east: {available-cpu-dram-mib: 1_471_356, gpus-per-node: 8}
`

const master = `otter-single:
  image: engine:1
  model: zoo/Otter
  model-prefix: otter
  precision: fp8
  framework: vllm
  runner: z1
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - {tp: 4, ep: 4, conc-start: 6, conc-end: 100}
otter-split:
  image: engine:1
  model: zoo/Otter
  model-prefix: otter
  precision: fp4
  framework: dynamo-vllm
  runner: cluster:z1-east
  multinode: true
  disagg: true
  kv-p2p-transfer: wire
  scenarios:
    agentic-coding:
    - dram-utilization: 0.80
      search-space:
      - conc-list: [32, 8]
        kv-offloading: dram
        kv-offload-backend: {name: shelf}
        prefill: {num-worker: 1, tp: 16, ep: 16, dp-attn: true}
        decode: {num-worker: 2, tp: 8, ep: 1, dp-attn: false}
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [64, 16]
        prefill: {num-worker: 1, tp: 4, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=recipes/a.yaml]}
        decode: {num-worker: 1, tp: 8, ep: 1, dp-attn: false, additional-settings: }
`

// load reads a catalog from a master file and further names and texts.
func load(t *testing.T, master string, files ...string) *catalog.Catalog {
	t.Helper()
	fsys := fstest.MapFS{"configs/zoo-master.yaml": {Data: []byte(master)}, catalog.RunnersFile: {Data: []byte(runners)}}
	for i := 0; i < len(files); i += 2 {
		fsys[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	cat, findings := catalog.Load(fsys)
	if findings != nil {
		t.Fatal(findings)
	}
	return cat
}

// brief gives each row's concurrencies; + marks an eval and ! an eval alone.
func brief(rows []Row) string {
	var words []string
	for _, r := range rows {
		word := strings.ReplaceAll(joinInts(r.Conc), ", ", "x")
		if r.EvalOnly {
			word += "!"
		} else if r.RunEval {
			word += "+"
		}
		if r.EvalConc > 0 {
			word += fmt.Sprint(r.EvalConc)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// expect compares a plan with its brief, and looks for text among its findings.
func expect(t *testing.T, rows []Row, findings diag.List, want, text string) {
	t.Helper()
	got := brief(rows)
	if findings.Err() != nil {
		got = "error"
	}
	if got != want || !strings.Contains(findings.Error(), text) || text == "" && findings != nil {
		t.Errorf("got %q, want %q and findings with %q:\n%v", got, want, cmp.Or(text, "nothing"), findings)
	}
}

func expectJSON(t *testing.T, value any, want string) {
	t.Helper()
	var got, wanted any
	if err := cmp.Or(json.Unmarshal(marshal(value), &got), json.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("got %s", marshal(value))
	}
}
