package deploy

import (
	"path"
	"testing"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/golden"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
)

func singleNode(tp int) plan.Row {
	return plan.Row{
		Key: "lynx-z9", Pos: diag.Pos{File: "m.yaml", Line: 7}, ExpName: "lynx_1k1k", Runner: "cluster:z9-east",
		Image: "acme/engine:1", Model: "acme/lynx", ModelPrefix: "lynx", Precision: "fp8", Framework: "mine", SpecDecoding: "none",
		SRTRecipe: "r.yaml", Parallelism: catalog.Parallelism{TP: tp, PP: 1, DCPSize: 1, PCPSize: 1, EP: 1}, Conc: []int{4}, ISL: 1024, OSL: 1024,
	}
}

func multiNode(settings ...string) plan.Row {
	row := singleNode(4)
	row.Prefill = &catalog.Worker{NumWorker: 1, Parallelism: row.Parallelism, Settings: settings}
	row.Decode = &catalog.Worker{NumWorker: 1, Parallelism: row.Parallelism}
	row.SRTRecipe, row.Parallelism, row.Disagg, row.Conc = "", catalog.Parallelism{}, true, []int{4, 8}
	return row
}

func TestTheEntrySuppliesWhatAMinimalRecipeLeavesOut(t *testing.T) {
	tree, row := files("r.yaml", "{schema: 2, engine: llama.cpp, roles: {agg: }}"), singleNode(2)
	row.Model = "models/lynx.gguf"
	d, err := ForPoint(tree, row, 1, Options{})
	must(t, err)
	bound, err := d.Bind(Site{Root: "/project"})
	must(t, err)
	expect(t, []any{bound.Commands[0].Argv, d.Image, d.GPUs(), d.GPUsPerNode, d.Benchmark.PromptsMult, d.Benchmark.ChatTemplate},
		"--model /project/models/lynx.gguf", "acme/engine:1 2 2 10 false")
	other, err := ForPoint(tree, row, 64, Options{})
	must(t, err)
	if other.Identity() != d.Identity() {
		t.Error("two concurrencies of one recipe must share a server")
	}
}

func TestSettingsAndFurtherRoots(t *testing.T) {
	outside := files("recipes/a.yaml", `{model: {path: lynx-alias, container: other/engine:0}, setup_script: s.sh,
		resources: {prefill_nodes: 1, decode_nodes: 2}, benchmark: {type: sa-bench, concurrencies: 2x4}}`, "configs/s.sh", "true")
	row := multiNode("CONFIG_FILE=recipes/a.yaml", "SLURM_PARTITION=fast", "EXTRA=a=b")
	_, err := ForPoint(files(recipe.MultiNodeDir+"/aa.yaml", ""), row, 8, Options{})
	expect(t, err, "m.yaml:7: error: lynx-z9: there is no recipe recipes/a.yaml; the nearest is aa.yaml")

	options := Options{}
	options.Roots = append(options.Roots, outside)
	d, err := ForPoint(files(), row, 8, options)
	must(t, err)
	expect(t, describe(t, d), "EXTRA=a=b", "--model-path /model --served-model-name lynx-alias", "!CONFIG_FILE")
	expect(t, []any{d.Slurm.Partition, d.Configs, d.Model, d.Image, d.Benchmark.ChatTemplate}, "fast {1 configs} {alias lynx-alias acme/lynx} acme/engine:1 true")
	expect(t, d.Notes, "not the recipe's other/engine:0", "not the recipe's [2 4]", "uses 12 GPUs")
}

