package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strconv"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
)

// scriptLibrary is the folder of the file that nearly every script reads in.
const scriptLibrary = "benchmarks"

// forScript wraps one of InferenceX's bash scripts, which gets the point in its environment.
func forScript(tree fs.FS, row plan.Row, options Options) (*Deployment, error) {
	runner := strings.TrimPrefix(cmp.Or(options.Runner, row.Runner), catalog.ClusterPrefix)
	candidates := recipe.ScriptKey{
		ModelPrefix: row.ModelPrefix, Precision: row.Precision, Framework: row.Framework, SKU: recipe.SKU(runner),
		MTP: row.SpecDecoding == "mtp", Agentic: row.Agentic(), Multinode: row.Multinode(),
	}.Candidates()
	_, name := recipe.Locate([]fs.FS{tree}, candidates)
	if name == "" {
		return nil, missing(tree, row, "script", strings.Join(candidates, " or "), candidates, "a point without srt-recipe needs one")
	}
	stem := resultStem(row, runner)
	d := &Deployment{
		Name: row.ExpName + "_" + path.Base(name), Recipe: name, Engine: cmp.Or(recipe.EngineOf(row.Framework), row.Framework), Frontend: string(BashScript),
		Nodes: 1, GPUsPerNode: options.GPUsPerNode, Workers: labelledWorkers(row),
		Image: row.Image, Model: Model{Source: FromHub, Ref: row.Model, ID: row.Model}, ServedModel: row.Model,
		Ports:  []Port{{Purpose: "the script's server", Nodes: []int{0}, Count: 1, Preferred: scriptPort}},
		Script: &Script{Path: name, Result: resultPattern(row, stem), Submits: row.Multinode()},
		Slurm:  Slurm{Partition: row.Setting("SLURM_PARTITION")},
	}
	p := Process{Name: string(BashScript), Role: BashScript, Stage: StageWorkers, Nodes: []int{0}, Tasks: 1,
		Argv: []Text{"bash", Literal(name)}, Dir: catalogRoot, Env: scriptEnv(row)}
	p.Env["RESULT_FILENAME"], p.Env["RUNNER_NAME"] = Literal(stem), Literal(runner)
	p.Env["TOTAL_CPU_DRAM_GB"] = number(options.dramGB(row))
	if !row.Multinode() {
		d.GPUsPerNode = max(d.GPUsPerNode, d.GPUs())
		p.GPUs, p.Env["PORT"] = sequence(0, d.GPUs()), d.API.text()
	}
	maps.Copy(p.Env, settings(row))
	d.Processes = []Process{p}
	return d, cmp.Or(d.editVariables(options.Edits), d.hashScripts(tree, name, path.Dir(name), scriptLibrary))
}

// AtConcurrencies returns the deployment of a script that submits, set to measure these in one job.
func (d *Deployment) AtConcurrencies(concs []int) *Deployment {
	script := d.Processes[0]
	script.Env = maps.Clone(script.Env)
	script.Env["CONC_LIST"] = numberList(concs, " ")
	changed := *d
	changed.Processes = []Process{script}
	return &changed
}

// labelledWorkers takes the entry's word for what a script starts.
func labelledWorkers(row plan.Row) []Workers {
	of := func(role Role, count int, p catalog.Parallelism) Workers {
		return Workers{Role: role, Count: count, GPUsPerWorker: p.GPUs(), TP: p.TP, PP: p.PP, EP: p.EP, DCP: p.DCPSize, PCP: p.PCPSize, DPAttention: p.DPAttn}
	}
	switch {
	case !row.Multinode():
		return []Workers{of(Aggregated, 1, row.Parallelism)}
	case row.Decode.NumWorker == 0:
		return []Workers{of(Aggregated, row.Prefill.NumWorker, row.Prefill.Parallelism)}
	default:
		return []Workers{of(Prefill, row.Prefill.NumWorker, row.Prefill.Parallelism), of(Decode, row.Decode.NumWorker, row.Decode.Parallelism)}
	}
}

// resultStem is the name that InferenceX gives a point's result file, less ".json".
func resultStem(row plan.Row, runner string) string {
	sizes := func(p catalog.Parallelism) string {
		return fmt.Sprintf("tp%d-pp%d-dcp%d-pcp%d-ep%d", p.TP, p.PP, p.DCPSize, p.PCPSize, p.EP)
	}
	server := fmt.Sprintf("%s-dpa%t", sizes(row.Parallelism), row.DPAttn)
	if p, d := row.Prefill, row.Decode; row.Multinode() {
		server = fmt.Sprintf("prefill-%s-dp%t-nw%d_decode-%s-dp%t-nw%d", sizes(p.Parallelism), p.DPAttn, p.NumWorker, sizes(d.Parallelism), d.DPAttn, d.NumWorker)
	}
	stem := fmt.Sprintf("%s_%s_%s_%s_disagg-%t_spec-%s_conc%s_%s", row.ExpName, row.Precision, row.Framework,
		server, row.Disagg, row.SpecDecoding, numberList(row.Conc, "x"), runner)
	if row.Fingerprint != "" {
		stem += fmt.Sprintf("_recipe-%.16s", row.Fingerprint)
	}
	return stem
}

