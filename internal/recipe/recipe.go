package recipe

import "infersweep/internal/yamldoc"

// The engines. The last three are not srt-slurm's.
const (
	VLLM       = "vllm"
	SGLang     = "sglang"
	TRTLLM     = "trtllm"
	Atom       = "atom"
	TileRT     = "tilert"
	TokenSpeed = "tokenspeed"
	LlamaCpp   = "llama.cpp"
	Sim        = "sim"
	Command    = "command"
)

// The roles of workers.
const (
	Prefill    = "prefill"
	Decode     = "decode"
	Aggregated = "agg"
)

// Env is a set of variables or options, in file order.
type Env = yamldoc.Ordered[yamldoc.Scalar]

// Recipe is one deployment, laid out as in schema 2 whichever schema it was
// written in. A field of type *yamldoc.Node takes any value.
type Recipe struct {
	yamldoc.Source
	Variant Variant

	Common    `yaml:",inline"`
	Schema    int       `yaml:"schema,required"`
	Resources Resources `yaml:"resources"`
	Engine    Engine    `yaml:"engine"`
	Roles     Roles     `yaml:"roles"`
	Frontend  Frontend  `yaml:"frontend"`
	Dynamo    Dynamo    `yaml:"dynamo"`
	Services  []Service `yaml:"services"`
	Benchmark Benchmark `yaml:"benchmark"`
}

// Common holds the top-level keys that both schemas spell alike.
type Common struct {
	Name            yamldoc.Scalar `yaml:"name"`
	Model           Model          `yaml:"model"`
	Environment     Env            `yaml:"environment"`
	SetupScript     string         `yaml:"setup_script"`
	HealthCheck     HealthCheck    `yaml:"health_check"`
	Slurm           Slurm          `yaml:"slurm"`
	Sbatch          Env            `yaml:"sbatch_directives"`
	Srun            Env            `yaml:"srun_options"`
	ExtraMount      []string       `yaml:"extra_mount"`
	ContainerMounts Env            `yaml:"container_mounts"`

	Identity      *yamldoc.Node `yaml:"identity"`
	ConfigDump    *yamldoc.Node `yaml:"enable_config_dump"`
	Profiling     *yamldoc.Node `yaml:"profiling"`
	Telemetry     *yamldoc.Node `yaml:"telemetry"`
	Observability *yamldoc.Node `yaml:"observability"`
	Output        *yamldoc.Node `yaml:"output"`
	Reporting     *yamldoc.Node `yaml:"reporting"`
	PostEval      *yamldoc.Node `yaml:"post_eval"`
	HostSetup     *yamldoc.Node `yaml:"host_setup"`
}

// Model is empty in a fragment, whose point supplies it.
type Model struct {
	yamldoc.Source
	Path      string `yaml:"path"`
	Container string `yaml:"container"`
	Precision string `yaml:"precision"`
	StageDir  string `yaml:"stage_dir"`
}

// HealthCheck gives the time allowed for starting, as a product. 0 is unset.
type HealthCheck struct {
	MaxAttempts     int           `yaml:"max_attempts,min=1"`
	IntervalSeconds int           `yaml:"interval_seconds,min=1"`
	FatalMarkers    *yamldoc.Node `yaml:"fatal_log_markers"`
	FatalPatterns   *yamldoc.Node `yaml:"extra_fatal_log_patterns"`
}

// Slurm overrides the cluster's settings.
type Slurm struct {
	Account   string         `yaml:"account"`
	Partition string         `yaml:"partition"`
	TimeLimit yamldoc.Scalar `yaml:"time_limit"`
}

// Resources describes the nodes. GPUsPerNode is filled in where it is not written.
type Resources struct {
	yamldoc.Source
	GPUType       string `yaml:"gpu_type"`
	GPUsPerNode   int    `yaml:"gpus_per_node,min=1"`
	SpreadWorkers bool   `yaml:"spread_workers"`
	HetJobs       bool   `yaml:"het_jobs"`
}

// Engine is written as its type alone, or as a map.
type Engine struct {
	EngineSettings
}

