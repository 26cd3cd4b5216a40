// Package deploy turns a point and its recipe into a Deployment: the processes
// to start, their GPUs, ports and files, and how to tell that they are ready.
// It starts nothing. Hosts, ports and paths stay symbolic until Bind.
package deploy

import "time"

// Deployment is everything that must run to serve one model. It is plain data
// and survives a round trip through JSON.
type Deployment struct {
	Name     string `json:"name"`
	Recipe   string `json:"recipe,omitempty"` // file and variant, as "path[:selector]"
	Engine   string `json:"engine"`
	Frontend string `json:"frontend"` // the engine's own name where a lone worker serves the API

	Nodes       int       `json:"nodes"`
	GPUsPerNode int       `json:"gpus_per_node"`
	GPUType     string    `json:"gpu_type,omitempty"` // what the recipe was written for, not what it runs on
	Workers     []Workers `json:"workers"`
	// DPLaunchMode is per_node or per_gpu where vLLM's data-parallel ranks depend on it.
	DPLaunchMode string `json:"dp_launch_mode,omitempty"`
	// AcceptanceLength is the forced mean number of tokens per speculative step; 0 if none is forced.
	AcceptanceLength float64 `json:"acceptance_length,omitempty"`

	Image       string   `json:"image,omitempty"`  // of every process that names none
	Mounts      []string `json:"mounts,omitempty"` // "host:container", beyond the site's own
	Model       Model    `json:"model"`
	ServedModel string   `json:"served_model_name"`

	Processes []Process `json:"processes"` // in order of stage
	Files     []File    `json:"files,omitempty"`
	Ports     []Port    `json:"ports"`
	API       PortID    `json:"api"` // where clients connect
	Gate      Gate      `json:"gate"`
	// Metrics are the ports that answer GET /metrics for the engines.
	Metrics    []PortID `json:"metrics,omitempty"`
	ClientNode int      `json:"client_node"`

	// Script is set for one of InferenceX's bash scripts, which starts its own
	// server and measures it. Such a deployment has no gate and takes no load.
	Script *Script `json:"script,omitempty"`
	// Sources maps each script of the catalog that runs to the SHA-256 of its text.
	Sources map[string]string `json:"sources,omitempty"`
	// Configs is where the setup script was found: what Site.Configs must show.
	Configs Folder `json:"configs,omitzero"`

	Benchmark Benchmark `json:"benchmark"`
	Slurm     Slurm     `json:"slurm"`
	// Notes tell the user of choices made for them.
	Notes []string `json:"notes,omitempty"`
}

// GPUs counts the GPUs that the workers use.
func (d *Deployment) GPUs() int {
	total := 0
	for _, w := range d.Workers {
		total += w.GPUs()
	}
	return total
}

// WorkersOf returns the workers of a role; their Count is 0 if there are none.
func (d *Deployment) WorkersOf(role Role) Workers {
	for _, w := range d.Workers {
		if w.Role == role {
			return w
		}
	}
	return Workers{Role: role}
}

// Folder is a folder of the catalog's tree, whose Tree is 0, or of Options.Roots[Tree-1].
type Folder struct {
	Tree int    `json:"tree"`
	Dir  string `json:"dir"`
}

// Role says what a process is for.
type Role string

// The first three are the roles of workers.
const (
	Prefill    Role = "prefill"
	Decode     Role = "decode"
	Aggregated Role = "agg"
	Frontend   Role = "frontend"
	Nginx      Role = "nginx"
	Etcd       Role = "etcd"
	NATS       Role = "nats"
	Mooncake   Role = "mooncake-master"
	Service    Role = "service"
	BashScript Role = "script"
)

// IsWorker reports whether processes of this role run the model.
func (r Role) IsWorker() bool { return r == Prefill || r == Decode || r == Aggregated }

