package recipe

import (
	"cmp"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// Schema1 is a recipe as it is written without "schema: 2". Only the JSON
// Schema needs it from outside.
type Schema1 struct {
	yamldoc.Source
	Common    `yaml:",inline"`
	Schema    int        `yaml:"schema"`
	Resources resources1 `yaml:"resources,required"`
	Backend   backend1   `yaml:"backend"`
	Frontend  struct {
		FrontendSettings `yaml:",inline"`
		Placement        string `yaml:"orchestrator_placement,enum=head|first_decode|last_decode"`
		Dedicated        bool   `yaml:"dedicated_node"`
	} `yaml:"frontend"`
	Dynamo struct {
		DynamoSettings `yaml:",inline"`
		Version        yamldoc.Scalar `yaml:"version"`
		Wheel          yamldoc.Scalar `yaml:"wheel"`
		Hash           yamldoc.Scalar `yaml:"hash"`
		Patches        []string       `yaml:"cargo_patches"`
	} `yaml:"dynamo"`
	Infra struct {
		Dedicated    bool `yaml:"etcd_nats_dedicated_node"`
		MaxPayloadMB int  `yaml:"nats_max_payload_mb,min=1"`
	} `yaml:"infra"`
	Benchmark struct {
		BenchmarkSettings `yaml:",inline"`
		Placement         string `yaml:"client_placement,enum=head|first_decode|last_decode"`
		Dedicated         bool   `yaml:"client_dedicated_node"`
	} `yaml:"benchmark"`
}

type resources1 struct {
	Resources      `yaml:",inline"`
	PrefillNodes   int `yaml:"prefill_nodes,min=0"`
	PrefillWorkers int `yaml:"prefill_workers,min=0"`
	PrefillGPUs    int `yaml:"gpus_per_prefill,min=1"`
	DecodeNodes    int `yaml:"decode_nodes,min=0"`
	DecodeWorkers  int `yaml:"decode_workers,min=0"`
	DecodeGPUs     int `yaml:"gpus_per_decode,min=1"`
	AggNodes       int `yaml:"agg_nodes,min=0"`
	AggWorkers     int `yaml:"agg_workers,min=0"`
	AggGPUs        int `yaml:"gpus_per_agg,min=1"`
}

type backend1 struct {
	EngineSettings `yaml:",inline"`
	VLLM           roleArgs1     `yaml:"vllm_config"`
	SGLang         roleArgs1     `yaml:"sglang_config"`
	TRTLLM         roleArgs1     `yaml:"trtllm_config"`
	PrefillEnv     Env           `yaml:"prefill_environment"`
	DecodeEnv      Env           `yaml:"decode_environment"`
	AggEnv         Env           `yaml:"aggregated_environment"`
	KVEvents       *yamldoc.Node `yaml:"kv_events_config"`
	Mooncake       *struct {
		yamldoc.Source
		Container   string           `yaml:"container"`
		Env         Env              `yaml:"env"`
		StoreConfig Args             `yaml:"store_config"`
		MasterArgs  []yamldoc.Scalar `yaml:"master_extra_args"`
	} `yaml:"mooncake_kv_store"`
}

type roleArgs1 struct {
	Prefill Args `yaml:"prefill"`
	Decode  Args `yaml:"decode"`
	Agg     Args `yaml:"aggregated"`
}

func (s *Schema1) recipe() (*Recipe, diag.List) {
	s.Backend.Type = cmp.Or(s.Backend.Type, SGLang)
	r := &Recipe{
		Source: s.Source, Common: s.Common, Schema: 1, Resources: s.Resources.Resources,
		Engine:    Engine{s.Backend.EngineSettings},
		Frontend:  Frontend{s.Frontend.FrontendSettings, placement1(s.Frontend.Placement, s.Frontend.Dedicated)},
		Benchmark: Benchmark{s.Benchmark.BenchmarkSettings, placement1(s.Benchmark.Placement, s.Benchmark.Dedicated)},
		Dynamo:    Dynamo{s.Dynamo.DynamoSettings, DynamoSource{Wheel: s.Dynamo.Wheel, Rev: s.Dynamo.Hash, Patches: s.Dynamo.Patches}},
		Roles:     s.roles(),
	}
	r.Frontend.Type = cmp.Or(r.Frontend.Type, "dynamo")
	r.Resources.GPUsPerNode = cmp.Or(r.Resources.GPUsPerNode, DefaultGPUsPerNode)
	if s.Dynamo.Wheel == "" && s.Dynamo.Hash == "" {
		r.Dynamo.From.PyPI = s.Dynamo.Version
	}
	r.Services = s.services(r.Frontend.Type == "dynamo")

	var findings diag.List
	for _, engine := range []string{VLLM, SGLang, TRTLLM} {
		if key := engine + "_config"; engine != s.Backend.Type && s.Backend.Has(key) {
			findings = append(findings, yamldoc.Invalid(s.Backend.At(key), "set backend.type to "+engine, "%s is not read by the engine %s", key, s.Backend.Type))
		}
	}
	return r, findings
}

func placement1(node string, dedicated bool) Placement {
	if dedicated {
		node = "dedicated"
	}
	return Placement{Node: node}
}

func (s *Schema1) roles() Roles {
	res, backend := &s.Resources, &s.Backend
	args := map[string]roleArgs1{VLLM: backend.VLLM, SGLang: backend.SGLang, TRTLLM: backend.TRTLLM}[backend.Type]
	if !res.Has("prefill_nodes") && !res.Has("decode_nodes") {
		return Roles{Agg: s.role(Role{Name: Aggregated, Nodes: NodeCount{Count: res.AggNodes}, Workers: res.AggWorkers,
			GPUs: res.AggGPUs, Args: args.Agg, Env: backend.AggEnv}, "aggregated")}
	}
	return Roles{
		Prefill: s.role(Role{Name: Prefill, Nodes: NodeCount{Count: res.PrefillNodes}, Workers: res.PrefillWorkers,
			GPUs: res.PrefillGPUs, Args: args.Prefill, Env: backend.PrefillEnv}, Prefill),
		Decode: s.role(Role{Name: Decode, Nodes: NodeCount{Count: res.DecodeNodes}, Workers: res.DecodeWorkers,
			GPUs: res.DecodeGPUs, Args: args.Decode, Env: backend.DecodeEnv}, Decode),
	}
}

// role gathers the role's scattered keys under schema 2's names, so that their
// positions are found in the same way. The backend calls the role longName.
func (s *Schema1) role(role Role, longName string) *Role {
	role.Node = &yamldoc.Node{Kind: yamldoc.Map, Pos: s.At("resources")}
	gather := func(key string, from *yamldoc.Node, oldKey string) {
		if pair, ok := from.Lookup(oldKey); ok {
			pair.Key = key
			role.Node.Pairs = append(role.Node.Pairs, pair)
		}
	}
	gather("nodes", s.Resources.Node, role.Name+"_nodes")
	gather("workers", s.Resources.Node, role.Name+"_workers")
	gather("gpus", s.Resources.Node, "gpus_per_"+role.Name)
	gather("args", s.Backend.Node.Get(s.Backend.Type+"_config"), longName)
	gather("env", s.Backend.Node, longName+"_environment")

	role.KVEvents = s.Backend.KVEvents.Get(longName)
	if all, _ := s.Backend.KVEvents.Bool(); all && role.Name != Aggregated {
		role.KVEvents = s.Backend.KVEvents
	}
	return &role
}

// services declares what schema 1 leaves implied. Without Dynamo nothing would
// talk to etcd or NATS, though a node set aside for them stays so.
func (s *Schema1) services(dynamo bool) []Service {
	etcd, nats := Service{Type: "etcd", Enabled: dynamo}, Service{Type: "nats", Enabled: dynamo}
	nats.Options.MaxPayloadMB = s.Infra.MaxPayloadMB
	if s.Infra.Dedicated {
		etcd.Placement.Node, nats.Placement.Node = "dedicated", "dedicated"
	}
	services := []Service{etcd, nats}
	if store := s.Backend.Mooncake; store != nil {
		master := Service{Source: store.Source, Type: "mooncake-master", Enabled: true,
			Container: store.Container, Args: store.MasterArgs, WorkerEnv: store.Env}
		master.Options.StoreConfig = store.StoreConfig
		services = append(services, master)
	}
	return services
}
