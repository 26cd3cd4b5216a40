package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

// onDesk runs a project on the cluster that setDesk describes.
var onDesk = []string{"--cluster", "h200-desk"}

// setDesk gives the project a cluster on this machine. In the further keys, ROOT stands for its folder.
func (p runProject) setDesk(keys string) {
	testenv.WriteFiles(p, p.root, map[string]string{"configs/runners.yaml": `labels:
  local: [desk_0]
  cluster:h200-desk: [desk_0]
clusters:
  h200-desk: {scheduler: local, gpus-per-node: 2, arch: x86_64, ` + strings.ReplaceAll(keys, "ROOT", p.root) + "}\n"})
}

// editMaster makes replacements, given in pairs, in the project's config.
func (p runProject) editMaster(pairs ...string) {
	const name = "configs/test-master.yaml"
	master, _ := os.ReadFile(filepath.Join(p.root, name))
	testenv.WriteFiles(p, p.root, map[string]string{name: strings.NewReplacer(pairs...).Replace(string(master))})
}

// standIn puts a bash script first on PATH, with SELF for the infersweep binary and ROOT for the project.
func (p runProject) standIn(script string, names ...string) {
	self, _ := os.Executable()
	dir, text := p.TempDir(), strings.NewReplacer("SELF", self, "ROOT", p.root).Replace(script)
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/bash\n"+text+"\n"), 0o755); err != nil {
			p.Fatal(err)
		}
	}
	p.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

// engineDouble stands in for "python3 -m ENGINE": it prints its arguments and variables, and serves the simulator.
const engineDouble = `echo "ARGS $*"; env
while [ $# -gt 0 ]; do
  case $1 in --port) port=$2;; --served-model-name) name=$2;; --disaggregation-mode) role=$2;; esac; shift
done
exec SELF sim --addr "127.0.0.1:$port" --model "$name" --role "${role:-agg}"`

// text is the content of the store's only file of a name.
func (p runProject) text(name string) string {
	p.Helper()
	paths := p.files(name)
	if len(paths) != 1 {
		p.Fatalf("the store has %d files named %s", len(paths), name)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		p.Fatal(err)
	}
	return string(data)
}

