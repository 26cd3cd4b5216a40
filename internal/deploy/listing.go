package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Listing writes the deployment as the shell commands that a person would type
// on each node, in order. Everything else in it is a comment.
func (d *Deployment) Listing(points []ViewPoint) (string, error) {
	bound, err := d.Sample("")
	if err != nil {
		return "", err
	}
	var out listing
	out.heading(d, points)
	for _, file := range d.Files {
		fmt.Fprintf(&out, "\nprintf %%s %s >%s\n", Quote(bound.Files[file.Name]), Quote("/logs/"+file.Name))
	}
	for _, c := range bound.Commands {
		out.command(c)
	}
	out.WriteByte('\n')
	if d.Script != nil {
		out.comment("The script measures itself, and leaves %s", d.Script.Result)
		return out.String(), nil
	}
	ready := map[GateRule]string{
		GateInstances: fmt.Sprintf("/health lists %d prefill and %d decode instances", d.Gate.Prefill, d.Gate.Decode),
		GateWorkers:   fmt.Sprintf("/workers counts %d prefill and %d decode workers", d.Gate.Prefill, d.Gate.Decode),
		GateModels:    "/health answers and /v1/models lists the model",
		GateHealth:    cmp.Or(d.Gate.Path, "/health") + " answers",
	}[d.Gate.Rule]
	out.comment("Ready when %s%s, within %v. The load comes from node %d.", bound.BaseURL, ready, d.Gate.Budget, d.ClientNode)
	return out.String(), nil
}

type listing struct{ strings.Builder }

// comment keeps a user's line break from ending it.
func (l *listing) comment(format string, args ...any) {
	l.WriteString("# " + strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...)) + "\n")
}

func (l *listing) heading(d *Deployment, points []ViewPoint) {
	l.comment("%s", d.Name)
	field := func(name, value string) {
		if value != "" {
			l.comment("  %-9s%s", name, value)
		}
	}
	field("from", d.Recipe)
	for _, p := range points {
		field("for", fmt.Sprintf("%s, %s, concurrency %s", p.Key, p.Scenario, numberList(p.Conc, " ")))
	}
	engine := d.Engine
	if slices.ContainsFunc(d.Processes, func(p Process) bool { return p.Role == Frontend }) {
		engine += ", frontend " + d.Frontend
	}
	field("engine", engine)
	var workers []string
	for _, w := range d.Workers {
		workers = append(workers, fmt.Sprintf("%d %s x %d", w.Count, w.Role, w.GPUsPerWorker))
	}
	gpus := fmt.Sprintf("%d (%s)", d.GPUs(), strings.Join(workers, ", "))
	if d.Script == nil {
		gpus += fmt.Sprintf(" on %d node(s) of %d", d.Nodes, d.GPUsPerNode)
	}
	field("GPUs", gpus)
	field("image", d.Image)
	if d.Model.Source != NoWeights {
		field("model", fmt.Sprintf("%s (%s), served as %s", d.Model.Ref, d.Model.Source, d.ServedModel))
	}
	field("mounts", strings.Join(d.Mounts, " "))
	if d.AcceptanceLength > 0 {
		field("drafts", fmt.Sprintf("acceptance length forced to %v", d.AcceptanceLength))
	}
	for _, note := range d.Notes {
		field("note", note)
	}
}

func (l *listing) command(c Command) {
	where := "node " + string(numberList(c.Nodes, ","))
	if c.GPUs != nil {
		where += ", GPU " + string(numberList(c.GPUs, ","))
	}
	if c.Image != "" {
		where += ", in " + c.Image
	}
	l.WriteByte('\n')
	l.comment("%s: %s", c.Name, where)
	if c.Dir != "" && c.Dir != "." {
		l.WriteString("cd " + Quote(c.Dir) + "\n")
	}
	for _, step := range c.Prelude {
		l.WriteString(step + "\n")
	}
	var lines []string
	if len(c.Env)+len(c.Unset) > 0 {
		lines = []string{strings.Join(append([]string{"env"}, c.Unset...), " -u ")}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		lines = append(lines, Quote(name)+"="+Quote(c.Env[name]))
	}
	if c.Tasks > 1 {
		lines = append(lines, fmt.Sprintf("srun --mpi=%s --nodes=%d --ntasks=%d", c.MPI, len(c.Nodes), c.Tasks))
	}
	for i, word := range c.Argv {
		if i == 0 || strings.HasPrefix(word, "--") {
			lines = append(lines, Quote(word))
		} else {
			lines[len(lines)-1] += " " + Quote(word)
		}
	}
	l.WriteString(strings.Join(lines, " \\\n  ") + "\n")
}