func TestAcceptanceIsForcedForAgenticThroughputAndNeverForEvals(t *testing.T) {
	const curve = "lynx: {thinking_on: {3: 2.78}, thinking_off: {3: 3}}"
	for engine, c := range map[string]struct{ role, forced string }{
		"vllm": {`args: {speculative-config: '{"method":"mtp","num_speculative_tokens":3,"rejection_sample_method":"synthetic","synthetic_acceptance_length":1.11}'}`,
			`"rejection_sample_method":"synthetic","synthetic_acceptance_length":2.78}`},
		"sglang": {"args: {speculative-algorithm: EAGLE, speculative-num-steps: 3}, env: {SGLANG_SIMULATE_ACC_LEN: '1.11'}",
			"SGLANG_SIMULATE_ACC_LEN=2.78 SGLANG_SIMULATE_ACC_METHOD=match-expected SGLANG_SIMULATE_ACC_TOKEN_MODE=real-draft-token"},
		"trtllm":     {"args: {speculative_config: {decoding_type: MTP, max_draft_len: 3}}, env: {" + trtllmAccepted + ": '0.11'}", trtllmAccepted + "=1.78"},
		"atom":       {"args: {method: mtp, num-speculative-tokens: 3, spec-decode-acceptance-length: 1.11}", "--spec-decode-acceptance-length 2.78"},
		"tokenspeed": {"args: {speculative-algorithm: MTP, speculative-num-steps: 3, synthetic-acceptance-length: 1.11}", "--synthetic-acceptance-length 2.78"},
	} {
		t.Run(engine, func(t *testing.T) {
			tree := files("r.yaml", "{schema: 2, engine: "+engine+", roles: {agg: {"+c.role+"}}}", golden.Dir+"/lynx_mtp.yaml", curve)
			row := singleNode(1)
			row.ScenarioType, row.SpecDecoding = catalog.AgenticCoding, "mtp"
			for _, want := range []struct {
				options Options
				length  float64
				text    []string
			}{
				{Options{}, 2.78, []string{c.forced, "!.11"}},
				{Options{Thinking: "thinking_off"}, 3, nil},
				{Options{Eval: true}, 0, []string{"!.11", "!synthetic", "!SIMULATE", "!FORCE", "!acceptance"}},
			} {
				d, err := ForPoint(tree, row, 4, want.options)
				must(t, err)
				if expect(t, describe(t, d), want.text...); d.AcceptanceLength != want.length {
					t.Errorf("%+v: length %v", want.options, d.AcceptanceLength)
				}
			}
			tree[golden.Dir+"/lynx_mtp.yaml"].Data = []byte("lynx: {thinking_on: {2: 2.2, 4: 3.1}}")
			_, err := ForPoint(tree, row, 4, Options{})
			expect(t, err, "no valid acceptance length for thinking_on at draft length 3")
		})
	}
}

func TestASettingStatesTheAcceptanceLength(t *testing.T) {
	tree := files("r.yaml", "{resources: {prefill_nodes: 1, decode_nodes: 1}, backend: {sglang_config: {decode: {speculative-algorithm: EAGLE}}}}")
	d, err := ForPoint(tree, multiNode("CONFIG_FILE=r.yaml", "SYNTHETIC_ACCEPTANCE=true", "SYNTHETIC_ACCEPTANCE_LENGTH=2.5"), 4, Options{})
	must(t, err)
	for _, p := range d.Processes {
		if forced := p.Env[sglangLength] == "2.5"; forced != (p.Role == Decode) {
			t.Errorf("%s: %v", p.Name, p.Env)
		}
	}
}

func TestIdentitiesSelectTheMostSpecificCurve(t *testing.T) {
	const dir = "infx/" + golden.Dir
	length := func(identities, config string) any {
		tree := files(dir+"/identities.yaml", identities,
			dir+"/big-lynx__plain.yaml", "{source_run: somewhere, lynx: {thinking_on: {2: 2.1}}}", dir+"/big-lynx__block.yaml", "lynx: {thinking_on: {2: 2.2}}",
			"r.yaml", "{schema: 2, engine: vllm, roles: {agg: {args: {speculative-config: {method: mtp, num_speculative_tokens: 2"+config+"}}}}}")
		row := singleNode(1)
		row.ScenarioType, row.SpecDecoding = catalog.AgenticCoding, "mtp"
		d, err := ForPoint(tree, row, 4, Options{})
		if err != nil {
			return err
		}
		return d.AcceptanceLength
	}
	const plain = "big-lynx__plain: {select: {model_prefixes: [lynx], method: mtp}, collection: {}}\n"
	const block = "big-lynx__block: {select: {model_prefixes: [lynx], method: mtp, verify: block}}\n"
	expect(t, length(plain+block, ""), "2.1")
	expect(t, length(plain+block, ", rejection_sample_method: block"), "2.2")
	expect(t, length(block, ""), "selects 0 curves")
	expect(t, length(plain+"twin: {select: {model_prefixes: [lynx], method: mtp}}", ""), "selects 2 curves")
}

func TestCountsThatARecipeLeavesOutAreTheEntrys(t *testing.T) {
	row := multiNode("CONFIG_FILE=r.yaml")
	row.Decode.NumWorker = 3
	d, err := ForPoint(files("r.yaml", "{schema: 2, engine: sim, roles: {prefill: {workers: 2}, decode: }}"), row, 4, Options{GPUsPerNode: 8})
	must(t, err)
	if d.Nodes != 3 || d.WorkersOf(Prefill).GPUs() != 2 || d.WorkersOf(Decode).GPUs() != 12 {
		t.Errorf("%d nodes, %+v", d.Nodes, d.Workers)
	}
	_, err = ForPoint(files("r.yaml", "{schema: 2, engine: vllm, roles: {agg: {args: {tp: 8}}}}"), singleNode(8), 4, Options{GPUsPerNode: 4})
	expect(t, err, "m.yaml:7", "needs 8 GPUs, and a node has 4")
}

