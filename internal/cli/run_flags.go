package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/deploy"
	"infersweep/internal/sweep"
)

const mostRepeats = 100

// runFlags are the flags that run and demo share.
type runFlags struct {
	format      *string
	deploy      func() (deploy.Options, error)
	conc        [][]int
	load        sweep.LoadOptions
	warmups     int
	freshServer bool
	hardware    string
	options     sweep.Options
	dryRun      bool
	experiment  func() (sweep.Experiment, error)
	search      func() (sweep.Search, error)
	profile     bool
	place       *placeFlags
}

func newRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{format: formatFlag(cmd, "text", "json"), deploy: deployFlags(cmd), place: newPlaceFlags(cmd)}
	f.experiment, f.search = experimentFlags(cmd), runSearchFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "start nothing; print the servers, the points and the expected GPU-hours")
	flags.BoolVar(&f.options.Again, "again", false, "measure every point anew, whatever the store holds")
	flags.BoolVar(&f.options.Canary, "canary", false, "measure the lightest point first and alone, and nothing else if it fails")
	flags.BoolVar(&f.options.FailFast, "fail-fast", false, "once a point fails, stop those of the same lengths and kind")
	flags.IntVar(&f.load.Repeat, "repeat", 1, "measure each point this many `times`, for a confidence interval")
	listFlag(cmd, &f.conc, "conc", "only these concurrencies; with --base-url, the ones to measure (default there: a search)", commaInts)
	flags.BoolVar(&f.freshServer, "fresh-server", false, "start a server for each point, and give every point the same seed")
	flags.BoolVar(&f.profile, "profile", false, "collect the engine's traces at one --conc; such a point reaches no curve")
	flags.StringVar(&f.hardware, "hardware", "", "the chip's `name`, such as h200 (default: what the GPUs call themselves)")
	flags.BoolVar(&f.load.Chat, "chat", false, "load the chat endpoint in place of completions")
	flags.StringVar(&f.load.Tokenizer, "tokenizer", "", "a model's `name` or folder, server or builtin (default: the best at hand)")
	flags.IntVar(&f.load.PromptsMult, "num-prompts-mult", 0, "measured requests per unit of concurrency (default: the recipe's, else 10)")
	flags.IntVar(&f.warmups, "num-warmup-mult", 0, "warm-up requests per unit of concurrency (default: the recipe's, else 2)")
	flags.Float64Var(&f.load.RangeRatio, "random-range-ratio", 0, "the shortest length, as a share of the full one (default: the recipe's, else 0.8)")
	flags.Uint32Var(&f.load.Seed, "seed", 0, "what each point's seed is derived from (default 0; with --base-url a new one each run)")
	flags.StringVar(&f.load.Agentic.Traces, "traces", "", "the `path` or data set that agentic points replay (default: InferenceX's for the model)")
	flags.Var(benchSeconds{&f.load.Agentic.Duration}, "duration", "how long each agentic point is measured; 0 leaves that to the config")
	flags.BoolVar(&f.load.Agentic.Fast, "fast", false, "measure agentic points in InferenceX's fast mode: 20 minutes after a short warm-up")
	return f
}

func commaInts(text string) ([]int, error) {
	var numbers []int
	for word := range strings.SplitSeq(strings.Trim(text, ","), ",") {
		n, err := positiveInt(strings.TrimSpace(word))
		if err != nil {
			return nil, fmt.Errorf("%w; a KEY goes before --conc", err)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

func (f *runFlags) concurrencies() []int { return slices.Concat(f.conc...) }

func (f *runFlags) loadOptions(cmd *cobra.Command) (sweep.LoadOptions, error) {
	options, changed := f.load, cmd.Flags().Changed
	options.Agentic.Unfetched = f.dryRun
	if changed("num-warmup-mult") {
		options.WarmupMult = &f.warmups
	}
	// A server that stays up may still have the last run's prompts in its cache.
	if changed("base-url") && !changed("seed") {
		options.Seed, options.FreshSeed = rand.Uint32(), true
	}
	switch {
	case changed("num-prompts-mult") && options.PromptsMult < 1:
		return options, usagef("--num-prompts-mult must be 1 or more")
	case options.Repeat < 1 || options.Repeat > mostRepeats:
		return options, usagef("--repeat must be from 1 to %d", mostRepeats)
	case f.warmups < 0:
		return options, usagef("--num-warmup-mult must be 0 or more")
	case changed("random-range-ratio") && !(options.RangeRatio > 0 && options.RangeRatio <= 1):
		return options, usagef("--random-range-ratio must be above 0 and at most 1")
	}
	return options, nil
}

// runServerFlags describe a server that is already up.
func runServerFlags(cmd *cobra.Command) *sweep.Running {
	r := &sweep.Running{}
	flags := cmd.Flags()
	flags.StringVar(&r.BaseURL, "base-url", "", "sweep the server at this `URL` in place of configs; needs --hardware and --gpus")
	flags.IntVar(&r.GPUs, "gpus", 0, "with --base-url: how many GPUs the server uses")
	flags.StringVar(&r.Model, "model", "", "with --base-url: the model's `name` (default: the server's only one)")
	flags.IntVar(&r.ISL, "isl", 1024, "with --base-url: input tokens")
	flags.IntVar(&r.OSL, "osl", 128, "with --base-url: output tokens")
	flags.StringVar(&r.Framework, "framework", "", "with --base-url: the engine's `name`, for the curve's label")
	flags.StringVar(&r.Precision, "precision", "", "with --base-url: the weights' `precision`, for the curve's label")
	return r
}

// onlyWith refuses flags that belong to the other way of running.
func onlyWith(cmd *cobra.Command, way string, names ...string) error {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return usagef("--%s only applies %s", names[i], way)
	}
	return nil
}
