package sweep

import (
	"cmp"
	"slices"

	"infersweep/internal/result"
	"infersweep/internal/search"
)

// SearchReport is what a run's added points came to.
type SearchReport struct {
	// OutOfBudget says that the goal wanted more points than the budget allowed.
	OutOfBudget bool `json:"out_of_budget"`
	// Overloaded counts the added points that ran out of memory, which is a finding and no fault.
	Overloaded int           `json:"overloaded"`
	Edits      []Edit        `json:"edits"`
	Ends       []End         `json:"ends,omitempty"`
	Target     search.Target `json:"target,omitempty"`
	Answers    []Answer      `json:"answers,omitempty"` // one for each curve
}

// Faults counts the points that failed, other than those with which a search found a server's limit.
func (s Summary) Faults() int {
	if s.Search == nil {
		return s.Points.Failed
	}
	return s.Points.Failed - s.Search.Overloaded
}

// Edit makes the added points of one row permanent, those that reached the frontier.
type Edit struct {
	search.Name
	File     string `json:"file,omitempty"` // none for a server that was already up
	Line     int    `json:"line,omitempty"`
	Added    []int  `json:"added"`
	ConcList []int  `json:"conc_list"` // the row's whole new list
	// ReplacesRange says that the row has conc-start and conc-end now.
	ReplacesRange bool `json:"replaces_range,omitempty"`
	// Derived lists the points that ran on a variant written for another concurrency.
	Derived []Derivation `json:"derived,omitempty"`
}

// Derivation is a point that needs a copy of its neighbour's variant.
type Derivation struct {
	Conc    int    `json:"conc"`
	Variant string `json:"variant"`
}

// End says why a line's climb went no higher.
type End struct {
	search.Name
	Reason string `json:"reason"`
}

// Answer is the most load that holds the target on one curve: that of the
// topology with the highest throughput per GPU there.
type Answer struct {
	Model    string `json:"model"`
	Hardware string `json:"hardware"`
	ISL      int    `json:"isl"`
	OSL      int    `json:"osl"`
	search.Answer
	Others []search.Answer `json:"others,omitempty"`
}

func (r *searcher) report() *SearchReport {
	report := &SearchReport{Overloaded: r.overloaded, Edits: []Edit{}, Target: r.Goal.Target}
	for _, curve := range r.curves() {
		lines := everywhere(curve)
		if _, wanted := r.Goal.Next(lines, 1); wanted {
			report.OutOfBudget = true
		}
		for i, concs := range search.Frontier(lines) {
			report.Edits = append(report.Edits, r.edits(curve[i], concs)...)
			if end := lines[i].End(); r.Goal.Climb && end != "" {
				report.Ends = append(report.Ends, End{lines[i].Name, end})
			}
		}
		if len(r.Goal.Target) > 0 {
			report.Answers = append(report.Answers, r.answer(curve))
		}
	}
	return report
}

// edits puts each of a line's concurrencies that its list lacks into the row of its neighbour.
func (r *searcher) edits(l *line, concs []int) (edits []Edit) {
	for _, conc := range concs {
		from := l.neighbour(conc)
		row := from.point.Row
		if l.lists(conc) || row.Point == nil && from.point.Labels.Conc == conc {
			continue
		}
		i := slices.IndexFunc(edits, func(e Edit) bool { return e.File == row.Pos.File && e.Line == row.Pos.Line })
		if i < 0 {
			i, edits = len(edits), append(edits, l.unedited(from))
		}
		e := &edits[i]
		e.Added, e.ConcList = append(e.Added, conc), slices.Sorted(slices.Values(append(e.ConcList, conc)))
		if r.derived(from, conc) {
			e.Derived = append(e.Derived, Derivation{conc, from.point.Labels.Variant})
		}
	}
	return edits
}

// unedited describes a station's row as it is.
func (l *line) unedited(from station) Edit {
	row := from.point.Row
	e := Edit{Name: l.Name, File: row.Pos.File, Line: row.Pos.Line}
	if row.Point != nil {
		e.ConcList, e.ReplacesRange = slices.Clone(row.Point.Concurrencies()), row.Point.ConcList == nil
		return e
	}
	for _, s := range l.stations {
		e.ConcList = append(e.ConcList, s.point.Labels.Conc)
	}
	return e
}

func (r *searcher) answer(curve []*line) Answer {
	var all []search.Answer
	for _, l := range curve {
		all = append(all, l.Answer(r.Goal.Target))
	}
	slices.SortStableFunc(all, func(a, b search.Answer) int {
		return cmp.Compare(b.Metrics[result.TputPerGPU], a.Metrics[result.TputPerGPU])
	})
	s := curve[0].series
	return Answer{Model: s.Model, Hardware: curve[0].hardware, ISL: s.ISL, OSL: s.OSL, Answer: all[0], Others: all[1:]}
}
