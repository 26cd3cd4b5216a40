package deploy

import (
	"cmp"
	"maps"

	"infersweep/internal/recipe"
)

const (
	dynamo        = "dynamo"
	dynamoRelease = "0.8.0" // what a recipe that names no build gets
)

func (b *builder) underDynamo() bool { return b.Frontend == dynamo }

func (b *builder) requestPlane() Text { return Text(cmp.Or(b.recipe.Dynamo.RequestPlane, "tcp")) }

// dynamoEnv is what every part of Dynamo needs.
func (b *builder) dynamoEnv() map[string]Text {
	env := map[string]Text{"DYN_REQUEST_PLANE": b.requestPlane(), "DYN_SKIP_SGLANG_LOG_FORMATTING": "1"}
	if plane := b.recipe.Dynamo.EventPlane; plane != "" {
		env["DYN_EVENT_PLANE"] = Text(plane)
	}
	if b.Nodes == 1 {
		// Unless told, Dynamo binds the node's outer address. Its v1.2 takes the
		// second for an interface's name, and given an address serves no model.
		env["DYN_TCP_RPC_HOST"], env["DYN_TCP_RESPONSE_STREAM_HOST"] = hostAddress(0), "lo"
	}
	return env
}

func (b *builder) dynamoWorkerEnv(w worker) map[string]Text {
	env := b.dynamoEnv()
	env["HEAD_NODE_IP"], env["DYN_SYSTEM_HOST"] = hostAddress(b.head), listenAddress
	// That one module logs a line for each request.
	env["DYN_LOG"] = "info,dynamo_runtime::pipeline::network::ingress::push_handler=warn"
	if w.role.Engine.Type == recipe.TRTLLM {
		delete(env, "DYN_REQUEST_PLANE")
	}
	return env
}

// joinDynamo adds the flags that Dynamo's wrappers of the engines share.
func (b *builder) joinDynamo(c *commandLine, w worker) {
	if w.role.Engine.Type != recipe.SGLang {
		placeDisaggregation(c, w, nil)
	}
	c.offer("--request-plane", b.requestPlane())
}

// dynamoInstall is the build to install, or nil if the image is to be used as it is.
func (b *builder) dynamoInstall() *Install {
	settings := b.recipe.Dynamo
	if !b.underDynamo() || settings.Install != nil && !*settings.Install {
		return nil
	}
	from := settings.From
	commit := string(cmp.Or(from.SHA, from.Rev))
	switch {
	case commit != "" && from.Wheel+from.PyPI != "" || from.Wheel != "" && from.PyPI != "":
		b.fail(b.recipe.At("dynamo"), "keep one", "the recipe names two builds of Dynamo")
	case commit != "":
		return &Install{Commit: commit, Git: cmp.Or(from.Git, dynamoRepository)}
	case from.Git != "":
		b.fail(b.recipe.At("dynamo", "source"), "add rev", "a git source of Dynamo needs a revision")
	case from.Wheel != "":
		return &Install{Wheel: string(from.Wheel)}
	}
	return &Install{Version: cmp.Or(string(from.PyPI), dynamoRelease)}
}

func dynamoFrontend(b *builder, p *Process, port PortID) *commandLine {
	p.MPI, p.Setup = "pmix", b.setup
	maps.Copy(p.Env, b.discovery)
	maps.Copy(p.Env, b.dynamoEnv())
	p.Env["DYN_HTTP_HOST"] = listenAddress
	c := newCommandLine(b.recipe.Frontend.Args, "python3", "-m", "dynamo.frontend", "--http-port="+port.text())
	c.drop("http-port")
	if policy := b.recipe.Frontend.WorkerSelection; policy != nil {
		c.place("--router-policy-config", b.addYAML("router_policy.yaml", set(nil, "worker_selection", object(policy))))
	}
	return c
}
