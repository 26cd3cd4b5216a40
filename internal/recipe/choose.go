package recipe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/diag"
)

// Point is what a single-node point of a master entry says of its server.
type Point struct {
	Framework            string
	TP, PP, EP, DCP, PCP int
	DPAttention          bool
	SpecDecoding         string // none, mtp or draft_model
	Conc                 int
	KVOffloading         string // empty on a fixed-length point
	DRAMGB               int
}

// Choose returns the one variant, of those the selector picks, that agrees with
// a single-node point. Failing that it returns nil, and a finding that gives
// each variant's first disagreement. A role that names no GPU count gets the point's.
func (f *File) Choose(selector string, p Point) (*Recipe, diag.List) {
	if selector == "" && f.IsBundle() && len(f.variantKeys()) == 0 {
		selector = baseKey
	}
	variants, findings := f.Select(selector)
	if findings != nil {
		return nil, findings
	}
	var chosen *Recipe
	var matches, mismatches []string
	for _, variant := range variants {
		r, faults := variant.Recipe()
		if faults.Err() != nil {
			findings = appendNew(findings, faults)
			continue
		}
		r.Adopt(p)
		if why := r.disagreement(p); why != "" {
			mismatches = append(mismatches, strings.TrimPrefix(variant.Selector+": "+why, ": "))
		} else {
			chosen, matches = r, append(matches, variant.Selector)
		}
	}
	switch {
	case findings != nil:
		return nil, findings
	case len(matches) == 1:
		return chosen, nil
	case len(matches) > 1:
		return nil, f.badSelector(f.Root.Pos, "name one in srt-recipe, or set benchmark.env.CONC in each",
			"%d variants agree with the point (%s): %s", len(matches), p, strings.Join(matches, ", "))
	case !f.IsBundle():
		return nil, f.badSelector(f.Root.Pos, "", "the recipe does not agree with the point (%s): %s", p, mismatches[0])
	default:
		return nil, f.badSelector(f.Root.Pos, "", "no variant agrees with the point (%s):\n  %s", p, strings.Join(mismatches, "\n  "))
	}
}

// appendNew keeps a fault of the base from being told once for each variant.
func appendNew(findings, more diag.List) diag.List {
	for _, finding := range more {
		if !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	return findings
}

func (p Point) String() string {
	return fmt.Sprintf("tp %d, ep %d, concurrency %d", p.TP, p.EP, p.Conc)
}

func (p Point) gpus() int { return p.TP * max(p.PP, 1) * max(p.PCP, 1) }

// Adopt gives the lone worker the point's GPUs where the recipe names no count.
func (r *Recipe) Adopt(p Point) {
	if role := r.Roles.Agg; role != nil && !role.Has("gpus") {
		role.GPUs = min(p.gpus(), maxCount)
		if !r.Resources.Has("gpus_per_node") && r.Schema != 1 {
			r.Resources.GPUsPerNode = 0
		}
		r.fillLayout()
	}
}

// EngineOf returns the engine that a master entry's framework names, or "".
func EngineOf(framework string) string {
	for word := range strings.SplitSeq(framework, "-") {
		switch word {
		case "trt":
			return TRTLLM
		case VLLM, SGLang, TRTLLM, Atom, TileRT, TokenSpeed, LlamaCpp, Sim:
			return word
		}
	}
	return ""
}

// comparison keeps the first difference between a recipe and a point.
type comparison struct{ first string }

func (c *comparison) same(what string, recipe, point any) {
	if c.first == "" && recipe != point {
		c.first = fmt.Sprintf("%s is %v in the recipe and %v in the point", what, recipe, point)
	}
}

func (r *Recipe) disagreement(p Point) string {
	role := r.Roles.Agg
	if role == nil || role.Workers != 1 || role.Nodes.Count > 1 {
		return "a single-node point needs one agg worker on one node"
	}
	var c comparison
	if engine := EngineOf(p.Framework); engine != "" && role.Engine.Type != Command && role.Engine.Type != engine {
		return fmt.Sprintf("the engine is %s in the recipe and %s in the point, whose master entry has framework: %s", role.Engine.Type, engine, p.Framework)
	}
	c.same("the GPU count", role.GPUs, p.gpus())
	if sizes := role.Parallelism(); sizes.Known {
		c.sizes(sizes, p, role.Engine.Type)
	}
	claimed := func(name string) string {
		value, _ := r.Benchmark.Env.Get(name)
		return string(value)
	}
	if role.Engine.Type != Command {
		drafts := role.Speculation() != nil || cmp.Or(claimed("SPEC_DECODING"), "none") != "none"
		c.same("speculative decoding", drafts, cmp.Or(p.SpecDecoding, "none") != "none")
	}
	if conc := claimed("CONC"); conc != "" && r.Variant.Selector != "" {
		c.same("CONC", conc, strconv.Itoa(p.Conc))
	}
	if offloading := claimed("KV_OFFLOADING"); offloading != "" {
		c.same("KV_OFFLOADING", offloading, cmp.Or(p.KVOffloading, "none"))
	}
	if dram := claimed("TOTAL_CPU_DRAM_GB"); dram != "" && !strings.HasPrefix(dram, "@") {
		c.same("TOTAL_CPU_DRAM_GB", dram, strconv.Itoa(p.DRAMGB))
	}
	return c.first
}

func (c *comparison) sizes(sizes Parallelism, p Point, engine string) {
	c.same("tp", sizes.TP(), p.TP)
	c.same("pp", max(sizes.Pipeline, 1), max(p.PP, 1))
	c.same("dp-attn", sizes.DPAttention, p.DPAttention)
	if engine == VLLM || engine == Sim || engine == Atom {
		c.same("expert parallelism", sizes.ExpertParallel, p.EP > 1)
	} else {
		c.same("ep", sizes.EP(), max(p.EP, 1))
	}
	c.same("dcp-size", max(sizes.DecodeContext, 1), max(p.DCP, 1))
}
