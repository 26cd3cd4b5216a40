package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/launch/node"
	"infersweep/internal/recipe"
)

// twoNodes are this machine under two names.
type twoNodes struct{ launch.Local }

func (twoNodes) Names() []string { return []string{"east", "west"} }

// startOnTwoNodes starts a recipe that must not come up, and returns its fault and the names of its logs.
func startOnTwoNodes(t *testing.T, text string, options launch.Options) (*launch.Fault, []string) {
	tree := fstest.MapFS{"r.yaml": {Data: []byte("schema: 2\n" + text)}}
	file, _ := recipe.Read(tree, "r.yaml")
	variants, _ := file.Select("")
	d, err := deploy.FromVariant(tree, variants[0], deploy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	options.Self, _ = os.Executable()
	options.Interface = "lo"
	logs := t.TempDir()
	_, err = launch.Start(t.Context(), d, twoNodes{launch.Local{Self: options.Self}}, options, logs, nil)
	fault, ok := errors.AsType[*launch.Fault](err)
	if !ok {
		t.Fatalf("error %v", err)
	}
	names, _ := filepath.Glob(filepath.Join(logs, "*.log"))
	return fault, names
}

const rankPerGPU = `model: {path: "hf:example/tern", container: sim, precision: fp8}
engine: {type: vllm, dp_launch_mode: per_gpu}
frontend: {type: dynamo, enable_multiple_frontends: false}
dynamo: {install: false}
roles: {agg: {workers: 1, gpus: 4, args: {data-parallel-size: 4}}}
`

func TestAPromisedFabricThatANodeLacksFailsBeforeAnyWorker(t *testing.T) {
	fault, logs := startOnTwoNodes(t, rankPerGPU+"resources: {gpus_per_node: 2}", launch.Options{Fabric: node.Fabric{Devices: []string{"nosuch_0"}}})
	if !fault.Infrastructure || !strings.Contains(fault.Reason, "[nosuch_0]") || logs != nil {
		t.Errorf("fault %+v, logs %v", fault, logs)
	}
}

func TestEveryRankHasItsOwnLogAndIsWatched(t *testing.T) {
	p := runProject{TB: t}
	// The last rank runs out of disk. All else stays up, and etcd's probe meets a simulator.
	p.standIn(`case "$*" in
*"--data-parallel-rank 3"*) echo "OSError: No space left on device";;
*--listen-client-urls*) all="$*"; all=${all#*--listen-client-urls?http://*:}; exec SELF sim --addr "127.0.0.1:${all%% *}";;
*) exec sleep 60;;
esac`, "python3", "etcd")
	fault, logs := startOnTwoNodes(t, rankPerGPU+"resources: {gpus_per_node: 4}", launch.Options{})
	if ranks := strings.Count(strings.Join(logs, " "), "/agg-"); fault.Process != "agg-0-3" || fault.Node != "east" || !fault.Infrastructure || ranks != 4 {
		t.Errorf("fault %+v, logs %v", fault, logs)
	}
}
