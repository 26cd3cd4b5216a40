package deploy

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// ForPoint returns what must run for a row of a plan at one concurrency: its
// recipe if it names one, and else its bash script. tree is the catalog's. For
// a multi-node row conc may be 0, which stands for all of the row's. Faults in
// the user's files come back as a diag.List.
func ForPoint(tree fs.FS, row plan.Row, conc int, options Options) (*Deployment, error) {
	if conc > 0 {
		row.Conc = []int{conc}
	}
	row.EvalOnly = row.EvalOnly || options.Eval
	reference, selector := recipe.SplitReference(row.Recipe())
	if reference == "" {
		return forScript(tree, row, options)
	}
	candidates := recipe.Candidates(reference, options.Renames)
	root, name := recipe.Locate(options.trees(tree), candidates)
	if name == "" {
		return nil, missing(tree, row, "recipe", reference, candidates, "if it is in srt-slurm, fetch it with 'infersweep prepare', or add a checkout with --recipe-root")
	}
	if path.Dir(name) == recipe.LLMDDir {
		return forScript(tree, row, options)
	}
	r, err := chooseRecipe(tree, root, name, selector, row, options)
	if err != nil {
		return nil, err
	}
	if r.Frontend.Type == "" && strings.HasPrefix(row.Framework, dynamo) {
		r.Frontend.Type = dynamo
	}
	b := newBuilder(r, options)
	if agg := r.Roles.Agg; !row.Multinode() && agg.Nodes.Count > 1 {
		b.fail(row.Pos, "", "the single-node point needs %d GPUs, and a node has %d", agg.GPUs, b.GPUsPerNode)
	}
	b.takeEntry(row)
	b.takeSettings(row)
	b.takeAcceptance(tree, row)
	d, err := b.build(tree)
	if err == nil {
		d.noteDifferences(row)
		if row.Agentic() {
			d.Benchmark.Env = b.clientEnv() // it steers the replay, with or without a command
		}
	}
	return d, err
}

// missing reports a file that a row needs, and the most similar one beside the first candidate.
func missing(tree fs.FS, row plan.Row, kind, wanted string, candidates []string, hint string) error {
	dir, file := path.Split(candidates[0])
	entries, _ := fs.ReadDir(tree, path.Clean(dir)) // a folder that is not there suggests nothing
	var beside []string
	for _, entry := range entries {
		beside = append(beside, entry.Name())
	}
	if near := diag.Nearest(file, beside); near != "" {
		hint = "the nearest is " + near + "; " + hint
	}
	finding := yamldoc.Invalid(row.Pos, hint, "%s: there is no %s %s", cmp.Or(row.Key, row.ExpName), kind, wanted)
	finding.Rule = kind + "-missing"
	return diag.List{finding}
}

// chooseRecipe reads the one variant of a file of root that the row runs.
func chooseRecipe(tree, root fs.FS, name, selector string, row plan.Row, options Options) (*recipe.Recipe, error) {
	file, findings := recipe.Read(root, name)
	if err := findings.Err(); err != nil {
		return nil, err
	}
	if file, findings = file.WithShared(tree, row.Agentic(), row.Multinode()); findings.Err() != nil {
		return nil, findings
	}
	var variants []recipe.Variant
	if row.Multinode() {
		variants, findings = file.Select(selector)
	} else if chosen, faults := file.Choose(selector, row.RecipePoint()); chosen != nil {
		variants = []recipe.Variant{chosen.Variant}
	} else {
		findings = faults
	}
	if len(variants) > 1 {
		findings = diag.List{yamldoc.Invalid(row.Pos, "select one, such as :"+variants[0].Selector, "%s has %d variants for one point", row.Recipe(), len(variants))}
		findings[0].Rule = recipe.RuleSelector
	}
	if len(variants) != 1 {
		return nil, findings.Err()
	}
	variant := withWorkers(variants[0], row).WithDefault(options.GPUsPerNode, "resources", "gpus_per_node")
	refs := references{values: siteValues(row, variant, options), replace: options.Replace, preview: options.Preview}
	variant.Node = refs.resolve(variant.Node)
	r, findings := variant.Recipe()
	if !row.Multinode() {
		r.Adopt(row.RecipePoint())
	}
	return r, append(findings, refs.findings...).Err()
}

// withWorkers gives a multi-node recipe's roles the entry's counts where they name none.
func withWorkers(v recipe.Variant, row plan.Row) recipe.Variant {
	for role, w := range map[string]*catalog.Worker{recipe.Prefill: row.Prefill, recipe.Decode: row.Decode, recipe.Aggregated: row.Prefill} {
		if own := v.Node.Get("roles", role); w != nil && own != nil && own.Get("workers").IsNull() {
			v = v.WithDefault(w.NumWorker, "roles", role, "workers").WithDefault(w.GPUs(), "roles", role, "gpus")
		}
	}
	return v
}

