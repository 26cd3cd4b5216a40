package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"infersweep/internal/deploy"
	"infersweep/internal/launch/container"
	"infersweep/internal/launch/node"
	"infersweep/internal/launch/step"
	"infersweep/internal/recipe"
)

// Options are what a deployment needs to know of its surroundings. Paths are
// absolute, and the same on every node and inside every container.
type Options struct {
	Self    string `json:"self"`              // the infersweep binary
	Root    string `json:"root,omitempty"`    // the catalog's tree
	Configs string `json:"configs,omitempty"` // setup scripts
	// Model is the folder that the deployment's model stands for; empty where it names a hub id or a path itself.
	Model    string `json:"model,omitempty"`
	HubCache string `json:"hub_cache,omitempty"` // where models from the hub are kept
	Wheels   string `json:"wheels,omitempty"`    // Dynamo's, fetched or built
	// Programs gives the paths of etcd and nats-server, where PATH is not to be asked.
	Programs map[string]string `json:"programs,omitempty"`

	Interface   string      `json:"interface,omitempty"`    // the network between nodes; empty: the default route's
	Fabric      node.Fabric `json:"fabric,omitzero"`        // what each of several nodes must have
	GPUVariable string      `json:"gpu_variable,omitempty"` // empty: CUDA_VISIBLE_DEVICES
	// Env lies under every process's own variables.
	Env       map[string]string `json:"env,omitempty"`
	HostSetup *HostSetup        `json:"host_setup,omitempty"`

	Container container.Settings `json:"container,omitzero"`
	// Images has an entry for each Process.Image that runs in a container, the empty one included.
	Images map[string]container.Image `json:"images,omitempty"`
	Mounts []container.Mount          `json:"mounts,omitempty"` // the cluster's and the recipe's

	// SrunArgs are the cluster's options for each step under Slurm.
	SrunArgs []string `json:"srun_args,omitempty"`

	// Say, if set, is told of slow work before the workers start.
	Say func(string) `json:"-"`
}

// HostSetup is a bash script that runs on the nodes, outside any container, before all else.
type HostSetup struct {
	Script  string            `json:"script"`
	Env     map[string]string `json:"env,omitempty"`
	Timeout time.Duration     `json:"timeout_ns"`
	Workers bool              `json:"workers,omitempty"` // only on the nodes that have some
}

// Weights is the path of a deployment's model, or empty if its engine fetches it.
func (o Options) Weights(d *deploy.Deployment) string {
	switch {
	case o.Model != "" || d.Model.Source != deploy.FromPath:
		return o.Model
	case filepath.IsAbs(d.Model.Ref):
		return d.Model.Ref
	}
	return filepath.Join(o.Root, d.Model.Ref)
}

// Apart reports whether the job has an address of its own, and so cannot reach even one node by loopback.
func (o Options) Apart() bool { return o.Container.Runtime == container.Kubernetes }

// OnHost reports whether processes of a role stay outside containers. etcd and
// NATS are static programs that engines' images do not hold.
func OnHost(role deploy.Role) bool { return role == deploy.Etcd || role == deploy.NATS }

// workspaceAlias is where InferenceX's scripts expect their checkout.
const workspaceAlias = "/workspace"

// Folders are those of one start of a deployment.
type Folders struct {
	Logs    string
	Scratch string // on each node's own disk
}

// Task says how one of a deployment's commands runs. Its Nodes are the deployment's.
func (o Options) Task(d *deploy.Deployment, c deploy.Command, at Folders) Task {
	task := Task{
		Name: c.Name, Nodes: c.Nodes, Copies: c.Tasks, MPI: c.MPI, Srun: map[string]string{},
		Spec: step.Spec{Argv: slices.Clone(c.Exec()), Unset: c.Unset, Dir: c.Dir},
	}
	if c.Role.IsWorker() && d.Engine != recipe.TRTLLM || c.Role == deploy.BashScript {
		maps.Copy(task.Srun, d.Slurm.Srun)
	}
	maps.Copy(task.Srun, c.Srun)
	_, root := task.Srun["container-remap-root"]
	// Container says these in every runtime's words, and srun knows them only with pyxis.
	maps.DeleteFunc(task.Srun, func(name, _ string) bool {
		return name == "container-remap-root" || o.Container.Runtime != container.Pyxis && strings.Contains(name, "container-")
	})

	env := map[string]string{}
	if OnHost(c.Role) {
		task.Argv[0] = cmp.Or(o.Programs[task.Argv[0]], task.Argv[0])
	} else if image, found := o.Images[c.Image]; found {
		task.Container = container.Container{
			Settings: o.Container, Image: image.Source(), Mounts: o.AllMounts(d, c.Role, at), Server: filepath.Base(at.Scratch), Home: at.Scratch,
			Root: root || c.Setup.Dynamo != nil || c.Setup.Script != "" || c.Role == deploy.Nginx || c.Role == deploy.BashScript,
		}
	}
	if task.Container.Runtime == container.Apptainer && os.Geteuid() == 0 {
		task.Container.Root = false // it refuses to fake root for root
	}
	if task.Container.Runtime.Wraps() {
		task.Announce, task.HandBack = true, []string{at.Logs, at.Scratch, o.HubCache, o.Wheels}
	}
	if task.Container.Runtime.Isolated() {
		env = inherited()
	}
	if o.HubCache != "" {
		env["HF_HUB_CACHE"] = o.HubCache
	}
	maps.Copy(env, o.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(c.Unset, name) })
	maps.Copy(env, c.Env)
	task.Env = pairs(env)
	return task
}

// inherited is the variables by which a process reaches the hub and package indexes.
func inherited() map[string]string {
	env := map[string]string{}
	for _, name := range []string{"HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	return env
}

func pairs(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// AllMounts shows each of the job's paths to a process of that role under its
// own name, and also under the one that InferenceX's recipes and scripts use.
func (o Options) AllMounts(d *deploy.Deployment, role deploy.Role, at Folders) []container.Mount {
	var mounts []container.Mount
	show := func(path string, readOnly bool, aliases ...string) {
		for _, target := range append(aliases, path) {
			if path != "" {
				mounts = append(mounts, container.Mount{Source: path, Target: target, ReadOnly: readOnly})
			}
		}
	}
	show(o.Self, true)
	show(at.Scratch, false)
	show(at.Logs, false, "/logs")
	if role == deploy.Nginx {
		return container.Arrange(mounts)
	}
	show(o.Configs, false, "/configs")
	if d.Script != nil {
		show(o.Root, false, workspaceAlias)
	} else {
		show(o.Root, true, "/infmax-workspace")
	}
	show(o.Weights(d), true, "/model")
	show(o.HubCache, false)
	show(o.Wheels, false)
	return container.Arrange(append(mounts, o.Mounts...))
}
