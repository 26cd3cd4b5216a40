package deploy

import (
	"cmp"
	"path"
	"strings"

	"infersweep/internal/recipe"
)

// modelOf reads a recipe's model.path.
func modelOf(ref, engine string) Model {
	id, onHub := strings.CutPrefix(ref, "hf:")
	switch {
	case engine == recipe.Sim:
		return Model{Source: NoWeights, Ref: cmp.Or(id, recipe.Sim)}
	case onHub:
		return Model{Source: FromHub, Ref: id}
	case isPath(ref) || engine == recipe.LlamaCpp || engine == recipe.Command:
		return Model{Source: FromPath, Ref: ref}
	default:
		return Model{Source: FromAlias, Ref: ref}
	}
}

func isPath(ref string) bool {
	return path.IsAbs(ref) || strings.HasPrefix(ref, "./") || strings.HasPrefix(ref, "../") || strings.EqualFold(path.Ext(ref), ".gguf")
}

// servedModel is the name that clients must ask for.
func (b *builder) servedModel() string {
	roles := b.recipe.Roles
	for _, role := range []*recipe.Role{roles.Prefill, roles.Agg, roles.Decode} {
		if role == nil {
			continue
		}
		name := role.Args.Find("served-model-name", "alias").Value
		if name != nil && len(name.Items) > 0 {
			name = name.Items[0]
		}
		if role.Engine.ServedModelName != "" {
			return role.Engine.ServedModelName
		}
		if name != nil && name.Text != "" && role.Engine.Type != recipe.TRTLLM {
			return name.Text
		}
	}
	switch b.Engine {
	case recipe.Sim, recipe.LlamaCpp, recipe.Command, recipe.Atom:
		return cmp.Or(b.Model.ID, b.Model.Ref)
	}
	if b.recipe.IsFragment() {
		return cmp.Or(b.Model.ID, b.Model.Ref)
	}
	return path.Base(b.Model.Ref)
}
