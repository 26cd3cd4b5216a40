package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/deploy"
	"infersweep/internal/prepare"
	"infersweep/internal/recipe"
)

// deployFlags declares the flags of every command that turns points into
// deployments. Call the function it returns once they are parsed.
func deployFlags(cmd *cobra.Command) func() (deploy.Options, error) {
	var (
		options deploy.Options
		renames []string
		visible bool
	)
	flags := cmd.Flags()
	flags.StringArray("recipe-root", nil, "a further `folder`, such as a checkout of srt-slurm, to find recipes and setup scripts in; may be repeated")
	flags.StringArrayVar(&renames, "recipe-prefix", nil, "`FROM=TO`: recipes named below FROM lie below TO; may be repeated")
	flags.Var(choice{&options.DPLaunchMode, []string{"per_node", "per_gpu"}}, "dp-launch-mode", "how vLLM's data-parallel ranks start (default: the recipe's, else per_node)")
	flags.BoolVar(&visible, "set-cuda-visible-devices", false, "mask GPUs in place of passing --device-ids, for vLLM before v0.24 (default: the recipe's)")
	flags.Var(choice{&options.Thinking, []string{"thinking_on", "thinking_off"}}, "thinking-mode", "the golden curve for a drafting agentic point (default thinking_on)")
	return func() (deploy.Options, error) {
		options := options
		if flags.Changed("set-cuda-visible-devices") {
			options.SetVisibleDevices = &visible
		}
		roots, err := recipeRoots(cmd)
		if err != nil {
			return options, err
		}
		for _, root := range roots {
			options.Roots = append(options.Roots, os.DirFS(root))
		}
		for _, rename := range renames {
			from, to, ok := strings.Cut(rename, "=")
			if !ok || from == "" {
				return options, usagef("--recipe-prefix wants FROM=TO, found %q", rename)
			}
			options.Renames = append(options.Renames, recipe.Rename{From: from, To: to})
		}
		return options, nil
	}
}

// recipeRoots lists the folders of --recipe-root, and then those that prepare has fetched.
func recipeRoots(cmd *cobra.Command) ([]string, error) {
	roots, _ := cmd.Flags().GetStringArray("recipe-root") // none where the command has no such flag
	for i, root := range roots {
		info, err := os.Stat(root)
		if err != nil || !info.IsDir() {
			return nil, usagef("--recipe-root %s is not a folder", root)
		}
		if roots[i], err = filepath.Abs(root); err != nil {
			return nil, err
		}
	}
	pins, err := prepare.Load(storeDir(cmd))
	if err != nil {
		return nil, err
	}
	return append(roots, pins.RecipeRoots()...), nil
}
