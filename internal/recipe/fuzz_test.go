package recipe

import "testing"

func FuzzSelect(f *testing.F) {
	f.Add("base:\n  name: a\n  resources: {prefill_nodes: 1, prefill_workers: 2, decode_nodes: 0, decode_workers: 1}\n"+
		"override_a: {name: ~}\nzip_override_b: {resources: {gpus_per_node: [4, 8]}}\n", "zip_override_b[1]")
	f.Add("schema: 2\nengine: vllm\nroles:\n  agg: &a {nodes: 1, workers: 2, args: {tp: 4, speculative-config: '{\"method\": \"mtp\"}'}}\n"+
		"benchmark: {<<: {isl: 1}, concurrencies: 4x8}\n", "")
	f.Fuzz(func(t *testing.T, text, selector string) {
		file, _ := Parse("a.yaml", []byte(text))
		if file == nil {
			return
		}
		variants, findings := file.Select(selector)
		if len(variants)+len(findings) == 0 {
			t.Error("neither a variant nor a finding")
		}
		for _, variant := range variants {
			r, _ := variant.Recipe()
			for _, role := range r.Roles.All() {
				role.Speculation()
			}
		}
		if chosen, findings := file.Choose(selector, Point{TP: 4, Conc: 4}); (chosen == nil) == (findings == nil) {
			t.Errorf("want a recipe or findings, got %v and %v", chosen, findings)
		}
	})
}
