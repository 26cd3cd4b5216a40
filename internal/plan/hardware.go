package plan

import (
	"cmp"
	"math/big"
	"strconv"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
)

// maxDRAMMiB caps a node's offload memory at 3 TB, so that larger hosts gain nothing.
const maxDRAMMiB = 2_861_022

// decimal is the number as it was written, so that 0.8 is exactly 4/5.
func decimal(value float64) *big.Rat {
	exact, ok := new(big.Rat).SetString(strconv.FormatFloat(value, 'g', -1, 64))
	if !ok {
		return new(big.Rat) // infinite or not a number, which loading refuses
	}
	return exact
}

// dramBudget is the GB of host memory that one server may offload its cache
// to: the block's share of the node's, by the server's part of the node's GPUs.
func (p *planner) dramBudget(r *Row, b *catalog.Block) *int {
	if r.KVOffloading != "dram" {
		return new(0)
	}
	if b.DRAMUtilization == nil {
		p.report(diag.Note, RuleHardware, b.Pos(), "", "%s: the block has no dram-utilization, so its dram rows have no total-cpu-dram-gb", r.Key)
		return nil
	}
	node, _ := p.cat.Runners.Hardware.Get(r.Runner)
	if node.DRAMMiB == 0 || node.GPUsPerNode == 0 {
		p.report(diag.Error, RuleHardware, r.Pos, "add them under hardware or clusters in "+catalog.RunnersFile,
			"%s: kv-offloading: dram needs available-cpu-dram-mib and gpus-per-node of %s", r.Key, r.Runner)
		return nil
	}
	gpus, perNode := r.Parallelism.GPUs(), node.GPUsPerNode
	fits, need := gpus <= perNode, "fit in"
	if r.Multinode() {
		gpus = r.Prefill.GPUs()
		fits, need = perNode%gpus == 0 || gpus%perNode == 0, "divide, or be a multiple of,"
	}
	if !fits {
		p.report(diag.Error, RuleHardware, r.Pos, "", "%s: to share out DRAM, a server's %d GPUs must %s the %d of a node of %s", r.Key, gpus, need, perNode, r.Runner)
		return nil
	}
	budget := decimal(*b.DRAMUtilization)
	budget.Mul(budget, big.NewRat(int64(min(node.DRAMMiB, maxDRAMMiB))<<20, 1e9))
	budget.Mul(budget, big.NewRat(int64(min(gpus, perNode)), int64(perNode)))
	return new(int(new(big.Int).Quo(budget.Num(), budget.Denom()).Int64()))
}

// nodeCount is how many nodes a multi-node row asks the scheduler for.
func (p *planner) nodeCount(r *Row) int {
	if r.Point.NumNodes > 0 {
		return r.Point.NumNodes
	}
	if nodes := p.recipeNodes(r); nodes > 0 {
		return nodes
	}
	return p.roleNodes(r, r.Prefill, "PREFILL_NODES") + p.roleNodes(r, r.Decode, "DECODE_NODES")
}

func (p *planner) roleNodes(r *Row, w *catalog.Worker, setting string) int {
	if text, pos, found := w.Setting(setting); found {
		nodes, err := strconv.Atoi(text)
		if err != nil || nodes < min(w.NumWorker, 1) {
			p.report(diag.Error, RuleHardware, pos, "", "%s: %s must be a positive integer, found %q", r.Key, setting, text)
		}
		return nodes
	}
	label := cmp.Or(w.Hardware, r.Runner)
	perNode, known := p.cat.Runners.GPUsPerNode(label)
	if !known {
		p.report(diag.Error, RuleHardware, r.Pos, "name a cluster that "+catalog.RunnersFile+" describes",
			"%s: cannot count nodes, as %s has no single gpus-per-node", r.Key, label)
		return 0
	}
	return (w.NumWorker*w.GPUs() + perNode - 1) / perNode
}