// Workers describes the equal workers of one role. The sizes are those of a
// master entry: TP counts the GPUs of one pipeline stage, data-parallel
// attention ranks included.
type Workers struct {
	Role          Role `json:"role"`
	Count         int  `json:"count"`
	GPUsPerWorker int  `json:"gpus_per_worker"`
	TP            int  `json:"tp"`
	PP            int  `json:"pp"`
	EP            int  `json:"ep"`
	DCP           int  `json:"dcp"`
	PCP           int  `json:"pcp"`
	DPAttention   bool `json:"dp_attention"`
}

// GPUs counts the GPUs of all these workers.
func (w Workers) GPUs() int { return w.Count * w.GPUsPerWorker }

// ModelSource says how a model's weights are found.
type ModelSource string

// The ways a recipe can name its model.
const (
	FromHub   ModelSource = "hub"   // Ref is a Hugging Face id
	FromAlias ModelSource = "alias" // Ref is a name that the cluster maps to a folder
	FromPath  ModelSource = "path"  // Ref is absolute, or relative to the catalog's root
	NoWeights ModelSource = "none"  // nothing is loaded
)

// Model names the weights.
type Model struct {
	Source ModelSource `json:"source"`
	Ref    string      `json:"ref"`
	ID     string      `json:"id,omitempty"` // the master entry's model, which is what an alias means
}

// Stage orders the start. A stage begins once every probe of the earlier ones has passed.
type Stage int

// The stages, in order.
const (
	StageInfra Stage = iota
	StageServices
	StageWorkers
	StageFrontend
	StageLate
)

// Process is one command on one node, or one MPI step over several.
type Process struct {
	Name   string `json:"name"` // unique, and fit for a file name
	Role   Role   `json:"role"`
	Worker int    `json:"worker"` // index among the role's workers
	Stage  Stage  `json:"stage"`
	// Optional says that the deployment goes on if this process ends.
	Optional bool `json:"optional,omitempty"`

	Nodes []int `json:"nodes"`
	GPUs  []int `json:"gpus,omitempty"` // indices, the same on each of its nodes
	// MaskGPUs hides the node's other GPUs from the process. Without it the
	// process either uses them all or is told its own by a flag.
	MaskGPUs bool   `json:"mask_gpus,omitempty"`
	Tasks    int    `json:"tasks"`
	MPI      string `json:"mpi,omitempty"` // Slurm's name for the plug-in

	Image string `json:"image,omitempty"` // empty: the deployment's
	Setup Setup  `json:"setup,omitzero"`
	// Srun holds the recipe's options for this process's step, beyond Slurm.Srun.
	Srun map[string]string `json:"srun_options,omitempty"`

	Argv []Text          `json:"argv"`
	Env  map[string]Text `json:"env,omitempty"`
	// OnLoopback follows Argv where the servers listen on loopback alone.
	OnLoopback []Text `json:"on_loopback,omitempty"`
	// Unset names variables that the process must not inherit.
	Unset  []string `json:"unset,omitempty"`
	Dir    Text     `json:"dir,omitempty"` // working directory; empty: any
	Probes []Probe  `json:"probes,omitempty"`
}

// Setup is what runs before a process, in its container and environment.
type Setup struct {
	Preamble string   `json:"preamble,omitempty"` // shell text that the recipe gave as such
	Script   string   `json:"script,omitempty"`   // a bash script, below Site.Configs
	Dynamo   *Install `json:"dynamo,omitempty"`   // needs root in the container
}

// Install is a build of Dynamo to install. One of Version, Wheel and Commit is set.
type Install struct {
	Version string `json:"version,omitempty"` // a release on PyPI
	Wheel   string `json:"wheel,omitempty"`   // a nightly's version
	Commit  string `json:"commit,omitempty"`
	Git     string `json:"git,omitempty"` // the repository that holds Commit
}

// Probe tells that one process is up. With Pattern, a line of its log matches
// that regular expression. With Path, an HTTP GET on Port returns Status.
// With neither, Port accepts a connection.
type Probe struct {
	Port    PortID        `json:"port"`
	Path    string        `json:"path,omitempty"`
	Status  int           `json:"status,omitempty"`
	Pattern string        `json:"pattern,omitempty"`
	Budget  time.Duration `json:"budget_ns"`
}

