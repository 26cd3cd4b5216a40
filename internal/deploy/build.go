package deploy

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// RuleLayout is the rule of findings about a recipe that is well formed but cannot run.
const RuleLayout = "recipe-layout"

// Options holds what neither the catalog nor the recipe says. The zero value is fine.
type Options struct {
	// Roots are further trees, such as a checkout of srt-slurm, in which
	// recipes and setup scripts are sought after the catalog's own.
	Roots   []fs.FS
	Renames []recipe.Rename

	// GPUsPerNode is the cluster's figure, for a recipe that gives none.
	GPUsPerNode int
	// Fabric holds the cluster's values for a recipe's "@fabric.NAME".
	Fabric map[string]string
	// Replace holds the cluster's value for each key, spelt as by recipe.FlagName, that a
	// recipe may have at any depth. An empty one removes the key.
	Replace map[string]string
	// Node is the machine that really runs, where that is not the one the point's label stands for.
	Node     catalog.Hardware
	labelled catalog.Hardware
	// Runner names the machine for a bash script, whose name depends on it. Empty: the point's runner.
	Runner string

	// DPLaunchMode, per_node or per_gpu, and SetVisibleDevices override vLLM recipes' own.
	DPLaunchMode      string
	SetVisibleDevices *bool

	// Edits change the recipe's engine settings, for an experiment.
	Edits []Edit

	// Eval asks for a server whose text can be judged, so with no forced acceptance.
	Eval bool
	// Thinking is the golden curve's mode. Empty: thinking_on.
	Thinking string
	// Preview is for a deployment that is only to be shown: what a run would
	// need from outside the recipe, and lacks, gives a note instead of an error.
	Preview bool
}

// builder holds a deployment under construction.
type builder struct {
	*Deployment
	layout
	recipe   *recipe.Recipe
	options  Options
	findings diag.List

	frontend    frontend
	direct      bool // the lone worker serves the API itself
	setup       Setup
	jobEnv      map[string]Text // lies under every process's own
	discovery   map[string]Text // where etcd and NATS are
	store       *mooncakeStore
	endpoints   []endpoint
	takenPorts  map[[2]int]bool
	workerCount int // of processes, so far
}

// FromVariant renders a recipe that no point refers to. The tree is where its
// setup script is sought; the catalog's, if there is one.
func FromVariant(tree fs.FS, v recipe.Variant, options Options) (*Deployment, error) {
	r, findings := v.WithDefault(options.GPUsPerNode, "resources", "gpus_per_node").Recipe()
	if err := findings.Err(); err != nil {
		return nil, err
	}
	b := newBuilder(r, options)
	b.Image = r.Model.Container
	if b.Model = modelOf(r.Model.Path, r.Engine.Type); r.IsFragment() && r.Engine.Type != recipe.Sim {
		b.lacks(r.Pos(), "render the config's key", "the recipe leaves its model to a master entry")
		b.Model = Model{Source: FromAlias, Ref: "MODEL"}
	}
	if options.Eval {
		b.forceAcceptance(0)
	}
	return b.build(tree)
}

func newBuilder(r *recipe.Recipe, options Options) *builder {
	return &builder{
		Deployment: &Deployment{
			Name: cmp.Or(string(r.Name), r.Variant.String()), Recipe: r.Variant.String(), Engine: r.Engine.Type,
			GPUsPerNode: r.Resources.GPUsPerNode, GPUType: r.Resources.GPUType,
			Slurm: Slurm{Account: r.Slurm.Account, Partition: r.Slurm.Partition, TimeLimit: string(r.Slurm.TimeLimit),
				Directives: plainMap(r.Sbatch), Srun: plainMap(r.Srun)},
		},
		recipe: r, options: options,
		jobEnv: map[string]Text{}, discovery: map[string]Text{}, takenPorts: map[[2]int]bool{},
	}
}

