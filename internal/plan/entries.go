package plan

import (
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/changelog"
	"infersweep/internal/diag"
)

// EntryOptions apply to every entry of one plan.
type EntryOptions struct {
	Trim      bool // of throughput rows, keep each curve's lowest concurrency
	AllEvals  bool // an eval for every row that can have one, beside the throughput rows
	EvalsOnly bool // no throughput rows
}

// NeedsBase reports whether planning the entries takes the base's catalog too.
func NeedsBase(entries []*changelog.Entry) bool {
	return slices.ContainsFunc(entries, func(e *changelog.Entry) bool { return e.AppendOnly || e.Retired || e.RetiredKeys != nil })
}

// Entries plans new changelog entries: the throughput rows, fingerprinted, and
// then the evals. base is the catalog before the change, and may be nil unless
// NeedsBase. The rows are usable unless the findings hold an error.
func Entries(base, head *catalog.Catalog, entries []*changelog.Entry, o EntryOptions) ([]Row, diag.List) {
	p := newPlanner(head)
	for _, e := range entries {
		_, unknown := e.Configs(head)
		p.add(unknown...)
		p.add(e.CheckRetired(base, head)...)
		if slices.Contains(e.ScenarioTypes, "video-generation") {
			p.report(diag.Note, RuleUnsupported, e.At("scenario-type"), "", "video-generation is not supported, and its points are left out")
		}
		if e.AppendOnly && (o.AllEvals || o.EvalsOnly) {
			p.violation(e.At("append-only"), "", "an append-only entry runs no evals, so it excludes --all-evals and --evals-only")
		}
	}
	// A config in two entries gets the wider choice of evals.
	ordered := slices.Concat(
		slices.DeleteFunc(slices.Clone(entries), func(e *changelog.Entry) bool { return !e.AllEvals }),
		slices.DeleteFunc(slices.Clone(entries), func(e *changelog.Entry) bool { return e.AllEvals }))
	var rows []Row
	if slices.ContainsFunc(entries, func(e *changelog.Entry) bool { return e.AppendOnly }) {
		rows = p.appended(base, entries)
	} else if !o.EvalsOnly {
		rows = p.throughputRows(ordered)
	}
	p.warnOfDuplicates(rows)
	if o.Trim {
		rows = p.trim(rows, head.Stage > catalog.StageClassic)
	}
	p.fingerprint(rows)
	return append(rows, p.evalRows(ordered, o)...), p.findings
}

func (p *planner) throughputRows(entries []*changelog.Entry) (rows []Row) {
	claimed := claims{}
	for _, e := range entries {
		if !e.EvalsOnly && !e.AllEvals {
			for _, g := range claimed.take(p.cat, e) {
				rows = append(rows, p.configRows(g.configs, g.filter)...)
			}
		}
	}
	return rows
}

func (p *planner) evalRows(entries []*changelog.Entry, o EntryOptions) (rows []Row) {
	claimed := claims{}
	for _, e := range entries {
		if e.AppendOnly || e.NoEvals {
			continue
		}
		mode := EvalsOnly
		if o.AllEvals || e.AllEvals {
			mode = AllEvals
		}
		for _, g := range claimed.take(p.cat, e) {
			evals := p.withEvals(p.configRows(g.configs, g.filter), mode, false)
			rows = append(rows, slices.DeleteFunc(evals, func(r Row) bool { return r.Multinode() && r.Prefill.EP < e.EvalMinPrefillEP })...)
		}
	}
	return rows
}

// claims keeps a config's scenario from being planned for two entries.
type claims map[[2]string]bool

// claimGroup is configs that are planned together, for the same scenarios.
type claimGroup struct {
	configs []*catalog.Config
	filter  Filter
}

func (c claims) take(cat *catalog.Catalog, e *changelog.Entry) (groups []claimGroup) {
	configs, _ := e.Configs(cat)
	for _, config := range configs {
		var scenarios []string
		for _, scenario := range []string{catalog.FixedSeqLen, catalog.AgenticCoding} {
			if claim := [2]string{config.Key, scenario}; e.Covers(scenario) && !c[claim] {
				c[claim], scenarios = true, append(scenarios, scenario)
			}
		}
		if scenarios == nil {
			continue
		}
		at := slices.IndexFunc(groups, func(g claimGroup) bool { return slices.Equal(g.filter.Scenarios, scenarios) })
		if at < 0 {
			at, groups = len(groups), append(groups, claimGroup{filter: Filter{Scenarios: scenarios}})
		}
		groups[at].configs = append(groups[at].configs, config)
	}
	return groups
}
