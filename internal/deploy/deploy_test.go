package deploy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/recipe"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func sample(t *testing.T, d *Deployment) *Bound {
	t.Helper()
	bound, err := d.Sample("")
	must(t, err)
	return bound
}

func files(namesAndTexts ...string) fstest.MapFS {
	tree := fstest.MapFS{}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		tree[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return tree
}

// try renders a schema 2 recipe, given as the inside of a flow map, for the model acme/lynx.
func try(t *testing.T, tree fstest.MapFS, text string, options Options) (*Deployment, error) {
	t.Helper()
	file, findings := recipe.Parse("r.yaml", []byte("{schema: 2, model: {path: 'hf:acme/lynx'}, "+text+"}"))
	must(t, findings.Err())
	variants, _ := file.Select("")
	return FromVariant(tree, variants[0], options)
}

func render(t *testing.T, text string) *Deployment {
	t.Helper()
	d, err := try(t, nil, text, Options{})
	must(t, err)
	checkSound(t, d)
	return d
}

// describe gives a line for each process: name, nodes, GPUs, command and variables; then files and gate.
func describe(t *testing.T, d *Deployment) string {
	t.Helper()
	bound := sample(t, d)
	var out strings.Builder
	for _, c := range bound.Commands {
		fmt.Fprintf(&out, "%s %v %v: %s ;", c.Name, c.Nodes, c.GPUs, strings.Join(c.Argv, " "))
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			fmt.Fprintf(&out, " %s=%s", name, c.Env[name])
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "%v\ngate %s %s %d %d client %d", bound.Files, bound.BaseURL, d.Gate.Rule, d.Gate.Prefill, d.Gate.Decode, d.ClientNode)
	return out.String()
}

// expect wants each part in got, or not there if it starts with "!".
func expect(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(fmt.Sprint(got), text) == unwanted {
			t.Errorf("want %s in:\n%v", part, got)
		}
	}
}

const (
	nodesOf4 = "resources: {gpus_per_node: 4}, "
	split    = nodesOf4 + "roles: {prefill: {gpus: 4}, decode: {gpus: 4}}, "
	noNginx  = "enable_multiple_frontends: false"
)

