package plan

import (
	"maps"
	"slices"

	"infersweep/internal/catalog"
)

// EvalMode is how a plan mixes accuracy checks with throughput.
type EvalMode int

// The modes. Upstream's commands default to WithEvals.
const (
	NoEvals   EvalMode = iota
	WithEvals          // every row, some of which also run an eval
	EvalsOnly          // only the rows picked for evals
	AllEvals           // an eval for every row that can have one
	Smoke              // each curve's lowest concurrency, then the picked evals apart
)

// minEvalConc is the lowest concurrency at which an eval ends soon enough.
const minEvalConc = 16

func (p *planner) withEvals(rows []Row, mode EvalMode, trim bool) []Row {
	switch mode {
	case NoEvals:
	case AllEvals:
		rows = p.markAll(rows)
	default:
		rows = p.markPicked(rows, mode != WithEvals || p.cat.Stage >= catalog.StageRecipeDirs)
	}
	if mode == Smoke {
		return p.smoke(rows)
	}
	if trim {
		rows = p.trim(rows, true)
	}
	if mode == EvalsOnly || mode == AllEvals {
		return evalsApart(rows)
	}
	return rows
}

// evalsApart keeps the rows with an eval, as jobs that measure no throughput.
func evalsApart(rows []Row) []Row {
	rows = slices.DeleteFunc(rows, func(r Row) bool { return !r.RunEval })
	for i := range rows {
		rows[i].EvalOnly, rows[i].RequirePower = true, false
	}
	return rows
}

func (p *planner) smoke(rows []Row) []Row {
	evals := evalsApart(slices.Clone(rows))
	for i := range evals {
		if evals[i].Multinode() {
			evals[i].Conc = []int{evals[i].EvalConc}
		}
	}
	rows = slices.DeleteFunc(rows, func(r Row) bool { return r.EvalOnly })
	for i := range rows {
		rows[i].Eval = Eval{considered: true}
	}
	return append(p.trim(rows, true), p.trim(evals, true)...)
}

// evalGroup is the rows among which the selection picks.
type evalGroup struct {
	agentic, dpAttn                     bool
	model, runner, framework, precision string
	spec, image, curve                  string
}

func deploymentOf(r *Row) evalGroup {
	return evalGroup{agentic: r.Agentic(), model: r.Model, runner: r.Runner, framework: r.Framework, precision: r.Precision}
}

// groupOf returns a row's group, or false if the row cannot be picked.
func (p *planner) groupOf(r *Row) (evalGroup, bool) {
	group := deploymentOf(r)
	switch {
	case !r.Agentic() && r.Bucket() != "8k1k":
		return group, false
	case r.Multinode():
		return evalGroup{agentic: r.Agentic(), curve: p.curves.of(r)}, r.highest() >= minEvalConc
	case !r.Agentic():
		group.spec, group.dpAttn = r.SpecDecoding, r.DPAttn
		return group, r.highest() >= minEvalConc
	case p.cat.Stage >= catalog.StageRecipeDirs:
		group.spec, group.dpAttn, group.image = r.SpecDecoding, r.DPAttn, r.Image
	}
	return group, true
}

// groupBy gathers the indexes of rows by a key, in order of first appearance.
func groupBy[K comparable](rows []Row, key func(*Row) (K, bool)) [][]int {
	var groups [][]int
	index := map[K]int{}
	for i := range rows {
		k, ok := key(&rows[i])
		if !ok {
			continue
		}
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], i)
	}
	return groups
}

// top is the first of the group's rows with the highest concurrency.
func top(rows []Row, group []int) int {
	return slices.MaxFunc(group, func(a, b int) int { return rows[a].highest() - rows[b].highest() })
}

// picks returns the rows that run the standard eval.
func (p *planner) picks(rows []Row, agentic bool) []int {
	var single, multi []int
	for _, group := range groupBy(rows, p.groupOf) {
		switch first := &rows[group[0]]; {
		case first.Agentic() && !agentic:
		case first.Multinode():
			multi = append(multi, top(rows, group))
		case first.Agentic():
			single = append(single, top(rows, group))
		default:
			single = append(single, medianAndTop(rows, group)...)
		}
	}
	if p.cat.Stage >= catalog.StageRecipeDirs {
		multi = append(multi, lowConcurrencyPicks(rows)...)
	}
	return append(single, multi...)
}