func resultPattern(row plan.Row, stem string) string {
	stem = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(stem)
	switch {
	case row.EvalOnly:
		return "results*.json"
	case row.Multinode():
		return stem + "_*.json" // one for each concurrency
	default:
		return stem + ".json"
	}
}

// scriptEnv is what InferenceX's workflows hand a script. Tokens, caches and a
// staged model's path are the site's to add.
func scriptEnv(row plan.Row) map[string]Text {
	bit := map[bool]string{true: "1", false: "0"}
	values := map[string]string{
		"MODEL": row.Model, "MODEL_PREFIX": row.ModelPrefix, "IMAGE": row.Image, "FRAMEWORK": row.Framework, "PRECISION": row.Precision,
		"EXP_NAME": row.ExpName, "RUNNER_TYPE": row.Runner, "SPEC_DECODING": row.SpecDecoding, "RECIPE_FINGERPRINT": row.Fingerprint,
		"ISL": strconv.Itoa(row.ISL), "OSL": strconv.Itoa(row.OSL), "MAX_MODEL_LEN": strconv.Itoa(row.MaxModelLen),
		"DISAGG": strconv.FormatBool(row.Disagg), "RUN_EVAL": strconv.FormatBool(row.RunEval || row.EvalOnly), "EVAL_ONLY": strconv.FormatBool(row.EvalOnly),
		"ROUTER_METADATA": componentJSON(row.Router), "KV_P2P_TRANSFER": row.KVP2PTransfer, "EVAL_LIMIT": "", "REQUIRE_POWER": bit[row.RequirePower],

		"SCENARIO_TYPE": cmp.Or(row.ScenarioType, catalog.FixedSeqLen), "SCENARIO_SUBDIR": "fixed_seq_len/", "IS_AGENTIC": bit[row.Agentic()],
		"DURATION": strconv.Itoa(cmp.Or(row.Duration, 3600)), "KV_OFFLOADING": row.KVOffloading,
		"KV_OFFLOAD_BACKEND": "", "KV_OFFLOAD_BACKEND_METADATA": componentJSON(row.KVOffloadBackend), "AIPERF_EXPERIMENTAL_FAST": "0",

		"RANDOM_RANGE_RATIO": "0.8", "AIPERF_FAILED_REQUEST_THRESHOLD": "0.10", "PYTHONDONTWRITEBYTECODE": "1",
	}
	if row.Agentic() {
		values["SCENARIO_SUBDIR"] = "agentic/"
	}
	if row.KVOffloadBackend != nil {
		values["KV_OFFLOAD_BACKEND"] = row.KVOffloadBackend.Name
	}
	maps.Copy(values, serverEnv(row))
	env := map[string]Text{"RESULT_DIR": catalogRoot + "/results", "PYTHONPYCACHEPREFIX": scratchFolder + "/pycache"}
	for name, value := range values {
		env[name] = Literal(value)
	}
	return env
}

// serverEnv gives the row's parallelism and concurrency.
func serverEnv(row plan.Row) map[string]string {
	env := map[string]string{}
	sizes := func(prefix, ep, attention string, p catalog.Parallelism) {
		for name, size := range map[string]int{"TP": p.TP, "PP_SIZE": p.PP, "DCP_SIZE": p.DCPSize, "PCP_SIZE": p.PCPSize, ep: p.EP} {
			env[prefix+name] = strconv.Itoa(size)
		}
		env[prefix+attention] = strconv.FormatBool(p.DPAttn)
	}
	if !row.Multinode() || row.Agentic() {
		env["CONC"] = strconv.Itoa(row.Conc[0])
	}
	if !row.Multinode() {
		sizes("", "EP_SIZE", "DP_ATTENTION", row.Parallelism)
		env["GPU_COUNT"] = strconv.Itoa(row.GPUs())
		return env
	}
	for prefix, w := range map[string]*catalog.Worker{"PREFILL_": row.Prefill, "DECODE_": row.Decode} {
		sizes(prefix, "EP", "DP_ATTN", w.Parallelism)
		env[prefix+"NUM_WORKERS"], env[prefix+"HARDWARE"] = strconv.Itoa(w.NumWorker), w.Hardware
	}
	env["IS_MULTINODE"], env["CONC_LIST"], env["EVAL_CONC"] = "true", string(numberList(row.Conc, " ")), ""
	if row.EvalAllConcs {
		env["EVAL_CONC"] = env["CONC_LIST"]
	} else if row.EvalConc > 0 {
		env["EVAL_CONC"] = strconv.Itoa(row.EvalConc)
	}
	return env
}

func componentJSON(c *catalog.Component) string {
	if c == nil {
		return ""
	}
	text, _ := json.Marshal(c) // two strings always encode
	return string(text)
}