// EngineSettings is an engine's type and what holds for all its workers.
type EngineSettings struct {
	yamldoc.Source
	Type            string `yaml:"type,enum=vllm|sglang|trtllm|atom|tilert|tokenspeed|llama.cpp|sim|command"`
	ServedModelName string `yaml:"served_model_name"`
	GPUType         string `yaml:"gpu_type"`
	VLLMBinary      string `yaml:"vllm_serve_binary"`
	// Command is the program and arguments of the engine "command". For
	// llama.cpp it replaces "llama-server".
	Command []yamldoc.Scalar `yaml:"command,nonempty"`
	// HealthPath is where the engine "command" answers 200 once it is ready.
	HealthPath string `yaml:"health_path"`

	// Connector is nil where absent, which differs from null.
	Connector           *yamldoc.Node `yaml:"connector"`
	DPLaunchMode        string        `yaml:"dp_launch_mode,enum=per_node|per_gpu"`
	SetCUDADevices      bool          `yaml:"set_cuda_visible_devices"`
	SetDevices          bool          `yaml:"set_visible_devices"`
	Colocate            bool          `yaml:"allow_prefill_decode_colocation"`
	ColocateAcrossNodes bool          `yaml:"allow_prefill_decode_colocation_across_nodes"`

	PublishEvents    bool          `yaml:"publish_events_and_metrics"`
	PublishMetrics   bool          `yaml:"publish_metrics"`
	NUMAMemoryBind   *bool         `yaml:"numa_memory_bind"`
	NUMACPUBind      bool          `yaml:"numa_cpu_bind"`
	SequentialStart  *yamldoc.Node `yaml:"sequential_node_start"`
	MooncakeProtocol string        `yaml:"mooncake_protocol,enum=rdma|tcp"`
}

// Roles holds Agg, or else Prefill and Decode.
type Roles struct {
	Prefill *Role `yaml:"prefill"`
	Decode  *Role `yaml:"decode"`
	Agg     *Role `yaml:"agg"`
}

// All lists the roles that are there, in the order in which they are placed.
func (r Roles) All() (roles []*Role) {
	for _, role := range []*Role{r.Prefill, r.Decode, r.Agg} {
		if role != nil {
			roles = append(roles, role)
		}
	}
	return roles
}

// Generating returns the role that produces the output tokens, or nil.
func (r Roles) Generating() *Role {
	if r.Decode != nil {
		return r.Decode
	}
	return r.Agg
}

// Role is a set of equal workers. Nodes, Workers, GPUs and Engine are filled
// in where they are not written, which Has tells. In both schemas At and Has
// take schema 2's keys.
type Role struct {
	yamldoc.Source
	Name string

	Nodes      NodeCount        `yaml:"nodes"`
	Workers    int              `yaml:"workers,min=0"`
	GPUs       int              `yaml:"gpus,min=1"` // of each worker
	GPUIndices [][]int          `yaml:"gpu_indices,min=0"`
	Args       Args             `yaml:"args"`
	ExtraArgs  []yamldoc.Scalar `yaml:"extra_args"`
	Env        Env              `yaml:"env"`
	KVEvents   *yamldoc.Node    `yaml:"kv_events"`
	Engine     Engine           `yaml:"engine"`
	Container  string           `yaml:"container"`
	Srun       Env              `yaml:"srun_options"`
	Critical   *bool            `yaml:"critical"`
	Restart    *yamldoc.Node    `yaml:"restart"`
	Sidecar    bool             `yaml:"sidecar"`
}

// NodeCount is a number, or the word "colocate": the prefill role's nodes.
type NodeCount struct {
	Count    int
	Colocate bool
}

// Placement names a node: head, dedicated, first_decode or last_decode.
type Placement struct {
	Node string `yaml:"node,enum=head|dedicated|first_decode|last_decode"`
}

// Frontend is what stands before the workers.
type Frontend struct {
	FrontendSettings `yaml:",inline"`
	Placement        Placement `yaml:"placement"`
}

// FrontendSettings holds the keys that both schemas spell alike.
type FrontendSettings struct {
	yamldoc.Source
	Type       string `yaml:"type,enum=dynamo|vllm|vllm-router|sglang|sglang-router|trtllm_serve|atom|atomesh|tilert-router|llama.cpp|sim|command"`
	Multiple   *bool  `yaml:"enable_multiple_frontends"`
	Additional *int   `yaml:"num_additional_frontends,min=0"`
	Args       Args   `yaml:"args"`
	Env        Env    `yaml:"env"`
	Container  string `yaml:"container_image"`
	NUMABind   bool   `yaml:"numa_bind"`

	NginxContainer string         `yaml:"nginx_container"`
	Affinity       bool           `yaml:"nginx_session_affinity"`
	AffinityHeader string         `yaml:"nginx_session_affinity_header"`
	KeepAlive      yamldoc.Scalar `yaml:"nginx_keepalive_timeout"`
	RaiseUlimit    bool           `yaml:"nginx_raise_ulimit"`

	WorkerSelection  Args `yaml:"worker_selection"`
	ContextRouter    Args `yaml:"ctx_router"`
	GenerationRouter Args `yaml:"gen_router"`
	ServerConfig     Args `yaml:"server_config_extra"`
}

// Dynamo says which Dynamo runs, and how its parts talk.
type Dynamo struct {
	DynamoSettings `yaml:",inline"`
	From           DynamoSource `yaml:"source"`
}

