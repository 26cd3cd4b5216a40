package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/launch/container"
)

// Machine is one of a cluster's nodes.
type Machine struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Taints []struct{ Key, Value, Effect string }
	}
	Status struct{ Allocatable map[string]string }
}

// Count is how many the machine has of a resource such as GPUs.
func (m Machine) Count(resource string) int {
	n, _ := strconv.Atoi(m.Status.Allocatable[resource]) // 0 for one that it lacks
	return n
}

// Machines lists the cluster's nodes. Many accounts may not.
func (k Kubectl) Machines(ctx context.Context) ([]Machine, error) {
	return list[Machine](ctx, k, "nodes")
}

// Fits says why the machines could not hold the job even if they were idle.
func (j *Job) Fits(machines []Machine) error {
	var selected []string
	var have, need []int
	selector := j.nodeSelector()
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		selected = append(selected, key+"="+selector[key])
		machines = slices.DeleteFunc(slices.Clone(machines), func(m Machine) bool { return m.Metadata.Labels[key] != selector[key] })
	}
	for _, m := range machines {
		have = append(have, m.Count(j.gpuResource()))
	}
	for pod := range j.Deployment.Nodes {
		if need = append(need, j.boxes(pod)[0].gpus); j.gpuResource() == "" {
			need[pod] = 0
		}
	}
	descending := func(a, b int) int { return b - a }
	slices.SortFunc(have, descending)
	slices.SortFunc(need, descending)
	for i := range need {
		if i >= len(have) || have[i] < need[i] {
			return fmt.Errorf("it needs %d nodes, with %v of %s, and the %d nodes with the labels %s have %v; if the cluster adds nodes on demand, set autoscaled: true",
				len(need), need, j.gpuResource(), len(have), strings.Join(selected, ","), have[:min(len(have), len(need))])
		}
	}
	return nil
}

// InClique reports whether NVLink joins the machine to others.
func (m Machine) InClique() bool { return m.Metadata.Labels[cliqueLabel] != "" }

// vendors gives each maker's name for a GPU, and the label in which its tools note the kind.
var vendors = map[string]struct{ resource, product string }{
	container.NVIDIA: {"nvidia.com/gpu", "nvidia.com/gpu.product"},
	container.AMD:    {"amd.com/gpu", "amd.com/gpu.product-name"},
}

// Pool is machines with equal GPUs.
type Pool struct {
	Vendor, Arch          string // as a cluster's record spells them
	ProductLabel, Product string
	GPUs                  int // of each
	Machines              []Machine
}

// Pools groups the machines that have GPUs, the pool with most GPUs first.
func Pools(machines []Machine) (pools []Pool) {
	for _, m := range machines {
		for name, vendor := range vendors {
			own := Pool{Vendor: name, ProductLabel: vendor.product, Product: m.Metadata.Labels[vendor.product], GPUs: m.Count(vendor.resource)}
			for arch, label := range goArch {
				if m.Metadata.Labels[archLabel] == label {
					own.Arch = arch
				}
			}
			i := slices.IndexFunc(pools, func(p Pool) bool {
				return p.Vendor == name && p.Product == own.Product && p.GPUs == own.GPUs && p.Arch == own.Arch
			})
			if own.Machines = []Machine{m}; i >= 0 {
				pools[i].Machines = append(pools[i].Machines, m)
			} else if own.GPUs > 0 {
				pools = append(pools, own)
			}
		}
	}
	slices.SortStableFunc(pools, func(a, b Pool) int { return b.GPUs*len(b.Machines) - a.GPUs*len(a.Machines) })
	return pools
}

// Tolerations are for the taints that the whole pool has, other than Kubernetes' own marks of trouble.
func (p Pool) Tolerations() (tolerations []map[string]string) {
	for _, taint := range p.Machines[0].Spec.Taints {
		all := !slices.ContainsFunc(p.Machines, func(m Machine) bool { return !slices.Contains(m.Spec.Taints, taint) })
		if all && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			tolerations = append(tolerations, map[string]string{"key": taint.Key, "value": taint.Value, "effect": taint.Effect})
		}
	}
	return tolerations
}
