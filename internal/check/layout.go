package check

import (
	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
)

// side is one role of a split row, as the master and as the recipe give it.
type side struct {
	worker *catalog.Worker
	role   *recipe.Role
}

// sidesOf returns nothing unless both the row and the recipe split prefill from decode.
func sidesOf(row *reach.Row, v *reach.Variant) []side {
	if !row.Config.Multinode || row.Decode.NumWorker == 0 || v.Roles.Prefill == nil || v.Roles.Decode == nil {
		return nil
	}
	return []side{{row.Prefill, v.Roles.Prefill}, {row.Decode, v.Roles.Decode}}
}

// claims returns the GPUs that a role's labels stand for. Fixed-length rows with
// dp-attn often give a worker's size as ep alone; their results count GPUs from
// the run, so that other reading passes too.
func claims(w *catalog.Worker, agentic bool) (gpus, other int) {
	gpus = w.NumWorker * w.GPUs()
	if w.DPAttn && !agentic {
		return gpus, w.NumWorker * w.EP * w.PP
	}
	return gpus, gpus
}

func fixAt(pos diag.Pos) string { return "correct the row, or " + pos.String() }

func recipeGPUMismatch(p *pass, row *reach.Row, v *reach.Variant) {
	compare := func(what string, gpus, other int, roles ...*recipe.Role) {
		actual := 0
		for _, role := range roles {
			actual += role.Workers * role.GPUs
		}
		if actual != 0 && actual != gpus && actual != other {
			p.report(row.Config.Key, row.Pos(), fixAt(roles[0].At("gpus")), "the count of %s is %d by the row, but %d by %s", what, gpus, actual, v.Variant)
		}
	}
	agentic, sides := row.Block.Agentic(), sidesOf(row, v)
	for _, s := range sides {
		gpus, other := claims(s.worker, agentic)
		compare(s.role.Name+" GPUs", gpus, other, s.role)
	}
	switch {
	case sides != nil:
	case row.Config.Multinode:
		prefill, otherPrefill := claims(row.Prefill, agentic)
		decode, otherDecode := claims(row.Decode, agentic)
		compare("GPUs", prefill+decode, otherPrefill+otherDecode, v.Roles.All()...)
	case v.Roles.Agg != nil && v.Roles.Agg.Has("gpus"): // or else it takes the row's
		compare("GPUs", row.GPUs(), row.GPUs(), v.Roles.Agg)
	}
}

func recipeLabelMismatch(p *pass, row *reach.Row, v *reach.Variant) {
	for _, s := range sidesOf(row, v) {
		w, role := s.worker, s.role
		differ := func(label, key string, claimed, actual any) {
			if claimed != actual {
				p.report(row.Config.Key, w.At(label), fixAt(role.At(key)), "%s %s is %v in the row, but %v in %s",
					role.Name, label, claimed, actual, v.Variant)
			}
		}
		if gpus, _ := claims(w, row.Block.Agentic()); gpus == role.Workers*role.GPUs {
			differ("num-worker", "workers", w.NumWorker, role.Workers)
		}
		sizes := role.Parallelism()
		if !sizes.Known || role.GPUs == 1 {
			continue
		}
		if sizes.Expert > 0 {
			differ("ep", "args", w.EP, sizes.Expert)
		}
		if role.Engine.Type != recipe.VLLM || sizes.Data > 0 {
			differ("dp-attn", "args", w.DPAttn, sizes.DPAttention)
		}
	}
}
