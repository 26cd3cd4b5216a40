package plan

import "infersweep/internal/catalog"

// DRAMOn gives the row's DRAM budget, which was planned for one kind of node, as
// the same share of another. Where either is unknown the budget stays as it is.
func (r *Row) DRAMOn(planned, actual catalog.Hardware) int {
	budget, gpus := r.RecipePoint().DRAMGB, r.Parallelism.GPUs()
	if r.Multinode() {
		gpus = r.Prefill.GPUs()
	}
	share := func(node catalog.Hardware) int {
		return min(node.DRAMMiB, maxDRAMMiB) * min(gpus, node.GPUsPerNode) / max(node.GPUsPerNode, 1)
	}
	if share(planned) == 0 || share(actual) == 0 {
		return budget
	}
	return budget * share(actual) / share(planned)
}
