package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/hub"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
)

// Options returns what the cluster gives a row's deployment, or says why it could
// not run there. own holds the paths that do not depend on the cluster; its Model,
// if set, stands in for a model that the cluster does not keep.
func (c *Cluster) Options(own launch.Options, row plan.Row, d *deploy.Deployment) (launch.Options, error) {
	o := own
	o.Interface, o.Fabric, o.GPUVariable, o.Env, o.Container = c.Interface, c.Fabric, c.GPUVariable, maps.Clone(c.Env), c.Container
	if c.Fabric.RDMA && d.Nodes > 1 {
		o.Container.Devices = append(slices.Clone(o.Container.Devices), "/dev/infiniband")
	}
	if c.Fabric.NVLink && d.Nodes > 1 {
		o.Container.Devices = append(slices.Clone(o.Container.Devices), "/dev/nvidia-caps-imex-channels")
	}
	if d.Model.Source != deploy.NoWeights {
		o.HubCache = c.HubCache(d)
	}
	if o.Wheels = c.Wheels(own.Wheels); !slices.ContainsFunc(d.Processes, func(p deploy.Process) bool { return p.Setup.Dynamo != nil }) {
		o.Wheels = ""
	}
	var errs [3]error
	o.Model, errs[0] = c.model(d, own.Model)
	o.HostSetup, errs[1] = c.hostSetupIn(own.Root)
	if c.Container.Runtime.HasImage() {
		o.Images = c.Images(row, d)
		o.Mounts, errs[2] = c.mounts(row, d)
	}
	if err := errors.Join(append(errs[:], c.fits(d))...); err != nil || !o.Container.Runtime.Wraps() {
		return o, err
	}
	return o, o.Container.Runtime.CheckMounts(o.AllMounts(d, deploy.Aggregated, launch.Folders{}))
}

func (c *Cluster) fits(d *deploy.Deployment) error {
	for _, p := range d.Processes {
		if have := c.Record.GPUsPerNode; have > 0 && len(p.GPUs) > 0 && slices.Max(p.GPUs) >= have {
			return fmt.Errorf("it needs %d GPUs on one node, and the nodes of %s have %d", max(slices.Max(p.GPUs)+1, d.GPUsPerNode), c.ID, have)
		}
		if p.Tasks > 1 && c.Container.Runtime.Isolated() {
			return fmt.Errorf("its workers are MPI steps, which cannot reach Slurm from inside %s; use pyxis or apptainer", c.Container.Runtime)
		}
	}
	return nil
}

func (c *Cluster) hostSetupIn(root string) (*launch.HostSetup, error) {
	if c.hostSetup == nil {
		return nil, nil
	}
	setup := *c.hostSetup
	if setup.Script = Home(setup.Script); filepath.IsAbs(setup.Script) {
		return &setup, nil // it may exist on the nodes alone
	}
	setup.Script = filepath.Join(root, setup.Script)
	if _, err := os.Stat(setup.Script); err != nil {
		return nil, fmt.Errorf("the host-setup script of %s: %w", c.ID, err)
	}
	return &setup, nil
}

// HubCache is the folder for a deployment's models from the hub. It is empty
// for a pod that is given none, and so uses its image's.
func (c *Cluster) HubCache(d *deploy.Deployment) string {
	own, shared := c.Volumes["hf-hub-cache"].Path, c.Volumes["shared-hf-hub-cache"].Path
	if d.Nodes > 1 {
		own, shared = shared, own
	}
	if cache := cmp.Or(own, shared); cache != "" || c.Record.Scheduler == Kubernetes {
		return cache
	}
	cache, _ := filepath.Abs(cmp.Or(c.Env["HF_HUB_CACHE"], hub.FromEnvironment().Cache)) // fails only without a working directory
	return cache
}

// SharesHubCache reports whether the nodes' HubCache is the folder of that name on this machine.
func (c *Cluster) SharesHubCache(d *deploy.Deployment) bool {
	for _, volume := range c.Volumes {
		if volume.Path == c.HubCache(d) && volume.NodeLocal() && c.Record.Scheduler != Local {
			return false
		}
	}
	return c.Record.Scheduler != Kubernetes
}

// Wheels is the folder for Dynamo's wheels: the cluster's, or else the one given.
func (c *Cluster) Wheels(otherwise string) string {
	return cmp.Or(c.Volumes["dynamo-wheels"].Path, otherwise)
}

