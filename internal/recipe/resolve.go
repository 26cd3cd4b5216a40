package recipe

import (
	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

const (
	// DefaultGPUsPerNode is what srt-slurm assumes of a recipe that does not say.
	DefaultGPUsPerNode = 4
	// maxCount bounds nodes, workers and GPUs, far above any real cluster job.
	maxCount = 4096
)

// Recipe decodes the variant. The result is never nil: what has findings is
// left unset and the rest is usable.
func (v Variant) Recipe() (*Recipe, diag.List) {
	r, findings := decode(v.Node)
	r.Variant = v
	findings = append(findings, r.nameRoles()...)
	findings = append(findings, r.checkCounts()...)
	r.fillLayout()
	return r, findings
}

func decode(n *yamldoc.Node) (*Recipe, diag.List) {
	var findings diag.List
	schema, _ := n.Get("schema").Int()
	at := yamldoc.Source{Node: n}
	if at.Has("schema") && schema != 1 && schema != 2 && n.Get("schema").Kind == yamldoc.Int {
		findings = diag.List{yamldoc.Invalid(at.At("schema"), "", "schema must be 1 or 2, found %d", schema)}
	}
	// A file with schema 2's keys is told that it lacks "schema", not that each key is unknown.
	if schema == 2 || !at.Has("backend") && (at.Has("roles") || at.Has("engine")) {
		r := new(Recipe)
		return r, append(findings, yamldoc.Decode(n, r)...)
	}
	var old Schema1
	findings = append(findings, yamldoc.Decode(n, &old)...)
	r, more := old.recipe()
	return r, append(findings, more...)
}

// nameRoles gives each role its name and engine, and drops those without workers.
func (r *Recipe) nameRoles() (findings diag.List) {
	for i, slot := range []**Role{&r.Roles.Prefill, &r.Roles.Decode, &r.Roles.Agg} {
		name := []string{Prefill, Decode, Aggregated}[i]
		if written := r.Node.Get("roles", name); written != nil && written.IsNull() {
			*slot = &Role{Source: yamldoc.Source{Node: written}}
		}
		role := *slot
		if role == nil || role.Has("workers") && role.Workers == 0 {
			*slot = nil
			continue
		}
		role.Name, role.Workers = name, max(role.Workers, 1)
		if !role.Has("engine") {
			role.Engine = r.Engine
		}
		if role.Engine.Type == "" && role.Engine.Node.Get("type") == nil {
			findings = append(findings, yamldoc.Invalid(r.At("engine"), "add a line such as `engine: vllm`", "the role %s has no engine", name))
		}
	}
	if generating := r.Roles.Generating(); generating != nil && r.Engine.Type == "" {
		r.Engine = generating.Engine
	}
	section := "roles"
	if r.Schema == 1 {
		section = "resources"
	}
	if roles := r.Roles; (roles.Prefill == nil) != (roles.Decode == nil) || (roles.Agg == nil) == (roles.Decode == nil) {
		findings = append(findings, yamldoc.Invalid(r.At(section), "",
			"a recipe needs workers in the role agg alone, or in both prefill and decode"))
	}
	return findings
}

func (r *Recipe) checkCounts() (findings diag.List) {
	limit := func(value *int, pos diag.Pos, what string) {
		if *value > maxCount {
			findings = append(findings, yamldoc.Invalid(pos, "", "%s must be at most %d, found %d", what, maxCount, *value))
			*value = maxCount
		}
	}
	limit(&r.Resources.GPUsPerNode, r.Resources.At("gpus_per_node"), "gpus_per_node")
	for _, role := range r.Roles.All() {
		limit(&role.Nodes.Count, role.At("nodes"), "the count of nodes")
		limit(&role.Workers, role.At("workers"), "the count of workers")
		limit(&role.GPUs, role.At("gpus"), "the count of GPUs")
		if role.Nodes.Colocate && role.Name != Decode {
			findings = append(findings, yamldoc.Invalid(role.At("nodes"), "", "only decode can colocate"))
		}
	}
	return findings
}

// fillLayout works out the counts that are not written.
func (r *Recipe) fillLayout() {
	perNode := r.Resources.GPUsPerNode
	for _, role := range r.Roles.All() {
		switch {
		case role.GPUs > 0:
		case r.Schema == 1 && role.Name == Decode && role.Nodes.Count == 0 && r.Roles.Prefill != nil:
			role.GPUs = r.Roles.Prefill.GPUs
		case r.Schema == 1 || perNode > 0 && role.Nodes.Count > 0 && role.Has("workers"):
			role.GPUs = max(role.Nodes.Count, 1) * perNode / role.Workers
		default:
			role.GPUs = min(role.Parallelism().GPUs(), maxCount)
		}
	}
	if perNode == 0 {
		r.Resources.GPUsPerNode = r.impliedGPUsPerNode()
	}
	for _, role := range r.Roles.All() {
		if !role.Has("nodes") && role.GPUs > 0 {
			role.Nodes.Count = r.nodesNeeded(role)
		}
	}
}

// impliedGPUsPerNode takes a recipe that asks for no second node to fill the one it has.
func (r *Recipe) impliedGPUsPerNode() int {
	nodes, gpus := 0, 0
	for _, role := range r.Roles.All() {
		gpus += role.Workers * role.GPUs
		if role.Has("nodes") {
			nodes += role.Nodes.Count
		} else {
			nodes++
		}
	}
	if nodes > 1 || gpus == 0 {
		return DefaultGPUsPerNode
	}
	return gpus
}

func (r *Recipe) nodesNeeded(role *Role) int {
	perNode := r.Resources.GPUsPerNode
	if role.GPUs >= perNode || r.Resources.SpreadWorkers {
		return role.Workers * ((role.GPUs + perNode - 1) / perNode)
	}
	sharing := perNode / role.GPUs
	return (role.Workers + sharing - 1) / sharing
}

// IsFragment reports whether the recipe leaves its model to the point.
func (r *Recipe) IsFragment() bool { return r.Model.Path == "" }
