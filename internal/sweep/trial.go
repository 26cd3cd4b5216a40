package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"infersweep/internal/bench"
	"infersweep/internal/catalog"
	"infersweep/internal/job"
	"infersweep/internal/plan"
	"infersweep/internal/result"
)

// Proof is one thing that a trial shows of a cluster when it passes.
type Proof struct {
	What   string `json:"what"`
	Detail string `json:"detail"`
	Tested bool   `json:"tested"` // if not, Detail says why
}

// TrialRow picks the row that a cluster's trial imitates: the widest of those
// that are meant for the cluster, or else of all. There must be one.
func TrialRow(rows []plan.Row, runners *catalog.Runners, id string) plan.Row {
	ours, _ := runners.Labels.Get(catalog.ClusterPrefix + id)
	meant := slices.DeleteFunc(slices.Clone(rows), func(row plan.Row) bool {
		named, _ := runners.Labels.Get(row.Runner)
		return !slices.ContainsFunc(ours, func(runner string) bool { return runner == row.Runner || slices.Contains(named, runner) })
	})
	if len(meant) > 0 {
		rows = meant
	}
	return slices.MaxFunc(rows, func(a, b plan.Row) int { return cmp.Compare(a.GPUs(), b.GPUs()) })
}

// Trial returns one tiny job, admitted by the site, that uses the cluster as the
// row's deployment would. With nodes at 0 it takes two, if the deployment has several.
func (p *Planner) Trial(ctx context.Context, row plan.Row, nodes, gpusPerNode int) (*job.Spec, error) {
	d, err := p.deployment(row, row.Conc[0], p.Experiment)
	if err != nil {
		return nil, err
	}
	nodes = cmp.Or(nodes, min(2, d.Nodes))
	if d, err = d.Trial(nodes, gpusPerNode); err != nil {
		return nil, err
	}
	spec := &job.Spec{Name: "check", Deployment: d, Row: row}
	// Enough requests at once that the router must use every node.
	labels := result.Labels{Config: row.Key, Model: d.ServedModel, ISL: 32, OSL: 8, Conc: 2 * nodes, Topology: topology(row, d)}
	addPoint(spec, job.Point{Labels: labels, Load: job.Load{Tokenizer: bench.TokenizerBuiltin, Prompts: 4 * nodes, RangeRatio: 1}})
	return spec, p.Site.Admit(ctx, spec)
}

// Proofs lists what an admitted trial covers.
func Proofs(site Site, spec *job.Spec) (proofs []Proof) {
	add := func(what, detail, otherwise string) {
		proofs = append(proofs, Proof{What: what, Detail: cmp.Or(detail, otherwise), Tested: detail != ""})
	}
	d, o := spec.Deployment, spec.Launch
	if cluster, ok := site.(*Slurm); ok {
		add("account", cmp.Or(d.Slurm.Account, cluster.Record.Slurm.Account, "the user's default"), "")
		add("partition", strings.Join(cluster.Requests[spec.Name].Partitions, " or "), "")
	}
	paths := []string{o.Root}
	for _, mount := range o.Mounts {
		paths = append(paths, mount.Source)
	}
	add("paths", strings.Join(slices.DeleteFunc(paths, func(path string) bool { return path == "" }), ", "), "the job needs none")
	add("weights", o.Weights(d), "the cluster keeps no copy of the model")
	add("image", o.Images[""].Name, "the cluster runs no containers")
	add("fabric", fabricProof(spec), "the job had one node")
	return proofs
}

func fabricProof(spec *job.Spec) string {
	if spec.Deployment.Nodes == 1 {
		return ""
	}
	text, fabric := fmt.Sprintf("requests crossed %d nodes over TCP", spec.Deployment.Nodes), spec.Launch.Fabric
	if fabric.RDMA {
		text += "; each has active RDMA devices"
	}
	if fabric.NVLink {
		text += "; each has multi-node NVLink"
	}
	return text
}
