package deploy

func addLlamaCpp(b *builder, w worker) {
	if !b.oneNode(w) {
		return
	}
	p, e := b.workerProcess(w, 0, w.nodes[0], w.gpus), &endpoint{port: b.servingPort(w.nodes[0])}
	c := newCommandLine(w.role.Args, "llama-server")
	if program := w.role.Engine.Command; program != nil {
		c.argv = literals(program)
	}
	if w.role.Engine.Command != nil || b.Model.Source == FromPath {
		p.Dir = catalogRoot // so that every relative path means the same
	}
	c.drop("m", "model", "hf", "hf-repo", "a", "served-model-name")
	if b.Model.Source == FromHub {
		c.place("--hf-repo", Literal(b.Model.Ref))
	} else {
		c.place("--model", modelPath)
	}
	c.place("--alias", Literal(b.ServedModel))
	c.place("--host", listenAddress)
	c.place("--port", e.port.text())
	c.offer("--metrics")
	p.Argv = c.finish(flagStyle{sorted: true})
	b.addWorkerProcess(w, p, e)
}
