package deploy

// tokenSpeedRendezvous counts the ports that a worker's first node takes from
// its rendezvous port on, before one more for each attention rank.
const tokenSpeedRendezvous = 6

func addTokenSpeed(b *builder, w worker) {
	rendezvous := b.port("a worker's rendezvous", rendezvousPort, tokenSpeedRendezvous+w.role.GPUs, w.nodes[0])
	bootstrap := b.bootstrap(w)
	for rank, node := range w.nodes {
		p := b.workerProcess(w, rank, node, w.gpus)
		c := newCommandLine(w.role.Args, "python3", "-m", "dynamo.tokenspeed")
		c.drop("model-path")
		c.place("--model", modelPath)
		c.place("--served-model-name", Literal(b.ServedModel))
		c.place("--host", hostAddress(node)) // a prefill worker advertises it
		c.place("--port", b.servingPort(node).text())
		c.place("--dist-init-addr", b.address(rendezvous))
		placeRank(c, w, rank)
		placeDisaggregation(c, w, bootstrap)
		p.Argv = c.finish(flagStyle{sorted: true})
		var e *endpoint
		if rank == 0 {
			e = &endpoint{}
		}
		b.addWorkerProcess(w, p, e)
	}
}
