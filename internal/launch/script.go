package launch

import (
	"context"
	"maps"
	"path/filepath"

	"infersweep/internal/deploy"
)

// Outcome is what came of a command that measures by itself. Its exit status
// proves nothing, as such commands seldom stop at an error: only its files do.
type Outcome struct {
	Log     string
	server  *Server
	process *watched
	dir     string
	before  Stamps
}

// Files lists the files that have been written since the command began, newest first.
func (o Outcome) Files() []string { return Stamp(o.dir).Since(o.before) }

// Fault blames the command.
func (o Outcome) Fault(reason string) *Fault {
	if o.process.err != nil {
		reason += " (" + o.process.err.Error() + ")"
	}
	return o.server.fault(o.process, reason)
}

// RunScript runs a deployment that is a script to its end, in a copy of the
// catalog's tree. Unless there is an error the caller must stop the server,
// and then only what the script wrote stays, in the folder Workspace below logs.
func RunScript(ctx context.Context, d *deploy.Deployment, nodes Nodes, opts Options, logs string) (*Server, Outcome, error) {
	s, err := open(ctx, d, nodes, opts, logs)
	if err != nil {
		return nil, Outcome{}, err
	}
	script := s.Commands[0]
	if weights := s.opts.Weights(d); weights != "" && script.Env["MODEL_PATH"] == "" {
		// Some scripts load MODEL_PATH, and the others download MODEL unless it is a path.
		script.Env["MODEL_PATH"], script.Env["MODEL"] = weights, weights
	}
	if d.Script.Submits {
		script.Env["GITHUB_WORKSPACE"], script.Env["BENCHMARK_LOGS_DIR"] = s.opts.Root, filepath.Join(s.opts.Root, "benchmark_logs")
	}
	outcome, err := s.measure(s.life, script, s.opts.Root)
	// A script sends its server's output to files of its own, which no step sees.
	secrets := s.secrets()
	for _, file := range outcome.Files() {
		if filepath.Ext(file) == ".log" {
			_ = secrets.RedactFile(file) // a log that is root's is no reason to lose the point
		}
	}
	s, err = s.unless(err)
	return s, outcome, err
}

// Workspace is the name, in a server's log folder, of a script's copy of the catalog's tree.
const Workspace = "workspace"

// RunClient runs a custom benchmark to its end. env lies under the benchmark's own variables.
func (s *Server) RunClient(ctx context.Context, name string, b deploy.Benchmark, env map[string]string) (Outcome, error) {
	d := *s.deployment
	d.Benchmark = b
	bound, err := d.Bind(s.site)
	if err != nil {
		return Outcome{}, err
	}
	client := deploy.Command{
		Process: deploy.Process{Name: name, Role: deploy.Service, Nodes: []int{d.ClientNode}, Tasks: 1, Srun: d.Slurm.Srun},
		Argv:    []string{"bash", "-lc", b.Command}, Dir: s.logs, Env: maps.Clone(env),
	}
	client.Env["RESULT_DIR"], client.Env["INFMAX_CONTAINER_WORKSPACE"] = s.logs, s.opts.Root
	maps.Copy(client.Env, bound.BenchmarkEnv)
	return s.measure(ctx, client, s.logs)
}

func (s *Server) measure(ctx context.Context, c deploy.Command, dir string) (o Outcome, err error) {
	o = Outcome{Log: filepath.Join(s.logs, c.Name+".log"), server: s, dir: dir, before: Stamp(dir)}
	o.process, err = s.finish(ctx, s.task(c))
	return o, err
}
