package catalog

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"infersweep/internal/yamldoc"
)

func (v *validator) point(b *Block, p *Point) {
	c := v.config
	v.concurrency(p)
	if c.Multinode {
		v.multiNode(b, p)
	} else {
		v.singleNode(b, p)
	}
	if b.Agentic() {
		v.offloading(b, p)
	} else {
		v.foreign(p.Source, "on a fixed-length point", "kv-offloading", "kv-offload-backend")
	}
	for _, key := range []string{"router", "kv-p2p-transfer"} {
		if c.Has(key) {
			v.forbid(p.Source, "on a point when its entry sets it too", key)
		}
	}
	if p.CPUPower && !p.Power && (c.Multinode || b.Agentic()) {
		v.fail(p.At("cpu-power"), "", "cpu-power needs power: true, except on a single-node fixed-length point")
	}
	v.component(p.Router, true)
	v.recipes(p)
}

func (v *validator) concurrency(p *Point) {
	switch {
	case p.Has("conc-list"):
		v.forbid(p.Source, "beside conc-list", "conc-start", "conc-end")
		if value, repeated := firstRepeat(p.ConcList); repeated && value > 0 && v.config.RecipeDir != "" {
			v.fail(p.At("conc-list"), "", "conc-list holds %d twice", value)
		}
	case p.Has("conc-start") || p.Has("conc-end"):
		v.need(p.Source, "a range of concurrencies", "conc-start", "conc-end")
		if p.ConcEnd > 0 && p.ConcStart > p.ConcEnd {
			v.fail(p.At("conc-start"), "", "conc-start %d is above conc-end %d", p.ConcStart, p.ConcEnd)
		}
	case !v.suggested(p.Source, "conc-list") && !v.suggested(p.Source, "conc-start"):
		v.fail(p.Pos(), "", "a point needs conc-list, or conc-start with conc-end")
	}
}

func firstRepeat(values []int) (int, bool) {
	sorted := slices.Sorted(slices.Values(values))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return sorted[i], true
		}
	}
	return 0, false
}

func (v *validator) singleNode(b *Block, p *Point) {
	v.need(p.Source, "a single-node point", "tp")
	refuse := v.foreign
	if b.Agentic() { // upstream has one schema for all agentic points
		refuse = v.forbid
		v.need(p.Source, "a single-node agentic point", "kv-offloading")
	}
	refuse(p.Source, "unless multinode is true", "prefill", "decode", "worker", "num-nodes", "kv-p2p-transfer", "eval-srt-recipe")
	if p.Power {
		v.fail(p.At("power"), "remove it", "power is not valid unless multinode is true")
	}
	v.parallelism(p.Source, p.Parallelism)
}

func (v *validator) parallelism(in yamldoc.Source, p Parallelism) {
	if p.DCPSize > 0 && p.TP%p.DCPSize != 0 {
		v.fail(in.At("dcp-size"), "", "tp %d is not a multiple of dcp-size %d", p.TP, p.DCPSize)
	}
}

func (v *validator) multiNode(b *Block, p *Point) {
	c := v.config
	const outside = "outside the workers of a multi-node point"
	v.forbid(p.Source, outside, "pp", "dcp-size", "pcp-size", "gpus-per-worker")
	if b.Agentic() {
		v.forbid(p.Source, outside, "tp")
	} else {
		v.foreign(p.Source, outside, "tp", "ep", "dp-attn")
	}
	if c.Disagg && !c.Has("kv-p2p-transfer") && !v.suggested(c.Source, "kv-p2p-transfer") {
		v.need(p.Source, "with disagg: true, the entry or each point", "kv-p2p-transfer")
	}
	if p.Has("worker") && !c.Disagg {
		v.forbid(p.Source, "beside worker", "prefill", "decode")
		if c.RecipeDir == "" {
			v.need(p.Source, "a point with one worker", "num-nodes")
		}
		v.worker(p.Worker, "worker")
		return
	}
	if v.suggested(p.Source, "worker") {
		return
	}
	v.need(p.Source, "a multi-node point", "prefill", "decode")
	v.forbid(p.Source, "where there are prefill and decode workers", "worker", "num-nodes")
	v.worker(p.Prefill, "prefill")
	v.worker(p.Decode, "decode")
	if p.Prefill != nil && p.Decode != nil && p.Prefill.Has("hardware") != p.Decode.Has("hardware") {
		v.fail(p.At("prefill", "hardware"), "", "hardware must be on both prefill and decode, or on neither")
	}
}

