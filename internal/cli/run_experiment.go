package cli

import (
	"github.com/spf13/cobra"

	"infersweep/internal/deploy"
	"infersweep/internal/recipe"
	"infersweep/internal/sweep"
)

// experimentFlags declares the flags that make a run depart from its configs.
// Call the function it returns once they are parsed.
func experimentFlags(cmd *cobra.Command) func() (sweep.Experiment, error) {
	var (
		e      sweep.Experiment
		engine string
	)
	edit := func(parse func(string) (deploy.Edit, error)) func(string) error {
		return func(text string) error {
			edit, err := parse(text)
			e.Edits = append(e.Edits, edit)
			return err
		}
	}
	flags := cmd.Flags()
	flags.StringVar(&e.Image, "image", "", "run this `image` in place of each config's")
	flags.Func("set", "set an engine's flag or variable, as `[ROLE.][env.]NAME=VALUE`; may be repeated", edit(deploy.ParseSet))
	flags.Func("unset", "remove an engine's flag or variable, `[ROLE.][env.]NAME`; may be repeated", edit(deploy.ParseUnset))
	flags.BoolVar(&e.Baseline, "baseline", false, "with --image, --set or --unset: measure the unchanged config too, on the same nodes")
	flags.Var(choice{&engine, []string{recipe.Sim}}, "engine", "rehearse on this machine, with the simulator in each engine's place")
	return func() (sweep.Experiment, error) {
		if e.Baseline && e.Image == "" && e.Edits == nil {
			return e, usagef("--baseline needs a change to compare with: --image, --set or --unset")
		}
		if e.Rehearse = engine != ""; e.Rehearse {
			return e, onlyWith(cmd, "without --engine, since a rehearsal runs on this machine", "cluster", "container")
		}
		return e, nil
	}
}
