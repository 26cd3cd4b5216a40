package deploy

import "slices"

// staticRouter starts the command line that SGLang's router and those modelled
// on it share: every worker's address, and then the router's own.
func (b *builder) staticRouter(port PortID, splitFlag string, program ...Text) *commandLine {
	c := newCommandLine(b.recipe.Frontend.Args, program...)
	if urls := b.urls(Aggregated); urls != nil {
		c.place("--worker-urls", urls...)
	} else {
		c.place(splitFlag)
		for _, e := range b.endpoints {
			if c.place("--"+string(e.role), b.url(e)); e.handoff != nil {
				c.argv = append(c.argv, e.handoff.text())
			}
		}
	}
	c.place("--host", listenAddress)
	c.place("--port", port.text())
	return c
}

func sglangRouter(b *builder, p *Process, port PortID) *commandLine {
	if b.Nodes == 1 {
		// Unless told, it serves its metrics on every interface, at a port that another job's router may hold.
		const usual = 29000
		p.OnLoopback = []Text{"--prometheus-host", listenAddress, "--prometheus-port", b.port("the router's metrics", usual, 1, 0).text()}
	}
	return b.staticRouter(port, "--pd-disaggregation", "python", "-m", "sglang_router.launch_router")
}

func vllmRouter(b *builder, p *Process, port PortID) *commandLine {
	p.Setup = b.setup
	c := b.staticRouter(port, "--vllm-pd-disaggregation", "vllm-router")
	c.offer("--worker-startup-timeout-secs", number(int(b.Gate.Budget.Seconds())))
	const expansion = "intra-node-data-parallel-size"
	c.drop(expansion)
	// The router counts each address's ranks from 0, which is wrong for a worker's second address.
	if len(b.endpoints) > len(b.workers) {
		return c
	}
	ranks := b.endpoints[0].ranks
	if slices.ContainsFunc(b.endpoints, func(e endpoint) bool { return e.ranks != ranks }) {
		b.fail(b.recipe.Frontend.At("type"), "", "vllm-router needs the same data-parallel size in every role")
	}
	if ranks > 1 {
		c.place("--"+expansion, number(ranks))
		b.Gate.Prefill, b.Gate.Decode = ranks*len(b.endpointsOf(Prefill)), ranks*(len(b.endpoints)-len(b.endpointsOf(Prefill)))
	}
	return c
}
