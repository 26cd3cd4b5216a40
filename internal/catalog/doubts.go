package catalog

import (
	"fmt"
	"slices"

	"infersweep/internal/diag"
)

// The rules of Doubts.
const (
	RuleUnknownRunner = "unknown-runner"
	RuleRepeatedConc  = "repeated-concurrency"
	RuleExceedsNode   = "point-exceeds-node"
	RuleWorkerGPUs    = "gpus-per-worker-mismatch"
)

// Doubts warns of what is valid in a config but unlikely to run as meant.
func (c *Catalog) Doubts(config *Config) (findings diag.List) {
	warn := func(pos diag.Pos, rule, hint, format string, args ...any) {
		findings = append(findings, diag.Finding{
			Pos: pos, Rule: rule, Severity: diag.Warning, Hint: hint,
			Message: config.Key + ": " + fmt.Sprintf(format, args...),
		})
	}
	statedGPUs := func(pos diag.Pos, stated, implied int) {
		if stated != 0 && stated != implied {
			warn(pos, RuleWorkerGPUs, "", "gpus-per-worker is %d, but the parallelism takes %d GPUs", stated, implied)
		}
	}
	labels := c.Runners.Labels
	if _, found := labels.Get(config.Runner); !found && labels != nil {
		warn(config.At("runner"), RuleUnknownRunner, suggestLabel(config.Runner, labels.Keys()),
			"runner %q is not a label in %s", config.Runner, c.Runners.Pos().File)
	}
	perNode, known := c.Runners.GPUsPerNode(config.Runner)
	for b, p := range config.Points() {
		if value, repeated := firstRepeat(p.ConcList); repeated {
			warn(p.At("conc-list"), RuleRepeatedConc, "", "conc-list holds %d twice", value)
		}
		if config.Multinode {
			statedGPUs(p.Prefill.Pos(), p.Prefill.GPUsPerWorker, p.Prefill.GPUs())
			if p.Worker == nil {
				statedGPUs(p.Decode.Pos(), p.Decode.GPUsPerWorker, p.Decode.GPUs())
			}
			continue
		}
		statedGPUs(p.Pos(), p.GPUsPerWorker, p.GPUs())
		if known && p.GPUs() > perNode && (!b.Agentic() || p.KVOffloading == "none") {
			warn(p.At("tp"), RuleExceedsNode, "", "the point takes %d GPUs, but a node of %s has %d", p.GPUs(), config.Runner, perNode)
		}
	}
	return findings
}

// suggestLabel keeps to the runner's family where there is one, since the label
// that is nearest by spelling is often another GPU.
func suggestLabel(runner string, labels []string) string {
	if slices.Contains(labels, ClusterPrefix+runner) {
		return fmt.Sprintf("did you mean %q?", ClusterPrefix+runner)
	}
	if kin := slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return family(label) != family(runner) }); len(kin) > 0 {
		labels = kin
	}
	return diag.Suggest(runner, labels)
}
