package check

import (
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/changelog"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
	"infersweep/internal/reach"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Rule is one kind of finding.
type Rule struct {
	Name     string
	Severity diag.Severity
	Summary  string

	run func(*pass)
}

// Rules lists every rule.
func Rules() []Rule { return slices.Concat(treeRules(), changeRules()) }

func treeRules() []Rule { return slices.Concat(catalogRules(), recipeRules(), fairnessRules()) }

func catalogRules() []Rule {
	return []Rule{
		{yamldoc.RuleSyntax, diag.Error, "A YAML file cannot be read", fromLoading},
		{yamldoc.RuleSchema, diag.Error, "A field is unknown, absent or of the wrong type", fromLoading},
		{yamldoc.RuleDuplicate, diag.Error, "A key is written twice in one map", fromLoading},
		{reach.RuleScriptSyntax, diag.Error, "A script in use cannot be read", eachConfig(scriptSyntax)},
		{catalog.RuleUnknownRunner, diag.Error, "A config names a runner label that does not exist", fromLoading},
		{"runner-without-cluster", diag.Warning, "A fleet has no cluster label", runnerWithoutCluster},
		{"launcher-missing", diag.Error, "A fleet in use has no launcher", eachConfig(launcherMissing)},
		{"script-missing", diag.Error, "A row has neither a recipe nor a script", scriptMissing},
		{"key-name-mismatch", diag.Warning, "A key does not start with its model prefix and precision", eachConfig(keyNameMismatch)},
		{"unknown-model", diag.Warning, "MODELS.md does not list the model", eachConfig(unknownModel)},
		{"deprecated-model", diag.Error, "The scenario is not active for the model", eachConfig(deprecatedModel)},
		{"image-not-public", diag.Error, "The image is a local file", eachConfig(imageNotPublic)},
		{"image-not-upstream", diag.Warning, "The image is not the engine's own", eachConfig(imageNotUpstream)},
		{plan.RuleDuplicatePoint, diag.Warning, "Two rows run the same server at the same concurrency", eachConfig(duplicatePoint)},
		{catalog.RuleRepeatedConc, diag.Warning, "A row lists a concurrency twice", fromLoading},
		{"concurrency-gap", diag.Warning, "Neighbouring concurrencies are more than 8 times apart", eachConfig(concurrencyGap)},
		{"parallelism-ignored", diag.Warning, "A script ignores its row's ep or dp-attn", eachRow(parallelismIgnored)},
		{catalog.RuleExceedsNode, diag.Warning, "A single-node row needs more GPUs than a node has", fromLoading},
		{catalog.RuleWorkerGPUs, diag.Warning, "gpus-per-worker disagrees with the parallelism beside it", fromLoading},
		{plan.RuleUnsupported, diag.Note, "A scenario is neither planned nor checked", fromLoading},
	}
}

func recipeRules() []Rule {
	return []Rule{
		{"recipe-missing", diag.Error, "A row's recipe does not exist", eachConfig(recipeMissing)},
		{"recipe-external", diag.Note, "A row's recipe lies outside the tree, so nothing is compared", eachRow(recipeExternal)},
		{"recipe-unused", diag.Note, "No row names a recipe", recipeUnused},
		{"recipe-schema", diag.Warning, "A recipe in use has a field that infersweep cannot run", eachVariant(recipeSchema)},
		{recipe.RuleSelector, diag.Error, "A row selects no variant of its recipe", eachRow(recipeSelector)},
		{"recipe-gpu-mismatch", diag.Error, "A row and its recipe count different GPUs", eachVariant(recipeGPUMismatch)},
		{"recipe-label-mismatch", diag.Warning, "A row's workers, ep or dp-attn are not the recipe's", eachVariant(recipeLabelMismatch)},
		{"recipe-image-mismatch", diag.Error, "A recipe runs another image than its config names", eachVariant(recipeImageMismatch)},
		{"recipe-concurrency-mismatch", diag.Error, "A row and its recipe list different concurrencies", eachRow(recipeConcurrencyMismatch)},
		{"recipe-workload-mismatch", diag.Error, "A recipe's input or output length is not the scenario's", eachVariant(recipeWorkloadMismatch)},
		{"spec-label-mismatch", diag.Error, "A row and its recipe disagree on speculative decoding", eachVariant(specLabelMismatch)},
		{"kv-offload-mislabel", diag.Error, "A recipe offloads its KV cache and the row does not say so", eachVariant(kvOffloadMislabel)},
	}
}

// fairnessRules cannot be waived by a comment.
func fairnessRules() []Rule {
	return []Rule{
		{"golden-al-mismatch", diag.Error, "A simulated acceptance length is not on the model's golden curve", eachConfig(goldenMismatch)},
		{"golden-al-missing", diag.Error, "A drafting agentic row does not simulate acceptance", eachRow(goldenMissing)},
		{"synthetic-acceptance-misuse", diag.Warning, "A fixed-length row simulates acceptance", eachRow(syntheticMisuse)},
		{"chat-template-missing", diag.Error, "A drafting fixed-length row sends raw prompts", eachRow(chatTemplateMissing)},
		{"engine-patch", diag.Error, "A script alters the engine in its image", enginePatch},
		{"architecture-override", diag.Warning, "The model's own configuration is overridden", eachRow(architectureOverride)},
		{"draft-precision", diag.Error, "The draft model runs at a lowered precision", eachRow(draftPrecision)},
	}
}

func changeRules() []Rule {
	return []Rule{
		{changelog.RuleHistory, diag.Error, "An old changelog entry is altered, removed or moved", historyEdited},
		{changelog.RuleLink, diag.Error, "A new entry does not link to its pull request", prLink},
		{changelog.RulePlaceholder, diag.Warning, "A new entry's link is still a placeholder", prLink},
		{changelog.RuleUnknownKey, diag.Error, "A new entry names no existing config", eachEntry(unknownKey)},
		{"changelog-image-mismatch", diag.Warning, "A new entry describes another image than its configs have", eachEntry(changelogImageMismatch)},
		{"changelog-missing-entry", diag.Error, "A config changes and no new entry names it", missingEntry},
		{"shared-file-impact", diag.Error, "A file changes for more configs than the new entries name", sharedFileImpact},
		{plan.RuleAppendOnly, diag.Error, "An append-only entry does more than add points", appendOnlyViolation},
		{"stale-comment", diag.Warning, "A comment in a master file keeps a recipe's old value", staleComment},
	}
}

// Summary says in a line what a rule finds.
func Summary(name string) string {
	rules := Rules()
	return rules[slices.IndexFunc(rules, func(r Rule) bool { return r.Name == name })].Summary
}
