package deploy

import (
	"cmp"
	"strings"
	"sync"

	"infersweep/internal/recipe"
)

const perNode, perGPU = "per_node", "per_gpu"

// vllmPart is one of the processes that make up a vLLM worker.
type vllmPart struct {
	node      int
	gpus      []int
	headless  bool
	firstRank int // of the data-parallel ranks that it runs
	ranks     int
	place     func(*commandLine)
}

func addVLLM(b *builder, w worker) {
	parts, shareSideChannel := b.vllmParts(w)
	sideChannel := func(node int) PortID { return b.port("NIXL's side channel", sideChannelPort+b.workerCount-1, 1, node) }
	if shareSideChannel {
		// Each rank adds its number to the one base.
		base := b.port("NIXL's side channel", sideChannelPort+b.workerCount, max(w.role.Parallelism().Data, 1), w.nodes...)
		sideChannel = func(int) PortID { return base }
	}
	for i, part := range parts {
		p := b.workerProcess(w, i, part.node, part.gpus)
		side := sideChannel(part.node)
		p.Env["VLLM_NIXL_SIDE_CHANNEL_PORT"], p.Env["VLLM_NIXL_SIDE_CHANNEL_HOST"] = side.text(), hostAddress(part.node)
		if delete(p.Env, "VLLM_PORT"); len(w.nodes) > 1 {
			p.Unset = []string{"VLLM_PORT"} // the nodes of one worker would all search from it, and meet
		} else {
			p.Env["VLLM_PORT"] = b.port("vLLM's own use", vllmInternalPort+vllmInternalCount*((b.workerCount-1)%512), vllmInternalCount, part.node).text()
		}
		e := &endpoint{ranks: part.ranks}
		if w.role.Name == recipe.Prefill {
			e.handoff = &side
		}
		c := b.vllmProgram(w, part, p, e)
		part.place(c)
		if masks := b.vllmMasks(w.role); !masks {
			c.place("--device-ids", numberList(part.gpus, ","))
			p.MaskGPUs = false
		}
		if part.headless {
			c.drop("api-server-count")
			c.place("--headless")
			e = nil
		}
		p.Argv = c.finish(flagStyle{sorted: true})
		b.addWorkerProcess(w, p, e)
	}
}

func (b *builder) vllmMasks(role *recipe.Role) bool {
	if b.options.SetVisibleDevices != nil {
		return *b.options.SetVisibleDevices
	}
	return role.Engine.SetCUDADevices || role.Engine.SetDevices
}

// vllmProgram starts the command line, and sets the endpoint's port if it has one.
func (b *builder) vllmProgram(w worker, part vllmPart, p Process, e *endpoint) *commandLine {
	events := sync.OnceValue(func() PortID {
		return b.port("KV cache events", kvEventsPort+b.workerCount-1, part.firstRank+part.ranks, part.node)
	})
	c := newCommandLine(w.role.Args, Literal(cmp.Or(w.role.Engine.VLLMBinary, "vllm")), "serve", modelPath)
	if b.underDynamo() {
		c.argv = []Text{"python3", "-m", "dynamo.vllm"}
		c.place("--model", modelPath)
		b.joinDynamo(c, w)
		p.Env["DYN_VLLM_KV_EVENT_PORT"] = events().text()
	} else if c.drop("model", "host", "port"); !part.headless {
		e.port = b.servingPort(part.node)
		c.place("--host", listenAddress)
		c.place("--port", e.port.text())
	}
	c.offer("--served-model-name", Literal(b.ServedModel))
	if b.underDynamo() || w.role.Name != recipe.Aggregated {
		if config := b.connector(w.role); config != "" {
			c.offer("--kv-transfer-config", config)
		}
	}
	kvEvents(c, w.role, events)
	c.drop("connector", "headless", "master-addr", "nnodes", "node-rank")
	return c
}

// connector is the role's KV transfer setting as JSON, or "" for none.
func (b *builder) connector(role *recipe.Role) Text {
	setting := cmp.Or(role.Args.Find("connector").Value, role.Engine.Connector, symbol("nixl"))
	switch name := strings.ToLower(setting.Text); {
	case name == "nixl":
		return `{"kv_connector":"NixlConnector","kv_role":"kv_both"}`
	case name == "lmcache":
		return `{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}`
	case name == "kvbm":
		return `{"kv_connector":"DynamoConnector","kv_connector_module_path":"kvbm.vllm_integration.connector","kv_role":"kv_both"}`
	case setting.IsNull() || name == "none" || name == "null":
		return ""
	case !strings.HasPrefix(strings.TrimSpace(string(word(setting))), "{"):
		b.fail(setting.Pos, "use nixl, lmcache, kvbm, none, or vLLM's own JSON", "the connector %q is not supported", setting.Text)
	}
	return word(setting)
}

