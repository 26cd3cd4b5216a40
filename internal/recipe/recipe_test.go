package recipe

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/diag"
)

func parse(t *testing.T, text string) *File {
	t.Helper()
	f, findings := Parse("r.yaml", []byte(text))
	if findings.Err() != nil {
		t.Fatal(findings)
	}
	return f
}

// only decodes the one variant that a selector picks.
func only(t *testing.T, f *File, selector string) (*Recipe, diag.List) {
	t.Helper()
	variants, findings := f.Select(selector)
	if len(variants) != 1 {
		t.Fatalf("%d variants; %v", len(variants), findings)
	}
	return variants[0].Recipe()
}

func contains(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in:\n%v", part, got)
		}
	}
}

const bundle = `schema: 2
base:
  name: lynx
  engine: {type: vllm, connector: null}
  roles:
    agg:
      args: {tensor-parallel-size: 2, enforce-eager: true, sizes: [1, 2]}
zip_override_wide:
  roles:
    agg:
      args:
        tensor-parallel-size: [4, 8]
        sizes: [[3]]
        max-num-seqs: 7
override_graphs:
  roles: {agg: {args: {enforce-eager: null}}}
override_alone:
  name: solo
`

func TestSelectorsPickVariantsInOrder(t *testing.T) {
	f := parse(t, bundle)
	for selector, want := range map[string]string{
		"":                     "override_alone=solo override_graphs=lynx_graphs zip_override_wide[0]=lynx_wide_0 zip_override_wide[1]=lynx_wide_1",
		"base":                 "base=lynx",
		"override_graphs":      "override_graphs=lynx_graphs",
		"zip_override_wide[1]": "zip_override_wide[1]=lynx_wide_1",
		"*_wid?":               "zip_override_wide[0]=lynx_wide_0 zip_override_wide[1]=lynx_wide_1",
		"override_grafs":       `r.yaml:1: error: no variant matches "override_grafs"; did you mean "override_graphs"? [recipe-selector]`,
		"zip_override_wide[2]": "r.yaml:8: error: zip_override_wide has no item [2]; valid: [0] to [1] [recipe-selector]",
	} {
		variants, findings := f.Select(selector)
		var names []string
		for _, v := range variants {
			names = append(names, v.Selector+"="+v.Node.Get("name").Text)
		}
		if got := strings.Join(names, " ") + findings.Error(); got != want {
			t.Errorf("%q gives %s", selector, got)
		}
	}
	_, findings := parse(t, "schema: 2").Select("base")
	contains(t, findings, "has no base")
}

func TestVariantsMergeAndKeepPositions(t *testing.T) {
	f := parse(t, bundle)
	r, findings := only(t, f, "zip_override_wide[1]")
	args := r.Roles.Agg.Args
	if findings != nil || r.Roles.Agg.GPUs != 8 || args.Int("max-num-seqs") != 7 || !args.Bool("enforce-eager") || len(args.Find("sizes").Value.Items) != 1 {
		t.Errorf("%+v; %v", r.Roles.Agg, findings)
	}
	if own, inherited := args.Find("tensor-parallel-size").Pos.Line, args.Find("enforce-eager").Pos.Line; own != 12 || inherited != 7 {
		t.Errorf("lines %d and %d", own, inherited)
	}
	if r, _ = only(t, f, "override_graphs"); r.Roles.Agg.Args.Bool("enforce-eager") || r.Engine.Connector == nil {
		t.Error("a variant's null deletes, and the base's null stays")
	}
	if r, _ = only(t, f, "base"); !r.Roles.Agg.Args.Bool("enforce-eager") || r.Roles.Agg.GPUs != 2 {
		t.Error("a variant changed the base")
	}
}

func TestZipAxesMustAgree(t *testing.T) {
	for group, want := range map[string]string{
		"{a: 1}":                         "holds no list",
		"{a: [], b: [1]}":                "a in zip_override_x is empty",
		"{a: [1, 2], b: {c: [1, 2, 3]}}": "a has 2 items, but c on line 2 has 3",
	} {
		_, findings := parse(t, "base: {}\nzip_override_x: "+group).Select("")
		contains(t, findings, want)
	}
}

