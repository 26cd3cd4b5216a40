package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"infersweep/internal/cluster"
	"infersweep/internal/launch/kubernetes"
	"infersweep/internal/launch/node"
	"infersweep/internal/version"
)

// ProbeKubernetes describes the largest group of equal GPU nodes in kubectl's
// current context. The id may be empty.
func ProbeKubernetes(ctx context.Context, id string) (Probed, error) {
	kubectl, err := kubernetes.Kubectl{}.Pin(ctx)
	if err != nil {
		return Probed{}, err
	}
	machines, err := kubectl.Machines(ctx)
	if err != nil {
		return Probed{}, err
	}
	pools := kubernetes.Pools(machines)
	if len(pools) == 0 {
		return Probed{}, errors.New("no node offers nvidia.com/gpu or amd.com/gpu; is the device plug-in installed?")
	}
	pool := pools[0]
	own := map[string]any{"context": kubectl.Context, "namespace": kubectl.Namespace, "image": "infersweep", "exclusive": true}
	p := Probed{ID: cmp.Or(id, notInNames.ReplaceAllString(path.Base(kubectl.Context), "-"), cluster.Kubernetes), Record: map[string]any{
		"scheduler": cluster.Kubernetes, "kubernetes": own, "gpus-per-node": pool.GPUs, "gpu-vendor": pool.Vendor, "arch": pool.Arch,
	}}
	p.Notes = append(p.Notes, fmt.Sprintf("set kubernetes.image to an image of yours that has infersweep %s on its PATH", version.String()))
	first := pool.Machines[0]
	if memory, err := humanize.ParseBytes(first.Status.Allocatable["memory"]); err == nil {
		p.Record["available-cpu-dram-mib"] = memory >> 20
	}
	if chip, known := node.Chip(pool.Product); known {
		p.Record["hardware"] = chip
	}
	if pool.Product != "" {
		own["node-selector"] = map[string]string{pool.ProductLabel: pool.Product}
	}
	if tolerations := pool.Tolerations(); tolerations != nil {
		own["tolerations"] = tolerations
	}
	fabric := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(first.Status.Allocatable)) {
		if (strings.HasPrefix(name, "rdma/") || strings.HasSuffix(name, "/efa")) && first.Status.Allocatable[name] != "0" {
			p.Notes = append(p.Notes, fmt.Sprintf("each node offers %s of %s; set under fabric.resources how many a pod needs", first.Status.Allocatable[name], name))
			fabric["rdma"], fabric["resources"] = true, map[string]int{name: 1}
		}
	}
	if first.InClique() {
		fabric["multi-node-nvlink"] = true
	}
	if len(fabric) > 0 {
		p.Record["fabric"] = fabric
	}
	for _, other := range pools[1:] {
		p.Notes = append(p.Notes, fmt.Sprintf("other nodes: %d with %d of %s", len(other.Machines), other.GPUs, cmp.Or(other.Product, other.Vendor+"'s GPUs")))
	}
	return p, nil
}
