package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"infersweep/internal/prepare"
	"infersweep/internal/testenv"
)

// outside is one server in the place of a registry, the hub, GitHub's releases and an index of wheels.
type outside struct {
	*httptest.Server
	mu       sync.Mutex
	version  string // what tags and branches stand for
	tampered bool
	asked    []string
}

func newOutside(t *testing.T) *outside {
	o := &outside{version: "one"}
	o.Server = httptest.NewServer(o)
	t.Cleanup(o.Close)
	t.Setenv("HF_ENDPOINT", o.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "0")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return o
}

// set changes what is served, and returns the requests since it was last called.
func (o *outside) set(version string, tampered bool) (asked []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	asked, o.asked, o.version, o.tampered = o.asked, nil, version, tampered
	return asked
}

func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.asked = append(o.asked, r.Method+" "+r.URL.Path)
	parts, file := strings.Split(r.URL.Path, "/"), path.Base(r.URL.Path)
	switch {
	case parts[1] == "v2":
		w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
		fmt.Fprintf(w, `{"schemaVersion": 2, "annotations": {"version": %q}}`, o.version)
	case parts[1] == "api":
		fmt.Fprintf(w, `{"sha": %q, "siblings": [{"rfilename": "config.json"}, {"rfilename": "model.safetensors"},
			{"rfilename": "code/model.py"}, {"rfilename": "original/model.safetensors"}, {"rfilename": "pytorch_model.bin"}]}`, strings.Replace(file, "main", o.version, 1))
	case len(parts) > 4 && parts[3] == "resolve":
		w.Header().Set("X-Repo-Commit", parts[4])
		w.Header().Set("ETag", fmt.Sprintf("%x", sha256.Sum256([]byte(r.URL.Path))))
		fmt.Fprint(w, parts[4])
	case file == "SHA256SUMS":
		for _, arch := range []string{"arm64", "amd64"} {
			fmt.Fprintf(w, "%x  %s-%s-linux-%s.tar.gz\n", sha256.Sum256(programArchive(parts[2], arch)), parts[2], parts[5], arch)
		}
	case o.tampered:
		fmt.Fprint(w, "something else")
	case strings.HasSuffix(file, ".tar.gz"):
		_, _ = w.Write(programArchive(parts[2], strings.TrimSuffix(file[strings.LastIndex(file, "-")+1:], ".tar.gz")))
	case strings.HasSuffix(file, ".whl"):
		fmt.Fprint(w, file)
	default:
		for _, tail := range []string{"-1.2.dev1-py3-none-any.whl", "-1.2.dev10-cp310-abi3-manylinux_2_28_x86_64.whl", "-1.2.dev10-cp310-abi3-manylinux_2_28_aarch64.whl"} {
			wheel := strings.ReplaceAll(file, "-", "_") + tail
			fmt.Fprintf(w, "<a href=\"../files/%s#sha256=%x\">wheel</a>\n", wheel, sha256.Sum256([]byte(wheel)))
		}
	}
}

func programArchive(program, arch string) []byte {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	files := tar.NewWriter(zip)
	_ = files.WriteHeader(&tar.Header{Name: "release/" + program, Size: int64(len(arch))})
	_, _ = io.WriteString(files, arch)
	files.Close()
	zip.Close()
	return out.Bytes()
}

// prepare names a stand-in for every source.
func (o *outside) prepare(p runProject, repository string, flags ...string) outcome {
	return invoke(p.TB, p.args(append([]string{"prepare", "one", "--format", "json", "--recipes-from", repository, "--recipes-ref", "main",
		"--releases-from", o.URL, "--wheels-from", o.URL + "/simple"}, flags...)...)...)
}

func preparedPins(t *testing.T, out outcome) map[string]string {
	var items []prepare.Item
	planDecode(t, strings.NewReader(out.expect(t, exitDone).stdout), &items)
	pins := map[string]string{}
	for _, item := range items {
		pins[item.Kind] += item.Pin
	}
	return pins
}

