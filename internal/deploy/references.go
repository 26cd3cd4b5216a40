package deploy

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// references replaces a fragment's "@dram.NAME" and "@fabric.NAME" values.
type references struct {
	values   map[string]*yamldoc.Node
	replace  map[string]string
	preview  bool // one without a value stays as it is
	findings diag.List
}

// siteValues gives the point's share of host memory and the cluster's fabric.
func siteValues(row plan.Row, v recipe.Variant, options Options) map[string]*yamldoc.Node {
	values := map[string]*yamldoc.Node{}
	for name, value := range options.Fabric {
		values["@fabric."+name] = scalar(yamldoc.String, value)
	}
	total, gpus := options.dramGB(row), row.GPUs()
	if row.Multinode() {
		// The share is that of one prefill worker on one node.
		perNode, _ := v.Node.Get("resources", "gpus_per_node").Int()
		gpus = min(row.Prefill.GPUs(), cmp.Or(perNode, recipe.DefaultGPUsPerNode))
	}
	if total > 0 && gpus > 0 {
		const gb = 1_000_000_000
		for name, value := range map[string]int{"total-gb": total, "total-bytes": total * gb, "per-gpu-gb": total / gpus, "per-gpu-bytes": total * gb / gpus} {
			values["@dram."+name] = scalar(yamldoc.Int, strconv.Itoa(value))
		}
	}
	return values
}

// resolve returns a copy of n with each reference replaced. One is a whole
// value, or a whole string inside JSON text.
func (r *references) resolve(n *yamldoc.Node) *yamldoc.Node {
	out := *n
	out.Items, out.Pairs = slices.Clone(n.Items), n.Pairs[:0:0]
	for i, item := range out.Items {
		out.Items[i] = r.resolve(item)
	}
	for _, pair := range n.Pairs {
		if own, found := r.replace[recipe.FlagName(pair.Key)]; found && own == "" {
			continue
		} else if found {
			pair.Value = &yamldoc.Node{Kind: yamldoc.String, Text: own, Pos: pair.Value.Pos}
		}
		pair.Value = r.resolve(pair.Value)
		out.Pairs = append(out.Pairs, pair)
	}
	if !isReference(n.Text) {
		return &out
	}
	if value := r.values[n.Text]; value != nil {
		out.Kind, out.Text = value.Kind, value.Text
		return &out
	}
	for name, value := range r.values {
		out.Text = strings.ReplaceAll(out.Text, `"`+name+`"`, toJSON(value).literal())
	}
	if isReference(out.Text) && !r.preview {
		hint := diag.Suggest(out.Text, slices.Sorted(maps.Keys(r.values)))
		r.findings = append(r.findings, yamldoc.Invalid(n.Pos, hint, "%.80q refers to a DRAM budget that the point lacks, or a fabric that the cluster does not name", out.Text))
	}
	return &out
}

func isReference(text string) bool {
	return strings.Contains(text, "@dram.") || strings.Contains(text, "@fabric.")
}
