package deploy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// addCommand adds any program that serves OpenAI's API. No shell reads its words.
func addCommand(b *builder, w worker) {
	engine := w.role.Engine
	if engine.Command == nil {
		b.fail(engine.Pos(), `add a line such as command: [my-server, --port, "{port}"]`, "the engine command needs a program")
		return
	}
	if !b.oneNode(w) {
		return
	}
	p, e := b.workerProcess(w, 0, w.nodes[0], w.gpus), &endpoint{port: b.servingPort(w.nodes[0])}
	p.Argv = newCommandLine(w.role.Args, literals(engine.Command)...).finish(flagStyle{underscores: true})
	p.Dir = catalogRoot

	var pairs []string
	for name, value := range map[string]Text{
		"{port}": e.port.text(), "{host}": listenAddress, "{model}": modelPath,
		"{name}": Literal(b.ServedModel), "{gpus}": number(len(w.gpus)),
	} {
		pairs = append(pairs, "{"+name+"}", name, name, string(value))
	}
	fill := strings.NewReplacer(pairs...)
	for i, word := range p.Argv {
		p.Argv[i] = Text(fill.Replace(string(word)))
	}
	for name, value := range p.Env {
		p.Env[name] = Text(fill.Replace(string(value)))
	}
	if all := join(slices.AppendSeq(slices.Clone(p.Argv), maps.Values(p.Env)), " "); !strings.Contains(string(all), string(e.port.text())) {
		b.fail(engine.At("command"), `put "{port}" in the command, the role's args or its env`, "the program is not told its port")
	}
	b.Gate.Path = "/" + strings.TrimPrefix(cmp.Or(engine.HealthPath, "/v1/models"), "/")
	b.addWorkerProcess(w, p, e)
}
