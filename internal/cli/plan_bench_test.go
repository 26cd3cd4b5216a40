package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"infersweep/internal/testenv"
)

// planCost is the wall time and peak memory of each run of one command.
type planCost struct{ ms, mib []float64 }

// measure goes through GNU time, as a child of this process would count this
// process's memory in its own peak.
func (c *planCost) measure(b *testing.B, dir string, args ...string) {
	peak := filepath.Join(b.TempDir(), "peak")
	cmd := exec.Command(testenv.Program(b, "time"), append([]string{"-f", "%M", "-o", peak}, args...)...)
	cmd.Dir = dir
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v", args, err)
	}
	c.ms = append(c.ms, time.Since(start).Seconds()*1000)
	kib, err := strconv.ParseFloat(strings.TrimSpace(planRead(b, peak)), 64)
	if err != nil {
		b.Fatal(err)
	}
	c.mib = append(c.mib, kib/1024)
}

// planReport prints the medians of two commands, and those of other over ours.
func planReport(b *testing.B, ours, other planCost, name string) {
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours.ms), "ours-ms")
	b.ReportMetric(median(ours.mib), "ours-MiB")
	b.ReportMetric(median(other.ms), name+"-ms")
	b.ReportMetric(median(other.mib), name+"-MiB")
	b.ReportMetric(median(other.ms)/median(ours.ms), "x-time")
	b.ReportMetric(median(other.mib)/median(ours.mib), "x-memory")
}

// BenchmarkPlan times whole commands on the real catalog, taking turns with
// upstream's scripts and with a catalog ten times the size. INFERSWEEP_UPSTREAM
// names a checkout of InferenceX, and python3 needs PyYAML and pydantic.
func BenchmarkPlan(b *testing.B) {
	program, repo := filepath.Join(b.TempDir(), "infersweep"), planCorpusRepo(b)
	if out, err := exec.Command("go", "build", "-o", program, "infersweep/cmd/infersweep").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	const entry = "\n- config-keys:\n    - dsr1-fp4-b200-sglang\n  description:\n    - Again\n  pr-link: XXX\n"
	testenv.WriteFiles(b, repo, map[string]string{planLogFile: planRead(b, repo, planLogFile) + entry})
	testenv.Commit(b, repo)
	masters := []string{"configs/amd-master.yaml", "configs/nvidia-master.yaml"}
	sweep := append([]string{"full-sweep", "--config-files"}, masters...)
	refs := []string{"--changelog-file", planLogFile, "--base-ref", "before", "--head-ref", "HEAD"}
	beside := func(ours []string, script string, args []string) func(*testing.B) {
		return func(b *testing.B) {
			upstream := os.Getenv("INFERSWEEP_UPSTREAM")
			if upstream == "" {
				b.Skip("needs INFERSWEEP_UPSTREAM")
			}
			testenv.WriteFiles(b, repo, map[string]string{"utils": "-> " + filepath.Join(upstream, "utils")})
			// Python gets its compiled files, but outside the checkout.
			b.Setenv("PYTHONPYCACHEPREFIX", b.TempDir())
			b.Setenv("PYTHONDONTWRITEBYTECODE", "")
			var mine, theirs planCost
			for b.Loop() {
				mine.measure(b, repo, append([]string{program, "plan"}, ours...)...)
				theirs.measure(b, repo, append([]string{"python3", script}, args...)...)
			}
			planReport(b, mine, theirs, "upstream")
		}
	}
	b.Run("full-sweep", beside(sweep, "utils/matrix_logic/generate_sweep_configs.py", sweep))
	b.Run("changelog", beside(append([]string{"changelog"}, refs...), "utils/process_changelog.py", refs))
	b.Run("tenfold", func(b *testing.B) {
		large := planTenfold(b, repo, masters)
		var one, ten planCost
		for b.Loop() {
			one.measure(b, repo, program, "plan", "full-sweep")
			ten.measure(b, large, program, "plan", "full-sweep")
		}
		planReport(b, one, ten, "tenfold")
	})
}

// planTenfold repeats each master's entries under other keys and models.
func planTenfold(b *testing.B, repo string, masters []string) string {
	files := map[string]string{"configs/runners.yaml": planRead(b, repo, "configs/runners.yaml")}
	names := regexp.MustCompile(`(?m)^(\w[^:]*|  model: [\w/.-]+)`)
	for _, name := range masters {
		for i := range 10 {
			files[name] += names.ReplaceAllString(planRead(b, repo, name), fmt.Sprintf("${1}-%d", i)) + "\n"
		}
	}
	dir := b.TempDir()
	testenv.WriteFiles(b, dir, files)
	return dir
}
