package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"infersweep/internal/deploy"
	"infersweep/internal/launch/container"
	"infersweep/internal/plan"
	"infersweep/internal/prepare"
	"infersweep/internal/sweep"
)

func newPrepare() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prepare KEY...",
		Short: "Fetch and pin what configs need, before any GPU is allocated",
		Long: `Fetch the recipes and setup scripts that the catalog lacks, the images, the weights,
etcd, NATS and Dynamo's wheels, and record in the store which commit, digest or
checksum each had. Later commands on that store use just those. A KEY may be a glob.
What is there already is not fetched again.`,
		Example: `  infersweep prepare 'dsr1-fp4-gb300-*' --cluster gb300-nv
  infersweep prepare wren-fp8-h200 --container docker --update`,
		Args: cobra.MinimumNArgs(1),
	}
	var p prepare.Preparer
	format, where, deployOptions, flags := formatFlag(cmd, "text", "json"), newPlaceFlags(cmd), deployFlags(cmd), cmd.Flags()
	flags.BoolVar(&p.Update, "update", false, "move the pins to what the branches, tags and models stand for now")
	listFlag(cmd, &p.Skip, "skip", "leave out recipes, image, weights, programs or wheels", oneOf(prepare.Recipes, prepare.Image, prepare.Weights, prepare.Programs, prepare.Wheels))
	flags.StringVar(&p.Repository, "recipes-from", "https://github.com/NVIDIA/srt-slurm.git", "the git `repository` of further recipes and setup scripts")
	flags.StringArrayVar(&p.Refs, "recipes-ref", []string{"sa-submission-q2-2026", "v1.0.68"}, "its `branch`, tag or commit; may be repeated")
	flags.StringVar(&p.Releases, "releases-from", "https://github.com", "the `URL` below which the releases of etcd and NATS lie")
	flags.StringVar(&p.WheelIndex, "wheels-from", deploy.DynamoIndex, "the `URL` of the index of Dynamo's wheels")
	cmd.RunE = func(cmd *cobra.Command, keys []string) error {
		cat, err := openCatalog(cmd)
		if err != nil {
			return err
		}
		defer cat.Close()
		rows, findings := plan.TestConfig(cat.Catalog, keys, plan.Filter{})
		if err := warnOrFail(cmd, findings); err != nil {
			return err
		}
		place, err := where.open(cmd, cat)
		if err != nil {
			return err
		}
		if p.Deploy, err = deployOptions(); err != nil {
			return err
		}
		p.Pins, p.Cluster, p.Runners, p.Tree = place.Pins, place.Cluster, &cat.Runners, cat.Tree
		p.Say = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), text) }
		p.Import = func(ctx context.Context, image container.Image) error {
			return sweep.NewSlurm(place, &cat.Runners).Import(ctx, storeDir(cmd), image, cmd.ErrOrStderr())
		}
		items, err := p.Run(cmd.Context(), rows)
		switch {
		case *format == "json":
			return errors.Join(err, writeJSON(cmd.OutOrStdout(), append([]prepare.Item{}, items...)))
		case items == nil && err == nil:
			p.Say("These configs need nothing fetched.")
		}
		return errors.Join(err, printPrepared(cmd.OutOrStdout(), items))
	}
	return cmd
}

func printPrepared(w io.Writer, items []prepare.Item) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, item := range items {
		state := "ready"
		if item.Left != "" {
			state = "not fetched: " + item.Left
		}
		fmt.Fprintf(table, "%s\t%s\t%.19s\t%s\n", item.Kind, item.Name, item.Pin, state)
	}
	return table.Flush()
}
