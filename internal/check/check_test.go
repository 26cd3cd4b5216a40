package check

import (
	"maps"
	"strings"
	"testing"
)

const (
	master    = "configs/acme-master.yaml"
	runners   = "configs/runners.yaml"
	log       = "perf-changelog.yaml"
	split     = "benchmarks/multi_node/srt-slurm-recipes/lynx/split.yaml"
	agents    = "benchmarks/multi_node/srt-slurm-recipes/lynx/agents.yaml"
	fixed     = "benchmarks/single_node/fixed_seq_len/lynx_fp8_g100_mtp.sh"
	agenticIn = "benchmarks/single_node/agentic/"
	agentic   = agenticIn + "lynx_fp8_g100_vllm_mtp.sh"

	fixedRow = "{ tp: 8, spec-decoding: mtp, conc-list: [4, 16] }"
)

func entry(key string) edit {
	return edit{log, "", "\n- config-keys: [" + key + "]\n  description: [Again]\n  pr-link: https://git.example/acme/bench/pull/3\n"}
}

type situation struct {
	name  string
	edits []edit
	rules string
}

func TestWholeTree(t *testing.T) {
	clean := readProject(t, "project")
	withEP := edit{master, fixedRow, "{ tp: 8, ep: 8, spec-decoding: mtp, conc-list: [4, 16] }"}
	rowLength := func(length string) edit {
		return edit{master, "override_wide]", "override_wide, SYNTHETIC_ACCEPTANCE=true, SYNTHETIC_ACCEPTANCE_LENGTH=" + length + "]"}
	}
	epAlone := edit{master, "num-worker: 2, tp: 4, ep: 4", "num-worker: 2, tp: 1, ep: 4"}
	for _, s := range []situation{
		{"clean", nil, ""},
		{"a step of exactly 8", []edit{{master, "[4, 16]", "[4, 32]"}}, ""},
		{"a gap that another row fills", []edit{{master, "[4, 16] }", "[4, 64] }\n      - { tp: 4, spec-decoding: mtp, conc-list: [16] }"}}, ""},
		{"ep that the script reads", []edit{withEP, {fixed, "--tp ", `--ep-size "$EP_SIZE" --tp `}}, ""},
		{"ep that a flag implies", []edit{withEP, {fixed, "--tp ", "--moe-a2a-backend deepep --tp "}}, ""},
		{"ep that is only printed", []edit{withEP, {fixed, "--tp ", "--ep-size 1 --tp "}, {fixed, "", "echo $EP_SIZE\n"}}, "parallelism-ignored"},
		{"a fixed-length worker sized by ep", []edit{epAlone}, ""},
		{"an agentic worker sized by ep", []edit{{master, "tp: 8\n          ep: 8\n          dp-attn: false", "tp: 1\n          ep: 8\n          dp-attn: true"}}, "recipe-gpu-mismatch"},
		{"the same GPUs in other workers", []edit{{split, "decode_workers: 2", "decode_workers: 1"}}, "recipe-label-mismatch"},
		{"enroot's spelling of the image", []edit{{split, "lmsysorg/sglang", "docker.io#lmsysorg/sglang"}}, ""},
		{"an alias that the launcher lacks", []edit{{agents, "site-engine", "other-engine"}}, "recipe-image-mismatch"},
		{"a selector that excludes a letter", []edit{{master, "[CONFIG_FILE=recipes/lynx/agents.yaml:override_wide]", `["CONFIG_FILE=recipes/lynx/agents.yaml:override_[!x]ide"]`}}, ""},
		{"concurrencies as a list", []edit{{split, "64x256", "[256, 64]"}}, ""},
		{"a recipe that the launcher renames", []edit{
			{master, "recipes/lynx/split", "recipes/other/split"},
			{"runners/launch_g200-west.sh", "", "cp -rT \"$GITHUB_WORKSPACE/benchmarks/multi_node/srt-slurm-recipes/lynx\" \\\n recipes/other\n"},
		}, ""},
		{"an acceptance length on the other mode", []edit{{agentic, "2.70", "2.9"}}, ""},
		{"a computed acceptance length", []edit{{agentic, "2.70", "$(lookup)"}}, ""},
		{"several draft lengths", []edit{{agentic, "DRAFT=3", "DRAFT=3; small && DRAFT=1"}, {agentic, "2.70", "2.30"}}, ""},
		{"forced tokens are one less", []edit{{agents, `SGLANG_SIMULATE_ACC_LEN: "2.3"`, "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS: 1.3"}}, ""},
		{"the row's length replaces the recipe's", []edit{rowLength("2.4"), {agents, `"2.3"`, `"9"`}}, ""},
		{"a wrong length in the row", []edit{rowLength("2.7")}, "golden-al-mismatch"},
		{"a knob in a comment", []edit{{agentic, "SPEC=", "# SPEC="}}, "golden-al-missing"},
		{"a flag in a comment", []edit{{fixed, " --use-chat", " # --use-chat"}}, "chat-template-missing"},
		{"a patch in a helper's helper", []edit{
			{agentic, "", "source \"$(dirname \"$0\")/one.sh\"\n"}, {agenticIn + "one.sh", "", "bash two.sh\n"}, {agenticIn + "two.sh", "", "git apply x.diff\n"},
		}, "engine-patch"},
		{"a patch that a waiver names", []edit{{agentic, "", "git apply x.diff\n"}, {"docs/waiver/7.md", "", "See [it](../../" + agentic + ")."}}, ""},
		{"a patch in a recipe's command", []edit{{agents, "bash replay.sh", "patch -p1 < x.diff"}}, "engine-patch"},
		{"a lowered head that does not draft", []edit{{split, "backend:", "environment: { SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: 1 }\nbackend:"}}, ""},
		{"a lowered head that is a YAML boolean", []edit{{agents, `SGLANG_SIMULATE_ACC_LEN: "2.3"`, `SGLANG_SIMULATE_ACC_LEN: "2.3"` + "\n      SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE: yes"}}, "draft-precision"},
		{"a dotted override", []edit{{split, "max-running-requests: 256", "hf-overrides.layers: 2"}}, "architecture-override"},
		{"dotted speculation", []edit{{split, "max-running-requests: 256", "speculative-config.method: mtp"}}, "spec-label-mismatch"},
		{"prefixes on two lines of a cell", []edit{{"MODELS.md", "`lynx`", "lynx0<br>lynx"}}, ""},
		{"a table with pasted spaces", []edit{{"MODELS.md", "Active scenarios", "Active\u00a0scenarios"}, {"MODELS.md", "Agentic coding", "None"}}, "deprecated-model deprecated-model"},
		{"a deprecated folder", []edit{{"benchmarks/multi_node/srt-slurm-recipes/deprecated/x.yaml", "", "{"}}, ""},
		{"a link out of the tree", []edit{{agenticIn + "one.sh", "", "-> ../../../../x"}, {agentic, "", "bash one.sh\n"}}, "script-syntax"},
		{"faults in three files", []edit{{split, "name: split", "name: ["}, {runners, "", "extra: 1\n"}, {agentic, "2.70", "2.71"}}, "yaml-syntax golden-al-mismatch schema"},
		{"a fault beside a mistyped field", []edit{{master, "  disagg: true", "  disag: true"}, {split, "isl: 8192", "isl: 1"}}, "schema recipe-workload-mismatch"},
	} {
		t.Run(s.name, func(t *testing.T) { expect(t, nil, clean.with(t, s.edits...), s.rules) })
	}
}

