package cluster

import (
	"os"
	"strings"
	"testing"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/plan"
	"infersweep/internal/testenv"
)

const records = `labels: {cluster:mi355x-west: [west_0]}
clusters:
  mi355x-west:
    gpus-per-node: 4
    available-cpu-dram-mib: 1_000_000
    arch: x86_64
    scheduler: slurm
    models:
      entries:
        Tern: {root: shared, dir: tern}
        Tern@fast: {root: fast, dir: tern-copy}
    slurm:
      partition: main
      exclusive: true
      volumes:
        shared: {path: /nfs/models}
        fast: {path: /nvme, visibility: node-local}
        hf-hub-cache: {path: /nvme/hub, visibility: node-local}
        shared-hf-hub-cache: {path: /nfs/hub}
      squash:
        dir: /nfs/squash
        import: compute
        lock-file: locks-dir
        helper-dirs: {nginx: {dir: /nfs/helpers, import: pre-staged}}
        framework-dirs: {dynamo-trt: {key-style: plus-strip-nvcr, model-prefixes: {tern: {dir: /nfs/tern}}}}
      srt-slurm:
        network-interface: eth7
        fabric: {rdma-devices: [rdma0, rdma1]}
        volume-mounts: {shared-hf-hub-cache: /hub}
`

func resolve(t *testing.T, text string) *Cluster {
	t.Helper()
	runners, findings := catalog.ParseRunners("runners.yaml", []byte(text))
	c, err := Find(&runners, "cluster:mi355x-west")
	if findings.Err() != nil || err != nil {
		t.Fatal(findings, err)
	}
	return c
}

func twoNodes() (plan.Row, *deploy.Deployment) {
	row := plan.Row{Framework: "vllm", ModelPrefix: "tern", Prefill: &catalog.Worker{}, Decode: &catalog.Worker{}}
	return row, &deploy.Deployment{
		Nodes: 2, Image: "nvcr.io/org/engine:1", Mounts: []string{"/data:/data:ro"}, Model: deploy.Model{Source: deploy.FromAlias, Ref: "t", ID: "org/Tern"},
		Processes: []deploy.Process{{Role: deploy.Decode, GPUs: []int{3}, Tasks: 1}, {Role: deploy.Nginx, Image: "nginx-sqsh"}, {Role: deploy.Etcd}},
	}
}

func TestARecordOfInferenceXsKindGivesEverySetting(t *testing.T) {
	c := resolve(t, records)
	row, d := twoNodes()
	o, err := c.Options(launch.Options{}, row, d)
	if err != nil {
		t.Fatal(err)
	}
	worker := o.Task(d, deploy.Command{Process: d.Processes[0], Argv: []string{"serve"}}, launch.Folders{Logs: "/run/logs"})
	etcd := o.Task(d, deploy.Command{Process: d.Processes[2], Argv: []string{"etcd"}}, launch.Folders{})
	for got, want := range map[string]string{
		c.Hardware: "mi355x", o.GPUVariable: "ROCR_VISIBLE_DEVICES", o.Interface: "eth7", strings.Join(o.Fabric.Devices, " "): "rdma0 rdma1",
		o.Model: "/nvme/tern-copy", o.HubCache: "/nfs/hub", etcd.Container.Image: "",
		o.Images[""].Squash.Lock: "/nfs/squash/.locks/nvcr.io_org_engine_1.lock", o.Images["nginx-sqsh"].Source(): "/nfs/helpers/nginx_1.27.4.sqsh",
		strings.Join(worker.Container.SrunOptions()[:2], " "): "--container-image=/nfs/squash/nvcr.io_org_engine_1.sqsh --container-mounts=/data:/data:ro,/dev/dri:/dev/dri," +
			"/dev/infiniband:/dev/infiniband,/dev/kfd:/dev/kfd,/nfs/hub:/hub,/run/logs:/logs,/nvme/tern-copy:/model:ro,/nfs/hub:/nfs/hub,/nvme/tern-copy:/nvme/tern-copy:ro,/run/logs:/run/logs",
	} {
		if got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}

	pinned, certain := Pinned(o.Images[""], "sha256:d")
	if _, staged := Pinned(o.Images["nginx-sqsh"], "sha256:d"); !certain || staged || pinned.Source() != "/nfs/squash/nvcr.io_org_engine_1_sha256_d.sqsh" {
		t.Errorf("a pinned image is %+v; one that is staged counts as pinned: %t", pinned.Squash, staged)
	}
	row.Framework = "dynamo-trt"
	if got := c.Images(row, d)[""].Source(); got != "/nfs/tern/org+engine+1.sqsh" {
		t.Errorf("a framework's own file is %s", got)
	}
	if row.Prefill, row.Decode = nil, nil; c.Images(row, d)[""].Squash != nil {
		t.Error("a single-node job imports, though the record does not ask for that")
	}
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	row, d := twoNodes()
	d.Processes[0].GPUs = []int{7}
	if _, err := resolve(t, records).Options(launch.Options{}, row, d); err == nil || !strings.Contains(err.Error(), "needs 8 GPUs on one node") {
		t.Errorf("error %v", err)
	}
	d.Processes[0].GPUs, d.Processes[0].Tasks = nil, 8
	if _, err := resolve(t, records+"    container: {runtime: docker}\n").Options(launch.Options{}, row, d); err == nil || !strings.Contains(err.Error(), "MPI") {
		t.Errorf("error %v", err)
	}
	if err := resolve(t, strings.Replace(records, "exclusive: true", "exclusive: false", 1)).UseRuntime("docker"); err == nil {
		t.Error("Docker was allowed on nodes that other jobs share")
	}
}

func TestTheDRAMBudgetIsTheRealNodes(t *testing.T) {
	row := plan.Row{Parallelism: catalog.Parallelism{TP: 2, PP: 1, PCPSize: 1}, Conc: []int{1}, TotalCPUDRAMGB: new(400)}
	actual := resolve(t, records).DeployOptions(deploy.Options{}).Node
	// Two GPUs of eight had 400 of 2,000,000 MiB; two of four get the same share of half as much.
	if got := row.DRAMOn(catalog.Hardware{DRAMMiB: 2_000_000, GPUsPerNode: 8}, actual); got != 400 {
		t.Errorf("got %d GB, want 400", got)
	}
	if got := row.DRAMOn(catalog.Hardware{DRAMMiB: 2_000_000, GPUsPerNode: 4}, actual); got != 200 {
		t.Errorf("got %d GB, want 200", got)
	}
}

func TestInferenceXsOwnRecordsResolve(t *testing.T) {
	text, err := os.ReadFile(testenv.Reference(t, "corpus", "inferencex-2026-12", "configs", "runners.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	runners, _ := catalog.ParseRunners("runners.yaml", text)
	if len(runners.Clusters) == 0 {
		t.Fatal("no records")
	}
	for _, id := range runners.Clusters.Keys() {
		if c, err := Find(&runners, id); err != nil || !strings.HasPrefix(id, c.Hardware+"-") {
			t.Errorf("%s: %+v, error %v", id, c, err)
		}
	}
}