// GateRule says how to ask the API whether the deployment is ready.
type GateRule string

// The rules, by frontend.
const (
	// GateInstances counts the instances in GET /health whose endpoint is
	// "generate": component "prefill" as prefill; "decode", "backend" and
	// "tensorrt_llm" as decode.
	GateInstances GateRule = "instances"
	// GateWorkers reads GET /workers: stats.prefill_count as prefill, and
	// stats.decode_count plus stats.regular_count as decode.
	GateWorkers GateRule = "workers"
	// GateModels wants 200 from GET /health and an entry in GET /v1/models.
	GateModels GateRule = "models"
	// GateHealth wants 200 from GET /health, or from the gate's Path if it has one.
	GateHealth GateRule = "health"
)

// Gate is the test that the whole deployment is ready for a first request.
type Gate struct {
	Rule    GateRule      `json:"rule"`
	Path    string        `json:"path,omitempty"`
	Prefill int           `json:"prefill"` // registrations expected
	Decode  int           `json:"decode"`  // aggregated workers count here
	Budget  time.Duration `json:"budget_ns"`
}

// PortID is an index into Deployment.Ports.
type PortID int

// Port is a run of consecutive TCP ports that must be free on each of Nodes.
// The first of those nodes is the one that others connect to.
type Port struct {
	Purpose   string `json:"purpose"`
	Nodes     []int  `json:"nodes"`
	Count     int    `json:"count"`
	Preferred int    `json:"preferred"` // InferenceX's number; any other will do, unless Fixed
	// Fixed says that the recipe's own text names this number, so no other will do.
	Fixed bool `json:"fixed,omitempty"`
}

// File is written into the log folder before any process starts.
type File struct {
	Name string `json:"name"`
	Text Text   `json:"text"`
}

// Script describes a bash script that measures itself.
type Script struct {
	Path string `json:"path"` // below the catalog's root
	// Result is the file that success leaves in the root, as a pattern for path.Match.
	Result string `json:"result"`
	// Submits says that the script runs on the login host, outside any
	// container, calls sbatch itself and prints the job's id.
	Submits bool `json:"submits,omitempty"`
}

// Benchmark is the load as the recipe describes it, with defaults filled in.
// The point, where there is one, decides lengths and concurrency.
type Benchmark struct {
	Type          string  `json:"type,omitempty"` // sa-bench, custom, or empty
	ISL           int     `json:"isl,omitempty"`
	OSL           int     `json:"osl,omitempty"`
	Concurrencies []int   `json:"concurrencies,omitempty"`
	PromptsMult   int     `json:"num_prompts_mult"` // measured requests per unit of concurrency
	WarmupMult    int     `json:"num_warmup_mult"`
	RangeRatio    float64 `json:"random_range_ratio"`
	ChatTemplate  bool    `json:"use_chat_template"`
	Rate          float64 `json:"req_rate,omitempty"`        // requests per second; 0: no limit
	WarmupRate    float64 `json:"warmup_req_rate,omitempty"` // likewise
	// Tokenizer is the Python class that InferenceX's client loads in place of the model's own.
	Tokenizer     string `json:"custom_tokenizer,omitempty"`
	TokenizerMode string `json:"tokenizer_mode,omitempty"`
	// Command is a custom benchmark's shell text, and Env its environment.
	Command string          `json:"command,omitempty"`
	Env     map[string]Text `json:"env,omitempty"`
}

// Slurm is what the recipe asks of Slurm. In both maps an empty value is a bare flag.
type Slurm struct {
	Account    string            `json:"account,omitempty"`
	Partition  string            `json:"partition,omitempty"`
	TimeLimit  string            `json:"time_limit,omitempty"`
	Directives map[string]string `json:"sbatch_directives,omitempty"`
	Srun       map[string]string `json:"srun_options,omitempty"`
}
