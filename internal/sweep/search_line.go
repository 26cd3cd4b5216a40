package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"infersweep/internal/diag"
	"infersweep/internal/job"
	"infersweep/internal/load"
	"infersweep/internal/plan"
	"infersweep/internal/result"
	"infersweep/internal/search"
)

// line is one topology of one config at one pair of lengths.
type line struct {
	search.Line
	series   result.Series // without its hardware, which only a result can tell
	hardware string
	stations []station // by rising concurrency
	pending  []string  // the jobs that have not begun
	startup  float64   // seconds
	closed   bool      // no further server is started for it
}

// station is a planned point, from which others can be made.
type station struct {
	spec  *job.Spec
	point job.Point
	// here is what else its server can measure. It is empty if each concurrency needs its own.
	here search.Span
}

func seriesOf(l result.Labels) result.Series {
	l.Hardware = ""
	return result.Result{Labels: l}.Series()
}

func (l *line) holds(labels result.Labels) bool {
	return l.Name == search.NameOf(labels) && l.series == seriesOf(labels)
}

// linesOf sorts the jobs' points into lines. A load at a fixed rate is on none, nor is a replay.
func linesOf(jobs []*job.Spec) (lines []*line) {
	for _, spec := range jobs {
		for _, point := range spec.Points {
			if point.Labels.Repeat > 0 || point.Load.Rate > 0 || point.Labels.Agentic() {
				continue
			}
			i := slices.IndexFunc(lines, func(l *line) bool { return l.holds(point.Labels) })
			if i < 0 {
				i, lines = len(lines), append(lines, &line{Line: search.Line{Name: search.NameOf(point.Labels)}, series: seriesOf(point.Labels)})
			}
			lines[i].stations = append(lines[i].stations, station{spec: spec, point: point})
		}
	}
	return lines
}

// survey works out which concurrencies a line may have, and which of its servers can measure them.
func (r *searcher) survey(l *line) {
	slices.SortStableFunc(l.stations, func(a, b station) int { return a.point.Labels.Conc - b.point.Labels.Conc })
	top := l.stations[len(l.stations)-1]
	highest := max(r.MaxConc, top.point.Labels.Conc)
	for highest > top.point.Labels.Conc && load.CheckOpenFiles(highest) != nil {
		highest = max(highest/2, top.point.Labels.Conc)
	}
	// A variant that is written for one concurrency may not admit more requests.
	if r.derived(top, top.point.Labels.Conc+1) {
		highest = top.point.Labels.Conc
	}
	l.Span, l.Weight = search.Span{Min: 1, Max: highest}, float64(top.spec.GPUs()*max(1, r.Load.Repeat))
	for first, last := 0, 0; first < len(l.stations); first = last + 1 {
		for last = first; last+1 < len(l.stations) && l.stations[last+1].spec == l.stations[first].spec; {
			last++
		}
		here := l.Span
		if first > 0 {
			here.Min = l.stations[first-1].point.Labels.Conc + 1
		}
		if last+1 < len(l.stations) {
			here.Max = l.stations[last].point.Labels.Conc
		}
		if r.shares(l.stations[first], here) {
			for i := first; i <= last; i++ {
				l.stations[i].here = here
			}
		}
	}
}

// derived reports whether the station's recipe has no variant for conc, so that the station's own must stand in.
func (r *searcher) derived(s station, conc int) bool {
	if r.Planner == nil {
		return false
	}
	_, err := r.Planner.deployment(s.point.Row, conc, r.Planner.Experiment)
	return err != nil
}

// shares reports whether the station's server is the one for a whole span, going by its ends and its middle.
func (r *searcher) shares(s station, span search.Span) bool {
	p := r.Planner
	if p == nil {
		return true
	}
	differs := func(conc int) bool {
		d, err := p.deployment(s.point.Row, conc, p.Experiment)
		return err == nil && d.Identity() != s.spec.Deployment.Identity()
	}
	return !p.FreshServer && s.spec.Deployment.Script == nil && s.point.Load.Command == "" &&
		!slices.ContainsFunc([]int{span.Min, (span.Min + span.Max) / 2, span.Max}, differs)
}

// neighbour is the station that a point at conc is made from: the next one up, whose server admits that many requests.
func (l *line) neighbour(conc int) station {
	for _, s := range l.stations {
		if s.point.Labels.Conc >= conc {
			return s
		}
	}
	return l.stations[len(l.stations)-1]
}

// lists reports whether the catalog has the concurrency on this line, planned for this run or not.
func (l *line) lists(conc int) bool {
	return slices.ContainsFunc(l.stations, func(s station) bool {
		return s.point.Row.Point != nil && slices.Contains(s.point.Row.Point.Concurrencies(), conc)
	})
}

// job returns an admitted job for one more point of a line, or false if the site would refuse it.
func (r *searcher) job(ctx context.Context, l *line, conc int, why string) (*job.Spec, bool) {
	from, p := l.neighbour(conc), r.Planner
	spec, point := new(*from.spec), from.point.At(conc)
	if p != nil {
		own, points, err := p.alone(from.point.Row, conc)
		if spec = (&job.Spec{Deployment: spec.Deployment, Row: spec.Row}); err == nil {
			spec, point = own, points[0]
		}
	}
	spec.Name = jobName(r.jobs+1, fmt.Sprintf("%.60s-conc%d", cmp.Or(l.Config, l.series.Model), conc))
	spec.Points, point.Why = nil, why
	r.Load.addRepeats(spec, point, p == nil || !p.FreshServer)
	if p == nil {
		return spec, true
	}
	p.findings = nil
	p.admit(ctx, spec)
	return spec, !slices.ContainsFunc(p.findings, func(f diag.Finding) bool { return f.Severity == diag.Error })
}

// Unlisted replaces the rows' concurrencies by the one where a search begins. A
// topology whose recipe or variant is chosen by concurrency keeps its list.
func (p *Planner) Unlisted(rows []plan.Row, start int) []plan.Row {
	keys, recipes, bound := make([]string, len(rows)), map[string]string{}, map[string]bool{}
	for i, row := range rows {
		if row.Agentic() || row.EvalOnly {
			continue
		}
		for _, conc := range append([]int{start}, row.Conc...) {
			d, err := p.deployment(row, conc, p.Experiment)
			if err != nil {
				keys[i] = ""
				break
			}
			keys[i] = fmt.Sprint(row.Key, row.ExpName, row.Bucket(), row.SpecDecoding, topology(row, d))
			recipes[keys[i]] = cmp.Or(recipes[keys[i]], d.Recipe)
			bound[keys[i]] = bound[keys[i]] || recipes[keys[i]] != d.Recipe
		}
	}
	var started []plan.Row
	for i, row := range rows {
		if keys[i] == "" || bound[keys[i]] {
			started = append(started, row)
		} else if slices.Index(keys, keys[i]) == i {
			row.Conc = []int{start}
			started = append(started, row)
		}
	}
	return started
}
