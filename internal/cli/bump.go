package cli

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"infersweep/internal/bump"
	"infersweep/internal/plan"
)

func newBump() *cobra.Command {
	var f changelogFlags
	var image string
	cmd := &cobra.Command{
		Use:     "bump KEY... --image IMAGE",
		Short:   "Move configs to a new image: master entries, recipes and changelog",
		Example: "  infersweep bump dsr1-fp8-h200-sglang --image lmsysorg/sglang:v0.5.17 --pr 1234",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, keys []string) error {
			if !regexp.MustCompile(`^\w([\w.:/#@+-]*[\w.-])?$`).MatchString(image) {
				return usagef("%q is not an image; write it like vllm/vllm-openai:v0.11.0", image)
			}
			cat, err := openCatalog(cmd)
			if err != nil {
				return err
			}
			defer cat.Close()
			configs, unknown := plan.Select(cat.Catalog, keys)
			edits, findings := bump.Image(cat.Tree, cat.Catalog, configs, image)
			if err := warnOrFail(cmd, append(unknown, findings...)); err != nil {
				return err
			}
			var moves []string
			for _, config := range configs {
				f.entry.ConfigKeys = append(f.entry.ConfigKeys, config.Key)
				if move := fmt.Sprintf("Update the image from %s to %s", config.Image, image); !slices.Contains(moves, move) {
					moves = append(moves, move)
				}
			}
			f.entry.Description = append(moves, f.entry.Description...)
			return f.write(cmd, cat, edits)
		},
	}
	f.declare(cmd, "a further line of `text` for the changelog entry; may be repeated")
	cmd.Flags().StringVar(&image, "image", "", "the new `image`")
	cobra.CheckErr(cmd.MarkFlagRequired("image"))
	return cmd
}
