package plan

import (
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/changelog"
	"infersweep/internal/diag"
)

// RuleAppendOnly is the rule of an append-only entry whose change does more than add points.
const RuleAppendOnly = "append-only-violation"

const ordinaryEntryHint = "undo that, or drop append-only to measure the whole curve again"

// CheckAppendOnly reports how a change's append-only entries, if it has any,
// break their promise to leave every measured point as it is.
func CheckAppendOnly(base, head *catalog.Catalog, entries []*changelog.Entry) diag.List {
	if !slices.ContainsFunc(entries, func(e *changelog.Entry) bool { return e.AppendOnly }) {
		return nil
	}
	p := newPlanner(head)
	p.appended(base, entries)
	return slices.DeleteFunc(p.findings, func(f diag.Finding) bool { return f.Rule != RuleAppendOnly })
}

func (p *planner) violation(pos diag.Pos, hint, format string, args ...any) {
	p.report(diag.Error, RuleAppendOnly, pos, hint, format, args...)
}

// appended returns the points that are new since base.
func (p *planner) appended(base *catalog.Catalog, entries []*changelog.Entry) (rows []Row) {
	before, claimed := newPlanner(base), claims{}
	var first *changelog.Entry
	for _, e := range entries {
		if !e.AppendOnly {
			p.violation(e.Pos(), "make them separate changes", "an ordinary entry cannot share a change with an append-only one")
			claimed.take(p.cat, e)
			continue
		}
		if first == nil {
			first = e
		}
		for _, g := range claimed.take(p.cat, e) {
			var old []*catalog.Config
			for _, config := range g.configs {
				if was := base.Config(config.Key); was != nil {
					old = append(old, was)
				} else {
					p.violation(e.At("append-only"), "drop append-only", "%s: the config is new, so there is no curve to append to", config.Key)
				}
			}
			if len(old) == len(g.configs) {
				rows = append(rows, p.newPoints(e, before, before.configRows(old, g.filter), p.configRows(g.configs, g.filter))...)
			}
		}
	}
	p.checkScope(first.At("append-only"), base, claimed)
	return rows
}

// checkScope sees that nothing changed outside the scenarios that entries name.
func (p *planner) checkScope(pos diag.Pos, base *catalog.Catalog, claimed claims) {
	broken := func(key string) bool {
		return slices.ContainsFunc(slices.Concat(base.Broken, p.cat.Broken), func(c *catalog.Config) bool { return c.Key == key })
	}
	for _, key := range distinct(append(base.Keys(), p.cat.Keys()...)) {
		was, now := base.Config(key), p.cat.Config(key)
		selected := func(scenario string) bool { return claimed[[2]string{key, scenario}] }
		switch named := selected(catalog.FixedSeqLen) || selected(catalog.AgenticCoding); {
		case was != nil && now != nil && was.Node.Equal(now.Node), broken(key), named && was == nil:
		case !named:
			p.violation(pos, "name it, or change it separately", "%s: the config changed, but no append-only entry names it", key)
		default:
			p.checkScenarios(pos, was, now, selected)
		}
	}
}

func (p *planner) checkScenarios(pos diag.Pos, was, now *catalog.Config, selected func(string) bool) {
	before, after := was.Node.Get("scenarios"), now.Node.Get("scenarios")
	sameAbove := was.Node.Without("scenarios").Equal(now.Node.Without("scenarios"))
	for _, scenario := range distinct(append(before.Keys(), after.Keys()...)) {
		switch {
		case before.Get(scenario) == nil || after.Get(scenario) == nil:
			p.violation(pos, ordinaryEntryHint, "%s: the scenario %s was added or removed", now.Key, scenario)
		case !selected(scenario) && (!sameAbove || !before.Get(scenario).Equal(after.Get(scenario))):
			p.violation(pos, "undo that, or add it to scenario-type", "%s: the change reaches the scenario %s, which the entry leaves out", now.Key, scenario)
		}
	}
}

type curvePoint struct {
	curve string
	conc  int
}

func (p *planner) pointsOf(rows []Row) map[curvePoint]bool {
	points := map[curvePoint]bool{}
	for i := range rows {
		for _, conc := range rows[i].Conc {
			points[curvePoint{p.curves.of(&rows[i]), conc}] = true
		}
	}
	return points
}

// newPoints cuts the rows of now down to the points that was, planned by before, lacks.
func (p *planner) newPoints(e *changelog.Entry, before *planner, was, now []Row) (added []Row) {
	pos := e.At("append-only")
	known, kept := before.pointsOf(was), p.pointsOf(now)
	images, lost := map[series][]string{}, map[string]bool{}
	for i := range was {
		r := &was[i]
		images[seriesOf(r)] = distinct(append(images[seriesOf(r)], r.Image))
		for _, conc := range r.Conc {
			if !kept[curvePoint{before.curves.of(r), conc}] && !lost[r.Key] {
				lost[r.Key] = true
				p.violation(pos, ordinaryEntryHint, "%s: its %s point at concurrency %d %s", r.Key, r.Bucket(), conc, fate(r, p.cat.Config(r.Key)))
			}
		}
	}
	for _, r := range now {
		curve := p.curves.of(&r)
		r.Conc = slices.DeleteFunc(distinct(slices.Clone(r.Conc)), func(conc int) bool { return known[curvePoint{curve, conc}] })
		for _, conc := range r.Conc {
			known[curvePoint{curve, conc}] = true
		}
		if len(r.Conc) == 0 {
			continue
		}
		if added = append(added, r); !lost[r.Key] && !slices.Equal(images[seriesOf(&r)], []string{r.Image}) {
			p.violation(pos, ordinaryEntryHint, "%s: the point at %s joins no existing curve that has just its image", r.Key, r.Pos)
		}
	}
	if added == nil && len(lost) == 0 {
		p.violation(pos, "add a concurrency or a point to the master file", "the entry adds no point to %s", e.ConfigKeys[0])
	}
	return added
}

func fate(was *Row, now *catalog.Config) string {
	if now.Image != was.Image {
		return "moves from image " + was.Image + " to " + now.Image
	}
	return "is altered or gone"
}

// series is what makes rows one line on upstream's dashboard.
type series struct {
	deployment            evalGroup
	prefix, spec          string
	prefill, decode       string
	isl, osl              int
	disagg, offloadsCache bool
}

func seriesOf(r *Row) series {
	s := series{deployment: deploymentOf(r), prefix: r.ModelPrefix, isl: r.ISL, osl: r.OSL, disagg: r.Disagg, offloadsCache: r.KVOffloadBackend != nil}
	if !r.Agentic() {
		s.spec = r.SpecDecoding
	}
	if r.Multinode() {
		s.prefill, s.decode = r.Prefill.Hardware, r.Decode.Hardware
	}
	return s
}
