package deploy

import "infersweep/internal/recipe"

// addSim adds one process, however many nodes the worker would fill.
func addSim(b *builder, w worker) {
	p, e := b.workerProcess(w, 0, w.nodes[0], w.gpus), &endpoint{port: b.servingPort(w.nodes[0])}
	p.MaskGPUs = false
	c := b.simProgram(w.role.Args, e.port)
	if w.role.Name != recipe.Aggregated {
		c.place("--role", Text(w.role.Name))
	}
	p.Argv = c.finish(flagStyle{sorted: true})
	b.addWorkerProcess(w, p, e)
}

func (b *builder) simProgram(args recipe.Args, port PortID) *commandLine {
	c := newCommandLine(args, ownPath, "sim")
	c.drop("served-model-name", "role")
	c.place("--addr", listenAddress+":"+port.text())
	c.place("--model", Literal(b.ServedModel))
	return c
}

func simRouter(b *builder, _ *Process, port PortID) *commandLine {
	c := b.simProgram(b.recipe.Frontend.Args, port)
	c.place("--role", "router")
	for _, role := range []Role{Prefill, Decode, Aggregated} {
		flag := "--" + string(role)
		if role == Aggregated {
			flag = "--worker"
		}
		if urls := b.urls(role); urls != nil {
			c.place(flag, urls...)
		}
	}
	return c
}