func plainMap(env recipe.Env) map[string]string {
	if len(env) == 0 {
		return nil
	}
	plain := make(map[string]string, len(env))
	for _, item := range env {
		plain[item.Key] = string(item.Value)
	}
	return plain
}

func (b *builder) build(tree fs.FS) (*Deployment, error) {
	b.editFlags()
	b.refuseUnsupported()
	if !b.layOut() || !b.chooseFrontend() {
		return nil, b.findings.Err()
	}
	b.Gate.Budget = b.budget()
	b.ServedModel = b.servedModel()
	b.AcceptanceLength = forcedAcceptance(b.recipe)
	b.ClientNode = b.placed(b.recipe.Benchmark.Placement, "benchmark")
	b.prepareSetup(tree)
	b.hashCommand(tree)
	b.addMounts()
	b.addServices()
	b.addWorkers()
	if b.findings.Err() == nil {
		b.addFrontends()
		b.describeBenchmark()
		b.checkProcesses()
	}
	if err := b.findings.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(b.Processes, func(p, q Process) int { return cmp.Compare(p.Stage, q.Stage) })
	return b.Deployment, b.editVariables(b.options.Edits)
}

// budget is the time allowed for starting. Large jobs load their weights over a shared disk, and get longer.
func (b *builder) budget() time.Duration {
	const interval, attempts, multiNodeAttempts, longest = 10, 180, 720, 7 * 24 * time.Hour
	check, usual := b.recipe.HealthCheck, attempts
	if b.Nodes > 1 {
		usual = multiNodeAttempts
	}
	seconds := float64(cmp.Or(check.MaxAttempts, usual)) * float64(cmp.Or(check.IntervalSeconds, interval))
	return time.Duration(min(seconds, longest.Seconds())) * time.Second
}

func (b *builder) addMounts() {
	b.Mounts = slices.Clone(b.recipe.ExtraMount)
	for _, mount := range b.recipe.ContainerMounts {
		b.Mounts = append(b.Mounts, mount.Key+":"+string(mount.Value))
	}
	for _, mount := range b.Mounts {
		if !strings.Contains(mount, ":") {
			b.fail(b.recipe.At("extra_mount"), "write host:container", "the mount %q names one path", mount)
		}
	}
}

// add appends a process, with the job's variables under its own.
func (b *builder) add(p Process) {
	if slices.Contains([]string{"dynamo-sglang", "dynamo-trtllm", "dynamo-vllm"}, p.Image) {
		p.Image = "" // InferenceX's aliases of the entry's image
	}
	env := maps.Clone(b.jobEnv)
	maps.Copy(env, p.Env)
	if p.Env, p.Tasks = env, max(p.Tasks, 1); len(env) == 0 {
		p.Env = nil
	}
	b.Processes = append(b.Processes, p)
}

func (b *builder) addFile(name string, text Text) Text {
	if !slices.ContainsFunc(b.Files, func(f File) bool { return f.Name == name }) {
		b.Files = append(b.Files, File{Name: name, Text: text})
	}
	return logFolder + "/" + Text(name)
}

func (b *builder) addYAML(name string, content recipe.Args) Text {
	text, err := toYAML(object(content))
	if err != nil {
		b.fail(b.recipe.Pos(), "", "cannot write %s: %v", name, err)
	}
	return b.addFile(name, text)
}

func (b *builder) fail(pos diag.Pos, hint, format string, args ...any) {
	finding := yamldoc.Invalid(cmp.Or(pos, b.recipe.Pos()), hint, format, args...)
	if finding.Rule = RuleLayout; !slices.Contains(b.findings, finding) {
		b.findings = append(b.findings, finding)
	}
}

// lacks reports a fault that stops a run but leaves the deployment fit to be shown.
func (b *builder) lacks(pos diag.Pos, hint, format string, args ...any) {
	if b.options.Preview {
		b.note("cannot run as it is: "+format+"; %s", append(args, hint)...)
	} else {
		b.fail(pos, hint, format, args...)
	}
}

func (d *Deployment) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}
