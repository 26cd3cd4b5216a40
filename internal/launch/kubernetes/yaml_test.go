package kubernetes

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

func TestYAMLSaysWhatTheJSONDoes(t *testing.T) {
	texts := []string{"", "y", "on", "null", "1e3", "0", "a: b", "a:", "a #b", `"q" \`, "$(HOME),]}", "two\nlines", "<é>", "--", "--a=1", "-", "nginx:1.27"}
	value := map[string]any{"texts": texts, "on": []any{[]any{1, []any{}}, map[string]any{"a": map[string]any{}, "b": []any{nil, true}}, -1.5}, "z": map[string]int{"a b": 1}}
	var out strings.Builder
	writeYAML(&out, value)
	var read any
	if err := yaml.Unmarshal([]byte(out.String()), &read); err != nil || string(raw(read)) != string(raw(value)) {
		t.Errorf("%v: it reads as %s from\n%s", err, raw(read), &out)
	}
	for _, want := range []string{"\n\"on\":\n- - 1\n", "\n- \"y\"\n", "\n- nginx:1.27\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}
