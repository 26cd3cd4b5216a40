package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/job"
	"infersweep/internal/launch/container"
	"infersweep/internal/launch/slurm"
)

// Slurm is the Site of a Slurm cluster, seen from a login node. What is not
// needed only to admit jobs is plain data, so that another process can run them.
type Slurm struct {
	Place    `json:"-"`
	MaxJobs  int                      `json:"max_jobs"`
	Requests map[string]slurm.Request `json:"requests"` // by job

	runners   *catalog.Runners
	binary    string // for the nodes
	inventory slurm.Inventory
	pyxis     bool
	tested    map[string]error // by request
	attach    string           // the run to take over; empty: one of the same work, if any
}

// NewSlurm returns the site of a place whose scheduler is Slurm.
func NewSlurm(place Place, runners *catalog.Runners) *Slurm {
	return &Slurm{Place: place, MaxJobs: place.Width(), Requests: map[string]slurm.Request{}, runners: runners, tested: map[string]error{}}
}

// Width implements Site.
func (s *Slurm) Width() int { return s.MaxJobs }

// Admit implements Site.
func (s *Slurm) Admit(ctx context.Context, spec *job.Spec) error {
	if submits(spec) {
		return s.Place.Admit(ctx, spec)
	}
	request, err := s.plan(ctx, spec)
	if err != nil {
		return err
	}
	if s.binary == "" {
		if s.binary, err = s.nodeBinary(); err != nil {
			return err
		}
	}
	if s.inventory == nil {
		if s.inventory, err = slurm.ReadInventory(ctx); err != nil {
			return err
		}
		s.pyxis = slurm.HasPyxis(ctx)
	}
	if s.Container.Runtime == container.Pyxis && !s.pyxis {
		return fmt.Errorf("srun has no pyxis here; set container.runtime in the record of %s to none, docker, podman or apptainer", s.ID)
	}
	if request, err = s.inventory.Fit(request); err != nil {
		return err
	}
	// Segments came with Slurm 24.05. Before that there are none to keep a job within.
	if err = s.test(ctx, request); err != nil && strings.Contains(err.Error(), "unrecognized option '--segment") {
		request.Options = slices.DeleteFunc(request.Options, func(o string) bool { return strings.HasPrefix(o, "--segment") })
		err = s.test(ctx, request)
	}
	if err != nil {
		return fmt.Errorf("the cluster would refuse %d nodes of %d GPUs in partition %s: %w", request.Nodes, request.GPUs, strings.Join(request.Partitions, ","), err)
	}
	s.Requests[spec.Name] = request
	return nil
}

// plan is the part of Admit that needs no login node.
func (s *Slurm) plan(ctx context.Context, spec *job.Spec) (slurm.Request, error) {
	if err := s.Place.Admit(ctx, spec); err != nil {
		return slurm.Request{}, err
	}
	spec.Launch.SrunArgs = s.Record.Slurm.SrunArgs
	request, err := slurm.NewRequest(s.Record.Slurm, spec.Deployment, spec.Estimate())
	if spec.Baseline != nil && err == nil {
		// The two take turns on the same nodes, so the larger decides.
		other, _ := slurm.NewRequest(s.Record.Slurm, spec.Baseline.Deployment, spec.Estimate()) // it has been admitted
		if other.Nodes*other.GPUs > request.Nodes*request.GPUs {
			request = other
		}
	}
	if request.Partitions == nil {
		request.Partitions = s.partitions(spec.Row.Runner)
	}
	return request, err
}

// partitions are those that hold a runner of the label. A label of some other cluster may use any.
func (s *Slurm) partitions(label string) []string {
	record := s.Record.Slurm
	if len(record.Partitions) == 0 {
		return strings.Split(record.Partition, ",")
	}
	runners, isLabel := s.runners.Labels.Get(label)
	if !isLabel {
		runners = []string{label}
	}
	ours, _ := s.runners.Labels.Get(catalog.ClusterPrefix + s.ID)
	held := slices.DeleteFunc(slices.Clone(record.Partitions), func(name string) bool {
		members, _ := s.runners.Labels.Get("partition:" + name)
		return !slices.ContainsFunc(runners, func(r string) bool { return slices.Contains(members, r) && slices.Contains(ours, r) })
	})
	if len(held) == 0 {
		return record.Partitions
	}
	return held
}

// test asks Slurm once for each distinct request.
func (s *Slurm) test(ctx context.Context, request slurm.Request) error {
	key := fmt.Sprint(request)
	if _, known := s.tested[key]; !known {
		s.tested[key] = request.Test(ctx)
	}
	return cmp.Or(ctx.Err(), s.tested[key])
}
