package deploy

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"infersweep/internal/catalog"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
	"infersweep/internal/testenv"
)

func corpus(tb testing.TB) fs.FS {
	tb.Helper()
	return os.DirFS(testenv.Reference(tb, "corpus", "inferencex-2026-08"))
}

// renderAll renders what a reference selects, or every recipe below it if it is a folder.
func renderAll(tb testing.TB, tree fs.FS, reference string, options Options) (all []*Deployment) {
	tb.Helper()
	start, selector := recipe.SplitReference(reference)
	options.Preview = true
	must(tb, fs.WalkDir(tree, start, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		file, findings := recipe.Read(tree, name)
		must(tb, findings.Err())
		variants, findings := file.Select(selector)
		must(tb, findings.Err())
		for _, variant := range variants {
			d, err := FromVariant(tree, variant, options)
			must(tb, err)
			all = append(all, d)
		}
		return nil
	}))
	return all
}

func count(d *Deployment, is func(Role) bool) (n int) {
	for _, p := range d.Processes {
		if is(p.Role) {
			n++
		}
	}
	return n
}

func TestEveryRealRecipeTakesTheResourcesThatSrtSlurmGivesIt(t *testing.T) {
	file, err := os.Open(testenv.Reference(t, "cases", "render", "resources.tsv"))
	must(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	must(t, err)
	tree := corpus(t)
	if all := renderAll(t, tree, recipe.MultiNodeDir, Options{}); len(all) != len(rows)-1 {
		t.Errorf("%d deployments, want %d", len(all), len(rows)-1)
	}
	for _, row := range rows[1:] {
		reference := recipe.MultiNodeDir + "/" + row[0]
		d := renderAll(t, tree, reference, Options{})[0]
		of := func(role Role) int { return count(d, func(r Role) bool { return r == role }) }
		perGPUCount := "-"
		if row[13] != "-" {
			perGPUCount = strconv.Itoa(count(renderAll(t, tree, reference, Options{DPLaunchMode: perGPU})[0], Role.IsWorker))
		}
		prefill, decode, agg := d.WorkersOf(Prefill), d.WorkersOf(Decode), d.WorkersOf(Aggregated)
		got := fmt.Sprintln(d.Engine, d.Frontend, d.GPUsPerNode, d.Nodes, d.GPUs(), prefill.Count, prefill.GPUsPerWorker,
			decode.Count, decode.GPUsPerWorker, agg.Count, agg.GPUsPerWorker, count(d, Role.IsWorker), perGPUCount,
			of(Frontend), of(Nginx), of(Mooncake), d.Gate.Prefill, d.Gate.Decode)
		if want := strings.Join(row[1:19], " ") + "\n"; got != want {
			t.Errorf("%s:\n got %swant %s", row[0], got, want)
		}
		checkSound(t, d)
	}
}

// checkSound sees that a deployment survives a job file and that no two things on a node want one port.
func checkSound(t *testing.T, d *Deployment) {
	t.Helper()
	var back Deployment
	roundTrip(t, d, &back)
	if !reflect.DeepEqual(sample(t, d), sample(t, &back)) || d.Identity() != back.Identity() {
		t.Errorf("%s changes on its way through JSON", d.Recipe)
	}
	taken := map[[2]int]bool{}
	for _, port := range d.Ports {
		for _, node := range port.Nodes {
			for number := port.Preferred; number < port.Preferred+port.Count; number++ {
				if taken[[2]int{node, number}] {
					t.Errorf("%s: port %d is used twice on node %d", d.Recipe, number, node)
				}
				taken[[2]int{node, number}] = true
			}
		}
	}
}

func roundTrip(t *testing.T, from, into any) {
	t.Helper()
	text, err := json.Marshal(from)
	must(t, err)
	must(t, json.Unmarshal(text, into))
}

type renderCase struct {
	Recipe      string `json:"recipe"`
	Name        string `json:"name"`
	Engine      string `json:"engine"`
	Frontend    string `json:"frontend"`
	Nodes       int    `json:"nodes"`
	GPUsPerNode int    `json:"gpus_per_node"`
	GPUs        int    `json:"gpus"`
	ServedModel string `json:"served_model_name"`
	APINode     int    `json:"api_node"`
	ClientNode  int    `json:"client_node"`
	Ready       map[string]int
	Files       map[string]any
	Processes   []caseProcess
}

type caseProcess struct {
	Role, MPI     string
	Worker, Tasks int
	Nodes, GPUs   []int
	UpstreamNodes []int `json:"upstream_nodes"`
	Argv          []string
	Env           map[string]string
}

func (p caseProcess) place() string {
	return fmt.Sprint(p.Role, p.Worker, p.Nodes, p.GPUs, p.UpstreamNodes)
}

var (
	portSetting   = regexp.MustCompile(`(?i)[-_]port$`)
	portInAddress = regexp.MustCompile(`(>|\*):\d+`)
)

// comparableValue reads JSON text as data, and blanks out port numbers, which are free to differ.
func comparableValue(name, value string) any {
	if portSetting.MatchString(name) {
		return "port"
	}
	value = portInAddress.ReplaceAllString(value, "$1:port")
	var data any
	if strings.HasPrefix(value, "{") && json.Unmarshal([]byte(value), &data) == nil {
		return data
	}
	return value
}

// flagMap keeps the last value of each flag; the program's words go under "".
func flagMap(argv []string) (flags map[string][]any, repeated bool) {
	flags = map[string][]any{}
	name := ""
	for _, word := range argv {
		if strings.HasPrefix(word, "--") {
			var joined bool
			name, word, joined = strings.Cut(word, "=")
			_, known := flags[name]
			if flags[name], repeated = nil, repeated || known; !joined {
				continue
			}
		}
		flags[name] = append(flags[name], comparableValue(name, word))
	}
	return flags, repeated
}

func TestRealRecipesRenderAsSrtSlurmRendersThem(t *testing.T) {
	file, err := os.Open(testenv.Reference(t, "cases", "render", "expected.json.gz"))
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	var expected struct{ Cases []renderCase }
	must(t, json.NewDecoder(unzipped).Decode(&expected))
	for _, want := range expected.Cases {
		t.Run(want.Name, func(t *testing.T) {
			view, err := renderAll(t, corpus(t), recipe.MultiNodeDir+"/"+want.Recipe, Options{})[0].View(nil)
			must(t, err)
			var got renderCase
			roundTrip(t, view, &got)
			compareProcesses(t, got.Processes, want)
			got.Recipe, got.Processes, want.Processes = want.Recipe, nil, nil
			if !reflect.DeepEqual(got, want) {
				t.Errorf("\n got %+v\nwant %+v", got, want)
			}
		})
	}
}

func compareProcesses(t *testing.T, processes []caseProcess, expected renderCase) {
	t.Helper()
	left := map[string]caseProcess{}
	for _, p := range processes {
		left[p.place()] = p
	}
	for _, want := range expected.Processes {
		got, found := left[want.place()]
		delete(left, want.place())
		if !found && (expected.Frontend == dynamo || want.Role != "etcd" && want.Role != "nats") {
			t.Errorf("no process %s", want.place())
		}
		if found && want.Argv != nil {
			compareProcess(t, got, want, expected.Frontend == dynamo)
		}
	}
	if len(left) > 0 {
		t.Errorf("further processes: %v", slices.Collect(maps.Keys(left)))
	}
}

func compareProcess(t *testing.T, got, want caseProcess, underDynamo bool) {
	t.Helper()
	gotFlags, repeated := flagMap(got.Argv)
	if wantFlags, _ := flagMap(want.Argv); repeated || !reflect.DeepEqual(gotFlags, wantFlags) || got.Tasks != want.Tasks || got.MPI != want.MPI {
		t.Errorf("%s:\n got %d %q %q\nwant %d %q %q", want.place(), got.Tasks, got.MPI, got.Argv, want.Tasks, want.MPI, want.Argv)
	}
	for name, value := range want.Env {
		own, found := got.Env[name]
		forDynamo := strings.HasPrefix(name, "DYN_") || slices.Contains([]string{"ETCD_ENDPOINTS", "NATS_SERVER", "HEAD_NODE_IP"}, name)
		if !found && forDynamo && !underDynamo {
			continue
		}
		if !found || !reflect.DeepEqual(comparableValue(name, own), comparableValue(name, value)) {
			t.Errorf("%s: %s is %q, want %q", want.place(), name, own, value)
		}
	}
	if mask := got.Env["CUDA_VISIBLE_DEVICES"]; mask != want.Env["CUDA_VISIBLE_DEVICES"] {
		t.Errorf("%s: the mask %q is not upstream's", want.place(), mask)
	}
}

func TestEveryPointOfTheSeedEntriesFindsItsVariant(t *testing.T) {
	for seed, points := range map[string]int{"pr-2249": 11, "pr-2846": 11, "pr-3396": 16} {
		tree := os.DirFS(testenv.Reference(t, "corpus", "seed-recipes", seed))
		cat, findings := catalog.Load(tree)
		must(t, findings.Err())
		cat.Runners, findings = catalog.ParseRunners("runners.yaml",
			[]byte("{labels: {}, hardware: {'cluster:b300-dsxe': {gpus-per-node: 8, available-cpu-dram-mib: 3000000}}}"))
		must(t, findings.Err())
		rows, findings := plan.Rows(cat, cat.Configs[0])
		must(t, findings.Err())
		variants := map[string]bool{}
		for _, row := range rows {
			d, err := ForPoint(tree, row, 0, Options{Preview: true})
			must(t, err)
			if variants[d.Recipe] = true; d.GPUs() != row.GPUs() {
				t.Errorf("%s has %d GPUs, and its point %d", d.Recipe, d.GPUs(), row.GPUs())
			}
			checkSound(t, d)
		}
		if len(variants) != points {
			t.Errorf("%s: %d variants are used, want %d", seed, len(variants), points)
		}
	}
}

func BenchmarkRenderCorpus(b *testing.B) {
	tree := corpus(b)
	for b.Loop() {
		for _, d := range renderAll(b, tree, recipe.MultiNodeDir, Options{}) {
			_, err := d.View(nil)
			must(b, err)
		}
	}
}
