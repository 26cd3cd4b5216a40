package check

import (
	"fmt"
	"maps"
	"slices"

	"infersweep/internal/reach"
)

// widestStep is the largest ratio between neighbouring concurrencies that passes.
const widestStep = 8

func duplicatePoint(p *pass, c *reach.Config) {
	type point struct {
		curve string
		conc  int
	}
	first := map[point]*reach.Row{}
	for _, row := range c.Rows {
		var twin *reach.Row
		var shared []int
		curve := row.Jobs[0].Curve()
		for _, conc := range row.Concurrencies() {
			if earlier := first[point{curve, conc}]; earlier == nil {
				first[point{curve, conc}] = row
			} else if earlier != row {
				twin, shared = earlier, append(shared, conc)
			}
		}
		if twin != nil {
			p.report(c.Key, row.Pos(), fmt.Sprintf("remove it here or on line %d", twin.Pos().Line),
				"two equal %s rows both run concurrency %s", row.Jobs[0].Bucket(), joinInts(shared))
		}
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
