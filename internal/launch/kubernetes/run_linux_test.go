package kubernetes_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"infersweep/internal/recipe"
	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

const (
	lone = "engine: sim\nroles: {agg: {}}\n"
	pair = "engine: sim\nroles: {prefill: {nodes: 1, workers: 1}, decode: {nodes: 1, workers: 1}}\n"
	// endless is a flag for a load that outlasts any test.
	endless = "--num-prompts-mult=100000"
)

// shellEngine runs a shell script and then the simulator. Its $1 is the address to serve.
func shellEngine(script string, words ...string) string {
	command, _ := json.Marshal(append([]string{"sh", "-c", script + `; exec /infersweep/infersweep sim --addr "$1" --model example/tern`, "sh", "{host}:{port}"}, words...))
	return "engine: {type: command, command: " + string(command) + "}\n"
}

func TestDisaggregatedSweepEndsInACurve(t *testing.T) {
	t.Parallel()
	p := newProject(t, "sweep", 3)
	p.config("pd", "sim", "sim", "1, 2, 4", `engine: sim
services: [{name: etcd, type: etcd}, {name: nats, type: nats, options: {max_payload_mb: 8}}]
roles:
  prefill: {nodes: 1, workers: 2, args: {tensor-parallel-size: 2}}
  decode: {nodes: 2, workers: 2, args: {tensor-parallel-size: 4}}
`)
	run := p.run().until("starting")
	machines, images := map[string]bool{}, 0
	for _, pod := range p.pods("infersweep/role=node") {
		machines[pod.Spec.NodeName], images = true, images+len(pod.Spec.Containers)
		if gpus := pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpu"]; gpus != "4" {
			t.Errorf("%s has %q GPUs, want 4", pod.Metadata.Name, gpus)
		}
	}
	if len(machines) != 3 || images != 6 {
		t.Errorf("%d containers on the machines %v; want three with the simulator, and etcd, NATS and nginx", images, machines)
	}
	if cut := p.kubelet.cutRelays(p.name); cut != 1 {
		t.Errorf("%d connections to the leader, want 1", cut)
	}
	if summary := run.expect(0); !strings.Contains(summary, `"measured": 3`) || !strings.Contains(summary, `"server_starts": 1`) {
		t.Errorf("want three points from one server: %s", summary)
	}
	p.expectCurve(1, 2, 4)
	for _, r := range p.results() {
		if r.Cluster != "lab" || r.Topology.GPUs() != 12 || !r.Topology.Disagg {
			t.Errorf("a result is labelled %s, %v", r.Cluster, r.Topology)
		}
	}
	if log := p.log("nats.log"); !strings.Contains(log, "nats.conf") || !strings.Contains(log, "Server Exiting") {
		t.Errorf("the log of NATS should run from its generated file to its exit:\n%s", log)
	}
}

func TestValuesArriveExactlyAndSecretsShowNowhere(t *testing.T) {
	t.Parallel()
	const odd, token, key = "a 'b' \"c\", $(HOME) $$(x) `id`\n\\n é", "hf_made_up_token", "made-up-recipe-key"
	quoted, _ := json.Marshal(odd)
	p := newProject(t, "values", 1)
	p.env = []string{"HF_TOKEN=" + token}
	p.write(recipe.SetupScriptCandidates("patch.sh")[0], "echo \"set up by $(cat /configs/beside)\"\n")
	p.write(strings.Replace(recipe.SetupScriptCandidates("patch.sh")[0], "patch.sh", "beside", 1), "its neighbour")
	p.config("one", "mine", "example/engine", "1", shellEngine(`printf '<%s><%s> in %s, secrets %s and %s\n' "$2" "$ODD" "$TEST_IMAGE" "$HF_TOKEN" "$MY_API_KEY"`, odd)+
		fmt.Sprintf("setup_script: patch.sh\nroles: {agg: {env: {ODD: %s, MY_API_KEY: %s}}}\n", quoted, key))
	run := p.run(endless).until("ready after")
	agentKey := p.kubectl("", "get", "secrets", "--output=go-template={{range .items}}{{.data.key | base64decode}}{{end}}")
	shown := p.kubectl("", "get", "jobs,pods,services,events", "--output=json") + strings.Join(p.processes(), "\n")
	run.signal(syscall.SIGINT).expect(1, "interrupted")
	shown += run.said + p.log("*.log") + p.log("manifest.json") + p.start("render", "one", "--cluster", "lab", "--format", "kubernetes").expect(0)
	for _, secret := range []string{token, key, agentKey} {
		if len(secret) < 10 || strings.Contains(shown, secret) {
			t.Errorf("the secret %q is shown", secret)
		}
	}
	want := fmt.Sprintf("set up by its neighbour\n<%s><%[1]s> in example/engine, secrets $HF_TOKEN and $MY_API_KEY\n", odd)
	if log := p.log("agg*.log"); !strings.HasPrefix(log, want) {
		t.Errorf("the engine's log:\n%s\nwant it to begin:\n%s", log, want)
	}
}

