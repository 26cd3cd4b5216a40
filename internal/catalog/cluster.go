package catalog

import (
	"slices"
	"strings"

	"infersweep/internal/yamldoc"
)

// Env is environment variables in file order.
type Env = yamldoc.Ordered[yamldoc.Scalar]

// Extra is the keys of a cluster's record that no field takes. They are kept
// and not refused, since upstream adds to these records often.
type Extra = yamldoc.Ordered[*yamldoc.Node]

// Cluster is one record under clusters in the runners file.
type Cluster struct {
	yamldoc.Source
	GPUsPerNode int    `yaml:"gpus-per-node,required,min=1"`
	DRAMMiB     int    `yaml:"available-cpu-dram-mib,min=1"` // 0 if not stated
	Arch        string `yaml:"arch,required,enum=x86_64|aarch64"`
	Env         Env    `yaml:"env"`
	Models      Models `yaml:"models"`
	Scheduler   string `yaml:"scheduler,required,enum=slurm|kubernetes|local"`
	Slurm       *Slurm `yaml:"slurm"`

	// InferenceX's own records have none of these.
	Kubernetes       *Kubernetes             `yaml:"kubernetes"`
	Hardware         string                  `yaml:"hardware"` // empty: the chip in the cluster's id
	GPUVendor        string                  `yaml:"gpu-vendor,enum=nvidia|amd|none"`
	MaxJobs          int                     `yaml:"max-jobs,min=1"`
	NetworkInterface string                  `yaml:"network-interface"`
	Container        Container               `yaml:"container"`
	Fabric           Fabric                  `yaml:"fabric"`
	Volumes          yamldoc.Ordered[Volume] `yaml:"volumes"`
	HostSetup        *HostSetup              `yaml:"host-setup"`

	Extra Extra `yaml:",rest"`
}

// Container is how a cluster runs images.
type Container struct {
	Runtime      string                  `yaml:"runtime,enum=none|docker|podman|pyxis|apptainer"`
	Devices      []string                `yaml:"devices"`
	SharedMemory yamldoc.Scalar          `yaml:"shared-memory"`
	LockedMemory yamldoc.Scalar          `yaml:"locked-memory"`
	Privileged   bool                    `yaml:"privileged"`
	Mounts       yamldoc.Ordered[string] `yaml:"mounts"` // host path to container path
	Images       yamldoc.Ordered[string] `yaml:"images"` // an image's name to a mirror's name for it, or a file
	Args         []string                `yaml:"args"`   // further options of the runtime
}

// Fabric is what joins a cluster's nodes.
type Fabric struct {
	RDMA      bool `yaml:"rdma"`
	NVLink    bool `yaml:"multi-node-nvlink"`
	Resources Env  `yaml:"resources"` // what a pod must ask for to get it
	// Replace gives the cluster's value for a variable, flag or setting, wherever a recipe has one of that name.
	Replace Env   `yaml:"replace"`
	Values  Extra `yaml:",rest"`
}

// FabricValues gives what each "@fabric.NAME" stands for. A list is joined by commas.
func (c *Cluster) FabricValues() map[string]string {
	items := c.Fabric.Values
	if c.Slurm != nil && c.Slurm.SRT != nil {
		items = slices.Concat(c.Slurm.SRT.Fabric, items)
	}
	values := map[string]string{}
	for _, item := range items {
		if item.Value.IsNull() {
			continue
		}
		var names []string
		for _, device := range item.Value.Items {
			names = append(names, device.Text)
		}
		values[item.Key] = item.Value.Text + strings.Join(names, ",")
	}
	return values
}

// Models says where a cluster keeps weights.
type Models struct {
	Entries      yamldoc.Ordered[ModelDir] `yaml:"entries"`
	DownloadRoot string                    `yaml:"download-root"` // the name of a shared volume
	Extra        Extra                     `yaml:",rest"`
}

// ModelDir is a folder of weights within a volume.
type ModelDir struct {
	Root  string `yaml:"root,required"` // the volume's name
	Dir   string `yaml:"dir,required"`
	Extra Extra  `yaml:",rest"`
}

// Slurm is how to ask a Slurm cluster for nodes.
type Slurm struct {
	yamldoc.Source
	Partition   string                  `yaml:"partition,required,nonempty"`
	Exclusive   bool                    `yaml:"exclusive,required"`
	Partitions  []string                `yaml:"partitions"`
	Account     string                  `yaml:"account"`
	Exclude     []string                `yaml:"exclude"`
	GRES        string                  `yaml:"gres"` // {gpus} stands for the count
	CPUsPerTask int                     `yaml:"cpus-per-task,min=1"`
	CPUsPerGPU  int                     `yaml:"cpus-per-gpu,min=1"`
	SrunArgs    []string                `yaml:"srun-args"`
	SallocArgs  []string                `yaml:"salloc-args"`
	Volumes     yamldoc.Ordered[Volume] `yaml:"volumes"`
	Binary      string                  `yaml:"binary"` // a build of infersweep for the nodes; empty: the one that submits
	Squash      *Squash                 `yaml:"squash"` // nil: pyxis pulls the image
	SRT         *SRTSlurm               `yaml:"srt-slurm"`
	Extra       Extra                   `yaml:",rest"`
}

