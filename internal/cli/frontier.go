package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/chart"
	"infersweep/internal/curve"
	"infersweep/internal/search"
	"infersweep/internal/store"
)

func newFrontier() *cobra.Command {
	var filter store.Filter
	cmd := &cobra.Command{
		Use:   "frontier",
		Short: "Show the stored curves of throughput per GPU against speed per user",
		Long: `Show the stored curves of throughput per GPU against speed per user.

A curve holds the newest good measurement of each point, from any run. Points
measured on an image or recipe that their config has since replaced are left
out, and listed.`,
		Example: `  infersweep frontier
  infersweep frontier --model dsr1 --hardware h200 b200 --isl 8192
  infersweep frontier --format svg > frontier.svg`,
		Args: cobra.NoArgs,
	}
	format := formatFlag(cmd, "table", "json", "svg")
	listFlag(cmd, &filter.Models, "model", "only these models, by the name their curves have", word)
	listFlag(cmd, &filter.Hardware, "hardware", "only these chips", word)
	listFlag(cmd, &filter.Frameworks, "framework", "only these frameworks", word)
	listFlag(cmd, &filter.Precisions, "precision", "only these precisions", word)
	listFlag(cmd, &filter.ISLs, "isl", "only these input lengths, in tokens", frontierLength)
	listFlag(cmd, &filter.OSLs, "osl", "only these output lengths, in tokens", frontierLength)
	cmd.Flags().StringVar(&filter.Run, "run", "", "only the points of the run with this `id`, even if newer ones have replaced them")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		curves, whyNone, err := frontierCurves(cmd.Context(), storeDir(cmd), filter)
		switch {
		case errors.Is(err, store.ErrUnknownRun):
			return usageError{err}
		case err != nil:
			return err
		case whyNone != "" && *format == "svg":
			return failedf("nothing to draw. %s", whyNone) // an empty file would pass for a chart
		case whyNone != "":
			fmt.Fprintln(cmd.ErrOrStderr(), whyNone)
		}
		switch *format {
		case "json":
			return writeJSON(cmd.OutOrStdout(), curves)
		case "svg":
			return chart.WriteSVG(cmd.OutOrStdout(), chart.Panels(curves)...)
		}
		return chart.WriteText(cmd.OutOrStdout(), curves)
	}
	return cmd
}

func frontierLength(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("want a number of tokens, such as 1024")
	}
	return n, nil
}

// frontierCurves returns the curves, or else a message on why there are none.
func frontierCurves(ctx context.Context, dir string, filter store.Filter) (curves []curve.Curve, whyNone string, err error) {
	empty := fmt.Sprintf("No results in %s. Measure some with 'infersweep run', try 'infersweep demo', or name another folder with --store.", dir)
	s, err := store.OpenExisting(ctx, dir)
	if errors.Is(err, store.ErrAbsent) {
		return []curve.Curve{}, empty, nil
	} else if err != nil {
		return nil, "", err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	points, err := s.Newest(ctx, filter)
	curves = curve.Build(points, curve.DefaultAxes())
	search.Advise(curves)
	if err != nil || len(curves) > 0 {
		return curves, "", err
	}
	all, err := s.Series(ctx)
	if err != nil || len(all) == 0 {
		return curves, empty, err
	}
	choices := map[string][]string{}
	flags := []string{"model", "hardware", "framework", "precision", "isl", "osl"}
	for _, series := range all {
		for i, value := range []any{series.Model, series.Hardware, series.Framework, series.Precision, series.ISL, series.OSL} {
			choices[flags[i]] = append(choices[flags[i]], chart.Printable(fmt.Sprint(value)))
		}
	}
	lines := []string{"No good point matches. The store's curves have:"}
	for _, flag := range flags {
		slices.Sort(choices[flag])
		lines = append(lines, fmt.Sprintf("  --%s %s", flag, strings.Join(slices.Compact(choices[flag]), " ")))
	}
	return curves, strings.Join(lines, "\n"), nil
}