func TestEnginesAndFrontends(t *testing.T) {
	for name, c := range map[string][]string{
		"vllm alone": {"engine: vllm, roles: {agg: {args: {tensor_parallel_size: 2, host: 0.0.0.0, port: 1, share: 0.90, off: false, none: null, sizes: [1, 2], json: {a: [1.0e-5]}}}}",
			`agg-0 [0] [0 1]: vllm serve acme/lynx --host 127.0.0.1 --port 8000 --served-model-name lynx --device-ids 0,1 --json {"a":[1e-05]} --share 0.9 --sizes 1 2 --tensor-parallel-size 2 ;`,
			"gate http://127.0.0.1:8000 models", "!etcd", "!0.0.0.0"},
		"vllm over two nodes": {nodesOf4 + "engine: vllm, roles: {agg: {args: {tensor-parallel-size: 8, api-server-count: 2}}}",
			"--host 0.0.0.0 --port 8000", "--node-rank 0 --device-ids 0,1,2,3 --api-server-count 2",
			"--master-addr <node0> --nnodes 2 --node-rank 1 --device-ids 0,1,2,3 --headless --tensor-parallel-size 8 ;", "!VLLM_PORT"},
		"vllm ranks by node": {nodesOf4 + "engine: vllm, frontend: {" + noNginx + "}, roles: {prefill: {gpus: 2, kv_events: true}, decode: {args: {data-parallel-size: 4, tensor-parallel-size: 2, connector: none}}}",
			`--disaggregation-mode prefill --request-plane tcp --served-model-name lynx --kv-transfer-config {"kv_connector":"NixlConnector"`, `"endpoint":"tcp://*:5200"`,
			"--data-parallel-address <node1> --data-parallel-rpc-port 8400 --data-parallel-size-local 2 --data-parallel-start-rank 2 --data-parallel-hybrid-lb",
			"ETCD_ENDPOINTS=http://<node0>:2379", "!nats", "instances 1 2"},
		"vllm ranks by GPU": {"engine: {type: vllm, dp_launch_mode: per_gpu, set_cuda_visible_devices: true}, dynamo: {request_plane: nats}, roles: {agg: {args: {data-parallel-size: 2}}}",
			"agg-0-1 [0] [1]:", "--data-parallel-rank 1", "CUDA_VISIBLE_DEVICES=1", "!--device-ids", "NATS_SERVER=nats://127.0.0.1:4222", "instances 0 2", "!0.0.0.0"},
		"vllm ranks over nodes": {nodesOf4 + "engine: vllm, frontend: {type: dynamo}, roles: {agg: {args: {data-parallel-size: 2, tensor-parallel-size: 8}}}",
			"--data-parallel-rpc-port 8400 --master-addr <node0> --nnodes 4 --node-rank 3 --device-ids 0,1,2,3 --headless", "!hybrid", "instances 0 1"},
		"vllm router": {nodesOf4 + "engine: vllm, frontend: {type: vllm-router, " + noNginx + "}, health_check: {max_attempts: 3}, roles: {prefill: &r {args: {data-parallel-size: 4}}, decode: *r}",
			"vllm-router --vllm-pd-disaggregation --prefill http://<node0>:6100 5400 --decode http://<node1>:6100 --host 0.0.0.0 --port 8000 --worker-startup-timeout-secs 30 --intra-node-data-parallel-size 4",
			"VLLM_NIXL_SIDE_CHANNEL_PORT=5400", "workers 4 4"},
		"sglang alone": {nodesOf4 + "engine: sglang, frontend: {type: sglang}, roles: {agg: {gpus: 2}}",
			"python3 -m sglang.launch_server --model-path acme/lynx --served-model-name lynx --host 127.0.0.1 --port 8000 --nccl-port 17500 ; CUDA_VISIBLE_DEVICES=0,1", "!frontend"},
		"sglang router": {nodesOf4 + "engine: sglang, frontend: {type: sglang-router, args: {policy: random}}, roles: {prefill: {workers: 2, gpus: 2, args: {disaggregation-bootstrap-port: 9000}}, decode: {gpus: 8}}",
			"--disaggregation-bootstrap-port 9001", "--dist-init-addr <node1>:8300 --nnodes 2 --node-rank 1", "workers 2 1",
			"--pd-disaggregation --prefill http://<node0>:6100 9000 --prefill http://<node0>:6132 9001 --decode http://<node1>:6100 --host 0.0.0.0 --port 8180 --policy random"},
		"trtllm under Dynamo": {"resources: {gpu_type: gb200, gpus_per_node: 4}, engine: trtllm, benchmark: {placement: {node: last_decode}}, roles: {prefill: {gpus: 4}, decode: {gpus: 8, args: {kv: {dtype: 'on', share: 0.80}}}}",
			"decode-0 [1 2] [0 1 2 3]: numactl -m 0,1 trtllm-llmapi-launch python3 -m dynamo.trtllm", "--extra-engine-args /logs/trtllm_config_decode.yaml",
			"kv:\n  dtype: \"on\"\n  share: 0.80\n", "moe_shared_<job>_decode0", "server <node1>:8180 max_fails=0;\n    server <node2>:8180", "client 1"},
		"trtllm router": {split + "engine: trtllm, frontend: {type: trtllm_serve, placement: {node: first_decode}}",
			"trtllm-serve acme/lynx --host 0.0.0.0 --port 6100", "frontend-0 [1] []: trtllm-serve disaggregated --config /logs/ser.yaml",
			"port: 8000\ncontext_servers:\n  num_instances: 1\n  urls: [\"<node0>:6100\"]", "http://<node1>:8000 health"},
		"atom": {split + "engine: {type: atom, mooncake_protocol: tcp}, frontend: {" + noNginx + "}",
			`--server-port 6100 -tp 4 --kv-transfer-config {"kv_role":"kv_consumer","kv_connector":"mooncake","proxy_ip":"<node1>","handshake_port":5401,"protocol":"tcp"}`,
			"atomesh launch --pd-disaggregation --prefill http://<node0>:6100 --decode http://<node1>:6100 --host 0.0.0.0 --port 8000 --backend atom"},
		"tilert": {nodesOf4 + "roles: {prefill: {engine: vllm, gpus: 4}, decode: {engine: tilert, gpus: 4, args: {with_mtp: true}}}",
			"decode_server --engine tilert --http-port 6100 --ctrl-port 5401 --with-mtp", "pd_router --vllm-url http://<node0>:6100 --decode <node1>:5401:6100"},
		"tokenspeed": {split + "engine: tokenspeed",
			"dynamo.tokenspeed --model acme/lynx --served-model-name lynx --host <node0> --port 6100 --dist-init-addr <node0>:8300 --nnodes 1 --node-rank 0 --disaggregation-mode prefill --disaggregation-bootstrap-port 7200"},
		"llama.cpp": {"engine: llama.cpp, roles: {agg: {args: {-ngl: 99, ctx_size: 64, -m: other}}}",
			"llama-server --hf-repo acme/lynx --alias acme/lynx --host 127.0.0.1 --port 8000 --metrics -ngl 99 --ctx-size 64 ; CUDA_VISIBLE_DEVICES=0"},
		"command": {"engine: {type: command, command: [serve, '{host}:{port}', '{{port}} <port 0> {x}']}, roles: {agg: {args: {the_model: '{model}'}, env: {N: '{gpus}'}}}",
			"serve 127.0.0.1:8000 {port} <port 0> {x} --the_model acme/lynx ;", "N=1"},
		"sim workers": {"engine: sim, roles: {agg: {workers: 2, args: {chip: aurora}}}",
			"agg-1 [0] [1]: infersweep sim --addr 127.0.0.1:6132 --model acme/lynx --chip aurora ;\n",
			"--role router --worker http://127.0.0.1:6100 http://127.0.0.1:6132", "workers 0 2"},
		"sim split": {split + "engine: sim, frontend: {nginx_session_affinity: true, placement: {node: dedicated}}, services: [{name: e, type: etcd}]",
			"etcd [0]", "prefill-0 [1]", "--role router --prefill http://<node1>:6100 --decode http://<node2>:6100", "frontend-1 [2]", "nginx [0]", "map $http_x_dynamo_session_id"},
		"services": {split + `engine: vllm, environment: {CACHE: '/c/{job_id}/{node}/{node_id}/{other}'}, services: [
			{name: m, type: mooncake-master, args: [--rpc_thread_num=2], options: {store_config: {protocol: tcp}}},
			{name: side, command: [car], placement: {node: workers}, start: before_workers, readiness: {port: 8700}}]`,
			"--port=8701 --enable_http_metadata_server=true --http_metadata_server_port=8702", "--metrics_port=8703 --rpc_thread_num=2", "!rpc_thread_num=16",
			`{"protocol":"tcp","master_server_address":"<node0>:8701"}`, "MOONCAKE_MASTER=<node0>:8701", "service-side-1 [1] []: car ; ETCD_ENDPOINTS", "CACHE=/c/<job>/<node1>/1/{other}"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, describe(t, render(t, c[0])), c[1:]...) })
	}
}

