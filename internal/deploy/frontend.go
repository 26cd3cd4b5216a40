package deploy

import (
	"fmt"
	"slices"
	"strings"

	"infersweep/internal/recipe"
)

// frontend is one way of putting an API before the workers.
type frontend struct {
	engines []string
	// router describes its process. It is nil if only a lone worker can serve.
	router func(b *builder, p *Process, port PortID) *commandLine
	style  flagStyle
	gate   GateRule
	// lone is the gate's rule where a lone worker serves the API itself; empty if none can.
	lone          GateRule
	single        bool // it is never run in several copies
	awaitsWorkers bool // it must not start before they answer
}

func frontends() map[string]frontend {
	repeating := flagStyle{repeats: true}
	return map[string]frontend{
		dynamo: {engines: []string{recipe.VLLM, recipe.SGLang, recipe.TRTLLM, recipe.TokenSpeed},
			router: dynamoFrontend, style: flagStyle{underscores: true}, gate: GateInstances},
		"vllm":          {engines: []string{recipe.VLLM}, lone: GateModels},
		"vllm-router":   {engines: []string{recipe.VLLM}, router: vllmRouter, style: repeating, gate: GateWorkers, awaitsWorkers: true},
		"sglang":        {engines: []string{recipe.SGLang}, router: sglangRouter, style: flagStyle{underscores: true}, gate: GateWorkers, lone: GateModels},
		"sglang-router": {engines: []string{recipe.SGLang}, router: sglangRouter, style: repeating, gate: GateWorkers},
		"trtllm_serve": {engines: []string{recipe.TRTLLM}, router: trtllmRouter, style: flagStyle{underscores: true},
			gate: GateHealth, lone: GateHealth, single: true, awaitsWorkers: true},
		recipe.Atom: {engines: []string{recipe.Atom}, lone: GateModels},
		"atomesh":   {engines: []string{recipe.Atom}, router: atomRouter, style: repeating, gate: GateWorkers, awaitsWorkers: true},
		"tilert-router": {engines: []string{recipe.VLLM, recipe.TileRT}, router: tilertRouter, style: repeating,
			gate: GateHealth, single: true, awaitsWorkers: true},
		recipe.LlamaCpp: {engines: []string{recipe.LlamaCpp}, lone: GateModels},
		recipe.Sim:      {engines: []string{recipe.Sim}, router: simRouter, gate: GateWorkers, lone: GateModels},
		recipe.Command:  {engines: []string{recipe.Command}, lone: GateHealth},
	}
}

// chooseFrontend settles the frontend, and reports whether it suits the workers.
func (b *builder) chooseFrontend() bool {
	r := b.recipe
	lone := len(b.workers) == 1
	if b.Frontend = r.Frontend.Type; b.Frontend == "" {
		b.Frontend = defaultFrontend(r, lone)
	}
	b.frontend = frontends()[b.Frontend]
	// In schema 1 "sglang" is always the router; schema 2 calls that "sglang-router".
	routed := b.Frontend == "sglang" && (r.Schema == 1 || r.Frontend.Args != nil)
	b.direct = lone && b.frontend.lone != "" && !routed

	for _, role := range r.Roles.All() {
		if !slices.Contains(b.frontend.engines, role.Engine.Type) {
			b.fail(r.Frontend.At("type"), "it serves "+strings.Join(b.frontend.engines, ", "), "the frontend %s cannot serve the engine %s", b.Frontend, role.Engine.Type)
			return false
		}
	}
	if !b.direct && (b.frontend.router == nil || b.Frontend == "trtllm_serve" && r.Roles.Agg != nil) {
		b.fail(r.Roles.Generating().At("workers"), "use one agg worker, or a frontend that routes", "the frontend %s cannot serve these %d workers", b.Frontend, len(b.workers))
		return false
	}
	return true
}

// defaultFrontend is Dynamo, as in srt-slurm, except that a lone worker in a
// recipe that says nothing of Dynamo or of an image serves by itself.
func defaultFrontend(r *recipe.Recipe, lone bool) string {
	switch engine := r.Engine.Type; {
	case engine == recipe.Atom:
		return "atomesh"
	case engine == recipe.TileRT:
		return "tilert-router"
	case engine == recipe.Sim || engine == recipe.LlamaCpp || engine == recipe.Command:
		return engine
	case !lone || r.Has(dynamo) || r.Model.Container != "" || engine == recipe.TokenSpeed:
		return dynamo
	case engine == recipe.TRTLLM:
		return "trtllm_serve"
	default:
		return engine
	}
}

func (b *builder) addFrontends() {
	b.Gate.Prefill = len(b.endpointsOf(Prefill))
	b.Gate.Decode = len(b.endpoints) - b.Gate.Prefill
	if b.Gate.Rule = b.frontend.lone; b.direct {
		return
	}
	b.Gate.Rule = b.frontend.gate
	settings := b.recipe.Frontend
	if len(b.workerNodes) == 1 || b.frontend.single || settings.Multiple != nil && !*settings.Multiple {
		b.API = b.addFrontend(0, b.placed(settings.Placement, "frontend"), "the API", publicPort)
		return
	}
	count := 10
	if settings.Additional != nil {
		count = min(*settings.Additional, b.Nodes) + 1
	}
	var ports []PortID
	for _, node := range b.workerNodes {
		if node != b.head && len(ports) < count {
			ports = append(ports, b.addFrontend(len(ports), node, "a frontend behind nginx", behindNginxPort))
		}
	}
	b.addNginx(ports)
}

func (b *builder) addFrontend(index, node int, purpose string, from int) PortID {
	settings, port := b.recipe.Frontend, b.port(purpose, from, 1, node)
	p := Process{
		Name: fmt.Sprintf("frontend-%d", index), Role: Frontend, Stage: StageFrontend, Nodes: []int{node},
		Image: settings.Container, Env: map[string]Text{},
	}
	if from == behindNginxPort {
		// The gate goes through nginx, and may meet only the frontends that are up.
		p.Probes = []Probe{{Port: port, Budget: b.Gate.Budget}}
	}
	if settings.NUMABind {
		p.Argv = []Text{"numactl", "--cpunodebind=0", "--membind=0"}
	}
	p.Argv = append(p.Argv, b.frontend.router(b, &p, port).finish(b.frontend.style)...)
	b.fillEnv(p.Env, node, b.recipe.Environment, settings.Env)
	b.add(p)
	return port
}

func (b *builder) endpointsOf(role Role) []endpoint {
	return slices.DeleteFunc(slices.Clone(b.endpoints), func(e endpoint) bool { return e.role != role })
}

func (b *builder) url(e endpoint) Text {
	if e.grpc {
		return "grpc://" + b.address(e.port)
	}
	return "http://" + b.address(e.port)
}

func (b *builder) urls(role Role) (urls []Text) {
	for _, e := range b.endpointsOf(role) {
		urls = append(urls, b.url(e))
	}
	return urls
}