// Volume is a named folder on a cluster. Its path may start with ~.
type Volume struct {
	Path       string `yaml:"path,required,nonempty"`
	Visibility string `yaml:"visibility,enum=shared|node-local,default=shared"`
	Extra      Extra  `yaml:",rest"`
}

// NodeLocal is the visibility of a folder that each node has its own of.
const NodeLocal = "node-local"

// NodeLocal reports whether each node has its own folder of that path.
func (v Volume) NodeLocal() bool { return v.Visibility == NodeLocal }

// Squash is how a cluster keeps container images as squash files.
type Squash struct {
	Dir              string                     `yaml:"dir,required,nonempty"`
	Import           string                     `yaml:"import,required,enum=submit-host|compute|all-nodes|pre-staged|unchecked"`
	Visibility       string                     `yaml:"visibility,enum=shared|node-local,default=shared"`
	LockTimeoutS     int                        `yaml:"lock-timeout-s,min=0,default=1800"`
	KeyStyle         string                     `yaml:"key-style,default=underscore"`
	LockFile         string                     `yaml:"lock-file,default=beside-squash"`
	ImportStepArgs   []string                   `yaml:"import-step-args"`
	SingleNodeImport bool                       `yaml:"single-node-import"`
	MultiNodeImport  bool                       `yaml:"multi-node-import,default=true"`
	FrameworkDirs    yamldoc.Ordered[SquashDir] `yaml:"framework-dirs"`
	HelperDirs       yamldoc.Ordered[SquashDir] `yaml:"helper-dirs"`
	Extra            Extra                      `yaml:",rest"`
}

// SquashDir overrides Squash for some images. An empty field overrides nothing.
type SquashDir struct {
	Dir           string        `yaml:"dir"`
	KeyStyle      string        `yaml:"key-style"`
	Import        string        `yaml:"import,enum=submit-host|compute|all-nodes|pre-staged|unchecked"`
	ModelPrefixes *yamldoc.Node `yaml:"model-prefixes"`
	Extra         Extra         `yaml:",rest"`
}

// SRTSlurm is a cluster's settings for jobs that start from a recipe.
type SRTSlurm struct {
	NetworkInterface     string                  `yaml:"network-interface,required"` // may be empty
	DefaultTimeLimit     yamldoc.Scalar          `yaml:"default-time-limit"`
	SingleNodeTimeLimit  yamldoc.Scalar          `yaml:"single-node-time-limit"`
	SingleNodeModels     string                  `yaml:"single-node-models,enum=hub|staged,default=hub"`
	SingleNodeExclusive  bool                    `yaml:"single-node-exclusive,default=true"`
	GPUsPerNodeDirective *bool                   `yaml:"gpus-per-node-directive"`
	SegmentDirective     *bool                   `yaml:"segment-directive"`
	ContainerAliases     []string                `yaml:"container-aliases"`
	NginxAliases         []string                `yaml:"nginx-aliases"`
	VolumeMounts         yamldoc.Ordered[string] `yaml:"volume-mounts"` // volume to container path
	AgenticVolumeMounts  yamldoc.Ordered[string] `yaml:"agentic-volume-mounts"`
	Mounts               yamldoc.Ordered[string] `yaml:"mounts"` // host path to container path
	Env                  Env                     `yaml:"env"`
	HostSetup            *HostSetup              `yaml:"host-setup"`
	DistTimeoutS         int                     `yaml:"dist-timeout-s,min=0"`
	Preflight            *yamldoc.Node           `yaml:"preflight"`
	JobTag               string                  `yaml:"job-tag"`
	Outputs              string                  `yaml:"outputs"`
	Fabric               Extra                   `yaml:"fabric"` // what '@fabric.NAME' refers to
	PowerExporterPort    int                     `yaml:"power-exporter-port,min=1,max=65535"`
	Passthrough          Extra                   `yaml:"extra"`
	Extra                Extra                   `yaml:",rest"`
}

// HostSetup is a script that runs on the nodes, outside the container.
type HostSetup struct {
	Script   string `yaml:"script,required,nonempty"`
	Env      Env    `yaml:"env"`
	TimeoutS int    `yaml:"timeout-s,min=0"`
	Nodes    string `yaml:"nodes"`
	Extra    Extra  `yaml:",rest"`
}
