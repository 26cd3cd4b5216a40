package plan

import (
	"slices"

	"infersweep/internal/catalog"
)

// vendorEval is the model maker's own suite, which catalogs after the classic
// stage run on some models' agentic rows. For other rows it runs nothing.
func (p *planner) vendorEval(r *Row) Eval {
	if !r.Agentic() || p.cat.Stage == catalog.StageClassic {
		return Eval{considered: true}
	}
	eval := p.standardEval(r)
	switch r.ModelPrefix {
	case "kimik3":
		eval.EvalFramework, eval.EvalSuite = "kimi-vendor", "kimi_tool_call_schema_full"
	case "minimaxm3":
		eval.EvalFramework, eval.EvalSuite = "minimax-vendor", "minimax_m3_full"
	default:
		return Eval{considered: true}
	}
	return eval
}

// lowConcurrencyPicks gives one eval to each multi-node agentic deployment
// whose concurrencies are all too low for the usual rule.
func lowConcurrencyPicks(rows []Row) (picks []int) {
	for _, group := range groupBy(rows, func(r *Row) (evalGroup, bool) { return deploymentOf(r), r.Agentic() && r.Multinode() }) {
		if best := top(rows, group); rows[best].highest() < minEvalConc {
			picks = append(picks, best)
		}
	}
	return picks
}

// shownEval is all that upstream's dashboard knows an eval result by.
type shownEval struct {
	deployment              evalGroup
	prefix, spec            string
	disagg                  bool
	single, prefill, decode shownWorker
	framework, suite        string
	isl, osl, conc          int
}

type shownWorker struct {
	count, tp, ep int
	dpAttn        bool
}

func shownAs(r *Row, conc int) shownEval {
	shown := func(count int, p catalog.Parallelism) shownWorker { return shownWorker{count, p.TP, p.EP, p.DPAttn} }
	s := shownEval{
		deployment: deploymentOf(r), prefix: r.ModelPrefix, spec: r.SpecDecoding, disagg: r.Disagg, single: shown(0, r.Parallelism),
		framework: r.EvalFramework, suite: r.EvalSuite, isl: r.ISL, osl: r.OSL, conc: conc,
	}
	if r.Multinode() {
		s.prefill, s.decode = shown(r.Prefill.NumWorker, r.Prefill.Parallelism), shown(r.Decode.NumWorker, r.Decode.Parallelism)
	}
	return s
}

// dropIndistinct cancels evals whose results would overwrite each other on the
// dashboard. The first without offloading stays.
func (p *planner) dropIndistinct(rows []Row) []Row {
	if p.cat.Stage < catalog.StageRecipeDirs {
		return rows
	}
	taken := map[shownEval]bool{}
	for _, offloads := range []bool{false, true} {
		for i := range rows {
			if r := &rows[i]; r.RunEval && offloads == (r.KVOffloadBackend != nil) {
				claimEvals(r, taken)
			}
		}
	}
	return slices.DeleteFunc(rows, func(r Row) bool { return r.EvalOnly && !r.RunEval })
}

func claimEvals(r *Row, taken map[shownEval]bool) {
	concs := r.Conc
	if r.EvalConc > 0 {
		concs = []int{r.EvalConc}
	}
	var free []int
	for _, conc := range concs {
		if shown := shownAs(r, conc); !taken[shown] {
			taken[shown], free = true, append(free, conc)
		}
	}
	switch {
	case free == nil:
		r.Eval = Eval{considered: true, EvalOnly: r.EvalOnly}
	case len(free) < len(concs):
		r.Conc = free
	}
}
