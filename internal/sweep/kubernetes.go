package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"infersweep/internal/job"
	"infersweep/internal/launch/kubernetes"
	"infersweep/internal/launch/kubernetes/agent"
)

// Kubernetes is the Site of a Kubernetes cluster. What is not needed only to
// admit jobs is plain data, so that another process can run them.
type Kubernetes struct {
	Place   `json:"-"`
	MaxJobs int                `json:"max_jobs"`
	Plans   map[string]podPlan `json:"plans"` // by job

	machines []kubernetes.Machine // nil where they do not decide what fits
	greeted  bool
	greeting error
	attach   string // the run to take over; empty: one of the same work, if any

	room     sync.Once
	placing  chan struct{} // held by the one job whose pods are finding nodes
	mu       sync.Mutex
	holding  int           // jobs whose pods have nodes
	released chan struct{} // gets a value when one of them ends
}

// podPlan is what Admit settles for a job.
type podPlan struct {
	Job kubernetes.Job `json:"job"`
	// Root and Configs are the folders here that the pods get files from.
	Root    string `json:"root"`
	Configs string `json:"configs,omitempty"`
}

// NewKubernetes returns the site of a place whose scheduler is Kubernetes.
func NewKubernetes(place Place) *Kubernetes {
	return &Kubernetes{Place: place, MaxJobs: place.Width(), Plans: map[string]podPlan{}}
}

// Width implements Site.
func (k *Kubernetes) Width() int { return k.MaxJobs }

// Admit implements Site.
func (k *Kubernetes) Admit(ctx context.Context, spec *job.Spec) error {
	// These leave their findings as files among the engine's, and only the leader's come back.
	if k.Profile {
		return errors.New("--profile cannot fetch traces from pods; profile on Slurm or on one machine")
	}
	if slices.ContainsFunc(spec.Points, func(p job.Point) bool { return p.Load.Command != "" }) {
		return errors.New("its recipe's own benchmark command cannot run in pods; remove benchmark.command, and infersweep sends the load")
	}
	if err := k.Place.Admit(ctx, spec); err != nil {
		return err
	}
	plan := k.plan(spec)
	j := plan.job(spec, kubernetes.NewName(), "/job")
	_, err := plan.files(spec)
	if err := cmp.Or(j.Check(), err); err != nil {
		return err
	}
	if baseline := spec.Baseline; baseline != nil {
		// The baseline was admitted just before, under the same name.
		other := plan.job(spec, j.Name, j.Dir)
		other.Deployment, other.Options = baseline.Deployment, baseline.Launch
		if !j.SamePods(other) || k.planOf(spec).Configs != plan.Configs {
			return errors.New("its baseline needs other images, GPUs or volumes, and pods cannot change; run the two without --baseline")
		}
	}
	if !k.greeted {
		k.greeted, k.greeting = true, k.greet(ctx)
	}
	if k.greeting != nil {
		return k.greeting
	}
	if k.machines != nil {
		if err := j.Fits(k.machines); err != nil {
			return err
		}
	}
	if err := j.DryRun(ctx); err != nil {
		return fmt.Errorf("the cluster would refuse it: %w", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.Plans[spec.Name] = plan
	return nil
}

func (k *Kubernetes) planOf(spec *job.Spec) podPlan {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.Plans[spec.Name]
}

// greet asks the cluster what is the same for all jobs.
func (k *Kubernetes) greet(ctx context.Context) error {
	record := k.Record.Kubernetes
	kubectl, err := kubernetes.Kubectl{Context: record.Context, Namespace: record.Namespace}.Pin(ctx)
	if err != nil {
		return err
	}
	record.Context, record.Namespace = kubectl.Context, kubectl.Namespace
	if err := kubectl.MayExec(ctx); err != nil {
		return err
	}
	if !record.Autoscaled {
		k.machines, _ = kubectl.Machines(ctx) // for an account that may not list them, the scheduler will tell
	}
	return nil
}

// plan turns the paths of this machine into those of a pod.
func (k *Kubernetes) plan(spec *job.Spec) podPlan {
	o := &spec.Launch
	plan := podPlan{Root: o.Root, Configs: o.Configs, Job: kubernetes.Job{
		Cluster: k.Record, Volumes: k.Volumes, FabricResources: k.FabricResources,
		TimeLimit: cmp.Or(time.Duration(k.Record.Kubernetes.TimeLimitS)*time.Second, spec.Estimate()),
	}}
	o.Self, o.Root, o.Programs = kubernetes.Self, kubernetes.Root, nil
	if o.Configs != "" {
		o.Configs = kubernetes.Configs
	}
	if o.Wheels != "" {
		o.Wheels = k.Wheels(kubernetes.Wheels)
	}
	return plan
}

func (p podPlan) job(spec *job.Spec, name, dir string) *kubernetes.Job {
	j := p.Job
	j.Name, j.Title, j.Dir, j.Deployment, j.Options = name, cmp.Or(spec.Name, spec.Deployment.Name), dir, spec.Deployment, spec.Launch
	return &j
}

// files reads what every pod gets of the catalog: the scripts that the
// deployment runs, and all that lies beside its setup script.
func (p podPlan) files(spec *job.Spec) (files []agent.File, err error) {
	const most = 64 << 20
	sources := map[string]string{} // a pod's path to ours
	for name := range spec.Deployment.Sources {
		if here := filepath.Join(p.Root, name); isFile(here) {
			sources[path.Join(kubernetes.Root, name)] = here
		}
	}
	if p.Configs != "" {
		err = fs.WalkDir(os.DirFS(p.Configs), ".", func(name string, entry fs.DirEntry, err error) error {
			if here := filepath.Join(p.Configs, name); isFile(here) && entry.Name()[0] != '.' {
				sources[path.Join(kubernetes.Configs, name)] = here
			}
			return err
		})
	}
	left := int64(most)
	for _, there := range slices.Sorted(maps.Keys(sources)) {
		if info, err := os.Stat(sources[there]); err == nil {
			left -= info.Size()
		}
		if left < 0 {
			return nil, fmt.Errorf("the folder of its setup script, %s, goes to every pod and holds more than %s; put large files on a volume", p.Configs, humanize.IBytes(most))
		}
		data, readErr := os.ReadFile(sources[there])
		files, err = append(files, agent.File{Path: there, Data: data}), cmp.Or(err, readErr)
	}
	return files, err
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
