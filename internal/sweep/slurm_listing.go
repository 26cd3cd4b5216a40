package sweep

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/cluster"
	"infersweep/internal/deploy"
	"infersweep/internal/job"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
	"infersweep/internal/launch/slurm"
	"infersweep/internal/plan"
	"infersweep/internal/result"
)

// Listing shows what would be submitted for a deployment that serves rows, and
// the steps that its job would start. It asks Slurm nothing. A nil site stands
// for any cluster with pyxis.
func (s *Slurm) Listing(ctx context.Context, d *deploy.Deployment, rows []plan.Row) (string, error) {
	spec := previewSpec(d, rows)
	if submits(spec) {
		return fmt.Sprintf("# %s calls sbatch itself.\n", d.Script.Path), nil
	}
	planFor := planAnywhere
	if s != nil {
		planFor = func(spec *job.Spec) (slurm.Request, error) { return s.plan(ctx, spec) }
	}
	request, err := planFor(spec)
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmp.Or(spec.Row.Key, d.Name), err)
	}
	if rows == nil {
		request.Limit = cmp.Or(request.Longest, request.Limit) // a recipe alone does not say what the work is
	}
	spec.Launch.Self = "/<store>/bin/<build>/infersweep"
	batch := (&submission{Request: request, Tag: "<tag>", dir: submissionDir(spec, 1)}).batch(spec.Launch.Self)
	bound, err := d.Sample("")
	if err != nil {
		return "", err
	}
	var names []string
	for i := range d.Nodes {
		names = append(names, fmt.Sprintf("<node%d>", i))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n%s <<'END'\n%sEND\n\n", strings.Join(strings.Fields(d.Name), " "), typed("sbatch", batch.Args()), batch.Script())
	text.WriteString("# The job starts these steps. Each reads its command and variables, which\n# --format text shows, from standard input.\n")
	for _, c := range bound.Commands {
		task := spec.Launch.Task(d, c, launch.Folders{Logs: "/<job>/server-1", Scratch: "/<scratch>"})
		fmt.Fprintf(&text, "\n%s\n", typed("srun", slurm.StepArgs(task, names, spec.Launch)))
	}
	return text.String(), nil
}

// previewSpec is the job that would serve rows, with the usual load.
func previewSpec(d *deploy.Deployment, rows []plan.Row) *job.Spec {
	spec := &job.Spec{Deployment: d, Dir: "/<job>"}
	for _, row := range rows {
		spec.Row = row
		for _, conc := range row.Conc {
			labels := result.Labels{ISL: row.ISL, OSL: row.OSL, Conc: conc, Topology: topology(row, d)}
			sent := LoadOptions{}.apply(loadShape{d.Benchmark.PromptsMult, d.Benchmark.WarmupMult, d.Benchmark.RangeRatio}, &labels)
			sent.Rate = d.Benchmark.Rate
			spec.Points = append(spec.Points, job.Point{Labels: labels, Load: sent})
		}
	}
	return spec
}

func planAnywhere(spec *job.Spec) (slurm.Request, error) {
	d, record := spec.Deployment, &catalog.Cluster{Scheduler: cluster.Slurm, Slurm: &catalog.Slurm{}}
	if d.Image == "" {
		record.Container.Runtime = string(container.None)
	}
	own := launch.Options{Self: "/<infersweep>", Root: "/<catalog>"}
	if d.Model.Source == deploy.FromAlias {
		own.Model = "/<model>"
	}
	c, err := cluster.Resolve("any", record)
	if err == nil {
		spec.Launch, err = c.Options(own, spec.Row, d)
	}
	if err != nil {
		return slurm.Request{}, err
	}
	return slurm.NewRequest(record.Slurm, d, spec.Estimate())
}

// typed writes a command as a person would, an option to a line.
func typed(program string, args []string) string {
	words := []string{program}
	for i, arg := range args {
		if strings.HasPrefix(arg, "--") || i > 0 && strings.HasPrefix(args[i-1], "--") {
			words = append(words, "\\\n ")
		}
		words = append(words, deploy.Quote(arg))
	}
	return strings.Join(words, " ")
}