// Staged returns the volume and folder in which the cluster keeps a deployment's
// model, a node's own copy first. The folder is empty if it keeps none.
func (c *Cluster) Staged(d *deploy.Deployment) (volume catalog.Volume, dir string) {
	names := []string{path.Base(d.Model.ID), d.Model.Ref}
	switch d.Model.Source {
	case deploy.FromAlias:
	case deploy.FromHub:
		if names = []string{path.Base(d.Model.Ref)}; d.Nodes > 1 || c.srt.SingleNodeModels != "hub" || d.Script != nil {
			break
		}
		fallthrough
	default:
		return volume, ""
	}
	for _, name := range names {
		for _, entry := range c.Record.Models.Entries {
			v := c.Volumes[entry.Value.Root]
			if key, _, _ := strings.Cut(entry.Key, "@"); key == name && (dir == "" || v.NodeLocal() && !volume.NodeLocal()) {
				volume, dir = v, path.Join(v.Path, entry.Value.Dir)
			}
		}
		if dir != "" {
			return volume, dir
		}
	}
	if volume = c.Volumes[c.Record.Models.DownloadRoot]; volume.Path != "" && exists(path.Join(volume.Path, names[0], "config.json")) {
		dir = path.Join(volume.Path, names[0])
	}
	return volume, dir
}

func (c *Cluster) model(d *deploy.Deployment, fetched string) (string, error) {
	volume, dir := c.Staged(d)
	if dir != "" {
		// A login host need not see what the nodes do. Where it sees the volume, it can tell.
		if _, err := os.Stat(dir); err != nil && !volume.NodeLocal() && c.Record.Scheduler != Kubernetes && exists(volume.Path) {
			return "", fmt.Errorf("the model is not where the record of %s says: %w", c.ID, err)
		}
		return dir, nil
	}
	if fetched != "" || d.Model.Source != deploy.FromAlias {
		return fetched, nil
	}
	name := path.Base(cmp.Or(d.Model.ID, d.Model.Ref))
	err := fmt.Errorf("its model %q is an alias for %s, which is not under models.entries of the cluster %s; add it there, or fetch it with 'infersweep prepare'", d.Model.Ref, name, c.ID)
	if near := diag.Nearest(name, c.Record.Models.Entries.Keys()); near != "" {
		err = fmt.Errorf("%w; the nearest entry is %s", err, near)
	}
	return "", err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *Cluster) mounts(row plan.Row, d *deploy.Deployment) ([]container.Mount, error) {
	var mounts []container.Mount
	volumes := c.srt.VolumeMounts
	if row.Agentic() {
		volumes = slices.Concat(volumes, c.srt.AgenticVolumeMounts)
	}
	for _, item := range volumes {
		volume, found := c.Volumes[item.Key]
		if !found {
			return nil, fmt.Errorf("%s: cluster %s mounts the unknown volume %q", item.Pos, c.ID, item.Key)
		}
		mounts = append(mounts, container.Mount{Source: volume.Path, Target: item.Value})
	}
	texts := slices.Clone(d.Mounts)
	for _, item := range slices.Concat(c.srt.Mounts, c.Record.Container.Mounts) {
		texts = append(texts, item.Key+":"+item.Value)
	}
	for _, text := range texts {
		text, readOnly := strings.CutSuffix(strings.TrimSuffix(text, ":rw"), ":ro")
		source, target, _ := strings.Cut(text, ":")
		mounts = append(mounts, container.Mount{Source: Home(source), Target: path.Clean(target), ReadOnly: readOnly})
	}
	return mounts, nil
}

// RunsImage reports whether a point's image is what its results should be labelled with.
func (c *Cluster) RunsImage(d *deploy.Deployment) bool {
	return c.Container.Runtime.HasImage() || d.Engine == recipe.Sim || d.Script != nil && d.Script.Submits
}

// HubModel is the hub's id of a deployment's model; empty if that is a path, or the cluster keeps it.
func (c *Cluster) HubModel(d *deploy.Deployment) string {
	id := map[deploy.ModelSource]string{deploy.FromHub: d.Model.Ref, deploy.FromAlias: d.Model.ID}[d.Model.Source]
	if _, dir := c.Staged(d); dir != "" || !hub.ValidName(id) {
		return ""
	}
	return id
}

// Arch is the nodes' processor architecture, as uname spells it.
func (c *Cluster) Arch() string {
	return cmp.Or(c.Record.Arch, map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH])
}