func TestALostPodIsReportedAndItsJobTriedElsewhere(t *testing.T) {
	t.Parallel()
	evict := func(p *project, victim pod) {
		must(p.T, api(http.MethodPost, victim.path()+"/eviction", object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": victim.Metadata.Name}}, nil))
	}
	p := newProject(t, "lost", 3)
	p.config("pd", "sim", "sim", "1", pair)
	run := p.run(endless).until("ready after")
	killed := p.pods("infersweep/pod=1")[0]
	p.kubelet.signal(p.name+"/"+killed.Metadata.Name+"/", syscall.SIGKILL)
	run.until("node " + killed.Spec.NodeName + ": pod " + killed.Metadata.Name + ": its container agent-0 ended with status 137").until("server-2")
	for _, pod := range p.pods("") {
		if pod.Spec.NodeName == killed.Spec.NodeName {
			t.Errorf("%s is on the node that failed", pod.Metadata.Name)
		}
	}
	evict(p, p.pods("infersweep/pod=leader")[0])
	run.until("the leader's pod: evicted").until("(3 of 3)")
	run.said = ""
	run.until("ready after")
	evict(p, p.pods("infersweep/pod=0")[0])
	run.expect(1, "1 of 1 points failed")
	if r := p.results()[0]; r.Blame != result.BlameInfrastructure || !strings.Contains(r.Reason, "evicted (EvictionByEvictionAPI") {
		t.Errorf("the point failed (%s): %s", r.Blame, r.Reason)
	}
}

func TestPointsThatAJobAddsComeBackToo(t *testing.T) {
	t.Parallel()
	p := newProject(t, "fill", 1)
	p.config("one", "sim", "sim", "1, 64", lone)
	p.run("--fill").expect(0)
	if results := p.results(); len(results) <= 2 {
		t.Errorf("%d points, want more than the two planned", len(results))
	}
}

func TestAPartlyScheduledJobTimesOut(t *testing.T) {
	t.Parallel()
	p := newProject(t, "partly", 2)
	p.record("", "partial-timeout-s: 2")
	p.config("pd", "sim", "sim", "1", pair)
	p.kubectl("", "cordon", "partly-1")
	p.run().expect(1, "partial-timeout-s", "of 3 pods have a node", "1 node(s) were unschedulable")
}

func TestPodsThatCannotStartSayWhy(t *testing.T) {
	t.Parallel()
	p := newProject(t, "unstarted", 1)
	p.config("one", "sim", "example/missing:1", "1", lone)
	p.run().expect(1, "cannot start example/missing:1 on unstarted-0", "ErrImagePull", "not found")

	p.config("one", "sim", "sim", "1", lone)
	p.kubectl("", "label", "namespace", p.name, "pod-security.kubernetes.io/enforce=restricted")
	p.run().expect(1, "FailedCreate", "violates PodSecurity")
}

func TestJobsRunSideBySideOrWaitForRoom(t *testing.T) {
	t.Parallel()
	p, gate := newProject(t, "crowd", 5), t.TempDir()
	p.record("max-jobs: 4, volumes: {gate: {path: /gate}},", "partial-timeout-s: 4, volumes: {gate: {hostPath: {path: "+gate+"}}}")
	// Each takes two nodes, and holds them until the gate opens.
	for i, key := range []string{"a", "b", "c"} {
		p.config(key, "sim", "sim", fmt.Sprint(i+1), pair+`services: [{name: `+key+`, type: generic, start: infra,
  command: [sh, -c, "until [ -e /gate/open ]; do sleep 0.2; done; echo open"], readiness: {log: {pattern: open}}}]`)
	}
	run := p.run().until("waiting for the nodes of another job")
	if held := p.pods("infersweep/pod=leader"); len(held) != 2 {
		t.Errorf("%d jobs have pods, want the two that fit", len(held))
	}
	testenv.WriteFiles(t, gate, map[string]string{"open": ""})
	run.expect(0)
	p.expectCurve(1, 2, 3)
}

func TestResultsWaitForAUserWhoVanished(t *testing.T) {
	t.Parallel()
	p := newProject(t, "vanish", 1)
	gate := t.TempDir()
	p.record("volumes: {gate: {path: /gate}},", "volumes: {gate: {hostPath: {path: "+gate+"}}}")
	p.config("one", "mine", "example/engine", "1, 2", shellEngine("until [ -e /gate/open ]; do sleep 0.1; done")+"roles: {agg: {}}\n")
	p.run().until("starting").signal(syscall.SIGHUP).expect(1, "detached")
	p.start("run", "--attach").until("starting").signal(syscall.SIGKILL).expect(-1)
	testenv.WriteFiles(t, gate, map[string]string{"open": ""})
	must(t, eventually(func() error {
		if phase := p.pods("infersweep/role=node")[0].Status.Phase; phase != "Succeeded" {
			return errors.New("the pod with the GPUs is " + phase)
		}
		return nil
	}))
	p.start("run", "--attach").expect(0)
	p.expectCurve(1, 2)
}

func TestTheClusterTidiesUpAfterAUserWhoNeverReturns(t *testing.T) {
	t.Parallel()
	p := newProject(t, "abandon", 1)
	p.record("", "keep-results-s: 1")
	p.config("one", "sim", "sim", "1", lone)
	p.run().until("starting").signal(syscall.SIGKILL).expect(-1)
	must(t, eventually(func() error {
		if left := p.kubectl("", "get", "jobs,pods,services,secrets", "--output=name"); left != "" {
			return errors.New("still there: " + left)
		}
		return nil
	}))
	p.start("run", "--attach").expect(0, "keep-results-s", "trying again")
}

func TestAnMPIStepSpansPods(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "mpirun")
	p, volume := newProject(t, "mpi", 2), t.TempDir()
	testenv.WriteFiles(t, volume, map[string]string{"tern/config.json": "{}", "tern/model.safetensors": "", "trtllm-llmapi-launch": `#!/bin/sh
echo "rank $OMPI_COMM_WORLD_RANK of $OMPI_COMM_WORLD_SIZE on pod $(hostname | sed 's/.*-//') with <$ODD>, $(ls /model | wc -l) files and $(cat "$8")"
touch "/models/up-$OMPI_COMM_WORLD_RANK"
[ "$OMPI_COMM_WORLD_RANK" = 0 ] || exec sleep 1000
until [ "$(ls /models/up-* | wc -l)" = 8 ]; do sleep 0.1; done
exec /infersweep/infersweep sim --addr "$4:$6" --model tern
`})
	must(t, shell("chmod +x "+volume+"/trtllm-llmapi-launch"))
	p.record(`env: {PATH: "/models:/usr/bin:/bin"}, volumes: {weights: {path: /models}}, models: {entries: {tern: {root: weights, dir: tern}}},`,
		"volumes: {weights: {hostPath: {path: "+volume+"}}}")
	p.config("one", "trt", "example/trtllm", "1", `engine: trtllm
model: {path: tern, container: example/trtllm, precision: fp8}
frontend: {type: trtllm_serve, enable_multiple_frontends: false}
roles: {agg: {nodes: 2, workers: 1, gpus: 8, env: {ODD: "a : 'b', $(c)"}, args: {tensor_parallel_size: 8}}}
`)
	p.run().expect(0)
	log := p.log("agg*.log")
	for rank := range 8 {
		if want := fmt.Sprintf("rank %d of 8 on pod %d with <a : 'b', $(c)>, 2 files and tensor_parallel_size: 8", rank, rank/4); !strings.Contains(log, want) {
			t.Fatalf("the log lacks %q:\n%s", want, log)
		}
	}
}

// TestTheDocumentedRightsSuffice also shows what an account without one of them is told.
func TestTheDocumentedRightsSuffice(t *testing.T) {
	t.Parallel()
	p := newProject(t, "rights", 1)
	p.record("", "context: guest")
	p.config("one", "sim", "sim", "1", lone)
	grant := func(name, verbs, resources string) {
		p.kubectl("", "create", "role", name, "--verb="+verbs, "--resource="+resources)
		p.kubectl("", "create", "rolebinding", name, "--role="+name, "--user=guest")
	}
	grant("objects", "create,get,list,watch,delete", "jobs,services")
	grant("key", "create,get,delete", "secrets")
	grant("exec", "create", "pods/exec")
	p.run().expect(1, `cannot list resource "pods"`)
	grant("look", "get,list,watch", "pods,events")
	p.run().expect(0)
}

func TestWhatCannotRunIsRefusedBeforeAnythingIsCreated(t *testing.T) {
	t.Parallel()
	p := newProject(t, "refused", 1)
	p.config("pd", "sim", "sim", "1", pair)
	p.run().expect(1, "it needs 2 nodes", "autoscaled: true")
	for own, want := range map[string]string{
		"context: guest":   "may not create pods/exec",
		"context: nowhere": "nowhere",
		"autoscaled: true, security-context: {runAsUsr: 1}": `unknown field "spec.template.spec.securityContext.runAsUsr"`,
	} {
		p.record("", own)
		p.run().expect(1, want)
	}
	p.record("", "autoscaled: true")
	p.run("--image=example/other", "--baseline").expect(1, "pods cannot change")
	p.run("--profile", "--conc=1").expect(1, "cannot fetch traces")
	p.start("agent", "install", "v0.0.0-other").expect(3, "build the image from the same version")
	if events := p.kubectl("", "get", "events", "--output=name"); events != "" {
		t.Errorf("something happened in the cluster: %s", events)
	}
}
