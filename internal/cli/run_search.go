package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/chart"
	"infersweep/internal/result"
	"infersweep/internal/search"
	"infersweep/internal/sweep"
)

// The highest concurrency that a search adds, unless told. A server that is
// already up may serve others, and may never stop gaining.
const (
	runHighestConc       = 16384
	runHighestServerConc = 512
)

// runSearchFlags declares the flags that add points, and returns what reads them.
func runSearchFlags(cmd *cobra.Command) func() (sweep.Search, error) {
	var (
		s      sweep.Search
		target string
	)
	flags := cmd.Flags()
	flags.BoolVar(&s.Goal.Fill, "fill", false, "after the planned points, add those that close the frontier's widest gaps")
	flags.BoolVar(&s.Goal.Climb, "search", false, "in place of the lists, climb until throughput stops rising, then fill (default with --base-url and no --conc)")
	flags.StringVar(&target, "target", "", "find the most load that holds these `limits`, such as \"50 tokens/s/user and p99 TTFT under 2 s\"")
	flags.IntVar(&s.Points, "max-points", 0, "most points to add (default for each topology: 4 to fill, 11 to search, 9 for a target)")
	flags.DurationVar(&s.GPUTime, "max-gpu-time", 0, "most GPU time for added points, such as 8h")
	flags.IntVar(&s.MaxConc, "max-conc", 0, fmt.Sprintf("highest concurrency to add (default %d; with --base-url %d)", runHighestConc, runHighestServerConc))
	return func() (_ sweep.Search, err error) {
		if flags.Changed("target") {
			if s.Goal.Target, err = search.ParseTarget(target); err != nil {
				return s, usagef("--target: %w", err)
			}
		}
		highest := runHighestConc
		if flags.Changed("base-url") {
			highest = runHighestServerConc
			s.Goal.Climb = s.Goal.Climb || !flags.Changed("conc") && (s.Goal.Target == nil || s.Goal.Fill)
		}
		switch s.Goal.Fill = s.Goal.Fill || s.Goal.Climb; {
		case !s.Goal.Wanted():
			return s, onlyWith(cmd, "with --fill, --search or --target", "max-points", "max-gpu-time", "max-conc")
		case flags.Changed("max-points") && s.Points < 1, flags.Changed("max-gpu-time") && s.GPUTime <= 0, flags.Changed("max-conc") && s.MaxConc < 1:
			return s, usagef("--max-points, --max-gpu-time and --max-conc must be above 0")
		}
		s.MaxConc = cmp.Or(s.MaxConc, highest)
		return s, onlyWith(cmd, "without --fill, --search and --target", "baseline", "profile")
	}
}

// printSearch writes what a run's added points came to.
func printSearch(w io.Writer, report *sweep.SearchReport) {
	if report == nil {
		return
	}
	var lines []string
	for _, end := range report.Ends {
		lines = append(lines, fmt.Sprintf("%s goes no higher: %s.", searchLineName(end.Name), end.Reason))
	}
	if report.OutOfBudget {
		lines = append(lines, "The budget ended the search; --max-points and --max-gpu-time set it.")
	}
	if len(report.Edits) > 0 {
		lines = append(lines, "To keep the added points that reached the frontier:")
	}
	for _, edit := range report.Edits {
		lines = append(lines, searchEditLines(edit)...)
	}
	for _, answer := range report.Answers {
		lines = append(lines, fmt.Sprintf("Most load with %s, for %s on %s at %d/%d:", report.Target, answer.Model, answer.Hardware, answer.ISL, answer.OSL))
		for _, a := range append([]search.Answer{answer.Answer}, answer.Others...) {
			lines = append(lines, "  "+searchAnswerLine(a))
		}
	}
	if len(lines) > 0 {
		fmt.Fprintln(w)
	}
	for _, line := range lines {
		fmt.Fprintln(w, chart.Printable(line))
	}
}

func searchLineName(name search.Name) string {
	return strings.TrimSpace(name.Config + " " + name.Topology)
}

func searchEditLines(e sweep.Edit) []string {
	list := func(concs []int, separator string) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(concs), "[]"), " ", separator)
	}
	if e.Config == "" {
		return []string{"  --conc " + list(e.ConcList, ",")}
	}
	line := fmt.Sprintf("  %s:%d: conc-list: [%s]  # %s, adds %s", e.File, e.Line, list(e.ConcList, ", "), searchLineName(e.Name), list(e.Added, ", "))
	if e.ReplacesRange {
		line += "; in place of conc-start and conc-end"
	}
	lines := []string{line}
	for _, d := range e.Derived {
		lines = append(lines, fmt.Sprintf("    %d was derived from its neighbour %s: copy that variant, with benchmark.env.CONC: \"%d\"", d.Conc, d.Variant, d.Conc))
	}
	return lines
}

func searchAnswerLine(a search.Answer) string {
	limit := cmp.Or(a.Limit, "the search ended before it found the limit")
	if a.Conc == 0 {
		return fmt.Sprintf("%s: none; %s.", searchLineName(a.Name), limit)
	}
	line := fmt.Appendf(nil, "%s: concurrency %d, %.0f tokens/s/GPU", searchLineName(a.Name), a.Conc, a.Metrics[result.TputPerGPU])
	for _, metric := range slices.Sorted(maps.Keys(a.Metrics)) {
		if metric != result.TputPerGPU {
			line = fmt.Appendf(line, ", %s %.4g", metric, a.Metrics[metric])
		}
	}
	return fmt.Sprintf("%s; %s.", line, limit)
}
