package catalog

import (
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// ClusterPrefix starts the labels that stand for exactly one fleet.
const ClusterPrefix = "cluster:"

// Runners is the runners file. The zero value is a tree without one.
type Runners struct {
	yamldoc.Source
	Labels yamldoc.Ordered[[]string] `yaml:"labels,required"`
	// Hardware is by label. Loading adds a record for each of Clusters.
	Hardware yamldoc.Ordered[Hardware] `yaml:"hardware,notnull"`
	Clusters yamldoc.Ordered[*Cluster] `yaml:"clusters,notnull"`
}

// Hardware is what one node of a label has.
type Hardware struct {
	DRAMMiB     int `yaml:"available-cpu-dram-mib,required,min=1"` // 0 if its cluster does not say
	GPUsPerNode int `yaml:"gpus-per-node,required,min=1"`
}

// ParseRunners reads a runners file, keeping whatever is sound.
func ParseRunners(file string, data []byte) (Runners, diag.List) {
	var r Runners
	root, findings := yamldoc.Parse(file, data, diag.Error)
	if root == nil {
		return r, findings
	}
	findings = append(findings, yamldoc.Decode(root, &r)...)
	for _, label := range r.Labels {
		if label.Value != nil && len(label.Value) == 0 {
			findings = append(findings, yamldoc.Invalid(label.Pos, "", "label %s lists no runner", label.Key))
		}
	}
	for _, c := range r.Clusters {
		node := Hardware{DRAMMiB: c.Value.DRAMMiB, GPUsPerNode: c.Value.GPUsPerNode}
		r.Hardware = append(r.Hardware, yamldoc.Item[Hardware]{Key: ClusterPrefix + c.Key, Pos: c.Pos, Value: node})
		findings = append(findings, r.checkCluster(c)...)
	}
	if r.Clusters != nil {
		findings = append(findings, r.checkMembership()...)
	}
	return r, findings
}

// GPUsPerNode is the node size of a label. A label without a record of its own
// takes that of its family, such as b200 for cluster:b200-east, if all agree.
func (r *Runners) GPUsPerNode(label string) (gpus int, known bool) {
	if own, found := r.Hardware.Get(label); found {
		return own.GPUsPerNode, own.GPUsPerNode > 0
	}
	for _, record := range r.Hardware {
		if family(record.Key) != family(label) {
			continue
		}
		if gpus != 0 && gpus != record.Value.GPUsPerNode {
			return 0, false
		}
		gpus = record.Value.GPUsPerNode
	}
	return gpus, gpus > 0
}

func family(label string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(label, ClusterPrefix), "-")
	return name
}

// labelsOf maps each runner to its labels that start with prefix, less the prefix.
func (r *Runners) labelsOf(prefix string) map[string][]string {
	of := map[string][]string{}
	for _, label := range r.Labels {
		if name, ok := strings.CutPrefix(label.Key, prefix); ok {
			for _, runner := range label.Value {
				if !slices.Contains(of[runner], name) {
					of[runner] = append(of[runner], name)
				}
			}
		}
	}
	return of
}

// checkMembership sees that each cluster label has a record and each runner one cluster.
func (r *Runners) checkMembership() (findings diag.List) {
	clusters, seen := r.labelsOf(ClusterPrefix), map[string]bool{"": true}
	for _, label := range r.Labels {
		id, isCluster := strings.CutPrefix(label.Key, ClusterPrefix)
		if _, found := r.Clusters.Get(id); isCluster && !found {
			findings = append(findings, yamldoc.Invalid(label.Pos, diag.Suggest(id, r.Clusters.Keys()), "label %s has no record under clusters", label.Key))
		}
		for _, runner := range label.Value {
			if n := len(clusters[runner]); n != 1 && !seen[runner] {
				findings = append(findings, yamldoc.Invalid(label.Pos, "list it under exactly one", "runner %s is under %d cluster labels", runner, n))
			}
			seen[runner] = true
		}
	}
	return findings
}

func (r *Runners) checkCluster(item yamldoc.Item[*Cluster]) (findings diag.List) {
	id, c := item.Key, item.Value
	fail := func(pos diag.Pos, hint, format string, args ...any) {
		findings = append(findings, yamldoc.Invalid(pos, hint, "cluster %s: "+format, append([]any{id}, args...)...))
	}
	runners, labelled := r.Labels.Get(ClusterPrefix + id)
	if !labelled {
		fail(item.Pos, "list its runners under labels", "there is no label %s%s", ClusterPrefix, id)
	}
	volumes := c.Volumes.Keys()
	if c.Slurm != nil {
		volumes = append(volumes, c.Slurm.Volumes.Keys()...)
	}
	for _, model := range c.Models.Entries {
		if root := model.Value.Root; root != "" && !slices.Contains(volumes, root) {
			fail(model.Pos, diag.Suggest(root, volumes), "model %s lies in the unknown volume %q", model.Key, root)
		}
	}
	if c.Kubernetes != nil {
		for _, source := range c.Kubernetes.Volumes {
			if !slices.Contains(volumes, source.Key) {
				fail(source.Pos, "give it a path under the cluster's volumes", "there is a source for the unknown volume %q", source.Key)
			} else if len(source.Value.Keys()) != 1 {
				fail(source.Pos, "write, say, persistentVolumeClaim: {claimName: models}", "the volume %s needs exactly one source", source.Key)
			}
		}
	} else if c.Scheduler == "kubernetes" {
		fail(c.At("scheduler"), "", "scheduler: kubernetes needs a kubernetes record")
	}
	if c.Slurm == nil {
		if c.Scheduler == "slurm" {
			fail(c.At("scheduler"), "", "scheduler: slurm needs a slurm record")
		}
		return findings
	}
	if c.Slurm.CPUsPerTask > 0 && c.Slurm.CPUsPerGPU > 0 {
		fail(c.Slurm.At("cpus-per-gpu"), "keep one", "cpus-per-task and cpus-per-gpu exclude each other")
	}
	if allowed := c.Slurm.Partitions; len(allowed) > 0 {
		partitions := r.labelsOf("partition:")
		for _, runner := range runners {
			if own := partitions[runner]; len(own) != 1 || !slices.Contains(allowed, own[0]) {
				fail(c.Slurm.At("partitions"), "valid: "+strings.Join(allowed, ", "), "runner %s needs exactly one partition:NAME label", runner)
			}
		}
	}
	return findings
}
