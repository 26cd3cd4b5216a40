package plan

import (
	"fmt"
	"slices"
	"strings"

	"infersweep/internal/catalog"
)

// Mode is how the event and the labels of a pull request shape its sweep.
type Mode struct {
	Starts      bool `json:"starts"` // a push, or a primary label
	Trim        bool `json:"trim_conc"`
	Canary      bool `json:"canary"`
	FailFast    bool `json:"fail_fast"`
	AllEvals    bool `json:"all_evals"`
	EvalsOnly   bool `json:"evals_only"`
	AgenticFast bool `json:"agentx_fast"`
	Reusable    bool `json:"reusable"` // whether its results may stand in for the sweep after the merge
}

var primaryLabels = map[string]Mode{
	"sweep-enabled":                  {Trim: true},
	"full-sweep-enabled":             {Canary: true},
	"full-sweep-fail-fast":           {Canary: true, FailFast: true},
	"full-sweep-fail-fast-no-canary": {FailFast: true},
	"non-canary-full-sweep-enabled":  {},
}

// Mode reads the occasion's labels. Two primary labels are an error.
func (o Occasion) Mode() (Mode, error) {
	if o.Event == "push" {
		return Mode{Starts: true}, nil
	}
	primary := distinct(slices.DeleteFunc(slices.Clone(o.Labels), func(label string) bool {
		_, found := primaryLabels[label]
		return !found
	}))
	var m Mode
	switch len(primary) {
	case 0:
	case 1:
		m = primaryLabels[primary[0]]
		m.Starts = true
	default:
		return m, fmt.Errorf("the labels %s each start a different sweep; keep one", strings.Join(primary, " and "))
	}
	m.AllEvals, m.EvalsOnly, m.AgenticFast = o.labelled("all-evals"), o.labelled("evals-only"), o.labelled("agentx-fast")
	m.Reusable = m.Starts && !m.Trim && !m.EvalsOnly && !m.AgenticFast
	return m, nil
}

// Canary returns the index of the row to run first and alone, so that a broken
// change fails cheaply, or -1 if no row measures throughput. It is the first at
// the lowest concurrency among the cheapest kind of row that the plan has.
func Canary(rows []Row, stage catalog.Stage) int {
	newer := stage > catalog.StageClassic
	rank := func(r *Row) []int {
		bucket := slices.Index([]string{"1k1k", "8k1k", "agentic"}, r.Bucket())
		kind := 3
		switch {
		case !r.Multinode() && bucket >= 0 && (newer || !r.Agentic()):
			kind = 0
		case !r.Multinode():
			kind = 1
		case newer && r.Agentic():
			kind = 2
		}
		return []int{kind, r.lowest(), bucket}
	}
	best := -1
	for i := range rows {
		if !rows[i].EvalOnly && (best < 0 || slices.Compare(rank(&rows[i]), rank(&rows[best])) < 0) {
			best = i
		}
	}
	return best
}
