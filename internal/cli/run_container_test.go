package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

// hostImage makes a root file system that holds only links into /usr, and
// returns it with the mounts that fill it with this machine's programs.
func hostImage(t *testing.T) (dir, mounts string) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "needs root, to run containers")
	}
	dir = t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{
		"bin": "-> usr/bin", "sbin": "-> usr/sbin", "lib": "-> usr/lib", "lib64": "-> usr/lib64", "etc/image-name": "tern-image\n",
		"usr/.keep": "", "tmp/.keep": "", "var/tmp/.keep": "", "proc/.keep": "", "sys/.keep": "", "dev/.keep": "",
	})
	return dir, `/usr: "/usr:ro"`
}

// realRuntimes return the container record of a cluster on which the image "sim" is a hostImage.
var realRuntimes = map[string]func(t *testing.T) string{
	"podman": func(t *testing.T) string {
		testenv.Program(t, "podman")
		testenv.Program(t, "runc")
		dir, mounts := hostImage(t)
		image := fmt.Sprintf("localhost/infersweep-test:%d", os.Getpid())
		if out, err := exec.Command("sh", "-c", `tar -C "$0" -c . | podman import --quiet - "$1"`, dir, image).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		t.Cleanup(func() {
			if out, err := exec.Command("podman", "rmi", image).CombinedOutput(); err != nil {
				t.Errorf("a container was left behind: %s", out)
			}
		})
		// Podman's own limits are above what a sandbox allows.
		return fmt.Sprintf(`{runtime: podman, images: {sim: %q}, mounts: {%s}, args: [--runtime=runc, --env=%s=1, --ulimit=nofile=4096:4096, --ulimit=nproc=4096:4096]}`, image, mounts, asProgram)
	},
	"apptainer": func(t *testing.T) string {
		testenv.Program(t, "apptainer")
		dir, mounts := hostImage(t)
		return fmt.Sprintf(`{runtime: apptainer, images: {sim: %q}, mounts: {%s}, args: [--userns]}`, dir, mounts)
	},
}

func TestRealRuntimesRunAnEngineInItsImage(t *testing.T) {
	for name, record := range realRuntimes {
		t.Run(name, func(t *testing.T) {
			p := newRunProject(t, "example/tern", "setup_script: patch.sh\nenvironment: {WORD: \"a,b '$c'\"}\n"+
				shellRecipe(`cat /etc/image-name /logs/patched; echo "$WORD, ${#HF_TOKEN}"; touch /infmax-workspace/stray; exec `+serveSim), "2")
			testenv.WriteFiles(t, p.root, map[string]string{"configs/patch.sh": "echo was patched > /logs/patched; touch /configs/lock"})
			t.Setenv("HF_TOKEN", "hf_0123456789")
			t.Setenv("HF_HUB_CACHE", t.TempDir())
			p.setDesk("gpu-vendor: none, container: " + record(t))
			p.run(exitDone, onDesk)

			expectWithin(t, p.text("agg-0.log"), "tern-image\nwas patched\na,b '$c', 13\n")
			if r := p.results()[0]; r.Container != name || r.Image != "sim" {
				t.Errorf("container %q, image %q", r.Container, r.Image)
			}
			for _, stray := range []string{"stray", "configs/lock"} {
				if _, err := os.Stat(filepath.Join(p.root, stray)); err == nil {
					t.Errorf("the container wrote %s in the checkout", stray)
				}
			}
		})
	}
}

func TestAKilledRunLeavesNoContainer(t *testing.T) {
	p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {}}\nbenchmark: {num_prompts_mult: 10000}", "1")
	p.setDesk("gpu-vendor: none, container: " + realRuntimes["podman"](t))
	run := p.startUntil("ready", onDesk...)
	ours := fmt.Sprintf("--filter=ancestor=localhost/infersweep-test:%d", os.Getpid())
	id, _ := exec.Command("podman", "ps", "--quiet", "--filter=label=infersweep.server", ours).Output()
	if err := run.Process.Kill(); err != nil || len(id) == 0 {
		t.Fatalf("container %q, error %v", id, err)
	}
	_ = run.Wait() // it was killed
	wait := `while podman container exists "$0"; do sleep 0.1; done`
	if err := exec.Command("timeout", "30", "sh", "-c", wait, strings.TrimSpace(string(id))).Run(); err != nil {
		t.Errorf("the container is still there: %v", err)
	}
}

// dockerDouble has no image at first, and runs a container's entrypoint with no variables.
const dockerDouble = `echo "$*" >> ROOT/calls
case $1 in image) exit 1;; pull) exit 0;; esac
[ -e ROOT/broken ] && { echo "cannot connect to the daemon"; exit 125; }
for word; do case $word in --entrypoint=*) program=${word#*=};; esac; done
exec env -i PATH="$PATH" ` + asProgram + `=1 "$program" "${!#}"`

func TestDockerIsOnlyAskedToPullAndRun(t *testing.T) {
	p := newRunProject(t, "example/tern", shellRecipe(`echo "token of ${#HF_TOKEN}"; exec `+serveSim), "2")
	p.standIn(dockerDouble, "docker")
	t.Setenv("HF_TOKEN", "hf_0123456789")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	p.run(exitDone, []string{"--container", "docker"}, "pulling sim")
	calls, _ := os.ReadFile(filepath.Join(p.root, "calls"))
	if lines := strings.Split(strings.TrimSpace(string(calls)), "\n"); len(lines) != 3 || strings.Contains(string(calls), "hf_0123") {
		t.Errorf("docker was called so:\n%s", calls)
	}
	expectWithin(t, string(calls), "pull --quiet sim\nrun --rm --interactive --label=infersweep.server=", " sim step")
	expectWithin(t, p.text("agg-0.log"), "token of 13")

	testenv.WriteFiles(t, p.root, map[string]string{"broken": ""})
	p.run(exitFindings, []string{"--container", "docker"}, "on localhost could not start its container", "cannot connect to the daemon")
}
