package chart

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

// Table is a line's figures as printable text, the fastest point first.
type Table struct {
	Columns []Column
	Rows    []Row
	Notes   []string // the software, the gaps, the marks' reasons and the points left out
}

// Column is a table's heading.
type Column struct {
	Name    string
	Numeric bool
	cell    func(curve.Point) string
}

// Row is one point, with a cell for each column.
type Row struct {
	Frontier bool
	Cells    []string
}

// Table returns the line's figures.
func (l Line) Table() Table {
	t := Table{Columns: l.columns()}
	for _, p := range slices.Backward(l.Points) {
		row := Row{Frontier: p.Frontier}
		for _, column := range t.Columns {
			row.Cells = append(row.Cells, Printable(column.cell(p)))
		}
		t.Rows = append(t.Rows, row)
	}
	for _, note := range slices.Concat(l.sourceNotes(), l.gapNotes(), l.markNotes(), l.omissionNotes()) {
		t.Notes = append(t.Notes, Printable(note))
	}
	return t
}

func (l Line) columns() []Column {
	latency := func(metric string, perSecond float64) func(curve.Point) string {
		return func(p curve.Point) string {
			if seconds, ok := p.Result.Metrics[metric]; ok {
				return figure(seconds * perSecond)
			}
			return "-"
		}
	}
	columns := []Column{
		{"topology", false, func(p curve.Point) string { return p.Result.Topology.String() }},
		{"GPUs", true, func(p curve.Point) string { return strconv.Itoa(p.Result.Topology.GPUs()) }},
		{"conc", true, func(p curve.Point) string { return strconv.Itoa(p.Result.Conc) }},
		{l.Axes.X.Unit, true, func(p curve.Point) string { return withError(p, p.X, p.XError) }},
		{l.Axes.Y.Unit, true, func(p curve.Point) string { return withError(p, p.Y, p.YError) }},
		{"TTFT ms", true, latency(result.MedianTTFT, 1000)},
		{"E2E s", true, latency(result.MedianE2EL, 1)},
	}
	// A label earns a column only where the points differ in it.
	for _, label := range pointLabels {
		if len(l.distinct(label.cell)) > 1 {
			columns = append(columns, label)
		}
	}
	if marks := (Column{"marks", false, markKinds}); strings.Join(l.distinct(marks.cell), "") != "" {
		columns = append(columns, marks)
	}
	return columns
}

var pointLabels = []Column{
	{"config", false, func(p curve.Point) string { return p.Result.Config }},
	{"load", false, func(p curve.Point) string { return p.Result.Load }},
	{"image", false, func(p curve.Point) string { return p.Result.Image }},
	{"run", false, func(p curve.Point) string { return p.Result.MeasuredIn() }},
}

// withError gives a figure and, for a repeated point, its 95% confidence interval.
func withError(p curve.Point, value, halfWidth float64) string {
	if p.Repeats < 2 {
		return figure(value)
	}
	return fmt.Sprintf("%s ±%.1f%%", figure(value), 100*halfWidth/value)
}

func markKinds(p curve.Point) string {
	var kinds []string
	for _, mark := range caveats(p.Result) {
		kinds = append(kinds, string(mark.Kind))
	}
	return strings.Join(kinds, ", ")
}

func (l Line) distinct(cell func(curve.Point) string) []string {
	values := make([]string, len(l.Points))
	for i, p := range l.Points {
		values[i] = cell(p)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// sourceNotes gives the labels that have no column because all points share them.
func (l Line) sourceNotes() []string {
	var parts []string
	for _, label := range pointLabels {
		if values := l.distinct(label.cell); len(values) == 1 && values[0] != "" {
			parts = append(parts, label.Name+" "+values[0])
		}
	}
	var notes []string
	if parts != nil {
		notes = append(notes, "From "+strings.Join(parts, ", ")+".")
	}
	if slices.ContainsFunc(l.Points, func(p curve.Point) bool { return p.Repeats > 1 }) {
		notes = append(notes, "± is the 95% confidence interval of the mean over a point's repeats.")
	}
	return notes
}

func (l Line) gapNotes() []string {
	var notes []string
	frontier := l.Frontier()
	for _, gap := range l.Gaps {
		i := slices.IndexFunc(frontier, func(p curve.Point) bool { return p.X == gap.From })
		note := fmt.Sprintf("Gap from %s to %s %s, between %s and %s.",
			figure(gap.From), figure(gap.To), l.Axes.X.Unit, pointName(frontier[i].Result), pointName(frontier[i+1].Result))
		if gap.Try.Conc > 0 {
			note += fmt.Sprintf(" Try concurrency %d on %s.", gap.Try.Conc, gap.Try.Topology)
		} else if gap.Unclosable != "" {
			note += " No concurrency can close it: " + gap.Unclosable + "."
		}
		notes = append(notes, note)
	}
	return notes
}

func (l Line) markNotes() []string {
	var notes []string
	for _, p := range slices.Backward(l.Points) {
		for _, mark := range caveats(p.Result) {
			notes = append(notes, fmt.Sprintf("%s, %s.", pointName(p.Result), mark))
		}
	}
	return notes
}

// omissionNotes has a note for each run and reason.
func (l Line) omissionNotes() []string {
	type cause struct{ run, reason string }
	var causes []cause
	names := map[cause][]string{}
	for _, o := range l.Omitted {
		c := cause{o.Result.MeasuredIn(), o.Reason}
		if names[c] == nil {
			causes = append(causes, c)
		}
		names[c] = append(names[c], pointName(o.Result))
	}
	notes := make([]string, len(causes))
	for i, c := range causes {
		notes[i] = fmt.Sprintf("Left out: %s of run %s: %s.", strings.Join(names[c], ", "), c.run, c.reason)
	}
	return notes
}

func pointName(r *result.Result) string { return fmt.Sprintf("%s c%d", r.Topology, r.Conc) }
