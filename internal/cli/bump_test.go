package cli

import (
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

const (
	bumpRecipeFile = "benchmarks/multi_node/srt-slurm-recipes/real.yaml"
	bumpRecipe     = "\ufeffbase:\r\n  # hub.example/engine:1 needs this\r\n  model: {path: é, container: &c 'hub.example/engine:1'}\r\n" +
		"  identity: {container: {image: *c}}\r\n  setup_script: pull hub.example/engine:1\r\n" +
		"override_a: {name: a}\r\noverride_b: {name: b}\r\noverride_own: {model: {container: \"hub.example/engine:1\"}, identity: }\r\n"
)

func bumpTree(t *testing.T) (dir, master string) {
	for _, name := range []string{"a", "b", "own"} {
		master += name + `:
  image: hub.example#engine:1 # pinned
  model: zoo/Otter
  model-prefix: otter
  precision: fp8
  framework: dynamo-vllm
  runner: z1
  multinode: true
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - conc-list: [4]
        prefill: {num-worker: 1, tp: 8, ep: 1, dp-attn: false, additional-settings: ["CONFIG_FILE=recipes/link.yaml:override_` + name + `"]}
        decode: {num-worker: 0, tp: 8, ep: 1, dp-attn: false}
`
	}
	dir = planRepo(t)
	testenv.WriteFiles(t, dir, map[string]string{
		planMasterFile: master, bumpRecipeFile: bumpRecipe, strings.Replace(bumpRecipeFile, "real", "link", 1): "-> real.yaml",
	})
	testenv.Commit(t, dir)
	return dir, master
}

func TestBumpChangesOnlyTheImage(t *testing.T) {
	_, master := bumpTree(t)
	invoke(t, "bump", "a", "b", "--image", "hub.example#engine:22", "--pr", "2").expect(t, exitDone, "real.yaml:5: warning: this value still names the old image")
	for file, want := range map[string]string{
		planMasterFile: strings.Replace(master, "engine:1", "engine:22", 2),
		bumpRecipeFile: strings.Replace(bumpRecipe, "engine:1'", "engine:22'", 1),
		planLogFile: planLog + "\n- config-keys:\n    - a\n    - b\n  description:\n" +
			"    - \"Update the image from hub.example#engine:1 to hub.example#engine:22\"\n  pr-link: https://example.com/zoo/bench/pull/2\n",
	} {
		if got := planRead(t, file); got != want {
			t.Errorf("%s is:\n%q", file, got)
		}
	}
}

func TestBumpWritesAllOrNothing(t *testing.T) {
	dir, _ := bumpTree(t)
	invoke(t, "bump", "a", "--image", "zoo/engine:2").expect(t, exitFindings, "b also takes its image from here")
	invoke(t, "bump", "own", "--image", "hub.example#engine:1").expect(t, exitFindings, "already has")
	invoke(t, "bump", "own", "--image", "1.5").expect(t, exitFindings, "would not read back")
	invoke(t, "bump", "own", "--image", "x\ny: z").expect(t, exitUsage)
	invoke(t, "bump", "own", "--image", "zoo/engine:2", "--dry-run").expect(t, exitDone)
	testenv.WriteFiles(t, dir, map[string]string{planLogFile: "not: [a list"})
	invoke(t, "bump", "own", "--image", "zoo/engine:2").expect(t, exitFindings, planLogFile)
	if changed := testenv.Git(t, dir, "status", "--porcelain"); changed != "M "+planLogFile {
		t.Errorf("files changed:\n%s", changed)
	}
}

func TestBumpFollowsALaunchersCopy(t *testing.T) {
	dir, master := bumpTree(t)
	testenv.WriteFiles(t, dir, map[string]string{
		planMasterFile:         strings.ReplaceAll(master, "recipes/link", "recipes/moved/link"),
		"runners/launch_z1.sh": `cp -rT "$GITHUB_WORKSPACE/benchmarks/multi_node/srt-slurm-recipes" recipes/moved`,
	})
	invoke(t, "bump", "own", "--image", "zoo/engine:2").expect(t, exitDone)
	if got := planRead(t, bumpRecipeFile); !strings.Contains(got, `container: "zoo/engine:2"`) {
		t.Errorf("the recipe is:\n%s", got)
	}
}
