package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

func TestBindUsesTheSitesHostsPortsAndGPUs(t *testing.T) {
	d := render(t, nodesOf4+"engine: sglang, frontend: {type: sglang-router, "+noNginx+"}, roles: {agg: {nodes: 2, workers: 3, gpus: 2}}")
	site := Site{Model: "/weights", GPUVariable: "ROCR_VISIBLE_DEVICES",
		Nodes: []Node{{Address: "a.test", GPUs: []string{"4", "5", "6", "7"}}, {Address: "b.test"}}}
	for i := range d.Ports {
		site.Ports = append(site.Ports, 30000+i)
	}
	bound, err := d.Bind(site)
	must(t, err)
	expect(t, bound.Commands[1].Argv, "--model-path /weights", "--host 0.0.0.0 --port 30002")
	expect(t, bound.Commands[1].Env, "ROCR_VISIBLE_DEVICES:6,7", "!CUDA")
	expect(t, bound.Commands[3].Argv, "http://a.test:30000 http://a.test:30002 http://b.test:30004 --host 0.0.0.0 --port 30006")
	expect(t, bound.BaseURL, "http://a.test:30006")

	site.Nodes[0].GPUs = []string{"4", "5"}
	_, err = d.Bind(site)
	expect(t, err, "needs 4 GPUs")
	_, err = d.Bind(Site{})
	expect(t, err, "needs 2 nodes")
	_, err = render(t, "engine: sim, roles: {agg: {}}").Bind(Site{})
	expect(t, err, "no value for <self>")
}

func TestOneNodeStaysOnLoopback(t *testing.T) {
	bound, err := render(t, "engine: vllm, roles: {agg: {}}").Bind(Site{Nodes: []Node{{Address: "a.test", GPUs: []string{"2", "3"}}}})
	must(t, err)
	// vLLM counts --device-ids within the mask.
	expect(t, []any{bound.BaseURL, bound.Commands[0].Argv, bound.Commands[0].Env},
		"http://127.0.0.1:8000", "--host 127.0.0.1", "--device-ids 0", "CUDA_VISIBLE_DEVICES:2,3", "!a.test")
}

const awkward = "a b,'c' \"d\" $(echo e) `f` $HOME \\n <port 0> << <model>\n# ;*"

func TestValuesReachTheProcessAsWritten(t *testing.T) {
	testenv.Program(t, "bash")
	configs := filepath.Join(t.TempDir(), "it's here")
	must(t, os.Mkdir(configs, 0o755))
	must(t, os.WriteFile(filepath.Join(configs, "a b.sh"), []byte("printf 'set up|'"), 0o644))
	value := strconv.Quote(awkward)
	text := `name: "x\necho oops", engine: {type: command, command: [sh, -c, 'printf "%s|" "$V" "$@"', '{port}']}, ` +
		"roles: {agg: {args: {flag: " + value + "}, env: {V: " + value + "}}}"
	want := awkward + "|--flag|" + awkward + "|"

	d, err := try(t, files("configs/a b.sh", ""), text+", setup_script: a b.sh", Options{})
	must(t, err)
	bound, err := d.Bind(Site{Root: ".", Configs: configs})
	must(t, err)
	if got, err := run(bound.Commands[0]); got != "set up|"+want || err != nil {
		t.Errorf("started behind a setup script: %q, %v", got, err)
	}
	must(t, os.WriteFile(filepath.Join(configs, "a b.sh"), []byte("exit 7"), 0o644))
	if got, err := run(bound.Commands[0]); got != "" || err == nil {
		t.Errorf("a failed setup must stop the process: %q, %v", got, err)
	}

	listing, err := render(t, text).Listing(nil)
	must(t, err)
	if got, err := run(Command{Argv: []string{"bash", "-c", listing}}); got != want || err != nil {
		t.Errorf("pasted into a shell: %q, %v", got, err)
	}
}

func run(c Command) (string, error) {
	words := c.Exec()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = os.Environ()
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestSecretsAreNotShown(t *testing.T) {
	d := render(t, "engine: sim, roles: {agg: {env: {HF_TOKEN: hush}}}")
	expect(t, describe(t, d), "HF_TOKEN=<secret>", "!hush")
	bound, err := d.Bind(Site{Self: "x"})
	must(t, err)
	expect(t, bound.Commands[0].Env, "HF_TOKEN:hush")
}

// The programs that an installation calls are stand-ins here, which only log their arguments.
func TestDynamoIsInstalledOncePerEnvironmentAndBuiltOncePerCommit(t *testing.T) {
	testenv.Program(t, "flock")
	bin, configs := t.TempDir(), t.TempDir()
	for _, name := range []string{"python3", "apt-get", "cargo", "git"} {
		stub := "#!/bin/sh\nif [ \"$1\" = -c ]; then echo \"$PREFIX\"; else echo " + name + " \"$@\"; fi\n"
		must(t, os.WriteFile(filepath.Join(bin, name), []byte(stub), 0o755))
	}
	install := func(prefix string, build Install) string {
		out, err := run(Command{Argv: []string{"true"}, Prelude: Setup{Dynamo: &build}.prelude(Site{Configs: configs}),
			Env: map[string]string{"PREFIX": prefix, "TMPDIR": bin, "PATH": bin + string(os.PathListSeparator) + os.Getenv("PATH")}})
		must(t, err)
		return strings.ReplaceAll(out, configs, "")
	}
	first, second, commit := t.TempDir(), t.TempDir(), Install{Commit: "abc", Git: "repo"}
	expect(t, install(first, Install{Version: "1.2"}), "ai-dynamo-runtime==1.2 ai-dynamo==1.2")
	expect(t, install(first, Install{Version: "1.2"}), "!pip")
	expect(t, install(first, Install{Wheel: "1.3.dev1"}), "--find-links /dynamo-wheels", "ai-dynamo==1.3.dev1")
	expect(t, install(first, commit), "git checkout -q abc", "maturin build", "--force-reinstall")
	expect(t, install(second, commit), "!maturin", "--force-reinstall")
}
