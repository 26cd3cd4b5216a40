package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"testing"

	"infersweep/internal/result"
)

// BenchmarkNewestOfOneModel reads one model's 2,000 current points from a store
// of a million: 10 models, 100 series each, 20 points a series, measured 50 times.
// Filling it takes a minute and 2 GB, so INFERSWEEP_BENCH_STORE may name a folder to keep it in.
func BenchmarkNewestOfOneModel(b *testing.B) {
	s := must(Open(b.Context(), cmp.Or(os.Getenv("INFERSWEEP_BENCH_STORE"), b.TempDir())))
	defer s.Close()
	if scalar(s, "SELECT count(*) FROM runs") == "0" {
		first := addNight(b, s, 0)
		for range 48 {
			must(s.db.Exec(`INSERT INTO points (run, series, slot, ended, status, identity, folder, row)
				SELECT ?, series, slot, ended, status, identity, folder, row FROM points WHERE run = ?`, must(s.Begin(b.Context())).ID, first))
		}
		addNight(b, s, 49)
	}
	for b.Loop() {
		if n := len(must(s.Newest(b.Context(), Filter{Models: []string{"model-3"}}))); n != 2000 {
			b.Fatalf("%d points", n)
		}
	}
}

func addNight(b *testing.B, s *Store, night int) (runID string) {
	run := must(s.Begin(b.Context()))
	must(0, s.write(b.Context(), func(tx *sql.Tx) error {
		for i := range 20_000 {
			p := point(i%20+1, night+1)
			p.ModelPrefix, p.Hardware = fmt.Sprint("model-", i/2000), fmt.Sprint("chip-", i/20%100)
			for _, stat := range []string{"mean", "median", "std", "p90", "p99", "p99.9"} {
				for _, metric := range []string{"ttft", "tpot", "itl", "e2el", "intvty"} {
					p.Metrics[stat+"_"+metric] = 1000 / float64(p.Conc+6)
				}
			}
			p.Metrics[result.TputPerGPU] = float64(100 * p.Conc)
			if err := run.insert(b.Context(), tx, run.Dir, p); err != nil {
				return err
			}
		}
		return nil
	}))
	return run.ID
}