// DynamoSettings holds the keys that both schemas spell alike.
type DynamoSettings struct {
	yamldoc.Source
	Install      *bool  `yaml:"install"`
	RequestPlane string `yaml:"request_plane,enum=tcp|nats|http"`
	EventPlane   string `yaml:"event_plane,enum=nats|zmq"`
	TopOfTree    bool   `yaml:"top_of_tree"`
	Sidecar      bool   `yaml:"sidecar"`
}

// DynamoSource is a release, a nightly wheel or a commit.
type DynamoSource struct {
	PyPI    yamldoc.Scalar `yaml:"pypi"`
	Wheel   yamldoc.Scalar `yaml:"wheel"`
	Git     string         `yaml:"git"`
	Rev     yamldoc.Scalar `yaml:"rev"`
	SHA     yamldoc.Scalar `yaml:"sha"`
	Patches []string       `yaml:"patches"`
}

// Service is a process beside the workers.
type Service struct {
	yamldoc.Source
	Name      string           `yaml:"name"`
	Type      string           `yaml:"type,default=generic,enum=generic|etcd|nats|mooncake-master"`
	Command   []yamldoc.Scalar `yaml:"command"`
	Args      []yamldoc.Scalar `yaml:"args"`
	Env       Env              `yaml:"env"`
	Preamble  string           `yaml:"preamble"`
	Container string           `yaml:"container"`
	Placement struct {
		Node string `yaml:"node,enum=head|infra|dedicated|prefill|decode|agg|workers|all"`
	} `yaml:"placement"`
	Start     string    `yaml:"start,enum=infra|before_workers|after_frontend"`
	Readiness Readiness `yaml:"readiness"`
	Critical  *bool     `yaml:"critical"`
	Enabled   bool      `yaml:"enabled,default=true"`
	Discovery bool      `yaml:"inherit_discovery_env,default=true"`
	Options   struct {
		MaxPayloadMB int  `yaml:"max_payload_mb,min=1"`
		StoreConfig  Args `yaml:"store_config"`
	} `yaml:"options"`
	Metrics *yamldoc.Node `yaml:"metrics"`

	// WorkerEnv is what schema 1's Mooncake store adds to each worker.
	WorkerEnv Env
}

// Readiness tells that a service is up.
type Readiness struct {
	Port int `yaml:"port,min=1"`
	TCP  struct {
		Port int `yaml:"port,required,min=1"`
	} `yaml:"tcp"`
	HTTP struct {
		Port   int    `yaml:"port,required,min=1"`
		Path   string `yaml:"path,default=/health"`
		Status int    `yaml:"status,default=200"`
	} `yaml:"http"`
	Log struct {
		Pattern string `yaml:"pattern,required,nonempty"`
	} `yaml:"log"`
	TimeoutSeconds  int `yaml:"timeout_seconds,min=1"`
	IntervalSeconds int `yaml:"interval_seconds,min=1"`
}

// Benchmark is the recipe's own load.
type Benchmark struct {
	BenchmarkSettings `yaml:",inline"`
	Placement         Placement `yaml:"placement"`
}

// BenchmarkSettings holds the keys that both schemas spell alike. A nil pointer is unset.
type BenchmarkSettings struct {
	yamldoc.Source
	Type          string        `yaml:"type"`
	ISL           int           `yaml:"isl,min=1"`
	OSL           int           `yaml:"osl,min=1"`
	Concurrencies Concurrencies `yaml:"concurrencies"`
	Rate          Rate          `yaml:"req_rate"`
	WarmupRate    *Rate         `yaml:"warmup_req_rate"`
	ChatTemplate  *bool         `yaml:"use_chat_template"`
	RangeRatio    *float64      `yaml:"random_range_ratio,min=0"`
	PromptsMult   *int          `yaml:"num_prompts_mult,min=1"`
	WarmupMult    *int          `yaml:"num_warmup_mult,min=0"`
	Tokenizer     string        `yaml:"custom_tokenizer"`
	TokenizerMode string        `yaml:"tokenizer_mode"`
	Command       string        `yaml:"command"`
	Env           Env           `yaml:"env"`
	ShareNode     *bool         `yaml:"colocate_with_frontend"`

	Container        *yamldoc.Node `yaml:"container_image"`
	StreamOutput     *yamldoc.Node `yaml:"stream_output"`
	ReuseConnections *yamldoc.Node `yaml:"reuse_http_connections"`
	ServerMetrics    *yamldoc.Node `yaml:"aiperf_server_metrics"`
	AIPerfPackage    *yamldoc.Node `yaml:"aiperf_package"`
	AIPerfArgs       *yamldoc.Node `yaml:"aiperf_args"`
}

// Concurrencies is written as a list, a number, or text such as "4x8x16".
type Concurrencies []int

// Rate is in requests per second. It is written as a number or as "inf", which is 0 here.
type Rate float64
