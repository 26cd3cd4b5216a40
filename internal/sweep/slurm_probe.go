package sweep

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/cluster"
	"infersweep/internal/launch/node"
	"infersweep/internal/launch/slurm"
)

// Probed is a cluster as its scheduler describes it.
type Probed struct {
	ID     string
	Record map[string]any // with the keys of the runners file
	Notes  []string       // what a person should look at
}

// Runners is a whole runners file that holds only this cluster.
func (p Probed) Runners() map[string]any {
	return map[string]any{
		"labels":   map[string][]string{catalog.ClusterPrefix + p.ID: {p.ID + "_0"}},
		"clusters": map[string]any{p.ID: p.Record},
	}
}

// ProbeSlurm describes a partition of the cluster whose login node this is. Either name may be empty.
func ProbeSlurm(ctx context.Context, id, partition string) (Probed, error) {
	s, err := slurm.Probe(ctx, partition)
	if err != nil {
		return Probed{}, err
	}
	// Whole nodes, since a neighbour's job would show in the numbers.
	queue := map[string]any{"partition": s.Partition, "exclusive": true}
	p := Probed{ID: cmp.Or(id, s.Cluster), Record: map[string]any{
		"scheduler": cluster.Slurm, "slurm": queue, "gpus-per-node": s.Node.GPUs, "arch": s.Arch, "available-cpu-dram-mib": s.Node.MemoryMiB,
	}}
	if chip, known := node.Chip(s.Node.GPUType); known {
		p.Record["hardware"] = chip
	}
	if len(s.Accounts) > 0 {
		queue["account"] = s.Accounts[0]
	}
	if len(s.Accounts) > 1 {
		p.Notes = append(p.Notes, "your other accounts: "+strings.Join(s.Accounts[1:], ", "))
	}
	if len(s.Others) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("other partitions with GPUs, for --partition: %s", strings.Join(s.Others, ", ")))
	}
	if !s.Pyxis {
		p.Record["container"] = map[string]string{"runtime": "none"}
		p.Notes = append(p.Notes, "srun has no pyxis, so engines are the programs on the nodes' PATH; set container.runtime if the nodes have another")
	}
	return p, nil
}