func TestCurveNames(t *testing.T) {
	for want, c := range map[string]struct {
		prefix string
		spec   recipe.Speculation
	}{
		"lynx_mtp":             {"lynx", recipe.Speculation{Method: "nextn"}},
		"minimaxm3_eagle3_gqa": {"minimaxm3", recipe.Speculation{Method: "eagle", DraftModel: "acme/draft-GQA"}},
		"dsv4-pro-0813-dspark": {"dsv4", recipe.Speculation{Method: "dspark"}},
	} {
		if got := curveName(c.prefix, &c.spec); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestReferencesTakeThePointsMemoryAndTheClustersFabric(t *testing.T) {
	tree := files("r.yaml", `{schema: 2, engine: command, roles: {agg: {engine: {type: command, command: [x, '{port}']},
		args: {size: '@dram.per-gpu-gb', json: '{"bytes":"@dram.total-bytes"}'}, env: {NIC: '@fabric.nics'}}}}`)
	runners, findings := catalog.ParseRunners("runners.yaml", []byte(`{labels: {'cluster:z9-east': [z9_0]}, clusters: {z9-east: {gpus-per-node: 8, arch: x86_64,
		scheduler: slurm, slurm: {partition: p, exclusive: true, srt-slurm: {network-interface: '', fabric: {nics: [n0, n1]}}}}}}`))
	must(t, findings.Err())
	row := singleNode(2)
	options := Options{}.On(&runners, row.Runner)
	_, err := ForPoint(tree, row, 4, options)
	expect(t, err, `r.yaml:2: error: "@dram.per-gpu-gb"`)
	row.TotalCPUDRAMGB = new(101)
	d, err := ForPoint(tree, row, 4, options)
	must(t, err)
	expect(t, []any{d.GPUsPerNode, describe(t, d)}, "[8 ", `--size 50 --json {"bytes":101000000000}`, "NIC=n0,n1")
}

func TestAPointWithoutARecipeRunsItsScript(t *testing.T) {
	const script = "benchmarks/single_node/fixed_seq_len/lynx_fp8_z9.sh"
	row := singleNode(4)
	row.SRTRecipe, row.Fingerprint = "", "0123456789abcdef0123"
	_, err := ForPoint(files(), row, 16, Options{})
	expect(t, err, "m.yaml:7", "lynx_fp8_z9_mine.sh or "+script)

	tree := files(script, "source ../../lib.sh", "benchmarks/lib.sh", "one", "benchmarks/multi_node/lynx_fp8_z9_mine-disagg.sh", "sbatch")
	d, err := ForPoint(tree, row, 16, Options{})
	must(t, err)
	const stem = "lynx_1k1k_fp8_mine_tp4-pp1-dcp1-pcp1-ep1-dpafalse_disagg-false_spec-none_conc16_z9-east_recipe-0123456789abcdef"
	expect(t, describe(t, d), "[0 1 2 3]: bash "+script, " CONC=16 ", " GPU_COUNT=4 ", " PORT=8888 ", "RESULT_DIR=/workspace/results", "RESULT_FILENAME="+stem+" ")
	if d.Script.Result != stem+".json" || d.Script.Submits || len(d.Sources) != 2 {
		t.Errorf("%+v, %v", d.Script, d.Sources)
	}

	d, err = ForPoint(tree, multiNode("PREFILL_NODES=2"), 0, Options{})
	must(t, err)
	expect(t, describe(t, d), "CONC_LIST=4 8 ", "PREFILL_NODES=2", "DECODE_NUM_WORKERS=1", "IS_MULTINODE=true")
	result := "lynx_1k1k_fp8_mine_prefill-tp4-pp1-dcp1-pcp1-ep1-dpfalse-nw1_decode-tp4-pp1-dcp1-pcp1-ep1-dpfalse-nw1_disagg-true_spec-none_conc4x8_z9-east_c4.json"
	if matched, _ := path.Match(d.Script.Result, result); !matched || !d.Script.Submits || d.GPUs() != 8 {
		t.Errorf("%+v", d.Script)
	}
}