func TestChange(t *testing.T) {
	base := readProject(t, "project")
	const splitKey = "lynx-fp4-g200-dynamo-sglang"
	for _, s := range []situation{
		{"comments and spacing", []edit{{agentic, "DRAFT=3", "# Why\nDRAFT=3  "}, {split, "isl: 8192", "isl:  8_192 # why"}, {master, "[4, 16]", "[4,16]"}}, ""},
		{"a launcher", []edit{{"runners/launch_g100-east.sh", "srun", "srun -N1"}}, ""},
		{"a variant that nobody selects", []edit{{agents, "agg_nodes: 4", "agg_nodes: 8"}}, ""},
		{"the base of a selected variant", []edit{{agents, "replay.sh", "other.sh"}}, "changelog-missing-entry"},
		{"a script", []edit{{fixed, "--tp ", "--fast --tp "}}, "changelog-missing-entry"},
		{"a script with its entry", []edit{{fixed, "--tp ", "--fast --tp "}, entry("lynx-fp8-*")}, ""},
		{"a comment that follows the recipe", []edit{{split, "requests: 256", "requests: 512"}, {master, "most 256", "most 512, not 256,"}, entry(splitKey)}, ""},
		{"a number without the setting's word", []edit{{split, "64x256", "64x256\n  num_prompts_mult: 256"}, entry(splitKey)}, ""},
		{"a master that does not parse", []edit{{master, "", "]"}, entry(splitKey)}, "yaml-syntax"},
		{"a changelog that does not parse", []edit{{fixed, "--tp ", "--fast --tp "}, {log, "", "]"}}, "yaml-syntax"},
	} {
		t.Run(s.name, func(t *testing.T) { expect(t, base, base.with(t, s.edits...), s.rules) })
	}
	t.Run("a script that becomes a link to its copy", func(t *testing.T) {
		head := base.with(t, edit{agenticIn + "shared.sh", "", base[agentic]})
		head[agentic] = "-> shared.sh"
		expect(t, base, head, "")
	})
	t.Run("a changelog with other line ends", func(t *testing.T) {
		head := base.with(t)
		head[log] = strings.ReplaceAll(head[log], "\n", "\r")
		expect(t, base, head, "")
	})
	t.Run("a deleted recipe", func(t *testing.T) {
		head := base.with(t, entry(splitKey))
		delete(head, split)
		expect(t, base, head, "recipe-missing")
	})
}

