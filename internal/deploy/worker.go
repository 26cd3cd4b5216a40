package deploy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// endpoint is one address of a worker that a frontend sends requests to.
type endpoint struct {
	role Role
	// port serves requests; under Dynamo, where requests come by other means, only metrics.
	port    PortID
	handoff *PortID // where the other role fetches or offers the KV cache
	grpc    bool
	ranks   int // data-parallel ranks behind the address
}

func (b *builder) addWorkers() {
	engines := map[string]func(*builder, worker){
		recipe.VLLM: addVLLM, recipe.SGLang: addSGLang, recipe.TRTLLM: addTRTLLM,
		recipe.Atom: addAtom, recipe.TileRT: addTileRT, recipe.TokenSpeed: addTokenSpeed,
		recipe.LlamaCpp: addLlamaCpp, recipe.Sim: addSim, recipe.Command: addCommand,
	}
	for _, role := range b.recipe.Roles.All() {
		p := role.Parallelism()
		b.Workers = append(b.Workers, Workers{
			Role: Role(role.Name), Count: role.Workers, GPUsPerWorker: role.GPUs, TP: p.TP(), PP: max(p.Pipeline, 1), EP: p.EP(),
			DCP: max(p.DecodeContext, 1), PCP: max(p.PrefillContext, 1), DPAttention: p.DPAttention,
		})
	}
	for _, w := range b.workers {
		engines[w.role.Engine.Type](b, w)
	}
}

// workerProcess starts the description of one of a worker's processes; part counts them.
func (b *builder) workerProcess(w worker, part, node int, gpus []int) Process {
	p := Process{
		Name: fmt.Sprintf("%s-%d", w.role.Name, w.index), Role: Role(w.role.Name), Worker: w.index, Stage: StageWorkers,
		Nodes: []int{node}, GPUs: gpus, Image: w.role.Container, Setup: b.setup, Srun: plainMap(w.role.Srun),
		// Where the recipe does not say how large a node is, it may have further GPUs.
		MaskGPUs: len(gpus) < b.GPUsPerNode || !b.recipe.Resources.Has("gpus_per_node") && b.recipe.Schema != 1,
		Optional: w.role.Critical != nil && !*w.role.Critical,
		Env:      maps.Clone(b.discovery),
	}
	if part > 0 {
		p.Name += fmt.Sprintf("-%d", part)
	}
	if b.underDynamo() {
		maps.Copy(p.Env, b.dynamoWorkerEnv(w))
	}
	if w.role.Engine.Type == recipe.TRTLLM && len(w.nodes) > 1 {
		node = severalNodes
	}
	b.fillEnv(p.Env, node, w.role.Env, b.recipe.Environment)
	b.workerCount++
	return p
}

// severalNodes stands for the node of an MPI step, whose tasks all get one environment.
const severalNodes = -1

// fillEnv lays the recipe's variables over env, with {node}, {node_id} and {job_id} filled in.
func (b *builder) fillEnv(env map[string]Text, node int, layers ...recipe.Env) {
	for _, layer := range layers {
		for _, item := range layer {
			value := strings.ReplaceAll(string(Literal(string(item.Value))), "{job_id}", string(jobID))
			if node != severalNodes && strings.Contains(value, "{node") {
				value = strings.NewReplacer("{node}", string(hostName(node)),
					"{node_id}", string(number(max(slices.Index(b.workerNodes, node), 0)))).Replace(value)
			}
			env[item.Key] = Text(value)
		}
	}
}

// addWorkerProcess completes a process. If it answers requests, e tells where.
func (b *builder) addWorkerProcess(w worker, p Process, e *endpoint) {
	p.Argv = append(p.Argv, literals(w.role.ExtraArgs)...)
	b.store.connect(p)
	if b.underDynamo() {
		system := b.port("Dynamo's status server", systemPort+b.workerCount-1, 1, p.Nodes...)
		p.Env["DYN_SYSTEM_PORT"] = system.text()
		if e != nil {
			e.port = system
		}
	}
	if e != nil {
		e.role = p.Role
		b.endpoints = append(b.endpoints, *e)
		if !e.grpc && w.role.Engine.Type != recipe.TileRT {
			b.Metrics = append(b.Metrics, e.port)
		}
		if b.frontend.awaitsWorkers && !b.direct {
			p.Probes = append(p.Probes, Probe{Port: e.port, Path: "/health", Status: 200, Budget: b.Gate.Budget})
		}
	}
	b.add(p)
}

// servingPort is the port on which a worker answers requests.
func (b *builder) servingPort(node int) PortID {
	if b.direct {
		b.API = b.port("the API", publicPort, 1, node)
		return b.API
	}
	from := workerHTTPPort
	for b.portTaken(from, []int{node}) {
		from += workerHTTPSpacing
	}
	return b.port("a worker's API", from, 1, node)
}

// oneNode reports whether a worker whose engine cannot span nodes lies on one.
func (b *builder) oneNode(w worker) bool {
	if len(w.nodes) > 1 {
		b.fail(w.role.At("gpus"), "", "a worker of the engine %s must fit one node, and this one needs %d", w.role.Engine.Type, len(w.nodes))
	}
	return len(w.nodes) == 1
}

// kvEvents adds the flag that publishes the cache's events, on the port that
// the given function provides. A recipe's own flag keeps all but its port,
// which two workers on one node could not share.
func kvEvents(c *commandLine, role *recipe.Role, port func() PortID) {
	const key = "kv-events-config"
	config := role.Args.Object(key)
	if on, _ := role.KVEvents.Bool(); config == nil && (on || role.KVEvents != nil && role.KVEvents.Kind == yamldoc.Map) {
		config = set(set(nil, "publisher", symbol("zmq")), "topic", symbol("kv-events"))
		if role.Engine.Type == recipe.VLLM {
			config = set(config, "enable_kv_cache_events", scalar(yamldoc.Bool, "true"))
		}
		for _, pair := range role.KVEvents.Pairs {
			config = set(config, pair.Key, pair.Value)
		}
	} else if !strings.HasPrefix(config.Text("endpoint"), "tcp://*:") {
		return
	}
	c.place("--"+key, toJSON(object(set(config, "endpoint", symbol("tcp://*:"+port().text())))))
}
