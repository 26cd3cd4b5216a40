package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/launch/slurm/slurmtest"
	"infersweep/internal/testenv"
)

func slurmPrepareImports(t *testing.T, c *slurmtest.Cluster) {
	testenv.Program(t, "mksquashfs")
	p := newSlurmProject(t, c, shellRecipe(serveSim), "1")
	master, _ := os.ReadFile(filepath.Join(p.root, "configs", "test-master.yaml"))
	p.write("configs/test-master.yaml", strings.Replace(string(master), "image: sim", "image: example/engine@sha256:"+strings.Repeat("a", 64), 1))
	squash := filepath.Join(p.root, "squash")
	p.setRecord("container: {runtime: pyxis}", "partition: batch, squash: {dir: "+squash+", import: compute, single-node-import: true, import-step-args: [--nodelist=n2]}")
	p.program("enroot", `cd "$(dirname "$0")"; echo "$SLURMD_NODENAME gpus=$SLURM_GPUS_ON_NODE" >>imports; mksquashfs imports "$3" -quiet`)
	for range 2 {
		p.start("prepare", "one", "--cluster", "test", "--skip", "weights").ends(exitDone)
	}
	files, _ := filepath.Glob(filepath.Join(squash, "*.sqsh"))
	if imports, _ := os.ReadFile(filepath.Join(p.root, "bin", "imports")); string(imports) != "n2 gpus=\n" || len(files) != 1 {
		t.Errorf("imports %q made %s; want one, on n2 and without a GPU", imports, files)
	}
}