func TestOldFaultsBlockOnlyTheirOwnConfig(t *testing.T) {
	base := readProject(t, "project").with(t, edit{split, "isl: 8192", "isl: 1024"}, edit{split, "name: split", "name: a\nname: b"})
	shifted := base.with(t, edit{master, "lynx-fp8-g100-sglang-mtp:", "\n\nlynx-fp8-g100-sglang-mtp:"}, edit{split, "name: a", "\nname: a"})
	expect(t, base, shifted.with(t, entry("lynx-fp8-*")), "")
	expect(t, base, shifted.with(t, entry("lynx-fp4-*")), "recipe-workload-mismatch")
	expect(t, base, base.with(t, edit{split, "isl: 1024", "isl: 2048"}), "changelog-missing-entry recipe-workload-mismatch")
}

func TestWaivers(t *testing.T) {
	clean := readProject(t, "project")
	gap := func(above, beside string) project {
		return clean.with(t, edit{master, "      - " + fixedRow, above + "\n      - { tp: 8, spec-decoding: mtp, conc-list: [4, 64] } " + beside})
	}
	const waiver = "# infersweep: allow concurrency-gap: nothing between them fits"
	expect(t, nil, gap(waiver+"\n# More words.", ""), "")
	expect(t, nil, gap("", waiver), "")
	expect(t, nil, gap(waiver+"\n", ""), "concurrency-gap")
	expect(t, nil, gap("# infersweep: allow duplicate-point: another rule", ""), "concurrency-gap")
	expect(t, gap(waiver, ""), gap("", ""), "concurrency-gap")
	if text := expect(t, nil, gap("# infersweep: allow concurrency-gap", ""), "concurrency-gap"); !strings.Contains(text, "a reason") {
		t.Errorf("does not ask for a reason:\n%s", text)
	}
	patched := clean.with(t, edit{agentic, "", "git apply x.diff # infersweep: allow engine-patch: it is small\n"})
	if text := expect(t, nil, patched, "engine-patch"); !strings.Contains(text, "cannot waive") {
		t.Errorf("does not say why the waiver fails:\n%s", text)
	}
}

