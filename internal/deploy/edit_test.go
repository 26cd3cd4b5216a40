package deploy

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/recipe"
)

// edited renders a split recipe with edits, of which those with a "=" set.
func edited(t *testing.T, texts ...string) string {
	t.Helper()
	tree := fstest.MapFS{"r.yaml": {Data: []byte(`schema: 2
engine: sim
environment: {SHARED: old}
roles:
  prefill: {nodes: 1, workers: 1, gpus: 1, args: {max_num_seqs: 8}}
  decode: {nodes: 1, workers: 1, gpus: 1, args: {max_num_seqs: 9}}
`)}}
	var options Options
	for _, text := range texts {
		parse := ParseUnset
		if strings.Contains(text, "=") {
			parse = ParseSet
		}
		edit, err := parse(text)
		if err != nil {
			return err.Error()
		}
		options.Edits = append(options.Edits, edit)
	}
	file, _ := recipe.Read(tree, "r.yaml")
	variants, _ := file.Select("")
	d, err := FromVariant(tree, variants[0], options)
	if err != nil {
		return err.Error()
	}
	var workers []string
	for _, p := range d.Processes {
		if p.Role.IsWorker() {
			workers = append(workers, fmt.Sprintf("%s:%s%s", p.Role, p.Env["SHARED"], p.Argv[8:]))
		}
	}
	return strings.Join(workers, " ")
}

func TestEdits(t *testing.T) {
	for edit, want := range map[string]string{
		"max-num-seqs=4":                   "prefill:old[--max-num-seqs 4] decode:old[--max-num-seqs 4]",
		"roles.decode.args.max-num-seqs=4": "prefill:old[--max-num-seqs 8] decode:old[--max-num-seqs 4]",
		"prefill.max-num-seqs":             "prefill:old[] decode",
		"decode.env.SHARED=a: b":           "prefill:old[--max-num-seqs 8] decode:a: b[",
		"env.SHARED":                       "prefill:[--max-num-seqs 8] decode:[",
		"prefill.verbose=true":             "prefill:old[--max-num-seqs 8 --verbose]",
		"prefill.title=a #b":               "--title a #b]",
		"max-num-seq":                      `did you mean "max_num_seqs"?`,
		"env.SHARD":                        `did you mean "SHARED"?`,
		"agg.x=1":                          "changes nothing",
		"tensor-parallel-size=2":           "changes the number of GPUs",
		"=1":                               "want [ROLE.][env.]NAME=VALUE",
	} {
		if got := edited(t, edit); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", edit, got, want)
		}
	}
}
