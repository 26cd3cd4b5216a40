package recipe

import "strings"

// ScriptKey is what names the bash script of a point that has no recipe.
type ScriptKey struct {
	ModelPrefix, Precision, Framework string
	SKU                               string
	MTP                               bool // spec-decoding is mtp
	Agentic, Multinode                bool
}

// SKU returns the kind of GPU that a runner's name or label starts with:
// "b200" for "b200-dgxc_01" and for "cluster:b200-dgxc".
func SKU(runner string) string {
	fleet, _, _ := strings.Cut(strings.TrimPrefix(runner, "cluster:"), "_")
	sku, _, _ := strings.Cut(fleet, "-")
	return sku
}

// Candidates lists the paths at which the script may lie; the first that exists is the one.
func (k ScriptKey) Candidates() []string {
	dir := "benchmarks/single_node/fixed_seq_len/"
	switch {
	case k.Multinode && k.Agentic:
		dir = "benchmarks/multi_node/agentic/"
	case k.Multinode:
		dir = "benchmarks/multi_node/"
	case k.Agentic:
		dir = "benchmarks/single_node/agentic/"
	}
	stem := dir + k.ModelPrefix + "_" + k.Precision + "_" + k.SKU
	named := stem + "_" + k.Framework
	if k.Multinode {
		return []string{named + ".sh", named + "-disagg.sh"}
	}
	end := ".sh"
	if k.MTP {
		end = "_mtp.sh"
	}
	if k.Framework == "trt" || k.Framework == Atom {
		return []string{named + end}
	}
	return []string{named + end, stem + end}
}
