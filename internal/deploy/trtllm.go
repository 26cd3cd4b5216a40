package deploy

import (
	"fmt"

	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// addTRTLLM adds one MPI step with a task for each GPU. The role's settings go in a file.
func addTRTLLM(b *builder, w worker) {
	role, engine := w.role, w.role.Engine
	p := b.workerProcess(w, 0, w.nodes[0], w.gpus)
	p.Nodes, p.Tasks, p.MPI = w.nodes, role.GPUs, "pmix"
	p.Env["TRTLLM_EPLB_SHM_NAME"] = "moe_shared_" + jobID + Text(fmt.Sprintf("_%s%d", role.Name, w.index))
	config := logFolder + Text("/trtllm_config_"+role.Name+".yaml")
	if w.index == 0 {
		b.addYAML("trtllm_config_"+role.Name+".yaml", role.Args)
	}

	c := newCommandLine(nil, "trtllm-llmapi-launch")
	// Grace nodes also show GPU memory as NUMA nodes, which host allocations must keep off.
	bind := role.Name != recipe.Aggregated && (b.GPUType == "gb200" || b.GPUType == "gb300")
	if engine.NUMAMemoryBind != nil {
		bind = *engine.NUMAMemoryBind
	}
	if bind {
		c.argv = []Text{"numactl", "-m", "0,1", "trtllm-llmapi-launch"}
	}
	e := &endpoint{}
	if b.underDynamo() {
		c.argv = append(c.argv, "python3", "-m", "dynamo.trtllm", "--model-path", modelPath,
			"--served-model-name", Literal(b.ServedModel), "--extra-engine-args", config)
		b.joinDynamo(c, w)
		if engine.PublishEvents {
			c.place("--publish-events-and-metrics")
		} else if engine.PublishMetrics {
			c.place("--publish-metrics")
		}
	} else {
		e.port = b.servingPort(w.nodes[0])
		c.argv = append(c.argv, "trtllm-serve", modelPath, "--host", listenAddress, "--port", e.port.text(), "--config", config)
		for _, key := range []string{"tensor_parallel_size", "moe_expert_parallel_size", "pipeline_parallel_size"} {
			if size := role.Args.Find(recipe.FlagName(key)).Value; size != nil {
				c.place("--"+key, word(size))
			}
		}
		if engine.ServedModelName != "" {
			c.place("--served_model_name", Literal(engine.ServedModelName))
		}
	}
	p.Argv = c.argv
	b.addWorkerProcess(w, p, e)
}

func trtllmRouter(b *builder, p *Process, port PortID) *commandLine {
	settings := b.recipe.Frontend
	servers := func(role Role, router recipe.Args) *yamldoc.Node {
		urls := &yamldoc.Node{Kind: yamldoc.List}
		for _, e := range b.endpointsOf(role) {
			urls.Items = append(urls.Items, symbol(b.address(e.port)))
		}
		group := set(set(nil, "num_instances", symbolNumber(number(len(urls.Items)))), "urls", urls)
		if router != nil {
			group = set(group, "router", object(router))
		}
		return object(group)
	}
	config := set(set(settings.ServerConfig, "hostname", symbol(listenAddress)), "port", symbolNumber(port.text()))
	config = set(config, "context_servers", servers(Prefill, settings.ContextRouter))
	config = set(config, "generation_servers", servers(Decode, settings.GenerationRouter))
	p.MPI = "pmix"
	return newCommandLine(settings.Args, "trtllm-serve", "disaggregated", "--config", b.addYAML("ser.yaml", config))
}