func (v *validator) worker(w *Worker, role string) {
	if w == nil || w.Node == nil {
		return
	}
	v.need(w.Source, role, "tp", "ep", "dp-attn")
	if role != "worker" {
		v.need(w.Source, role, "num-worker")
	}
	v.parallelism(w.Source, w.Parallelism)
	if w.DWDPSize > 1 && (role != "prefill" || max(w.TP, w.PP, w.DCPSize, w.PCPSize, w.EP) > 1 || w.DPAttn) {
		v.fail(w.At("dwdp-size"), "", "dwdp-size above 1 is for a prefill worker with every other size at 1 and no dp-attn")
	}
	if v.config.RecipeDir == "" {
		return
	}
	for _, old := range [][2]string{{"CONFIG_FILE", "srt-recipe"}, {"EVAL_CONFIG_FILE", "eval-srt-recipe"}} {
		if _, pos, found := w.Setting(old[0]); found {
			v.fail(pos, "use the point's "+old[1], "%s= is not valid in an entry with srt-recipe-dir", old[0])
		}
	}
}

func (v *validator) offloading(b *Block, p *Point) {
	v.component(p.KVOffloadBackend, false)
	switch {
	case p.KVOffloading == "dram":
		v.need(p.Source, "kv-offloading: dram", "kv-offload-backend")
		if !p.statesGPUs() && !b.Has("dram-utilization") && !v.suggested(b.Source, "dram-utilization") {
			v.fail(p.At("kv-offloading"), "", "kv-offloading: dram needs dram-utilization on its block")
		}
	case p.KVOffloading == "none" && !v.suggested(p.Source, "kv-offloading"):
		v.forbid(p.Source, "unless kv-offloading is dram", "kv-offload-backend")
	}
}

// statesGPUs reports whether the point has the latest form, which gives
// gpus-per-worker and no DRAM share.
func (p *Point) statesGPUs() bool {
	return p.Has("gpus-per-worker") || p.Node.Get("worker", "gpus-per-worker") != nil || p.Node.Get("prefill", "gpus-per-worker") != nil
}

var selectorForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(base|override_[\w.-]+|zip_override_[\w.-]+\[\d+\])$`)
})

const plainPathHint = "write it like a/b, with no leading /, no . or .. and no colon"

func isPlainPath(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.Contains(name, ":")
}

func (v *validator) recipes(p *Point) {
	c := v.config
	switch {
	case c.Has("srt-recipe-dir") || v.suggested(c.Source, "srt-recipe-dir"):
		v.need(p.Source, "each point of an entry with srt-recipe-dir", "srt-recipe")
	case c.Multinode:
		v.forbid(p.Source, "unless the entry has srt-recipe-dir", "srt-recipe", "eval-srt-recipe")
	}
	for _, field := range [][2]string{{"srt-recipe", p.SRTRecipe}, {"eval-srt-recipe", p.EvalSRTRecipe}} {
		key, ref := field[0], field[1]
		file, selector, selects := strings.Cut(ref, ":")
		switch {
		case ref == "":
		case !isPlainPath(file):
			v.fail(p.At(key), plainPathHint, "%s %q is not a plain relative path", key, file)
		case selects && c.RecipeDir != "" && !selectorForm().MatchString(selector):
			v.fail(p.At(key), "valid: base, override_NAME, zip_override_NAME[INDEX]", "%s has the bad selector %q", key, selector)
		}
	}
}
