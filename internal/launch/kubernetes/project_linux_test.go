package kubernetes_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

// project is a catalog, a store, and a namespace and nodes of their own.
type project struct {
	*testing.T
	kubelet           *kubelet
	name, root, store string
	env               []string
}

// newProject adds nodes of four GPUs to the cluster. At the test's end nothing of any job may be left.
func newProject(t *testing.T, name string, nodes int) *project {
	t.Helper()
	p := &project{T: t, kubelet: needCluster(t), name: name, root: t.TempDir(), store: t.TempDir()}
	must(t, api(http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": name}}, nil))
	for i := range nodes {
		machine, room := fmt.Sprint(name, "-", i), object{"cpu": "64", "memory": "512Gi", "pods": "100", "nvidia.com/gpu": "4"}
		must(t, api(http.MethodPost, "/api/v1/nodes", object{
			"metadata": object{"name": machine, "labels": object{
				"pool": name, "kubernetes.io/hostname": machine, "kubernetes.io/arch": "amd64", "nvidia.com/gpu.product": "NVIDIA-H200"}},
			"spec": object{"taints": []object{{"key": "nvidia.com/gpu", "effect": "NoSchedule"}, {"key": "team", "value": "on", "effect": "NoSchedule"}}},
			"status": object{"capacity": room, "allocatable": room, "addresses": []object{{"type": "InternalIP", "address": "127.0.0.1"}},
				"daemonEndpoints": object{"kubeletEndpoint": object{"Port": p.kubelet.port}}},
		}, nil))
	}
	p.record("", "")
	t.Cleanup(func() {
		if left := p.leftovers(); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	})
	return p
}

// record writes the cluster "lab", with further keys for it and for its kubernetes record.
func (p *project) record(cluster, own string) {
	p.write("configs/runners.yaml", fmt.Sprintf(`labels: {"cluster:lab": [lab_0]}
clusters:
  lab: {scheduler: kubernetes, gpus-per-node: 4, arch: x86_64, %s
    kubernetes: {namespace: %[2]s, image: example/infersweep, node-selector: {pool: %[2]s}, tolerations: [{key: team, value: "on"}], %s}}
`, cluster, p.name, own))
}

func (p *project) write(name, text string) {
	testenv.WriteFiles(p, p.root, map[string]string{name: text})
}

// config adds one with a recipe of its own.
func (p *project) config(key, framework, image, concs, recipe string) {
	p.write(key+".yaml", "schema: 2\nresources: {gpus_per_node: 4}\nbenchmark: {num_prompts_mult: 2, num_warmup_mult: 0}\n"+recipe)
	point := "tp: 1, srt-recipe: " + key + ".yaml"
	multinode := strings.Contains(recipe, "nodes:")
	if multinode {
		point = `prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false, additional-settings: ["CONFIG_FILE=` + key + `.yaml"]}, decode: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}`
	}
	p.write("configs/"+key+"-master.yaml", fmt.Sprintf(`%s:
  {image: %s, model: example/tern, model-prefix: tern, runner: "cluster:lab", precision: fp8, framework: %s, multinode: %t,
   scenarios: {fixed-seq-len: [{isl: 64, osl: 16, search-space: [{conc-list: [%s], %s}]}]}}
`, key, image, framework, multinode, concs, point))
}

// program is infersweep, running in the project.
type program struct {
	*project
	cmd    *exec.Cmd
	lines  *bufio.Scanner
	stdout strings.Builder
	said   string
}

func (p *project) start(args ...string) *program {
	p.Helper()
	r := &program{project: p, cmd: exec.CommandContext(p.Context(), state+"/infersweep", append([]string{"--root", p.root, "--store", p.store}, args...)...)}
	r.cmd.Env = slices.Concat(os.Environ(), p.env, []string{namespaceVariable + "=" + p.name})
	r.cmd.Stdout, r.cmd.SysProcAttr = &r.stdout, &syscall.SysProcAttr{Setpgid: true}
	stderr, err := r.cmd.StderrPipe()
	must(p.T, err)
	must(p.T, r.cmd.Start())
	r.lines = bufio.NewScanner(stderr)
	return r
}

func (p *project) run(args ...string) *program {
	p.Helper()
	return p.start(append([]string{"run", "--cluster", "lab", "--format", "json"}, args...)...)
}

// until returns once the program has printed text.
func (r *program) until(text string) *program {
	r.Helper()
	for !strings.Contains(r.said, text) {
		if !r.lines.Scan() {
			r.Fatalf("it ended without printing %q:\n%s", text, r.said)
		}
		r.said += r.lines.Text() + "\n"
		r.Log(r.lines.Text())
	}
	return r
}

// signal sends one as a terminal does, to the whole process group.
func (r *program) signal(s syscall.Signal) *program {
	must(r.T, syscall.Kill(-r.cmd.Process.Pid, s))
	return r
}

// expect waits for the program's end, checks its status and messages, and returns its output.
func (r *program) expect(status int, texts ...string) string {
	r.Helper()
	for r.lines.Scan() {
		r.said += r.lines.Text() + "\n"
		r.Log(r.lines.Text())
	}
	_ = r.cmd.Wait() // the status is read below
	if got := r.cmd.ProcessState.ExitCode(); got != status {
		r.Fatalf("exit status %d, want %d:\n%s", got, status, r.said)
	}
	for _, text := range texts {
		if !strings.Contains(r.said, text) {
			r.Fatalf("it did not print %q:\n%s", text, r.said)
		}
	}
	return r.stdout.String()
}

func (p *project) tryKubectl(input string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.Command("kubectl", append([]string{"--namespace", p.name}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %q: %w: %.2000s", args, err, complaint.String())
	}
	return string(out), err
}

func (p *project) kubectl(input string, args ...string) string {
	p.Helper()
	out, err := p.tryKubectl(input, args...)
	must(p.T, err)
	return out
}

func (p *project) pods(selector string) []pod {
	p.Helper()
	var list struct{ Items []pod }
	must(p.T, api(http.MethodGet, "/api/v1/namespaces/"+p.name+"/pods?labelSelector="+selector, nil, &list))
	return list.Items
}

// processes gives the command line of each that the project's runs and pods have started.
func (p *project) processes() (lines []string) {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte(namespaceVariable+"="+p.name+"\x00")) {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			lines = append(lines, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return lines
}

// leftovers lists objects and processes. A port belongs to a pod's network, and goes with it.
func (p *project) leftovers() []string {
	return append(strings.Fields(p.kubectl("", "get", "jobs,pods,services,secrets,computedomains", "--output=name")), p.processes()...)
}

// files returns the text of the store's files that match a pattern, by path.
func (p *project) files(pattern string) map[string]string {
	p.Helper()
	texts := map[string]string{}
	must(p.T, filepath.WalkDir(p.store, func(path string, entry fs.DirEntry, err error) error {
		if matched, _ := filepath.Match(pattern, filepath.Base(path)); err == nil && matched && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			texts[path] = string(data)
		}
		return err
	}))
	return texts
}

func (p *project) log(pattern string) (all string) {
	for _, text := range p.files(pattern) {
		all += text
	}
	return all
}

func (p *project) results() (results []result.Result) {
	p.Helper()
	for manifest := range p.files(result.ManifestFile) {
		r, err := result.ReadPoint(filepath.Dir(manifest))
		must(p.T, err)
		results = append(results, r)
	}
	return results
}

// expectCurve checks the concurrencies on the store's curves.
func (p *project) expectCurve(want ...int) {
	p.Helper()
	var curves []struct{ Points []struct{ Conc int } }
	must(p.T, json.Unmarshal([]byte(p.start("frontier", "--format", "json").expect(0)), &curves))
	var got []int
	for _, curve := range curves {
		for _, point := range curve.Points {
			got = append(got, point.Conc)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		p.Errorf("the curves hold the concurrencies %v, want %v", got, want)
	}
}
