package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"infersweep/internal/chart"
	"infersweep/internal/job"
	"infersweep/internal/store"
	"infersweep/internal/sweep"
)

// runForecast is run --dry-run.
func runForecast(cmd *cobra.Command, flags *runFlags, jobs []*job.Spec) error {
	st, err := store.OpenExisting(cmd.Context(), storeDir(cmd))
	if err == nil {
		defer st.Close()
	} else if !errors.Is(err, store.ErrAbsent) {
		return err
	}
	forecast, err := sweep.Foresee(cmd.Context(), st, jobs, flags.options)
	if err != nil {
		return err
	}
	if adding := flags.options.Search; adding.Goal.Wanted() {
		fmt.Fprintf(cmd.ErrOrStderr(), "The search may add up to %d points, which this forecast leaves out.\n", adding.Budget(jobs).Points)
	}
	if *flags.format == "json" {
		return writeJSON(cmd.OutOrStdout(), forecast)
	}
	return printForecast(cmd.OutOrStdout(), forecast)
}

func printForecast(w io.Writer, f sweep.Forecast) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(f.Servers) > 0 {
		fmt.Fprintln(table, "job\ttopology\tGPUs\tGPU-hours\tconcurrencies")
	}
	for _, s := range f.Servers {
		hours := "-"
		if s.GPUHours != nil {
			hours = fmt.Sprintf("%.3g", *s.GPUHours)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", s.Job, s.Topology, s.GPUs, hours, strings.Trim(fmt.Sprint(s.Conc), "[]"))
	}
	fmt.Fprintf(table, "\nPoints: %d, of which %d are reused. Server starts: %d.\n", f.Points.Planned, f.Points.Reused, f.ServerStarts)
	switch {
	case f.Untimed == 0:
		fmt.Fprintf(table, "Expected GPU-hours: %.3g.\n", f.GPUHours)
	case f.Untimed == len(f.Servers):
		fmt.Fprintln(table, "Expected GPU-hours: unknown, as the store has timed no point like these.")
	default:
		fmt.Fprintf(table, "Expected GPU-hours: %.3g, without the %d jobs that the store has no timings for.\n", f.GPUHours, f.Untimed)
	}
	for _, cluster := range slices.Sorted(maps.Keys(f.SuccessRates)) {
		rate := f.SuccessRates[cluster]
		fmt.Fprintf(table, "On %s, %d of %d jobs have succeeded; %d failed by a fault of the infrastructure.\n",
			chart.Printable(cluster), rate.Succeeded, rate.Total, rate.Infrastructure)
	}
	return table.Flush()
}
