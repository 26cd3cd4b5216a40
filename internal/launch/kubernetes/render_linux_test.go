package kubernetes_test

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/recipe"
	"infersweep/internal/testenv"
)

func TestTheServerAcceptsEveryRealDeployment(t *testing.T) {
	corpus := testenv.Reference(t, "corpus", "inferencex-2026-08")
	p := newProject(t, "corpus", 0)
	p.root = corpus
	args := []string{"render", "--format", "kubernetes"}
	must(t, filepath.WalkDir(filepath.Join(corpus, recipe.MultiNodeDir), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			args = append(args, path)
		}
		return err
	}))
	manifests := p.start(args...).expect(0)
	if n := strings.Count(manifests, "kind: Service\n"); n != 496 || strings.Contains(manifests, "would refuse") {
		t.Errorf("%d deployments, want 496 and none that run would refuse", n)
	}
	// kubectl sends one object at a time, and no more than 50 a second.
	const shares = 8
	var parts, accepted [shares]string
	documents := strings.Split(manifests, "\n---\n")[1:]
	for i := range shares {
		parts[i] = strings.Join(documents[i*len(documents)/shares:(i+1)*len(documents)/shares], "\n---\n")
	}
	var group errgroup.Group
	for i, part := range parts {
		group.Go(func() (err error) {
			accepted[i], err = p.tryKubectl(part, "create", "--filename=-", "--dry-run=server", "--validate=strict")
			return err
		})
	}
	must(t, group.Wait())
	if n := strings.Count(strings.Join(accepted[:], ""), "(server dry run)"); n != len(documents) {
		t.Errorf("%d of %d objects were accepted", n, len(documents))
	}
	t.Log(len(documents), "objects")
}

func TestEverySettingReachesTheServer(t *testing.T) {
	t.Parallel()
	p := newProject(t, "settings", 0)
	p.record(`gpu-vendor: nvidia, fabric: {rdma: true, multi-node-nvlink: true, resources: {rdma/ib: 2}},
    container: {shared-memory: 1GiB, privileged: true, mounts: {/host/cache: /cache}, images: {example/engine: mirror/engine}},
    volumes: {weights: {path: /mnt/weights}}, models: {entries: {tern: {root: weights, dir: hub/tern}}},`,
		`volumes: {weights: {persistentVolumeClaim: {claimName: weights}}}, resources: {cpu: 32}, client-resources: {cpu: 8}, exclusive: true,
      pull-secrets: [registry], env-secrets: [hub], service-account: bench, priority-class: high, runtime-class: nvidia, host-network: true,
      security-context: {fsGroup: 7}, labels: {queue: "y"}, annotations: {note: "a: $(b)\n"}, time-limit-s: 1000, start-timeout-s: 80`)
	p.config("one", "vllm", "example/engine", "1", `engine: vllm
model: {path: tern, container: example/engine, precision: fp8}
frontend: {type: dynamo}
roles: {prefill: {nodes: 1, workers: 1, gpus: 2}, decode: {nodes: 1, workers: 1, gpus: 4}}
`)
	manifests := p.start("render", "one", "--cluster", "lab", "--format", "kubernetes").expect(0)
	stored := p.kubectl(manifests, "create", "--filename=-", "--dry-run=server", "--validate=strict", "--output=json")
	compact := map[string]string{}
	for stream := json.NewDecoder(strings.NewReader(stored)); stream.More(); {
		var o object
		must(t, stream.Decode(&o))
		text, err := json.Marshal(o)
		must(t, err)
		compact[o["kind"].(string)+" "+o["metadata"].(object)["name"].(string)] = string(text)
	}
	for name, wants := range map[string][]string{
		"Service infersweep-1":       {`"clusterIP":"None"`, `"infersweep/job":"infersweep-1"`, `"queue":"y"`},
		"ComputeDomain infersweep-1": {`"numNodes":2`},
		"Job infersweep-1-leader":    {`"requests":{"cpu":"8","memory":"2Gi"}}`, `"ttlSecondsAfterFinished":0`, `"claimName":"weights"`},
		"Job infersweep-1-0": {
			`"activeDeadlineSeconds":1280`, `"backoffLimit":0`, `"restartPolicy":"Never"`, `"image":"mirror/engine"`, `"note":"a: $(b)\n"`,
			`"claims":[{"name":"nvlink"}],"limits":{"nvidia.com/gpu":"4","rdma/ib":"2"},"requests":{"cpu":"32"}`,
			`"capabilities":{"add":["IPC_LOCK"]},"privileged":true,"runAsUser":0`, `"topologyKey":"nvidia.com/gpu.clique"`,
			`"readOnly":true,"subPath":"hub/tern"`, `"path":"/host/cache"`, `"sizeLimit":"1073741824"`, `"hostNetwork":true`,
			`"imagePullSecrets":[{"name":"registry"}]`, `"secretRef":{"name":"hub"}`, `"serviceAccountName":"bench"`,
			`"priorityClassName":"high"`, `"runtimeClassName":"nvidia"`, `"fsGroup":7`, `"enableServiceLinks":false`,
		},
	} {
		for _, want := range wants {
			if !strings.Contains(compact[name], want) {
				t.Errorf("%s lacks %s:\n%s", name, want, compact[name])
			}
		}
	}
}

func TestAProbedRecordPassesItsCheck(t *testing.T) {
	t.Parallel()
	p := newProject(t, "probe", 2)
	record := p.start("cluster", "probe", "--scheduler", "kubernetes", "lab").expect(0, "set kubernetes.image")
	for _, want := range []string{"gpus-per-node: 4", "hardware: h200", "arch: x86_64", "available-cpu-dram-mib: 524288", "key: team"} {
		if !strings.Contains(record, want) {
			t.Errorf("the record lacks %q:\n%s", want, record)
		}
	}
	record = strings.Replace(record, "nvidia.com/gpu.product: NVIDIA-H200", "pool: probe", 1)
	p.write("configs/runners.yaml", strings.Replace(record, "namespace: default", "namespace: probe", 1))
	p.config("pd", "sim", "example/engine", "1", pair)
	if proofs := p.start("cluster", "check", "lab").expect(0); !strings.Contains(proofs, "example/engine") || !strings.Contains(proofs, "crossed 2 nodes") {
		t.Errorf("the check proved:\n%s", proofs)
	}
}