func TestBothSchemasEndAlike(t *testing.T) {
	describe := func(text string) string {
		r, findings := only(t, parse(t, text), "")
		got := fmt.Append(nil, findings, r.Engine.Type, r.Dynamo.From.Rev, r.Benchmark.Placement, r.Benchmark.Concurrencies, r.Benchmark.Rate)
		for _, role := range r.Roles.All() {
			value, _ := role.Env.Get("A")
			got = fmt.Append(got, " ", role.Name, role.Nodes.Count, role.Workers, role.GPUs, role.Parallelism().TP(), value, role.KVEvents.Value(), role.At("workers").Line)
		}
		return string(got)
	}
	one := describe(`resources: {gpus_per_node: 8, prefill_nodes: 1, prefill_workers: 2,
  decode_nodes: 2, decode_workers: 1}
backend: {sglang_config: {decode: {tp_size: 16}}, prefill_environment: {A: y}, kv_events_config: {prefill: true}}
dynamo: {hash: abc}
benchmark: {concurrencies: 4x8, req_rate: inf, client_placement: last_decode}`)
	two := describe(`roles: {prefill: {nodes: 1, workers: 2, env: {A: y}, kv_events: true},
  decode: {nodes: 2, workers: 1, args: {tp-size: 16}}}
schema: 2
engine: sglang
resources: {gpus_per_node: 8}
dynamo: {source: {rev: abc}}
benchmark: {concurrencies: [4, 8], placement: {node: last_decode}}`)
	if one != two {
		t.Errorf("schema 1: %s\nschema 2: %s", one, two)
	}
	contains(t, one, "prefill1 2 4 1y", "decode2 1 16 16")
}

func TestFaultsNameTheirPlaceAndLeaveTheRestUsable(t *testing.T) {
	r, findings := only(t, parse(t, "schema: 2\nengine: vllm\nroles:\n  agg:\n    gpus: 2\n    wokers: 1\n"), "")
	contains(t, findings, `r.yaml:6: error: unknown field "wokers"; did you mean "workers"?`)
	if r.Roles.Agg.GPUs != 2 {
		t.Errorf("%+v", r.Roles.Agg)
	}
	for text, want := range map[string]string{
		"{engine: sim, roles: {agg: }}":                                    `"schema" is missing`,
		"{schema: 3, engine: sim, roles: {agg: }}":                         "schema must be 1 or 2",
		"{schema: 2, engine: vlm, roles: {agg: }}":                         `did you mean "vllm"?`,
		"{schema: 2, roles: {agg: }}":                                      "has no engine",
		"{schema: 2, engine: sim, roles: {prefill: }}":                     "both prefill and decode",
		"{schema: 2, engine: sim, roles: {agg: {workers: 9999999}}}":       "at most 4096",
		"{schema: 2, engine: sim, roles: {agg: {nodes: colocate}}}":        "only decode",
		"{schema: 2, engine: sim, roles: {agg: {args: [--x]}}}":            "a map of settings",
		"{resources: {}, backend: {vllm_config: {}}}":                      "not read by the engine sglang",
		"{resources: {}, benchmark: {concurrencies: 4xx8, req_rate: -1}}":  "positive integers",
		"{resources: {}, benchmark: {concurrencies: 4x8, req_rate: soon}}": "positive number or inf",
	} {
		_, findings := only(t, parse(t, text), "")
		contains(t, findings, want)
	}
	if f, findings := Parse("r.yaml", []byte("name: a\nname: b\n")); f == nil || len(findings) != 1 || findings.Err() != nil {
		t.Errorf("a repeated key must only warn: %v", findings)
	}
}

func TestEnginesParallelismAndSpeculation(t *testing.T) {
	for role, want := range map[string]string{
		`vllm, args: {tensor-parallel-size: 2, data_parallel_size: 4, enable-expert-parallel: true, speculative-config: '{"method":"MTP","num_speculative_tokens":3}'}`: "8 8 true 8 mtp 3",
		"sglang, args: {tp-size: 8, dp-size: 8, enable-dp-attention: true, ep-size: 4, speculative-algorithm: EAGLE, speculative-num-steps: 2}":                         "8 4 true 8 eagle 2",
		"sglang, args: {tp-size: 2, dp-size: 2, speculative-algorithm: DFLASH, speculative-num-draft-tokens: 8}":                                                        "4 1 false 4 dflash 7",
		"trtllm, args: {tensor_parallel_size: 4, pipeline_parallel_size: 2, speculative_config: {decoding_type: MTP, max_draft_len: 1}}":                                "4 1 false 8 mtp 1",
		"llama.cpp, args: {spec-type: none}": "1 1 false 1",
	} {
		r, findings := only(t, parse(t, "{schema: 2, roles: {agg: {engine: "+role+"}}}"), "")
		p := r.Roles.Agg.Parallelism()
		got := fmt.Sprint(p.TP(), p.EP(), p.DPAttention, r.Roles.Agg.GPUs)
		if s := r.Roles.Agg.Speculation(); s != nil {
			got += fmt.Sprintf(" %s %d", s.Method, s.DraftLength)
		}
		if got != want || findings != nil {
			t.Errorf("%s gives %s; %v", role, got, findings)
		}
	}
}