func TestPrepareFetchesOnceAndPins(t *testing.T) {
	o, repository := newOutside(t), t.TempDir()
	p := newRunProject(t, "example/tern", "", "2")
	p.editMaster("framework: sim", "framework: vllm")
	recipe := func(flag string) map[string]string {
		return map[string]string{"configs/patch.sh": "true", "recipe.yaml": "schema: 2\nengine: vllm\nfrontend: {type: dynamo}\nsetup_script: patch.sh\n" +
			"dynamo: {source: {wheel: 1.2.dev10}}\nservices: [{name: nats, type: nats}]\nroles: {agg: {gpus: 1, args: {" + flag + ": true}}}"}
	}
	testenv.WriteFiles(t, repository, recipe("first-flag"))
	first := testenv.Commit(t, repository)
	if err := os.Remove(filepath.Join(p.root, "recipe.yaml")); err != nil {
		t.Fatal(err)
	}
	testenv.WriteFiles(t, p.root, map[string]string{"configs/runners.yaml": `labels: {local: [a], cluster:arm: [a]}
clusters:
  arm: {gpus-per-node: 4, arch: aarch64, scheduler: slurm, slurm: {partition: main, exclusive: true}, container: {images: {sim: "` + o.Listener.Addr().String() + `/tern:1"}}}`})
	invoke(t, p.args("render", "one")...).expect(t, exitFindings, "infersweep prepare")

	o.set("one", true)
	if out := o.prepare(p, repository, "--cluster", "arm"); out.status == exitDone || !strings.Contains(out.stderr, "should have") || p.files("etcd") != nil || p.files("*.whl") != nil {
		t.Fatalf("a wrong checksum gave status %d: %s", out.status, out.stderr)
	}
	o.set("one", false)
	pins := preparedPins(t, o.prepare(p, repository, "--cluster", "arm"))
	if pins["recipes"] != first || pins["weights"] != "one" || !strings.HasPrefix(pins["image"], "sha256:") || p.text("etcd")+p.text("nats-server") != "arm64arm64" {
		t.Errorf("pins %v", pins)
	}
	if wheels := p.files("*.whl"); len(wheels) != 2 || len(p.files("*dev10*aarch64.whl")) != 2 {
		t.Errorf("wheels %v", wheels)
	}
	snapshot := os.DirFS(filepath.Join(os.Getenv("HF_HUB_CACHE"), "models--example--tern/snapshots/one"))
	for file, want := range map[string]bool{"model.safetensors": true, "code/model.py": true, "pytorch_model.bin": false, "original": false} {
		if _, err := fs.Stat(snapshot, file); (err == nil) != want {
			t.Errorf("%s: %v", file, err)
		}
	}

	testenv.WriteFiles(t, repository, recipe("second-flag"))
	second := testenv.Commit(t, repository)
	o.set("two", false)
	again := preparedPins(t, o.prepare(p, repository, "--cluster", "arm"))
	if asked := o.set("two", false); !maps.Equal(again, pins) || fmt.Sprint(asked) != "[GET /api/models/example/tern/revision/one]" {
		t.Errorf("a second prepare asked %v, and gave %v", asked, again)
	}
	expectWithin(t, invoke(t, p.args("render", "one")...).expect(t, exitDone).stdout, "--first-flag")

	moved := preparedPins(t, o.prepare(p, repository, "--cluster", "arm", "--update"))
	if moved["recipes"] != second || moved["weights"] != "two" || moved["image"] == pins["image"] {
		t.Errorf("after an update the pins are %v", moved)
	}
	expectWithin(t, invoke(t, p.args("render", "one")...).expect(t, exitDone).stdout, "--second-flag")
}

func TestARunUsesWhatWasPinned(t *testing.T) {
	o := newOutside(t)
	p := newSGLangProject(t)
	p.standIn(dockerDouble, "docker")
	image := o.Listener.Addr().String() + "/tern:1"
	p.setDesk(`container: {runtime: docker, images: {sim: "` + image + `"}}`)
	pins := preparedPins(t, o.prepare(p, t.TempDir(), onDesk...))
	o.set("two", false)
	p.run(exitDone, onDesk)

	calls, _ := os.ReadFile(filepath.Join(p.root, "calls"))
	expectWithin(t, string(calls), " "+image+"@"+pins["image"]+" step")
	expectWithin(t, p.text("agg-0.log"), "models--example--tern/snapshots/one ")
	if r := p.results()[0]; r.ImageDigest != pins["image"] || r.ModelRevision != "one" {
		t.Errorf("digest %q, revision %q", r.ImageDigest, r.ModelRevision)
	}
}

func TestSeveralWorkersShareOneDownload(t *testing.T) {
	o := newOutside(t)
	p := newRunProject(t, "example/tern", "engine: sglang\nfrontend: {type: sglang-router}\nresources: {gpus_per_node: 4}"+aggRoles, "2")
	p.setLayout(twoWorkers)
	p.standIn(`echo "found $(cat "$HF_HUB_CACHE"/*/snapshots/*/model.safetensors)"; [ "$CUDA_VISIBLE_DEVICES" = 0 ] || sleep 60`, "python3", "python")
	p.run(exitFindings, nil, "downloading 3 files of example/tern", "found one")
	if asked := strings.Join(o.set("one", false), "\n"); strings.Count(asked, "GET /example/tern/resolve/one/model.safetensors") != 1 {
		t.Errorf("the hub was asked:\n%s", asked)
	}
}
