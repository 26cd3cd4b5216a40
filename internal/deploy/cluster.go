package deploy

import (
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/plan"
)

// On returns the options with what the runners file says of a label's machines.
func (o Options) On(runners *catalog.Runners, label string) Options {
	o.GPUsPerNode, _ = runners.GPUsPerNode(label)
	o.labelled, _ = runners.Hardware.Get(label)
	if cluster, found := runners.Clusters.Get(strings.TrimPrefix(label, catalog.ClusterPrefix)); found {
		o.Fabric = cluster.FabricValues()
	}
	return o
}

// dramGB is the row's budget of host memory on the nodes that it runs on.
func (o Options) dramGB(row plan.Row) int { return row.DRAMOn(o.labelled, o.Node) }
