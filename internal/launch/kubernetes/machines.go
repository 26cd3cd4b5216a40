package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Machine is one of a cluster's nodes.
type Machine struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Unschedulable bool
		Taints        []struct{ Key, Value, Effect string }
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
