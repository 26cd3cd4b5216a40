package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func enterRenderProject(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", fstest.MapFS{
		"own/configs/runners.yaml": {Data: []byte("labels: {here: [here_0]}")},
		"own/configs/a-master.yaml": {Data: []byte(`lynx-fp8: {image: none, model: acme/lynx, model-prefix: lynx, precision: fp8, framework: sim, runner: here, multinode: false,
  scenarios: {fixed-seq-len: [{isl: 1024, osl: 1024, search-space: [
    {tp: 1, conc-list: [1, 2], srt-recipe: r.yaml}, {tp: 2, conc-list: [4], srt-recipe: r.yaml}]}]}}`)},
		"own/r.yaml": {Data: []byte("base: {schema: 2, name: lynx, engine: sim}\nzip_override_tp: {roles: {agg: {args: {tensor-parallel-size: [1, 2]}}}}")},
		"typo.yaml":  {Data: []byte("schema: 2\nengine: sim\nroles: {agg: }\nfrontent: {}\n")},
	}); err != nil {
		t.Fatal(err)
	}
}

func TestRenderShowsEachServerOfAConfigOnce(t *testing.T) {
	enterRenderProject(t)
	var views []struct {
		GPUs      int
		Points    []struct{ Conc []int }
		Processes []struct{ Argv []string }
	}
	out := invoke(t, "render", "lynx-*", "--root", "own", "--format", "json").expect(t, exitDone).stdout
	if err := json.Unmarshal([]byte(out), &views); err != nil {
		t.Fatal(err)
	}
	const program = "infersweep sim --addr 127.0.0.1:8000 --model acme/lynx --tensor-parallel-size"
	if got := fmt.Sprint(views); got != "[{1 [{[1 2]}] [{["+program+" 1]}]} {2 [{[4]}] [{["+program+" 2]}]}]" {
		t.Error(got)
	}
}

func TestRenderTakesARecipeWithoutACatalog(t *testing.T) {
	enterRenderProject(t)
	out := invoke(t, "render", "own/r.yaml:zip_override_tp[1]").expect(t, exitDone).stdout
	if !strings.HasPrefix(out, "# lynx_tp_1\n") || !strings.Contains(out, "  --tensor-parallel-size 2\n") {
		t.Error(out)
	}
}

func TestRenderNamesTheFault(t *testing.T) {
	enterRenderProject(t)
	invoke(t, "render", "typo.yaml").expect(t, exitFindings, "typo.yaml:4", `did you mean "frontend"?`)
	invoke(t, "render", "tpyo.yaml").expect(t, exitFindings, `did you mean "typo.yaml"?`)
	invoke(t, "render", "own/r.yaml:zip_override_pt").expect(t, exitFindings, `did you mean "zip_override_tp"?`)
	invoke(t, "render", "lynx-fp9", "--root", "own").expect(t, exitFindings, `did you mean "lynx-fp8"?`)
	invoke(t, "render", "typo.yaml", "--recipe-root", "nowhere").expect(t, exitUsage, "not a folder")
	invoke(t, "render", "typo.yaml", "--recipe-prefix", "a").expect(t, exitUsage, "FROM=TO")
}

func TestSchemaPrintsJSON(t *testing.T) {
	for _, kind := range []string{"masters", "runners", "recipe"} {
		var schema struct{ Title string }
		if err := json.Unmarshal([]byte(invoke(t, "schema", kind).expect(t, exitDone).stdout), &schema); err != nil || !strings.Contains(schema.Title, kind[:6]) {
			t.Errorf("%s: %+v, %v", kind, schema, err)
		}
	}
	invoke(t, "schema", "recipes").expect(t, exitUsage, "recipe")
}

func TestRenderShowsNoCredential(t *testing.T) {
	t.Chdir(t.TempDir())
	const text = "schema: 2\nengine: vllm\nmodel: {path: 'hf:acme/lynx', container: lynx}\nroles: {agg: {args: {api-key: hunter2-flag}, env: {HF_TOKEN: hunter2-env}}}"
	if err := os.WriteFile("r.yaml", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, format := range []string{"text", "json", "sbatch", "kubernetes"} {
		if out := invoke(t, "render", "r.yaml", "--format", format).expect(t, exitDone).stdout; strings.Contains(out, "hunter2") {
			t.Errorf("%s:\n%s", format, out)
		}
	}
}
