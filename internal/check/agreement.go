package check

import (
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
)

// fixedLoad is the benchmark type whose lengths and concurrencies the recipe gives.
const fixedLoad = "sa-bench"

func recipeImageMismatch(p *pass, row *reach.Row, v *reach.Variant) {
	c, container := row.Config, v.Model.Container
	if container == "" || plainImage(container) == plainImage(c.Image) {
		return
	}
	var aliases []string
	mapped := false
	for _, launcher := range c.Launchers {
		names, found := launcher.Containers()
		aliases, mapped = append(aliases, names...), mapped || found
	}
	where := v.Model.At("container").String()
	switch {
	case slices.Contains(aliases, container):
	case strings.ContainsAny(container, "/#"):
		p.report(c.Key, row.Pos(), "give image and the container at "+where+" the same value",
			"the image is %s, but %s runs %s", c.Image, v.Variant.File, container)
	case mapped:
		p.report(c.Key, row.Pos(), "set the container at "+where+" to the image, or to a name that "+c.Launchers[0].Path+" maps",
			"the image is %s, but %s runs %s, which the launcher does not know", c.Image, v.Variant.File, container)
	}
}

func recipeConcurrencyMismatch(p *pass, row *reach.Row) {
	var listed []int
	var pos diag.Pos
	for _, v := range row.Variants() {
		if v.Benchmark.Type == fixedLoad && v.Benchmark.Concurrencies != nil {
			listed, pos = append(listed, v.Benchmark.Concurrencies...), v.Benchmark.At("concurrencies")
		}
	}
	if listed == nil || !row.Config.Multinode { // a single-node row always supplies its own
		return
	}
	set := func(values []int) []int { return slices.Compact(slices.Sorted(slices.Values(values))) }
	if own, listed := set(row.Concurrencies()), set(listed); !slices.Equal(own, listed) {
		p.report(row.Config.Key, row.Pos(), fixAt(pos), "the row lists concurrency %s, but %s lists %s", joinInts(own), row.Recipe.Written, joinInts(listed))
	}
}

func recipeWorkloadMismatch(p *pass, row *reach.Row, v *reach.Variant) {
	load, block := &v.Benchmark, row.Block
	switch {
	case load.Type != fixedLoad:
	case block.Agentic() && load.ISL+load.OSL > 0:
		p.report(row.Config.Key, row.Pos(), fixAt(load.At("type")), "the row is agentic, but %s runs isl %d and osl %d", v.Variant, load.ISL, load.OSL)
	case load.ISL != 0 && load.ISL != block.ISL:
		p.report(row.Config.Key, row.Pos(), fixAt(load.At("isl")), "isl is %d in the scenario, but %d in %s", block.ISL, load.ISL, v.Variant)
	case load.OSL != 0 && load.OSL != block.OSL:
		p.report(row.Config.Key, row.Pos(), fixAt(load.At("osl")), "osl is %d in the scenario, but %d in %s", block.OSL, load.OSL, v.Variant)
	}
}

func specLabelMismatch(p *pass, row *reach.Row, v *reach.Variant) {
	if pos, drafts := speculationIn(v); drafts {
		if !row.Drafts() {
			p.report(row.Config.Key, row.Pos(), "add spec-decoding: mtp to the row, or remove "+pos.String(),
				"spec-decoding is none, but %s decodes speculatively", v.Variant)
		}
		return
	}
	roles := v.Roles.All()
	// A recipe may draft in a way that its settings do not show, and then says so.
	_, claimed := v.Benchmark.Env.Get("SPEC_DECODING")
	opaque := slices.ContainsFunc(roles, func(r *recipe.Role) bool { return r.Engine.Type == recipe.Command || r.Engine.Type == "" })
	if row.Drafts() && roles != nil && !claimed && !opaque {
		p.report(row.Config.Key, row.At("spec-decoding"), "remove the label, or add speculative settings to "+v.Variant.File,
			"spec-decoding is %s, but %s does not decode speculatively", row.SpecDecoding, v.Variant)
	}
}

// speculationIn finds where a recipe turns drafting on, be it in a role's extra arguments.
func speculationIn(v *reach.Variant) (diag.Pos, bool) {
	for _, role := range v.Roles.All() {
		if speculation := role.Speculation(); speculation != nil {
			return speculation.Pos, true
		}
	}
	for _, setting := range recipeValues(v, "speculative-config", "speculative-algorithm") {
		if text := strings.ToLower(setting.text); text != "none" && !strings.Contains(text, `"none"`) {
			return setting.pos, true
		}
	}
	return diag.Pos{}, false
}

func kvOffloadMislabel(p *pass, row *reach.Row, v *reach.Variant) {
	if !row.Block.Agentic() || row.KVOffloading != "none" {
		return
	}
	for _, setting := range recipeValues(v, "host_cache_size", "enable-hierarchical-cache") {
		if size, _ := strconv.ParseFloat(setting.text, 64); size > 0 || isOn(setting.text) {
			p.report(row.Config.Key, row.Pos(), "add kv-offloading: dram and its kv-offload-backend to the row, or remove "+setting.pos.String(),
				"kv-offloading is none, but %s sets %s to %s", v.Variant, setting.name, setting.text)
			return
		}
	}
}
