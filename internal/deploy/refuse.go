package deploy

import (
	"slices"
	"strings"

	"infersweep/internal/diag"
)

// checkProcesses refuses what no operating system could start.
func (b *builder) checkProcesses() {
	names := map[string]bool{}
	for _, p := range b.Processes {
		if names[p.Name] {
			b.fail(b.recipe.At("services"), "", "two processes are named %s", p.Name)
		}
		names[p.Name] = true
		for name, value := range p.Env {
			if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(string(value), "\x00") {
				b.fail(b.recipe.Pos(), "", "%q cannot be a variable: a name holds no = and nothing holds a NUL character", name)
			}
		}
		if slices.ContainsFunc(p.Argv, func(word Text) bool { return strings.Contains(string(word), "\x00") }) {
			b.fail(b.recipe.Pos(), "", "an argument of the %s holds a NUL character", p.Role)
		}
	}
	if i := slices.IndexFunc(b.Ports, func(p Port) bool { return p.Preferred+p.Count-1 > lastPort }); i >= 0 {
		b.fail(b.recipe.Pos(), "", "the port for %s would be above %d", b.Ports[i].Purpose, lastPort)
	}
}

// refuseUnsupported names the settings that would change what runs and are not carried out.
func (b *builder) refuseUnsupported() {
	r := b.recipe
	refuse := func(set bool, pos diag.Pos, what string) {
		if set {
			b.fail(pos, "remove it", "%s is not supported", what)
		}
	}
	profile := r.Profiling.Get("type")
	refuse(!profile.IsNull() && profile.Text != "none", r.At("profiling", "type"), "profiling in a recipe")
	refuse(r.Resources.HetJobs, r.Resources.At("het_jobs"), "het_jobs")
	refuse(len(r.HostSetup.Keys()) > 0, r.At("host_setup"), "host_setup")
	refuse(r.Dynamo.TopOfTree, r.Dynamo.At("top_of_tree"), "an unpinned Dynamo (top_of_tree)")
	refuse(r.Dynamo.Sidecar, r.Dynamo.At("sidecar"), "Dynamo's sidecar")
	refuse(len(r.Dynamo.From.Patches) > 0, r.At("dynamo"), "patching Dynamo's source")
	refuse(r.Benchmark.ShareNode != nil && !*r.Benchmark.ShareNode, r.Benchmark.At("colocate_with_frontend"), "a second dedicated node")
	for _, role := range r.Roles.All() {
		refuse(role.Sidecar, role.At("sidecar"), "Dynamo's sidecar")
		refuse(role.Engine.NUMACPUBind, role.Engine.At("numa_cpu_bind"), "numa_cpu_bind")
		if role.Has("restart") {
			b.note("restart is ignored: a worker that ends fails the point")
		}
		if batch, _ := role.Engine.SequentialStart.Int(); batch > 0 {
			b.note("sequential_node_start is ignored: all workers start at once")
		}
	}
	if r.Model.StageDir != "" {
		b.note("stage_dir is ignored: the weights are read where they are")
	}
}