func TestWorkersShareNodesOnlyAsAsked(t *testing.T) {
	const roles = "roles: {prefill: {nodes: 1, gpus: 1}, decode: {nodes: 2, workers: 2, gpus: 1}}, "
	for text, want := range map[string]string{
		nodesOf4 + roles + "engine: sim":                                                                                      "3 [0][0] [1][0] [1][1]",
		"resources: {gpus_per_node: 4, spread_workers: true}, " + roles + "engine: sim":                                       "3 [0][0] [1][0] [2][0]",
		nodesOf4 + roles + "engine: {type: vllm, allow_prefill_decode_colocation: true}":                                      "1 [0][0] [0][1] [0][2]",
		nodesOf4 + roles + "engine: sim, benchmark: {placement: {node: dedicated}}":                                           "4 [0][0] [1][0] [1][1]",
		"engine: sim, roles: {prefill: {gpus: 2}, decode: {nodes: colocate, gpus: 4}}":                                        "1 [0][0 1] [0][2 3 4 5]",
		nodesOf4 + "engine: sim, roles: {agg: {nodes: 1, workers: 2, gpus: 2, gpu_indices: [[0, 2], [1, 3]]}}":                "1 [0][0 2] [0][1 3]",
		nodesOf4 + "engine: sim, roles: {agg: {workers: 2, gpus: 3}}, services: [{type: nats, placement: {node: dedicated}}]": "3 [1][0 1 2] [2][0 1 2]",
	} {
		d := render(t, text)
		got := []string{fmt.Sprint(d.Nodes)}
		for _, p := range d.Processes {
			if p.Role.IsWorker() {
				got = append(got, fmt.Sprintf("%v%v", p.Nodes, p.GPUs))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngives %s, want %s", text, got, want)
		}
	}
}

func TestWhatCannotRunIsRefused(t *testing.T) {
	const lone = "roles: {agg: {}}, "
	for text, want := range map[string]string{
		nodesOf4 + "engine: sim, roles: {agg: {nodes: 1, workers: 2, gpus: 3}}":                           "agg worker 2 of 2, with 3 GPUs, does not fit",
		nodesOf4 + "engine: sim, roles: {agg: {nodes: 1, workers: 5}}":                                    "less than one GPU",
		nodesOf4 + "engine: sim, roles: {agg: {gpus: 6}}":                                                 "whole nodes of 4",
		nodesOf4 + "engine: sim, roles: {agg: {workers: 2, gpus: 1, gpu_indices: [[1], [1]]}}":            "share GPU 1",
		nodesOf4 + "engine: llama.cpp, roles: {agg: {gpus: 8}}":                                           "must fit one node",
		"engine: sim, roles: {agg: {workers: 4096, gpus: 4096}}":                                          "the limit is 4096",
		"engine: vllm, roles: {agg: {gpus: 2, args: {tensor-parallel-size: 4}}}":                          "needs 4 GPUs, and it has 2",
		"engine: vllm, roles: {agg: {workers: 2, gpus: 4, args: {data-parallel-size: 2}}}":                "give 2 GPUs, and it has 4",
		"engine: {type: vllm, dp_launch_mode: per_gpu}, roles: {agg: {workers: 2, args: {dp: 2, tp: 2}}}": "each agg rank needs 2",
		split + "engine: {type: vllm, connector: moriio}":                                                 `"moriio" is not supported`,
		split + "engine: vllm, frontend: {type: vllm}":                                                    "cannot serve these 2 workers",
		split + "engine: sim, frontend: {nginx_keepalive_timeout: '1; root /'}":                           "only letters",
		split + "engine: tilert":                                                           "can only decode",
		lone + "engine: sglang, frontend: {type: vllm}":                                    "cannot serve the engine sglang",
		lone + "engine: {type: command, command: [serve]}":                                 "not told its port",
		lone + "engine: sim, setup_script: gone.sh":                                        "gone.sh is not found",
		lone + "engine: sim, setup_script: ../x.sh":                                        "below a configs folder",
		lone + "engine: sim, profiling: {type: nsys}":                                      "not supported",
		lone + `engine: sim, environment: {A: "a\0b"}`:                                     "NUL",
		lone + "engine: sim, benchmark: {placement: {node: last_decode}}":                  "no decode workers",
		lone + "engine: sim, benchmark: {random_range_ratio: .nan}":                        "from 0 to 1",
		lone + "engine: sim, services: [{name: ../x, command: [a]}]":                       "needs a name",
		lone + "engine: sim, services: [{name: x, command: [a]}, {name: x, command: [b]}]": "two processes are named",
		lone + "engine: vllm, dynamo: {source: {pypi: '1.0', rev: abc}}":                   "two builds",
	} {
		_, err := try(t, nil, text, Options{})
		expect(t, err, "r.yaml:1: error: ", want)
	}
}

func TestOptionsOverrideHowVLLMStarts(t *testing.T) {
	const text = nodesOf4 + "engine: vllm, frontend: {type: dynamo}, roles: {agg: {args: {data-parallel-size: 2}}}"
	byNode := render(t, text)
	expect(t, byNode.Notes, "per_node")
	byGPU, err := try(t, nil, text, Options{DPLaunchMode: perGPU, SetVisibleDevices: new(true)})
	must(t, err)
	expect(t, describe(t, byGPU), "--data-parallel-rank 1", "CUDA_VISIBLE_DEVICES=1", "!--device-ids")
	if byNode.DPLaunchMode != perNode || byGPU.DPLaunchMode != perGPU || byNode.Identity() == byGPU.Identity() {
		t.Error("the mode must be recorded, and part of the identity")
	}
}

func TestIdentityCoversOnlyWhatRuns(t *testing.T) {
	identity := func(helper, text string) string {
		tree := files("configs/patches/a.sh", "python3 /configs/b.py", "configs/b.py", helper)
		d, err := try(t, tree, "engine: sglang, setup_script: a.sh, "+text, Options{})
		must(t, err)
		return d.Identity()
	}
	const role = "roles: {agg: {args: {a: 1, b: 0.5}}}"
	for text, same := range map[string]bool{
		"roles: {agg: {args: {b: 0.50, a: 1}}}, name: other":                       true,
		role + ", benchmark: {type: custom, command: x, isl: 8, env: {CONC: '4'}}": true,
		role + ", slurm: {time_limit: '1:00'}, health_check: {max_attempts: 1}":    true,
		role + ", environment: {HF_TOKEN: abc}, sbatch_directives: {comment: x}":   true,
		role + ", environment: {BYTES_PER_TOKEN: '2'}":                             false,
		"roles: {agg: {args: {a: 2, b: 0.5}}}":                                     false,
		"roles: {agg: {gpus: 2, args: {a: 1, b: 0.5}}}":                            false,
	} {
		if (identity("1", text) == identity("1", role)) != same {
			t.Errorf("%s: want same identity %v", text, same)
		}
	}
	if identity("1", role) == identity("2", role) {
		t.Error("a script that the setup script names is part of the identity")
	}
}