// takeEntry fills in the model and image. The entry's image is the one that
// results are labelled with, so it is the one that runs.
func (b *builder) takeEntry(row plan.Row) {
	r := b.recipe
	if b.Image = row.Image; strings.Contains(r.Model.Container, "/") && !sameImage(r.Model.Container, row.Image) {
		b.note("the entry's image %s runs, not the recipe's %s", row.Image, r.Model.Container)
	}
	ref := cmp.Or(row.Setting("MODEL_PATH"), r.Model.Path)
	if ref == "" {
		if ref = row.Model; !isPath(ref) {
			ref = "hf:" + strings.TrimPrefix(ref, "hf:")
		}
	}
	b.Model = modelOf(ref, r.Engine.Type)
	if b.Model.ID = strings.TrimPrefix(row.Model, "hf:"); b.Model.Source == FromHub && b.Model.Ref != b.Model.ID {
		b.note("the recipe loads %s for the entry's model %s", b.Model.Ref, b.Model.ID)
	}
	// InferenceX's setup scripts install these components at the entry's versions.
	for name, component := range map[string]*catalog.Component{"ROUTER_VERSION": row.Router, "KV_OFFLOAD_BACKEND_VERSION": row.KVOffloadBackend} {
		if r.IsFragment() && component != nil && component.Version != "" {
			b.jobEnv[name] = Literal(component.Version)
		}
	}
}

func sameImage(a, b string) bool {
	return recipe.SlashedImage(a) == recipe.SlashedImage(b)
}

// settings returns the NAME=value items of the row's workers.
func settings(row plan.Row) map[string]Text {
	env := map[string]Text{}
	if row.Multinode() {
		for _, setting := range slices.Concat(row.Prefill.Settings, row.Decode.Settings) {
			if name, value, ok := strings.Cut(setting, "="); ok {
				env[name] = Literal(value)
			}
		}
	}
	return env
}

// takeSettings hands every process the settings that are not meant for the launcher.
func (b *builder) takeSettings(row plan.Row) {
	b.Slurm.Partition = cmp.Or(row.Setting("SLURM_PARTITION"), b.Slurm.Partition)
	ours := []string{"CONFIG_FILE", "EVAL_CONFIG_FILE", "SLURM_PARTITION", "MODEL_PATH", "SYNTHETIC_ACCEPTANCE", "SYNTHETIC_ACCEPTANCE_LENGTH"}
	for name, value := range settings(row) {
		if !slices.Contains(ours, name) {
			b.jobEnv[name] = value
		}
	}
}

func (b *builder) takeAcceptance(tree fs.FS, row plan.Row) {
	stated := row.Setting("SYNTHETIC_ACCEPTANCE_LENGTH")
	switch asked := row.Setting("SYNTHETIC_ACCEPTANCE") == "true"; {
	case row.EvalOnly:
		b.forceAcceptance(0)
	case b.Engine == recipe.Sim:
	case asked && stated != "":
		const longest = 1000
		length, _ := strconv.ParseFloat(stated, 64)
		if valid := length >= 1 && length <= longest; !valid {
			b.fail(row.Pos, "", "SYNTHETIC_ACCEPTANCE_LENGTH must be a number from 1 to %d, found %q", longest, stated)
			return
		}
		b.forceAcceptance(length)
	case asked || row.Agentic():
		b.forceGolden(tree, row.ModelPrefix)
	}
}

// noteDifferences tells where the entry and the recipe disagree on the load or the GPUs.
func (d *Deployment) noteDifferences(row plan.Row) {
	load := d.Benchmark
	if load.Concurrencies != nil && slices.ContainsFunc(row.Conc, func(c int) bool { return !slices.Contains(load.Concurrencies, c) }) {
		d.note("the entry's concurrencies run, not the recipe's %v", load.Concurrencies)
	}
	if !row.Agentic() && (cmp.Or(load.ISL, row.ISL) != row.ISL || cmp.Or(load.OSL, row.OSL) != row.OSL) {
		d.note("the entry's lengths %d/%d run, not the recipe's %d/%d", row.ISL, row.OSL, load.ISL, load.OSL)
	}
	if d.GPUs() != row.GPUs() {
		d.note("the recipe uses %d GPUs, and results count those; the entry's sizes give %d", d.GPUs(), row.GPUs())
	}
}
