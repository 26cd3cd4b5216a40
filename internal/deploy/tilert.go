package deploy

import "infersweep/internal/recipe"

// addTileRT adds a decode worker. TileRT has no other kind: vLLM does its prefill.
func addTileRT(b *builder, w worker) {
	if w.role.Name != recipe.Decode {
		b.fail(w.role.At("engine"), "give the prefill role `engine: vllm`", "tilert can only decode")
		return
	}
	if !b.oneNode(w) {
		return
	}
	node := w.nodes[0]
	p := b.workerProcess(w, 0, node, w.gpus)
	e := &endpoint{port: b.servingPort(node), handoff: new(b.port("TileRT's control", sideChannelPort+b.workerCount-1, 1, node))}
	c := newCommandLine(w.role.Args, "python", "-m", "tilert.pd_vllm.decode_server")
	c.place("--engine", "tilert")
	c.place("--http-port", e.port.text())
	c.place("--ctrl-port", e.handoff.text())
	p.Argv = c.finish(flagStyle{repeats: true})
	b.addWorkerProcess(w, p, e)
}

func tilertRouter(b *builder, p *Process, port PortID) *commandLine {
	var prefills, decodes []Text
	for _, e := range b.endpointsOf(Prefill) {
		prefills = append(prefills, b.url(e))
	}
	for _, e := range b.endpointsOf(Decode) {
		if e.handoff != nil {
			decodes = append(decodes, b.address(*e.handoff)+":"+e.port.text())
		}
	}
	if len(decodes) == 0 {
		b.fail(b.recipe.Frontend.At("type"), "", "tilert-router needs vLLM prefill workers and TileRT decode workers")
	}
	args := b.recipe.Frontend.Args
	if args.Bool("rust-front") {
		b.fail(args.Find("rust-front").Pos, "remove it", "rust-front is not supported")
	}
	p.Setup = b.setup
	p.Env["TILERT_ROUTER_P_URLS"] = join(prefills, ",")
	c := newCommandLine(args, "python", "-m", "tilert.pd_vllm.pd_router")
	c.place("--vllm-url", join(prefills, ","))
	c.place("--decode", decodes...)
	c.place("--host", listenAddress)
	c.place("--port", port.text())
	return c
}
