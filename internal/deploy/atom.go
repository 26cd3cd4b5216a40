package deploy

import (
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

func addAtom(b *builder, w worker) {
	if !b.oneNode(w) {
		return
	}
	node := w.nodes[0]
	p, e := b.workerProcess(w, 0, node, w.gpus), &endpoint{port: b.servingPort(node)}
	p.Env["ATOM_HOST_IP"] = hostAddress(node)
	c := newCommandLine(w.role.Args, "python3", "-m", "atom.entrypoints.openai_server")
	c.drop("tensor-parallel-size", "extra-kv-connectors")
	c.place("--model", modelPath)
	c.place("--host", listenAddress)
	c.place("--server-port", e.port.text())
	c.place("-tp", number(len(w.gpus)))
	switch connectors := b.atomConnectors(w); len(connectors) {
	case 0:
	case 1:
		c.place("--kv-transfer-config", toJSON(connectors[0]))
	default:
		all := set(set(nil, "kv_connector", symbol("multi")), "connectors", &yamldoc.Node{Kind: yamldoc.List, Items: connectors})
		c.place("--kv-transfer-config", toJSON(object(all)))
	}
	// ATOM's flags mix hyphens and underscores.
	p.Argv = c.finish(flagStyle{sorted: true, underscores: true})
	b.addWorkerProcess(w, p, e)
}

// atomConnectors gives Mooncake between prefill and decode, and then the role's own.
func (b *builder) atomConnectors(w worker) (connectors []*yamldoc.Node) {
	if part, split := map[string]Text{recipe.Prefill: "kv_producer", recipe.Decode: "kv_consumer"}[w.role.Name]; split {
		handshake := b.port("Mooncake's handshake", sideChannelPort+b.workerCount-1, 1, w.nodes[0])
		config := set(set(nil, "kv_role", symbol(part)), "kv_connector", symbol("mooncake"))
		config = set(set(config, "proxy_ip", symbol(hostAddress(w.nodes[0]))), "handshake_port", symbolNumber(handshake.text()))
		if protocol := w.role.Engine.MooncakeProtocol; protocol != "" {
			config = set(config, "protocol", symbol(Literal(protocol)))
		}
		connectors = append(connectors, object(config))
	}
	if extra := w.role.Args.Find("extra-kv-connectors").Value; extra != nil {
		connectors = append(connectors, extra.Items...)
	}
	return connectors
}

func atomRouter(b *builder, _ *Process, port PortID) *commandLine {
	c := b.staticRouter(port, "--pd-disaggregation", "atomesh", "launch")
	c.place("--backend", "atom")
	return c
}
