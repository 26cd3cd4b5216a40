package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"infersweep/internal/catalog"
	"infersweep/internal/cluster"
	"infersweep/internal/job"
	"infersweep/internal/plan"
	"infersweep/internal/store"
	"infersweep/internal/sweep"
)

func newCluster() *cobra.Command {
	cmd := commandGroup("cluster", "Describe a cluster, and prove its record")
	cmd.AddCommand(newClusterProbe(), newClusterCheck())
	return cmd
}

func newClusterProbe() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "probe [ID]",
		Short:   "Print a record of the cluster that this machine reaches",
		Long:    "Ask the scheduler, and print a runners file with one cluster. ID defaults to the cluster's own name.",
		Example: "  infersweep cluster probe lab > configs/runners.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	var scheduler string
	format := formatFlag(cmd, "yaml", "json")
	choiceFlag(cmd, &scheduler, "scheduler", "whom to ask", cluster.Slurm, cluster.Kubernetes)
	partition := cmd.Flags().String("partition", "", "Slurm's partition (default: the default one if it has GPUs, else the one with most)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var probed sweep.Probed
		if id := strings.TrimPrefix(cmp.Or(args...), catalog.ClusterPrefix); scheduler == cluster.Slurm {
			probed, err = sweep.ProbeSlurm(cmd.Context(), id, *partition)
		} else if err = onlyWith(cmd, "to Slurm", "partition"); err == nil {
			probed, err = sweep.ProbeKubernetes(cmd.Context(), id)
		}
		if err != nil {
			return err
		}
		for _, note := range probed.Notes {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
		}
		if *format == "json" {
			return writeJSON(cmd.OutOrStdout(), probed.Runners())
		}
		encoder := yaml.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent(2)
		return errors.Join(encoder.Encode(probed.Runners()), encoder.Close())
	}
	return cmd
}

func newClusterCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check ID [KEY]",
		Short: "Prove a cluster's record with one tiny job",
		Long: `Run the simulator with a config's account, partition, paths, weights and image, on
two nodes if the config has several. Without a KEY, the config is the widest of those
meant for the cluster. Nothing is added to the curves.`,
		Args: cobra.RangeArgs(1, 2),
	}
	format, options := formatFlag(cmd, "text", "json"), deployFlags(cmd)
	flags := &runFlags{place: newPlaceFlags(cmd)}
	nodes := cmd.Flags().Uint8("nodes", 0, "how many nodes the job takes (default: as the config, but at most 2)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.place.cluster = args[0]
		cat, err := openCatalog(cmd)
		if err != nil {
			return err
		}
		defer cat.Close()
		c, err := cluster.Find(&cat.Runners, args[0])
		if err != nil {
			return err
		}
		planner := sweep.Planner{Catalog: cat.Catalog, Tree: cat.Tree}
		var rows []plan.Row
		var errs [3]error
		planner.Deploy, errs[0] = options()
		planner.Site, errs[1] = runSite(cmd, flags, cat)
		if rows, errs[2] = runKeys(cmd, cat, flags, args[1:]); len(rows) == 0 {
			errs[2] = cmp.Or(errs[2], failedf("the catalog has no point to imitate"))
		}
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		row := sweep.TrialRow(rows, &cat.Runners, c.ID)
		spec, err := planner.Trial(cmd.Context(), row, int(*nodes), c.Record.GPUsPerNode)
		if err != nil {
			return failedf("%s on %s: %w", row.Key, c.ID, err)
		}
		if err := clusterTrial(cmd, planner.Site, spec); err != nil {
			return err
		}
		proofs := sweep.Proofs(planner.Site, spec)
		if *format == "json" {
			return writeJSON(cmd.OutOrStdout(), map[string]any{"cluster": c.ID, "config": row.Key, "proofs": proofs})
		}
		return printProofs(cmd.OutOrStdout(), fmt.Sprintf("Cluster %s can run %s.", c.ID, row.Key), proofs)
	}
	_ = cmd.Flags().MarkHidden("cluster") // ID stands for it, and the flag exists
	return cmd
}

// clusterTrial runs the job as a sweep of its own store, which no curve is read from.
func clusterTrial(cmd *cobra.Command, site sweep.Site, spec *job.Spec) (err error) {
	st, err := store.Open(cmd.Context(), filepath.Join(storeDir(cmd), "checks"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	jobs := []*job.Spec{spec}
	progress, stop := followRun(newStatusLine(cmd.ErrOrStderr()))
	defer stop()
	summary, err := sweep.Run(cmd.Context(), st, site, jobs, sweep.Options{Again: true}, progress)
	if err == nil && summary.Points.Measured == 0 {
		return failedf("the check did not pass; its files are in %s", summary.Dir)
	}
	return err
}

func printProofs(w io.Writer, title string, proofs []sweep.Proof) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, title)
	for _, p := range proofs {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", p.What, map[bool]string{true: "ok", false: "not tested"}[p.Tested], p.Detail)
	}
	return table.Flush()
}
