package deploy

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/golden"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

const identitiesFile = golden.Dir + "/identities.yaml"

// forceGolden holds a drafting agentic server to its model's golden curve. A
// length that the recipe states stands if some curve of the model has it, as
// older recipes pick their thinking mode that way.
func (b *builder) forceGolden(tree fs.FS, prefix string) {
	spec := b.recipe.Roles.Generating().Speculation()
	if spec == nil {
		return
	}
	if _, err := fs.Stat(tree, "infx/"+golden.Dir); err == nil {
		tree, _ = fs.Sub(tree, "infx") // fails only on a malformed name
	}
	name := curveName(prefix, spec)
	if _, err := fs.Stat(tree, identitiesFile); err == nil {
		if name = b.selectCurve(tree, prefix, spec); name == "" {
			return
		}
		prefix, _, _ = strings.Cut(name, "_")
	}
	curves, findings := golden.Load(tree, prefix)
	stated := forcedAcceptance(b.recipe)
	onCurve := slices.ContainsFunc(golden.Values(curves, spec.DraftLength), func(value float64) bool { return golden.Same(value, stated) })
	if stated > 0 && b.options.Thinking == "" && (onCurve || curves == nil && findings == nil) {
		return
	}
	file, mode := golden.Dir+"/"+name+".yaml", cmp.Or(b.options.Thinking, "thinking_on")
	var length float64
	for _, curve := range curves {
		if curve.File == file && curve.Mode == mode {
			length = cmp.Or(length, curve.Lengths[spec.DraftLength])
		}
	}
	if valid := length >= 1 && length <= float64(spec.DraftLength+1); !valid {
		b.findings = append(b.findings, findings...)
		b.lacks(spec.Pos, "measure the curve, or draft a length that it has",
			"%s has no valid acceptance length for %s at draft length %d", file, mode, spec.DraftLength)
		return
	}
	if stated > 0 && !golden.Same(stated, length) {
		b.note("the recipe's acceptance length %v gives way to %v, from %s", stated, length, file)
	}
	b.forceAcceptance(length)
}

// curveMethod is the curves' word for an engine's method. SGLang calls a model's own draft head EAGLE.
func curveMethod(prefix string, spec *recipe.Speculation) string {
	switch {
	case spec.Method != "eagle" && spec.Method != "nextn" && !strings.HasSuffix(spec.Method, "_mtp"):
		return spec.Method
	case prefix == "minimaxm3":
		return "eagle3"
	default:
		return "mtp"
	}
}

func draftFamily(spec *recipe.Speculation) string {
	if strings.Contains(strings.ToLower(spec.DraftModel), "gqa") {
		return "gqa"
	}
	return "default"
}

// curveName is the name of a curve in a tree that has no file of identities.
func curveName(prefix string, spec *recipe.Speculation) string {
	method := curveMethod(prefix, spec)
	switch {
	case prefix == "minimaxm3" && draftFamily(spec) == "gqa":
		method += "_gqa"
	case method == "dspark" && slices.Contains([]string{"dsv4", "dsv4dspark", "dsv4dsparkprob"}, prefix):
		return "dsv4-pro-0813-dspark"
	case method == "dspark" && prefix == "kimik3" && spec.DraftSample == "probabilistic":
		method += "_probabilistic_sample_method_block_rejection_sample_method"
	}
	return prefix + "_" + method
}

// selectCurve returns the curve whose conditions all hold and are the most numerous, or "".
func (b *builder) selectCurve(tree fs.FS, prefix string, spec *recipe.Speculation) string {
	identities, findings := yamldoc.Read(tree, identitiesFile, diag.Error)
	if b.findings = append(b.findings, findings...); identities == nil {
		return ""
	}
	facts := map[string]string{
		"method": curveMethod(prefix, spec), "draft_family": draftFamily(spec), "draft_sample": spec.DraftSample,
		"draft_kv_cache_dtype": cmp.Or(spec.Config.Text("kv-cache-dtype"), b.recipe.Roles.Generating().Args.Text("speculative-draft-kv-cache-dtype")),
	}
	if b.Engine == recipe.VLLM {
		facts["verify"] = cmp.Or(spec.Config.Text(recipe.FlagName(vllmMethod)), "standard")
	}
	holds := func(condition yamldoc.Pair) bool {
		if condition.Key == "model_prefixes" {
			return slices.ContainsFunc(condition.Value.Items, func(n *yamldoc.Node) bool { return n.Text == prefix })
		}
		return facts[condition.Key] == condition.Value.Text
	}
	var best []string
	most := 1
	for _, identity := range identities.Pairs {
		conditions := identity.Value.Get("select")
		if len(conditions.Keys()) < most || slices.ContainsFunc(conditions.Pairs, func(p yamldoc.Pair) bool { return !holds(p) }) {
			continue
		}
		if len(conditions.Pairs) > most {
			best, most = nil, len(conditions.Pairs)
		}
		best = append(best, identity.Key)
	}
	if len(best) != 1 {
		b.lacks(spec.Pos, "exactly one must match", "%s selects %d curves %v for %s with %s", identitiesFile, len(best), best, prefix, facts["method"])
		return ""
	}
	return best[0]
}
