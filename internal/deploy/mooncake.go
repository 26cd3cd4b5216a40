package deploy

import (
	"infersweep/internal/recipe"
)

// mooncakeStore is what workers must know to use the Mooncake master.
type mooncakeStore struct {
	master, metadata Text
	config           Text // the path of the file that vLLM reads
	env              recipe.Env
}

func mooncake(b *builder, s recipe.Service, p *Process) {
	var ports [3]PortID
	for i, purpose := range []string{"Mooncake's RPC", "Mooncake's metadata", "Mooncake's metrics"} {
		ports[i] = b.port(purpose, mooncakePort+i, 1, b.infra)
		p.Probes = append(p.Probes, Probe{Port: ports[i], Budget: serviceBudget})
	}
	rpc, metadata, metrics := ports[0], ports[1], ports[2]
	p.Stage = StageServices
	p.Argv = serviceArgv(s, "mooncake_master", "--port="+rpc.text(),
		"--enable_http_metadata_server=true", "--http_metadata_server_port="+metadata.text(),
		"--eviction_high_watermark_ratio=0.9", "--default_kv_lease_ttl=10000", "--rpc_thread_num=16",
		"--enable_metric_reporting=true", "--metrics_port="+metrics.text())
	b.store = &mooncakeStore{master: b.address(rpc), metadata: "http://" + b.address(metadata) + "/metadata", env: s.WorkerEnv}
	if b.Engine == recipe.VLLM {
		config := set(s.Options.StoreConfig, "master_server_address", symbol(b.store.master))
		b.store.config = b.addFile("mooncake_store_config.json", toJSON(object(config))+"\n")
	}
}

// connect gives a worker the store's variables, if there is a store.
func (s *mooncakeStore) connect(p Process) {
	if s == nil {
		return
	}
	p.Env["MOONCAKE_LOCAL_HOSTNAME"] = hostAddress(p.Nodes[0])
	for _, item := range s.env {
		p.Env[item.Key] = Literal(string(item.Value))
	}
	p.Env["MOONCAKE_MASTER"], p.Env["MOONCAKE_TE_META_DATA_SERVER"] = s.master, s.metadata
	if s.config != "" {
		p.Env["MOONCAKE_CONFIG_PATH"] = s.config
	}
}
