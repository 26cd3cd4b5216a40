package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"infersweep/internal/testenv"
)

// newFrontendProject runs a recipe's frontend with the real Python packages, and
// each "python3 -m MODULE" of its workers with double. Its model is a folder
// with a real tokenizer.
func newFrontendProject(t *testing.T, recipe, module, double, layout string) runProject {
	python := testenv.Program(t, "frontends-python")
	tokenizer := filepath.Join(os.Getenv("INFERSWEEP_TOKENIZERS"), "qwen3")
	if _, err := os.Stat(tokenizer); err != nil || runtime.GOOS != "linux" {
		testenv.Missing(t, "needs Linux, and qwen3 in INFERSWEEP_TOKENIZERS")
	}
	p := newRunProject(t, "./tern", recipe+"\nresources: {gpus_per_node: 4}"+quickLoad, "4")
	p.setLayout(layout)
	p.editMaster("./tern", filepath.Join(p.root, "tern")) // a mock worker's files are found by its model's name
	testenv.WriteFiles(t, p.root, map[string]string{
		"tern/tokenizer.json": "-> " + tokenizer + "/tokenizer.json", "tern/tokenizer_config.json": "-> " + tokenizer + "/tokenizer_config.json",
		"tern/config.json":       `{"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "eos_token_id": 151645, "max_position_embeddings": 4096, "vocab_size": 151936}`,
		"tern/model.safetensors": "",
	})
	p.standIn(`[ "$2" = `+module+` ] || exec `+python+` "$@"`+"\n"+double, "python", "python3")
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HOME", t.TempDir())
	return p
}

// setLayout turns the project's config into one with prefill and decode workers.
func (p runProject) setLayout(layout string) {
	p.editMaster("multinode: false", "multinode: true", "tp: 1,", layout+",", ", srt-recipe: recipe.yaml", "")
}

const (
	twoWorkers = `prefill: {num-worker: 2, tp: 1, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=./recipe.yaml]}, decode: {num-worker: 0, tp: 1, ep: 1, dp-attn: false}`
	onePerRole = `prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=./recipe.yaml]}, decode: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}`
	aggRoles   = "\nroles: {agg: {nodes: 1, workers: 2, gpus: 1}}"
	splitRoles = "\nroles: {prefill: {nodes: 1, workers: 1, gpus: 1}, decode: {nodes: colocate, workers: 1, gpus: 1}}"
	// lastIsLate holds the worker on GPU 1 back, and leaves a mark just before it starts.
	lastIsLate = `[ "$CUDA_VISIBLE_DEVICES" = 1 ] && sleep 2 && touch ROOT/late` + "\n"
)

// expectWholeLoad fails unless the point was measured, and only after the late worker had started.
func (p runProject) expectWholeLoad() {
	p.Helper()
	p.run(exitDone, nil)
	late, err := os.Stat(filepath.Join(p.root, "late"))
	if r := p.results()[0]; err != nil || r.Start.Before(late.ModTime()) || r.Topology.GPUs() != 2 {
		p.Errorf("the load began at %v on %d GPUs; the late worker: %v", r.Start, r.Topology.GPUs(), err)
	}
}

func TestTheRealSGLangRouterIsReadyWhenAllWorkersAre(t *testing.T) {
	for name, shape := range map[string][2]string{"aggregated": {aggRoles, twoWorkers}, "disaggregated": {splitRoles, onePerRole}} {
		t.Run(name, func(t *testing.T) {
			recipe := "engine: sglang\nfrontend: {type: sglang-router, args: {worker-startup-check-interval: 1}}" + shape[0]
			newFrontendProject(t, recipe, "sglang.launch_server", lastIsLate+engineDouble, shape[1]).expectWholeLoad()
		})
	}
}

// mockerDouble runs Dynamo's own mock engine in place of its SGLang worker.
const mockerDouble = `while [ $# -gt 0 ]; do
  case $1 in --model-path) model=$2;; --served-model-name) name=$2;; --disaggregation-mode) role=$2;; esac; shift
done
exec frontends-python -m dynamo.mocker --model-path "$model" --model-name "$name" --disaggregation-mode "${role:-agg}" --request-plane tcp --speedup-ratio 10`

func TestTheRealDynamoFrontendIsReadyWhenAllWorkersAre(t *testing.T) {
	testenv.Program(t, "etcd")
	testenv.Program(t, "nats-server")
	for name, shape := range map[string][2]string{"aggregated": {aggRoles, twoWorkers}, "disaggregated": {splitRoles, onePerRole}} {
		t.Run(name, func(t *testing.T) {
			recipe := "engine: sglang\nfrontend: {type: dynamo}\ndynamo: {install: false, event_plane: nats}" + shape[0]
			newFrontendProject(t, recipe, "dynamo.sglang", lastIsLate+mockerDouble, shape[1]).expectWholeLoad()
		})
	}
}
