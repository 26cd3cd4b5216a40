package deploy

import (
	"strings"

	"infersweep/internal/catalog"
)

// On returns the options with what the runners file says of a label's machines.
func (o Options) On(runners *catalog.Runners, label string) Options {
	o.GPUsPerNode, _ = runners.GPUsPerNode(label)
	cluster, _ := runners.Clusters.Get(strings.TrimPrefix(label, catalog.ClusterPrefix))
	if cluster == nil || cluster.Slurm == nil || cluster.Slurm.SRT == nil {
		return o
	}
	o.Fabric = map[string]string{}
	for _, item := range cluster.Slurm.SRT.Fabric {
		var names []string
		for _, device := range item.Value.Items {
			names = append(names, device.Text)
		}
		if !item.Value.IsNull() {
			o.Fabric[item.Key] = item.Value.Text + strings.Join(names, ",")
		}
	}
	return o
}
