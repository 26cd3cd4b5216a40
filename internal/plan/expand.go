package plan

import (
	"fmt"
	"slices"
	"strconv"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
)

// Upstream's constants: room for a chat template's tokens, and the length of an agentic run.
const (
	modelLenMargin  = 256
	agenticDuration = 3600
)

// The rules of this package's findings, beside those of the catalog.
const (
	RuleSelection      = "selection"
	RuleUnsupported    = "unsupported"
	RuleDuplicatePoint = "duplicate-point"
	RuleHardware       = "hardware"
	RuleRecipe         = "recipe"
)

// planner holds what the steps of one plan share.
type planner struct {
	cat      *catalog.Catalog
	curves   curves
	recipes  recipes
	findings diag.List
	reported map[diag.Finding]bool
}

func newPlanner(cat *catalog.Catalog) *planner {
	return &planner{cat: cat, curves: curves{}, recipes: recipes{}, reported: map[diag.Finding]bool{}}
}

// add keeps each finding once, however often its config is expanded.
func (p *planner) add(findings ...diag.Finding) {
	for _, f := range findings {
		if !p.reported[f] {
			p.reported[f] = true
			p.findings = append(p.findings, f)
		}
	}
}

func (p *planner) report(severity diag.Severity, rule string, pos diag.Pos, hint, format string, args ...any) {
	p.add(diag.Finding{Pos: pos, Rule: rule, Severity: severity, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// selection is what the commands decide differently while a config is expanded.
type selection struct {
	Filter
	runners func(*catalog.Config) []string
	// narrow gives the concurrencies of a point's row, and may change the row.
	narrow func(*Row) []int
}

func allows(allowed []string, value string) bool {
	return len(allowed) == 0 || slices.Contains(allowed, value)
}

func (p *planner) expand(configs []*catalog.Config, s selection) []Row {
	rows := make([]Row, 0, concurrencies(configs))
	for _, config := range configs {
		runners := s.runners(config)
		if len(runners) == 0 {
			continue
		}
		p.add(p.cat.Doubts(config)...)
		if len(config.Scenarios.Video) > 0 {
			p.report(diag.Note, RuleUnsupported, config.At("scenarios", "video-generation"), "",
				"%s: video-generation is not supported, and its points are left out", config.Key)
		}
		for block, point := range config.Points() {
			if allows(s.Scenarios, block.Scenario) && (block.Agentic() || allows(s.SeqLens, catalog.SeqName(block.ISL, block.OSL))) {
				row := p.pointRow(config, block, point)
				rows = appendRows(rows, row, s.narrow(row), runners)
			}
		}
	}
	return rows
}

// concurrencies is close to the number of rows, which are too large to copy as their slice grows.
func concurrencies(configs []*catalog.Config) (count int) {
	for _, config := range configs {
		for _, point := range config.Points() {
			count += len(point.Concurrencies())
		}
	}
	return count
}

// pointRow is what all rows of a point have in common.
func (p *planner) pointRow(c *catalog.Config, b *catalog.Block, point *catalog.Point) *Row {
	r := &Row{
		Key: c.Key, Pos: point.Pos(), Point: point,
		Image: c.Image, Model: c.Model, ModelPrefix: c.ModelPrefix, Precision: c.Precision, Framework: c.Framework,
		Runner: c.Runner, Disagg: c.Disagg,
		SpecDecoding: point.SpecDecoding, Router: point.Router, KVP2PTransfer: point.KVP2PTransfer,
		SRTRecipe: point.SRTRecipe, EvalSRTRecipe: point.EvalSRTRecipe,
		Parallelism: point.Parallelism, Prefill: point.Prefill, Decode: point.Decode,
		Power: point.Power, CPUPower: point.CPUPower, RequirePower: b.RequirePower,
	}
	if b.Agentic() {
		r.ScenarioType, r.Duration = catalog.AgenticCoding, agenticDuration
		r.KVOffloading, r.KVOffloadBackend = point.KVOffloading, point.KVOffloadBackend
		r.TotalCPUDRAMGB = p.dramBudget(r, b)
	} else {
		r.ISL, r.OSL, r.MaxModelLen = b.ISL, b.OSL, b.ISL+b.OSL+modelLenMargin
		r.ExpName = r.ModelPrefix + "_" + r.Bucket()
	}
	if c.RecipeDir != "" {
		p.checkRecipes(r)
	}
	if c.Multinode && p.cat.Stage > catalog.StageClassic {
		r.NodeCount = p.nodeCount(r)
	}
	return r
}

// appendRows adds a point's rows in upstream's order, which differs by shape.
func appendRows(rows []Row, point *Row, concs []int, runners []string) []Row {
	add := func(runner string, conc []int) {
		r := *point
		r.Runner, r.Conc = runner, slices.Clip(conc)
		if r.Agentic() {
			r.ExpName = agenticName(&r)
		}
		rows = append(rows, r)
	}
	switch {
	case len(concs) == 0:
	case !point.Multinode():
		for i := range concs {
			for _, runner := range runners {
				add(runner, concs[i:i+1])
			}
		}
	case point.Agentic():
		for _, runner := range runners {
			for i := range concs {
				add(runner, concs[i:i+1])
			}
		}
	default:
		for _, runner := range runners {
			add(runner, concs)
		}
	}
	return rows
}

func agenticName(r *Row) string {
	offload := ""
	if r.KVOffloadBackend != nil {
		offload = "_kvdram-" + r.KVOffloadBackend.Name
	}
	if r.Multinode() {
		return fmt.Sprintf("%s_p%s_d%s_conc%d%s", r.ModelPrefix, workerName(r.Prefill), workerName(r.Decode), r.Conc[0], offload)
	}
	if offload == "" {
		offload = "_kvnone"
	}
	name := fmt.Sprintf("%s_tp%d_conc%d%s", r.ModelPrefix, r.TP, r.Conc[0], offload)
	if r.SpecDecoding != "none" {
		name += "_spec-" + r.SpecDecoding
	}
	return name
}

func workerName(w *catalog.Worker) string {
	name := fmt.Sprintf("%dx%d", w.NumWorker, w.TP)
	if w.EP != 1 {
		name += "ep" + strconv.Itoa(w.EP)
	}
	if w.DPAttn {
		name += "dpa"
	}
	if w.DWDPSize > 1 {
		name += "dwdp" + strconv.Itoa(w.DWDPSize)
	}
	return name
}

// warnOfDuplicates names the rows that would run the very same job twice.
func (p *planner) warnOfDuplicates(rows []Row) {
	type job struct{ curve, conc string }
	first := make(map[job]*Row, len(rows))
	for i := range rows {
		r := &rows[i]
		same := job{p.curves.of(r), joinInts(r.Conc)}
		switch twin := first[same]; {
		case twin == nil:
			first[same] = r
		case twin.Point != r.Point: // a repeat within one conc-list has its own warning
			p.report(diag.Warning, RuleDuplicatePoint, r.Pos, "", "%s: concurrency %s repeats a row of %s at %s", r.Key, same.conc, twin.Key, twin.Pos)
		}
	}
}

func joinInts(values []int) string {
	text := strconv.AppendInt(nil, int64(values[0]), 10)
	for _, value := range values[1:] {
		text = strconv.AppendInt(append(text, ", "...), int64(value), 10)
	}
	return string(text)
}
