package diag

import "testing"

func TestSuggest(t *testing.T) {
	valid := []string{"dp-attn", "conc-list", "conc-start"}
	for name, want := range map[string]string{
		"dp_attn":   `did you mean "dp-attn"?`,
		"CONC-LIST": `did you mean "conc-list"?`,
		"banana":    "valid: dp-attn, conc-list, conc-start",
	} {
		if got := Suggest(name, valid); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", name, got, want)
		}
	}
}
