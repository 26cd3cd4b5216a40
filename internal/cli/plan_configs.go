package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
)

func newPlanFullSweep() *cobra.Command {
	var sweep plan.Sweep
	var shared planFlags
	cmd := &cobra.Command{
		Use:     "full-sweep",
		Short:   "Plan every config that the filters keep",
		Example: "  infersweep plan full-sweep --model-prefix dsr1 --precision fp8 --format table",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkSweepLimits(cmd, sweep); err != nil {
				return err
			}
			return shared.run(cmd, func(cat *catalog.Catalog, filter plan.Filter) ([]plan.Row, diag.List) {
				sweep.Filter = filter
				return plan.FullSweep(cat, sweep)
			})
		},
	}
	shared.declare(cmd)
	listFlag(cmd, &sweep.KeyPrefixes, "model-prefix", "keep configs whose key starts with one of these", word)
	listFlag(cmd, &sweep.Precisions, "precision", "keep these precisions", word)
	listFlag(cmd, &sweep.Frameworks, "framework", "keep these frameworks", word)
	listFlag(cmd, &sweep.RunnerTypes, "runner-type", "keep configs on these runner labels", word)
	flags := cmd.Flags()
	flags.BoolVar(&sweep.SingleNode, "single-node", false, "keep single-node configs")
	flags.BoolVar(&sweep.MultiNode, "multi-node", false, "keep multi-node configs")
	flags.IntVar(&sweep.Step, "step-size", 2, "the factor between the concurrencies of a range")
	flags.IntVar(&sweep.MinConc, "min-conc", 0, "the lowest concurrency")
	flags.IntVar(&sweep.MaxConc, "max-conc", 0, "the highest concurrency")
	flags.IntVar(&sweep.MaxTP, "max-tp", 0, "skip single-node fixed-length points with a larger tp")
	flags.IntVar(&sweep.MaxEP, "max-ep", 0, "lower the ep of single-node fixed-length points to this")
	return cmd
}

func checkSweepLimits(cmd *cobra.Command, s plan.Sweep) error {
	for _, name := range []string{"min-conc", "max-conc", "max-tp", "max-ep"} {
		if value, _ := cmd.Flags().GetInt(name); value < 1 && cmd.Flag(name).Changed {
			return usagef("--%s must be at least 1", name)
		}
	}
	if s.Step < 2 {
		return usagef("--step-size must be at least 2")
	}
	if s.MaxConc > 0 && s.MinConc > s.MaxConc {
		return usagef("--min-conc %d is above --max-conc %d", s.MinConc, s.MaxConc)
	}
	return nil
}

func newPlanTestConfig() *cobra.Command {
	var keys []string
	var shared planFlags
	cmd := &cobra.Command{
		Use:     "test-config [KEY...]",
		Short:   "Plan the configs with these keys",
		Example: "  infersweep plan test-config --config-keys 'dsr1-*-b200-*' --conc 4 64 --no-evals",
		RunE: func(cmd *cobra.Command, args []string) error {
			if keys = append(args, keys...); len(keys) == 0 {
				return usagef("name at least one config, as an argument or with --config-keys")
			}
			return shared.run(cmd, func(cat *catalog.Catalog, filter plan.Filter) ([]plan.Row, diag.List) {
				return plan.TestConfig(cat, keys, filter)
			})
		},
	}
	shared.declare(cmd)
	listFlag(cmd, &keys, "config-keys", "config keys; * and ? are wildcards", word)
	listFlag(cmd, &shared.filter.Conc, "conc", "keep these concurrencies", positiveInt)
	listFlag(cmd, &shared.filter.ExpNames, "exp-names", "keep the one row with each of these names", word)
	return cmd
}

// planFlags is what full-sweep and test-config share.
type planFlags struct {
	planOutput
	masters                             []string
	runners                             string
	filter                              plan.Filter
	noEvals, evalsOnly, allEvals, smoke bool
}

func (f *planFlags) declare(cmd *cobra.Command) {
	f.planOutput.declare(cmd)
	listFlag(cmd, &f.masters, "config-files", "master files (default: "+catalog.MasterGlob+")", word)
	listFlag(cmd, &f.filter.Scenarios, "scenario-type", "keep fixed-seq-len or agentic-coding rows", oneOf(catalog.FixedSeqLen, catalog.AgenticCoding))
	listFlag(cmd, &f.filter.SeqLens, "seq-lens", "of fixed-length rows, keep 1k1k or 8k1k", oneOf("1k1k", "8k1k"))
	flags := cmd.Flags()
	flags.StringVar(&f.runners, "runner-config", "", "the runners `file` (default: "+catalog.RunnersFile+")")
	flags.StringVar(&f.filter.RunnerNode, "runner-node-filter", "", "in place of a label, use each of its runners whose name holds this `text`")
	flags.BoolVar(&f.filter.Trim, "trim-conc", false, "keep only the lowest concurrency of each curve")
	flags.BoolVar(&f.noEvals, "no-evals", false, "mark no row for an eval")
	flags.BoolVar(&f.evalsOnly, "evals-only", false, "plan only the rows picked for evals")
	flags.BoolVar(&f.allEvals, "all-evals", false, "plan an eval for every row that can have one, and nothing else")
	flags.BoolVar(&f.smoke, "smoke", false, "plan the lowest concurrencies, and the picked evals apart")
	cmd.MarkFlagsMutuallyExclusive("no-evals", "evals-only", "smoke")
	cmd.MarkFlagsMutuallyExclusive("no-evals", "all-evals", "smoke")
	cmd.MarkFlagsMutuallyExclusive("trim-conc", "smoke")
}

func (f *planFlags) evalMode() plan.EvalMode {
	switch {
	case f.noEvals:
		return plan.NoEvals
	case f.allEvals:
		return plan.AllEvals
	case f.evalsOnly:
		return plan.EvalsOnly
	case f.smoke:
		return plan.Smoke
	}
	return plan.WithEvals
}

// root lets master files that are named say which tree they belong to, unless
// --root or a working directory with a runners file does.
func (f *planFlags) root(cmd *cobra.Command) (string, error) {
	root, err := catalogRoot(cmd)
	if f.masters == nil || cmd.Flag("root").Changed {
		return root, err
	}
	if _, absent := os.Stat(catalog.RunnersFile); absent == nil {
		return filepath.Abs(".")
	}
	folder := filepath.Dir(planPath(cmd, root, f.masters[0]))
	if own, found := catalog.FindRoot(folder); found {
		return own, nil
	}
	return cmp.Or(root, filepath.Dir(folder)), nil
}

func (f *planFlags) run(cmd *cobra.Command, generate func(*catalog.Catalog, plan.Filter) ([]plan.Row, diag.List)) error {
	// Nearly all that a plan allocates lives until it is printed.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	root, err := f.root(cmd)
	if err != nil {
		return err
	}
	for i, path := range f.masters {
		f.masters[i] = planPath(cmd, root, path)
	}
	if f.runners != "" {
		f.runners = planPath(cmd, root, f.runners)
	}
	cat, err := openCatalogAt(root, f.masters, f.runners)
	if err != nil {
		return err
	}
	defer cat.Close()
	f.filter.Evals = f.evalMode()
	rows, findings := generate(cat.Catalog, f.filter)
	if err := warnOrFail(cmd, findings); err != nil {
		return err
	}
	if err := f.score(cat.Catalog, rows); err != nil {
		return err
	}
	return f.print(cmd, rows, plan.Printable(rows))
}