func TestChooseFindsTheOneVariantThatAgrees(t *testing.T) {
	f := parse(t, `base: {schema: 2, engine: vllm, roles: {agg: {args: {tensor-parallel-size: 2}}}}
zip_override_small: {benchmark: {env: {CONC: ['1', '2']}}}
override_wide: {roles: {agg: {args: {tensor-parallel-size: 4}}}}
override_draft: {roles: {agg: {args: {speculative-config: {method: mtp}}}}}
override_draft_too: {benchmark: {env: {SPEC_DECODING: mtp}}}`)
	for point, want := range map[Point]string{
		{Framework: "vllm", TP: 2, Conc: 2}:                      "zip_override_small[1] 2",
		{Framework: "vllm", TP: 4, Conc: 9}:                      "override_wide 4",
		{Framework: "vllm", TP: 2, Conc: 3}:                      "zip_override_small[0]: CONC is 1 in the recipe and 3 in the point",
		{Framework: "vllm", TP: 4, EP: 4}:                        "override_wide: expert parallelism is false in the recipe and true",
		{Framework: "trt", TP: 4}:                                "the engine is vllm in the recipe and trtllm in the point, whose master entry has framework: trt",
		{Framework: "vllm", TP: 2, Conc: 2, SpecDecoding: "mtp"}: "2 variants agree",
	} {
		r, findings := f.Choose("", point)
		got := findings.Error()
		if r != nil {
			got = fmt.Sprint(r.Variant.Selector, " ", r.Resources.GPUsPerNode)
		}
		contains(t, got, want)
	}
	flat := parse(t, "{schema: 2, engine: llama.cpp, roles: {agg: }, benchmark: {env: {CONC: '1'}}}")
	if r, findings := flat.Choose("", Point{Framework: "mine", TP: 8, Conc: 64}); r == nil || r.Roles.Agg.GPUs != 8 || r.Roles.Agg.Nodes.Count != 1 {
		t.Errorf("a recipe without variants serves any concurrency, on the point's GPUs: %v", findings)
	}
}

func TestFragmentsLieOverTheSharedBlock(t *testing.T) {
	tree := fstest.MapFS{sharedDir + "/agentic.yaml": {Data: []byte("{setup_script: a.sh, benchmark: {type: custom, command: go}}")}}
	f, _ := parse(t, "{base: {schema: 2, engine: sim, roles: {agg: }, benchmark: {command: own}}, override_x: {setup_script: null}}").WithShared(tree, true, false)
	if r, _ := only(t, f, ""); r.Benchmark.Type != "custom" || r.Benchmark.Command != "own" || r.SetupScript != "" {
		t.Errorf("%+v", r.Node.Value())
	}
	whole := parse(t, "{schema: 2, model: {path: m}}")
	if f, _ := whole.WithShared(tree, true, false); f != whole {
		t.Error("a recipe with a model is no fragment")
	}
}

func TestReferencesResolveByPathOnly(t *testing.T) {
	own := fstest.MapFS{MultiNodeDir + "/a/x.yaml": {}, "moved/y.yaml": {}}
	other := fstest.MapFS{"recipes/a/x.yaml": {}, "recipes/b/z.yaml": {}}
	for reference, want := range map[string]string{
		"recipes/a/x.yaml": MultiNodeDir + "/a/x.yaml", "recipes/b/z.yaml": "recipes/b/z.yaml",
		"recipes/old/y.yaml": "moved/y.yaml", "recipes/b/x.yaml": "", "../moved/y.yaml": "",
	} {
		if _, got := Locate([]fs.FS{own, other}, Candidates(reference, []Rename{{"recipes/old/", "moved"}})); got != want {
			t.Errorf("%s is at %q, want %q", reference, got, want)
		}
	}
}

func TestScriptCandidates(t *testing.T) {
	for key, want := range map[ScriptKey][]string{
		{Framework: "vllm", MTP: true}:       {"single_node/fixed_seq_len/m_fp8_z9_vllm_mtp.sh", "single_node/fixed_seq_len/m_fp8_z9_mtp.sh"},
		{Framework: "trt", Agentic: true}:    {"single_node/agentic/m_fp8_z9_trt.sh"},
		{Framework: "atom", Multinode: true}: {"multi_node/m_fp8_z9_atom.sh", "multi_node/m_fp8_z9_atom-disagg.sh"},
	} {
		key.ModelPrefix, key.Precision, key.SKU = "m", "fp8", SKU("cluster:z9-east_01")
		if got := key.Candidates(); !slices.EqualFunc(got, want, func(a, b string) bool { return a == "benchmarks/"+b }) {
			t.Errorf("%+v gives %v", key, got)
		}
	}
}
