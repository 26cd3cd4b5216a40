package deploy

import (
	"cmp"

	"infersweep/internal/recipe"
)

// sglangRendezvous counts the ports that SGLang derives from its rendezvous
// port when attention is data-parallel, that one included.
const sglangRendezvous = 8

func addSGLang(b *builder, w worker) {
	e := &endpoint{port: b.servingPort(w.nodes[0]), grpc: w.role.Args.Bool("grpc-mode"), handoff: b.bootstrap(w)}
	var rendezvous PortID
	if len(w.nodes) > 1 {
		rendezvous = b.port("a worker's rendezvous", rendezvousPort, sglangRendezvous, w.nodes[0])
	}
	for rank, node := range w.nodes {
		p := b.workerProcess(w, rank, node, w.gpus)
		c := newCommandLine(w.role.Args, "python3", "-m", "sglang.launch_server")
		c.drop("model")
		c.place("--model-path", modelPath)
		c.place("--served-model-name", Literal(b.ServedModel))
		c.place("--host", listenAddress)
		var own *endpoint
		if rank == 0 {
			own = new(*e)
			c.place("--port", e.port.text())
		} else {
			c.place("--port", "0")
		}
		c.place("--nccl-port", b.port("NCCL", ncclPort+b.workerCount-1, 1, node).text())
		placeDisaggregation(c, w, e.handoff)
		if len(w.nodes) > 1 {
			c.place("--dist-init-addr", b.address(rendezvous))
			placeRank(c, w, rank)
		}
		kvEvents(c, w.role, func() PortID {
			return b.port("KV cache events", kvEventsPort+b.workerCount-1, max(w.role.Parallelism().Data, 1), node)
		})
		if b.underDynamo() {
			c.argv[2] = "dynamo.sglang"
			b.joinDynamo(c, w)
		}
		p.Argv = c.finish(flagStyle{sorted: true})
		b.addWorkerProcess(w, p, own)
	}
}

// bootstrap is the port at which decode workers find a prefill worker; nil for other roles.
func (b *builder) bootstrap(w worker) *PortID {
	if w.role.Name != recipe.Prefill {
		return nil
	}
	return new(b.port("a prefill worker's bootstrap", cmp.Or(max(w.role.Args.Int("disaggregation-bootstrap-port"), 0), bootstrapPort), 1, w.nodes[0]))
}

func placeDisaggregation(c *commandLine, w worker, bootstrap *PortID) {
	if w.role.Name != recipe.Aggregated {
		c.offer("--disaggregation-mode", Text(w.role.Name))
	}
	if bootstrap != nil {
		c.place("--disaggregation-bootstrap-port", bootstrap.text())
	}
}