func TestFilesSavedOnWindowsGiveTheSameFindings(t *testing.T) {
	base := readProject(t, "project")
	head := base.with(t, edit{agentic, "2.70", "2.71"}, edit{split, "requests: 256", "requests: 512"},
		edit{master, "isl: 8192\n      osl: 1024\n      search-space:\n      - {", "isl: 1024\n      osl: 1024\n      search-space:\n      - {"}, entry("lynx-*"))
	want := expect(t, base, head, "golden-al-mismatch deprecated-model stale-comment")
	saved := maps.Clone(head)
	for name, text := range saved {
		saved[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	if _, got := check(t, base, saved); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestNewerLayout(t *testing.T) {
	const (
		sizes  = "benchmarks/single_node/srt-slurm-recipes/lynx/sizes.yaml"
		shared = "configs/srt-recipes/fixed-sequence-single.yaml"
	)
	clean := readProject(t, "newer")
	for _, s := range []situation{
		{"clean", nil, ""},
		{"no variant for a row", []edit{{sizes, "size: 4", "size: 8"}}, "recipe-selector"},
		{"other GPUs", []edit{{agents, "gpus: 8", "gpus: 4"}}, "recipe-gpu-mismatch"},
		{"no such recipe", []edit{{"configs/own-master.yaml", "agents.yaml", "other/agents.yaml"}}, "recipe-unused recipe-missing"},
		{"an override among extra arguments", []edit{{agents, "", "    extra_args: [--json-model-override-args, '{}']\n"}}, "architecture-override"},
		{"a shared block that does not parse", []edit{{shared, "", "]"}}, "yaml-syntax"},
	} {
		t.Run(s.name, func(t *testing.T) { expect(t, nil, clean.with(t, s.edits...), s.rules) })
	}
	edited := edit{shared, "info", "debug"}
	expect(t, clean, clean.with(t, edited), "")
	logged := clean.with(t, edit{"perf-changelog/1.yaml", "", "config-keys: [lynx-*]\ndescription: [First]\n"})
	if text := expect(t, logged, logged.with(t, edited), "changelog-missing-entry"); !strings.HasPrefix(text, shared+":1:") {
		t.Errorf("want the shared block named:\n%s", text)
	}
	const curve = "golden_al_distribution/lynx_mtp.yaml"
	measured := logged.with(t, edit{curve, "", "lynx: { thinking_on: { 1: 1.8, 2: 2.3 } }\n"})
	expect(t, measured, measured.with(t, edit{curve, "1.8", "1.9"}), "")
	expect(t, measured, measured.with(t, edit{curve, "2.3", "2.4"}), "changelog-missing-entry")
	expect(t, logged, logged.with(t, edited, edit{"perf-changelog/3.yaml", "", "config-keys: [lynx-fp8-g100-vllm]\ndescription: [Logs]\n"}), "")
}

func TestCitedTag(t *testing.T) {
	for text, want := range map[string]string{
		"Use acme/engine:v2.":                             "v2",
		"In acme/engine: use `acme/engine:v2-rc1`":        "v2-rc1",
		"From docker.io/acme/engine:v2":                   "v2",
		"Like mirror/acme/engine:v2 or my-acme/engine:v2": "",
	} {
		if got := citedTag(text, "acme/engine"); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestLinksCheckedOutAsText(t *testing.T) {
	const shared = "benchmarks/single_node/shared.sh"
	head := readProject(t, "project")
	head[shared], head[agentic] = head[agentic], "../shared.sh"
	if findings, text := check(t, nil, head.with(t, edit{shared, "SPEC=", "# SPEC="})); len(findings) != 1 || findings[0].File != shared {
		t.Errorf("want one finding in %s, got:\n%s", shared, text)
	}
	expect(t, nil, head, "")
	delete(head, shared)
	expect(t, nil, head, "script-missing")
}

func TestSpellingsOfImages(t *testing.T) {
	for _, image := range []string{"docker://acme/engine:1", "docker://registry-1.docker.io#acme/engine:1", "index.docker.io/acme/engine:1"} {
		if plainImage(image) != "acme/engine:1" || isLocalImage(image) {
			t.Errorf("%s is read as %s", image, plainImage(image))
		}
	}
	for _, image := range []string{"$HOME/engine", "file:///images/engine"} {
		if !isLocalImage(image) {
			t.Errorf("%s passes for public", image)
		}
	}
}