func medianAndTop(rows []Row, group []int) []int {
	seen := map[int]bool{}
	for _, i := range group {
		seen[rows[i].Conc[0]] = true
	}
	concs := slices.Sorted(maps.Keys(seen))
	return slices.DeleteFunc(group, func(i int) bool {
		return rows[i].Conc[0] != concs[len(concs)/2] && rows[i].Conc[0] != concs[len(concs)-1]
	})
}

// markPicked sets the eval fields of every row. Agentic rows are left out of
// the standard eval unless agentic is set.
func (p *planner) markPicked(rows []Row, agentic bool) []Row {
	for i := range rows {
		rows[i].Eval = p.vendorEval(&rows[i])
	}
	for _, i := range p.picks(rows, agentic) {
		switch {
		case !rows[i].RunEval:
			rows[i].Eval = p.standardEval(&rows[i])
		case p.cat.Stage >= catalog.StageRecipeDirs:
			extra := rows[i]
			extra.Eval = p.standardEval(&extra)
			extra.EvalOnly = true
			rows = append(rows, extra)
		}
	}
	return p.dropIndistinct(rows)
}

func (p *planner) standardEval(r *Row) Eval {
	eval := Eval{RunEval: true, considered: true}
	if r.Multinode() {
		eval.EvalConc = r.highest()
	}
	if p.cat.Stage > catalog.StageClassic {
		eval.EvalFramework = "lm-eval"
	}
	return eval
}

// markAll gives every agentic and 8k1k row an eval. Multi-node rows of one
// curve become one job, so that their server starts once.
func (p *planner) markAll(rows []Row) []Row {
	marked := make([]Row, 0, len(rows))
	merged := map[string]int{}
	for _, r := range rows {
		if !r.Agentic() && r.Bucket() != "8k1k" {
			continue
		}
		if r.Eval = p.vendorEval(&r); r.RunEval {
			if marked = append(marked, r); p.cat.Stage < catalog.StageRecipeDirs {
				continue
			}
		}
		at := len(marked)
		if r.Multinode() {
			if first, seen := merged[p.curves.of(&r)]; seen {
				at = first
			}
			merged[p.curves.of(&r)] = at
		}
		if at == len(marked) {
			marked = append(marked, r)
		}
		job := &marked[at]
		job.Conc = slices.Compact(slices.Sorted(slices.Values(slices.Concat(job.Conc, r.Conc))))
		if job.Eval = p.standardEval(job); job.Multinode() && !job.Agentic() {
			job.EvalConc, job.EvalAllConcs = 0, true
		}
	}
	return p.dropIndistinct(marked)
}

// trim keeps of each curve the row with the lowest concurrency, at that value
// alone. Multi-node rows of fixed length count as one curve only with mergeFixed.
func (p *planner) trim(rows []Row, mergeFixed bool) []Row {
	type job struct {
		curve string
		suite string // of an eval-only row, which a trim must not merge away
	}
	dropped := make([]bool, len(rows))
	for _, group := range groupBy(rows, func(r *Row) (job, bool) {
		key := job{curve: p.curves.of(r)}
		if r.EvalOnly || r.RunEval && p.vendorEval(r).RunEval && r.EvalSuite == "" {
			key.suite = r.EvalFramework
		}
		return key, mergeFixed || r.Agentic() || !r.Multinode()
	}) {
		kept := slices.MinFunc(group, func(a, b int) int { return rows[a].lowest() - rows[b].lowest() })
		for _, i := range group {
			if dropped[i] = i != kept; rows[i].RunEval && !rows[kept].RunEval {
				rows[kept].Eval = rows[i].Eval
			}
		}
	}
	var trimmed []Row
	for i, r := range rows {
		if r.Conc = []int{r.lowest()}; r.Multinode() && r.RunEval {
			r.EvalConc = r.Conc[0]
		}
		if !dropped[i] {
			trimmed = append(trimmed, r)
		}
	}
	return trimmed
}