// vllmParts cuts a worker into processes. It also says whether each of them
// runs data-parallel ranks of its own.
func (b *builder) vllmParts(w worker) (parts []vllmPart, byRank bool) {
	sizes, lead := w.role.Parallelism(), hostAddress(w.nodes[0])
	if b.direct || sizes.Data == 0 {
		return spanningParts(w, max(sizes.Data, 1), func(*commandLine) {}), false
	}
	rpc := b.port("data-parallel RPC", dataParallelPort, 1, w.nodes[0])
	meet := func(c *commandLine) {
		c.drop("data-parallel-size-local", "data-parallel-start-rank", "data-parallel-hybrid-lb", "data-parallel-rank")
		c.place("--data-parallel-address", lead)
		c.place("--data-parallel-rpc-port", rpc.text())
	}
	replica := sizes.GPUs() / sizes.Data
	mode := b.dpLaunchMode(w, replica)
	if mode == perNode && replica > len(w.gpus) {
		return spanningParts(w, 1, meet), false
	}
	size := len(w.gpus)
	if mode == perGPU {
		size = 1
	}
	for _, node := range w.nodes {
		for from := 0; from < len(w.gpus); from += size {
			part := vllmPart{node: node, gpus: w.gpus[from : from+size], ranks: max(size/replica, 1)}
			part.firstRank = len(parts) * part.ranks
			part.place = func(c *commandLine) {
				if meet(c); mode == perGPU {
					c.place("--data-parallel-rank", number(part.firstRank))
					return
				}
				c.place("--data-parallel-size-local", number(part.ranks))
				c.place("--data-parallel-start-rank", number(part.firstRank))
				c.place("--data-parallel-hybrid-lb")
			}
			parts = append(parts, part)
		}
	}
	return parts, true
}

// spanningParts gives one process to each node, of which the first takes the requests.
func spanningParts(w worker, ranks int, more func(*commandLine)) (parts []vllmPart) {
	for rank, node := range w.nodes {
		parts = append(parts, vllmPart{node: node, gpus: w.gpus, headless: rank > 0, ranks: ranks, place: func(c *commandLine) {
			if more(c); len(w.nodes) > 1 {
				c.place("--master-addr", hostAddress(w.nodes[0]))
				placeRank(c, w, rank)
			}
		}})
	}
	return parts
}

func placeRank(c *commandLine, w worker, rank int) {
	c.place("--nnodes", number(len(w.nodes)))
	c.place("--node-rank", number(rank))
}

// dpLaunchMode picks the mode and checks that the worker suits it. replica counts one rank's GPUs.
func (b *builder) dpLaunchMode(w worker, replica int) string {
	role, local := w.role, len(w.gpus)
	mode := cmp.Or(b.options.DPLaunchMode, role.Engine.DPLaunchMode)
	if mode == "" {
		mode = perNode
		b.note("data-parallel ranks start per_node, the default since srt-slurm v1.0.68; older results may have used per_gpu (--dp-launch-mode)")
	}
	b.DPLaunchMode = mode
	switch at, needed := role.At("args"), role.Parallelism().GPUs(); {
	case needed != role.GPUs:
		b.fail(at, "", "the data, tensor and pipeline sizes of each %s worker give %d GPUs, and it has %d", role.Name, needed, role.GPUs)
	case mode == perGPU && !b.underDynamo():
		b.fail(role.Engine.At("dp_launch_mode"), "use per_node", "only Dynamo can route to per_gpu ranks")
	case mode == perGPU && replica > 1:
		b.lacks(at, "use per_node", "per_gpu gives each rank one GPU, and each %s rank needs %d", role.Name, replica)
	case mode == perNode && role.Args.Bool("headless"):
		b.fail(role.Args.Find("headless").Pos, "remove it", "with per_node, headless follows from the placement")
	case local%replica != 0 && replica%local != 0:
		b.fail(at, "", "ranks of %d GPUs do not divide among nodes of %d", replica, local)
	}
	return mode
}
