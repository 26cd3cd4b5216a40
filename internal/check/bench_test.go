package check

import (
	"os"
	"testing"

	"infersweep/internal/change"
	"infersweep/internal/testenv"
)

// BenchmarkCheck checks the last commit of the repository that INFERSWEEP_BENCH_TREE names.
func BenchmarkCheck(b *testing.B) {
	root := os.Getenv("INFERSWEEP_BENCH_TREE")
	if root == "" {
		testenv.Missing(b, "needs INFERSWEEP_BENCH_TREE, a git checkout with a catalog")
	}
	for b.Loop() {
		revisions, err := change.Open(b.Context(), root, "HEAD^")
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(len(Run(revisions, 0))), "findings")
		revisions.Close()
	}
}
