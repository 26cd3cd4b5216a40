package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
)

func newPlan() *cobra.Command {
	cmd := commandGroup("plan", "List the jobs that configs or a change ask for")
	cmd.AddCommand(
		newPlanFullSweep(),
		newPlanTestConfig(),
		newPlanChangelog(),
		newPlanDiff(),
	)
	return cmd
}

// commandGroup is a command that only holds others. Left to cobra, it would
// answer a mistyped name with its help and success.
func commandGroup(name, short string) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Short:              short,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			if len(args) == 0 {
				return usagef("%s needs a command; %s", name, diag.Suggest("", names))
			}
			return usagef("unknown command %q; %s", args[0], diag.Suggest(args[0], names))
		},
	}
}

// oneOf is the parser of a list whose words must be among allowed.
func oneOf(allowed ...string) func(string) (string, error) {
	return func(s string) (value string, err error) {
		err = choice{&value, allowed}.Set(s)
		return value, err
	}
}

// positiveInt is the parser of a list of counts.
func positiveInt(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number above 0")
	}
	return n, nil
}

// planPath makes a path from the command line absolute. One that is not in the
// working directory, or is given beside --root, is looked for in the root.
func planPath(cmd *cobra.Command, root, path string) string {
	here, _ := filepath.Abs(path) // fails only without a working directory
	if filepath.IsAbs(path) {
		return here
	}
	candidates := []string{here, filepath.Join(root, path)}
	if cmd.Flag("root").Changed {
		slices.Reverse(candidates)
	}
	for _, candidate := range candidates {
		if _, err := os.Lstat(candidate); err == nil {
			return candidate
		}
	}
	return candidates[0]
}

// planOutput is the flags that all three planners print by.
type planOutput struct {
	format   *string
	priority bool
	occasion plan.Occasion
}

func (o *planOutput) declare(cmd *cobra.Command) {
	o.format = formatFlag(cmd, "json", "table")
	cmd.Flags().BoolVar(&o.priority, "priority", false, "add each job's score by "+plan.PolicyFile)
	cmd.Flags().StringVar(&o.occasion.Event, "event", "", "the `name` of the GitHub event, such as push")
	cmd.Flags().IntVar(&o.occasion.PR, "pr", 0, "the pull request's `number`")
	listFlag(cmd, &o.occasion.Labels, "labels", "the pull request's labels", word)
	listFlag(cmd, &o.occasion.Criteria, "criteria", "with --priority, the only traits that score", word)
}

// score adds priorities to rows if --priority asks for them.
func (o *planOutput) score(cat *catalog.Catalog, rows []plan.Row) error {
	if !o.priority {
		return nil
	}
	policy, findings := plan.ReadPolicy(cat.FS)
	if err := findings.Err(); err != nil {
		return err
	}
	if policy.Version == 0 {
		return fmt.Errorf("--priority needs %s", plan.PolicyFile)
	}
	for _, name := range o.occasion.Criteria {
		if !slices.Contains(policy.Criteria(), name) {
			return usagef("unknown criterion %q; %s", name, diag.Suggest(name, policy.Criteria()))
		}
	}
	policy.Annotate(rows, o.occasion)
	return nil
}

// print writes JSON on one line, as workflows pass a plan on in a variable.
func (o *planOutput) print(cmd *cobra.Command, rows []plan.Row, printable any) error {
	if *o.format == "table" {
		return plan.WriteTable(cmd.OutOrStdout(), rows)
	}
	enc := json.NewEncoder(cmd.OutOrStdout())
	enc.SetEscapeHTML(false)
	return enc.Encode(printable)
}

// realPath resolves the links in a path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
