package plan

import (
	"cmp"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
)

// Sweep selects from the whole catalog. An empty list or a zero sets no limit.
type Sweep struct {
	Filter
	KeyPrefixes []string
	Precisions  []string
	Frameworks  []string
	RunnerTypes []string
	// Neither, like both, selects both.
	SingleNode, MultiNode bool

	Step             int // the factor between a range's concurrencies; 2 if zero
	MinConc, MaxConc int
	MaxTP, MaxEP     int // only for single-node rows of fixed length
}

// FullSweep plans every config that s selects, in catalog order. The rows are
// usable unless the findings hold an error.
func FullSweep(cat *catalog.Catalog, s Sweep) ([]Row, diag.List) {
	p := newPlanner(cat)
	labels := cat.Runners.Labels.Keys()
	for _, runner := range s.RunnerTypes {
		if cat.Runners.Labels != nil && !slices.Contains(labels, runner) {
			p.report(diag.Error, RuleSelection, diag.Pos{}, diag.Suggest(runner, labels), "runner type %q is not a label in %s", runner, cat.Runners.Pos().File)
		}
	}
	configs := slices.DeleteFunc(slices.Clone(cat.Configs), func(c *catalog.Config) bool { return !s.selects(c) })
	rows := p.expand(configs, selection{
		Filter: s.Filter,
		runners: func(c *catalog.Config) []string {
			if s.RunnerNode == "" {
				return []string{c.Runner}
			}
			nodes, _ := cat.Runners.Labels.Get(c.Runner)
			return holding(nodes, s.RunnerNode)
		},
		narrow: s.narrow,
	})
	p.warnOfLimits(rows, s)
	return p.finish(rows, s.Filter), p.findings
}

func (s Sweep) selects(c *catalog.Config) bool {
	prefixed := len(s.KeyPrefixes) == 0 || slices.ContainsFunc(s.KeyPrefixes, func(p string) bool { return strings.HasPrefix(c.Key, p) })
	return prefixed && allows(s.Precisions, c.Precision) && allows(s.Frameworks, c.Framework) && allows(s.RunnerTypes, c.Runner) &&
		(s.SingleNode == s.MultiNode || s.MultiNode == c.Multinode)
}

func (s Sweep) listed(point *catalog.Point) []int {
	if point.ConcList != nil {
		return point.Concurrencies()
	}
	return catalog.Steps(point.ConcStart, point.ConcEnd, cmp.Or(s.Step, 2))
}

func (s Sweep) capped(conc int) int { return min(conc, cmp.Or(s.MaxConc, conc)) }

func (s Sweep) narrow(r *Row) []int {
	point := r.Point
	if !r.Multinode() && !r.Agentic() {
		if s.MaxTP > 0 && r.TP > s.MaxTP {
			return nil
		}
		r.EP = min(r.EP, cmp.Or(s.MaxEP, r.EP))
		if point.ConcList == nil && point.ConcEnd >= s.MinConc {
			return catalog.Steps(s.capped(max(point.ConcStart, s.MinConc)), s.capped(point.ConcEnd), cmp.Or(s.Step, 2))
		}
	}
	values := slices.DeleteFunc(s.listed(point), func(c int) bool { return c < s.MinConc })
	if len(values) == 0 {
		return nil
	}
	values = slices.DeleteFunc(values, func(c int) bool { return c > s.capped(c) })
	if len(values) == 0 && !r.Agentic() {
		return []int{s.MaxConc}
	}
	return values
}

// warnOfLimits says where upstream's limits do something else than their names promise.
func (p *planner) warnOfLimits(rows []Row, s Sweep) {
	var invented, overTP, overEP int
	for i := range rows {
		r := &rows[i]
		if s.MaxConc > 0 && r.highest() == s.MaxConc && !slices.Contains(s.listed(r.Point), s.MaxConc) {
			invented++
		}
		if s.MaxTP > 0 && r.TP > s.MaxTP {
			overTP++
		}
		if s.MaxEP > 0 && r.EP > s.MaxEP {
			overEP++
		}
	}
	warn := func(count, limit int, format string) {
		if count > 0 {
			p.report(diag.Warning, RuleSelection, diag.Pos{}, "", format, limit, count)
		}
	}
	warn(invented, s.MaxConc, "--max-conc %d puts %d rows at a concurrency that their configs do not list")
	warn(overTP, s.MaxTP, "--max-tp %d does not filter agentic rows: %d have a larger tp")
	warn(overEP, s.MaxEP, "--max-ep %d does not limit agentic rows: %d have a larger ep")
}
