package plan

import (
	"regexp"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
)

// Filter narrows a plan. The zero value keeps every row and marks no evals.
type Filter struct {
	Scenarios  []string // catalog.FixedSeqLen, catalog.AgenticCoding
	SeqLens    []string // such as "8k1k"; agentic rows have none and stay
	RunnerNode string   // in place of a label, use each of its runners whose name holds this
	Conc       []int    // only TestConfig
	ExpNames   []string // only TestConfig; each must name one row
	Evals      EvalMode
	Trim       bool // keep only the lowest concurrency of each curve
}

// TestConfig plans the configs that keys name, in their order. A key with * or
// ? is a glob. The rows are usable unless the findings hold an error.
func TestConfig(cat *catalog.Catalog, keys []string, f Filter) ([]Row, diag.List) {
	p := newPlanner(cat)
	configs, findings := Select(cat, keys)
	p.add(findings...)
	return p.finish(p.configRows(configs, f), f), p.findings
}

// Rows is the rows of one config as it is written, without evals.
func Rows(cat *catalog.Catalog, config *catalog.Config) ([]Row, diag.List) {
	p := newPlanner(cat)
	return p.configRows([]*catalog.Config{config}, Filter{}), p.findings
}

func (p *planner) configRows(configs []*catalog.Config, f Filter) []Row {
	rows := p.expand(configs, selection{
		Filter: f,
		runners: func(c *catalog.Config) []string {
			if f.RunnerNode == "" {
				return []string{c.Runner}
			}
			nodes, _ := p.cat.Runners.Labels.Get(c.Runner)
			return distinct(holding(append([]string{c.Runner}, nodes...), f.RunnerNode))
		},
		narrow: func(r *Row) []int {
			return slices.DeleteFunc(r.Point.Concurrencies(), func(c int) bool { return len(f.Conc) > 0 && !slices.Contains(f.Conc, c) })
		},
	})
	for _, conc := range f.Conc {
		if !slices.ContainsFunc(rows, func(r Row) bool { return slices.Contains(r.Conc, conc) }) {
			p.report(diag.Warning, RuleSelection, diag.Pos{}, "", "no selected point has concurrency %d", conc)
		}
	}
	return p.named(rows, f.ExpNames)
}

func (p *planner) named(rows []Row, names []string) []Row {
	if len(names) == 0 {
		return rows
	}
	var all []string
	count := map[string]int{}
	for i := range rows {
		all = append(all, rows[i].ExpName)
		count[rows[i].ExpName]++
	}
	for _, name := range names {
		switch {
		case count[name] == 0:
			p.report(diag.Error, RuleSelection, diag.Pos{}, diag.Suggest(name, distinct(all)), "no selected row has the exp-name %q", name)
		case count[name] > 1:
			p.report(diag.Error, RuleSelection, diag.Pos{}, "narrow the plan with --conc", "%d rows have the exp-name %q", count[name], name)
		}
	}
	return slices.DeleteFunc(rows, func(r Row) bool { return !slices.Contains(names, r.ExpName) })
}

// finish takes the steps that both generators end with.
func (p *planner) finish(rows []Row, f Filter) []Row {
	if len(f.SeqLens) > 0 && slices.ContainsFunc(rows, Row.Agentic) {
		p.report(diag.Warning, RuleSelection, diag.Pos{}, "add --scenario-type fixed-seq-len to leave them out", "--seq-lens does not filter agentic rows")
	}
	p.warnOfDuplicates(rows)
	return p.withEvals(rows, f.Evals, f.Trim)
}

// Select resolves keys and globs to configs, in the order of keys, each once.
func Select(cat *catalog.Catalog, keys []string) (configs []*catalog.Config, findings diag.List) {
	for _, key := range keys {
		before := len(configs)
		if strings.ContainsAny(key, "*?") {
			configs = append(configs, matching(cat, key)...)
		} else if config := cat.Config(key); config != nil {
			configs = append(configs, config)
		}
		if len(configs) == before {
			findings = append(findings, diag.Finding{
				Rule: RuleSelection, Severity: diag.Error, Message: "no config matches " + key, Hint: diag.Suggest(key, cat.Keys()),
			})
		}
	}
	return distinct(configs), findings
}

// matching applies a shell glob in which, unlike path.Match, * also spans /
// and [!a] negates.
func matching(cat *catalog.Catalog, glob string) []*catalog.Config {
	expr := regexp.MustCompile(`\[!?\]?[^\]]*\]|(?s:.)`).ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case part[0] == '[' && len(part) > 2:
			set, negated := strings.CutPrefix(part[1:len(part)-1], "!")
			if set = regexp.QuoteMeta(set); negated {
				set = "^" + set
			}
			return "[" + set + "]"
		}
		return regexp.QuoteMeta(part)
	})
	pattern, err := regexp.Compile("^" + expr + "$")
	if err != nil {
		return nil // a set such as [z-a], which matches nothing
	}
	return slices.DeleteFunc(slices.Clone(cat.Configs), func(c *catalog.Config) bool { return !pattern.MatchString(c.Key) })
}

func holding(names []string, part string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, part) })
}

// distinct keeps the first of equal values, in place.
func distinct[T comparable](values []T) []T {
	seen := make(map[T]bool, len(values))
	return slices.DeleteFunc(values, func(value T) bool {
		repeat := seen[value]
		seen[value] = true
		return repeat
	})
}