func expectWithin(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

const (
	aliasRecipe = `engine: sglang
model: {path: tern-fp8, container: sim, precision: fp8}
frontend: {type: sglang}
roles: {agg: {gpus: 1, args: {disaggregation_ib_device: mlx5_9}, env: {NCCL_IB_HCA: mlx5_9, UCX_NET_DEVICES: "mlx5_9:1"}}}` + quickLoad
	ternVolume = `volumes: {big: {path: ROOT/models}}, models: {entries: {tern: {root: big, dir: tern-v2}}}`
)

// newSGLangProject runs aliasRecipe on an engineDouble.
func newSGLangProject(t *testing.T) runProject {
	p := newRunProject(t, "example/tern", aliasRecipe, "2")
	p.editMaster("framework: sim", "framework: sglang")
	p.standIn(engineDouble, "python3")
	return p
}

func TestARunTakesItsSettingsFromTheClustersRecord(t *testing.T) {
	p := newSGLangProject(t)
	testenv.WriteFiles(t, p.root, map[string]string{
		"models/tern-v2/config.json": "{}", "models/tern-v2/model.safetensors": "", "hook.sh": `echo "set up $PORTS"`,
	})
	p.setDesk(ternVolume + `, gpu-vendor: amd, env: {CLASS: "@fabric.class", LIST: "a,b $c"},
    host-setup: {script: hook.sh, env: {PORTS: "@fabric.ports"}},
    fabric: {class: 104, ports: [a, b], replace: {NCCL_IB_HCA: rdma0, disaggregation-ib-device: rdma1, UCX_NET_DEVICES: ""}}`)
	p.run(exitDone, onDesk)

	log := p.text("agg-0.log")
	expectWithin(t, log, "--model-path "+p.root+"/models/tern-v2 ", "--disaggregation-ib-device rdma1", "\nNCCL_IB_HCA=rdma0\n",
		"CLASS=104\n", "LIST=a,b $c\n", "ROCR_VISIBLE_DEVICES=0\n")
	expectWithin(t, p.text("host-setup-0.log"), "set up a,b")
	if strings.Contains(log, "mlx5_9") {
		t.Errorf("the recipe's own device reached the engine:\n%s", log)
	}
	if r := p.results()[0]; r.Cluster != "h200-desk" || r.Container != "none" || r.Fabric != "one-node" || r.Image != "" {
		t.Errorf("cluster %q, container %q, fabric %q, image %q", r.Cluster, r.Container, r.Fabric, r.Image)
	}
}

func TestWhatAClusterCannotRunIsRefusedBeforehand(t *testing.T) {
	p := newSGLangProject(t)
	testenv.WriteFiles(t, p.root, map[string]string{"models/other/config.json": "{}"})
	for keys, want := range map[string]string{
		"max-jobs: 1":                         "alias for tern",
		ternVolume:                            "the model is not where the record of h200-desk says",
		"container: {runtime: pyxis}":         "plug-in of Slurm",
		"container: {shared-memory: lots}":    "32GiB",
		"container: {privilged: true}":        "privileged",
		`env: {A: "@fabric.nics"}`:            "which the fabric does not name",
		"host-setup: {script: hooks/gone.sh}": "hooks/gone.sh",
	} {
		p.setDesk(keys)
		if out := invoke(t, p.args("run", onDesk[0], onDesk[1])...); out.status == exitDone || !strings.Contains(out.stderr, want) {
			t.Errorf("%s: status %d, and no %q in %s", keys, out.status, want, out.stderr)
		}
	}
	p.setDesk("max-jobs: 1")
	if out := invoke(t, p.args("run", "--cluster", "h200-dsek")...); !strings.Contains(out.stderr, `did you mean "h200-desk"`) {
		t.Errorf("an unknown cluster gave: %s", out.stderr)
	}
	if logs := p.files("*.log"); logs != nil {
		t.Errorf("something was started: %v", logs)
	}
}

func TestANodeAtFaultStopsTheJobBeforeAnyWorker(t *testing.T) {
	for keys, want := range map[string]string{
		"max-jobs: 1":                                 "has no weights",
		"host-setup: {script: hook.sh}":               "the switch is down",
		"host-setup: {script: slow.sh, timeout-s: 1}": "ran out of time",
	} {
		p := newSGLangProject(t)
		testenv.WriteFiles(t, p.root, map[string]string{"models/tern-v2/config.json": "{}", "hook.sh": "echo the switch is down; exit 1", "slow.sh": "sleep 60"})
		p.setDesk(ternVolume + ", " + keys)
		if p.run(exitFindings, onDesk, "localhost", want); p.files("agg-0.log") != nil {
			t.Errorf("%s: the worker was started", keys)
		}
	}
}

// foreignResult is a result file as InferenceX's client writes it, for a shell to fill in.
const foreignResult = `{\"model_id\": \"$MODEL\", \"num_prompts\": 10, \"completed\": 10, \"max_concurrency\": $CONC, \"request_rate\": \"inf\",
 \"output_throughput\": ${CONC}00, \"total_token_throughput\": ${CONC}000, \"median_tpot_ms\": ${CONC}0, \"mean_tpot_ms\": ${CONC}0}`

func TestACustomBenchmarkRunsAsWritten(t *testing.T) {
	p := newRunProject(t, "example/tern", `engine: sim
roles: {agg: {}}
benchmark: {type: custom, env: {WORD: "a,b $c"}, command: 'bash "$INFMAX_CONTAINER_WORKSPACE/client.sh" | tr a-z A-Z'}`, "2, 3, 4")
	testenv.WriteFiles(t, p.root, map[string]string{"client.sh": `exec 3<>"/dev/tcp/$SRT_FRONTEND_HOST/$SRT_FRONTEND_PORT" || exit
echo "reached $WORD"
[ "$CONC" = 3 ] || echo "` + foreignResult + `" > "$RESULT_DIR/latest.json"`})
	p.run(exitFindings, nil, "left no result file", "REACHED A,B $C")
	if r := p.results()[0]; p.concs() != "[2 4]" || r.Client != "the recipe's own command" || !r.Marks.Has(result.MarkImported) {
		t.Errorf("concurrencies %s, client %q, marks %v", p.concs(), r.Client, r.Marks)
	}
}
