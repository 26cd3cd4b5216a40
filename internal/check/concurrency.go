package check

import (
	"fmt"
	"maps"
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/reach"
)

// widestStep is the largest ratio between neighbouring concurrencies that passes.
const widestStep = 8

func duplicatePoint(p *pass, c *reach.Config) {
	// Rows that differ in these cannot be equal, which spares most the full comparison.
	type kind struct {
		bucket, recipe string
		catalog.Parallelism
	}
	earlier := map[kind][]*reach.Row{}
	for _, row := range c.Rows {
		job := row.Jobs[0]
		k := kind{job.Bucket(), job.Recipe(), job.Parallelism}
		for _, twin := range earlier[k] {
			concs := twin.Concurrencies()
			shared := slices.DeleteFunc(row.Concurrencies(), func(conc int) bool { return !slices.Contains(concs, conc) })
			if len(shared) > 0 && job.Curve() == twin.Jobs[0].Curve() {
				p.report(c.Key, row.Pos(), fmt.Sprintf("remove it here or on line %d", twin.Pos().Line),
					"two equal %s rows both run concurrency %s", job.Bucket(), joinInts(shared))
				break
			}
		}
		earlier[k] = append(earlier[k], row)
	}
}

func concurrencyGap(p *pass, c *reach.Config) {
	rows := map[string]map[int]*reach.Row{} // by scenario and concurrency
	for _, row := range slices.Backward(c.Rows) {
		bucket := row.Jobs[0].Bucket()
		if rows[bucket] == nil {
			rows[bucket] = map[int]*reach.Row{}
		}
		for _, conc := range row.Concurrencies() {
			rows[bucket][conc] = row
		}
	}
	for _, bucket := range slices.Sorted(maps.Keys(rows)) {
		concs := slices.Sorted(maps.Keys(rows[bucket]))
		for i := 1; i < len(concs); i++ {
			if low, high := concs[i-1], concs[i]; (high-1)/widestStep >= low {
				p.report(c.Key, rows[bucket][high].Pos(), "add a concurrency between them",
					"the %s concurrencies jump from %d to %d", bucket, low, high)
			}
		}
	}
}
