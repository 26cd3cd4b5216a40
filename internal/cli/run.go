package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/chart"
	"infersweep/internal/curve"
	"infersweep/internal/job"
	"infersweep/internal/load"
	"infersweep/internal/plan"
	"infersweep/internal/search"
	"infersweep/internal/store"
	"infersweep/internal/sweep"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [KEY...]",
		Short: "Sweep configs, or a server that is already up",
		Long: `Start each config's servers, load them at each concurrency, store the results and
print the curves. A KEY may be a glob; without one, every config runs. Points whose
servers are identical share one. Ctrl-C stops everything and keeps the finished points;
the same command then measures the rest. Points whose software and weights are pinned
are reused from any earlier run, unless --again is given.

An API key comes from OPENAI_API_KEY. The exit status is 1 if a point failed or the
run was interrupted.`,
		Example: `  infersweep run 'wren-*'
  infersweep run --plan plan.json
  infersweep run --base-url http://127.0.0.1:8000 --hardware h200 --gpus 8`,
	}
	flags, server := newRunFlags(cmd), runServerFlags(cmd)
	planFile := cmd.Flags().String("plan", "", "run the rows in this `file`, the JSON of a plan command; - is standard input")
	attach := cmd.Flags().Bool("attach", false, "follow an unfinished run on a cluster again: the one whose id stands in place of KEY, or the newest")
	cmd.RunE = func(cmd *cobra.Command, keys []string) error {
		if *attach {
			return runAttach(cmd, flags, keys)
		}
		if len(keys) > 0 && (*planFile != "" || cmd.Flags().Changed("base-url")) {
			return usagef("a KEY cannot go with --plan or --base-url")
		}
		if cmd.Flags().Changed("base-url") {
			return runServer(cmd, flags, *server)
		}
		if err := onlyWith(cmd, "with --base-url", "gpus", "model", "isl", "osl", "framework", "precision"); err != nil {
			return err
		}
		cat, err := openCatalog(cmd)
		if err != nil {
			return err
		}
		defer cat.Close()
		var rows []plan.Row
		if *planFile != "" {
			rows, err = runPlanFile(cmd, cat, *planFile)
		} else {
			rows, err = runKeys(cmd, cat, flags, keys)
		}
		if err != nil {
			return err
		}
		return runRows(cmd, flags, cat, rows, nil)
	}
	return cmd
}

func runKeys(cmd *cobra.Command, cat *openedCatalog, flags *runFlags, keys []string) ([]plan.Row, error) {
	if len(keys) == 0 {
		keys = []string{"*"}
	}
	rows, findings := plan.TestConfig(cat.Catalog, keys, plan.Filter{Conc: flags.concurrencies()})
	return rows, warnOrFail(cmd, findings)
}

func runPlanFile(cmd *cobra.Command, cat *openedCatalog, name string) ([]plan.Row, error) {
	if err := onlyWith(cmd, "without --plan, whose rows give their own", "conc"); err != nil {
		return nil, err
	}
	in := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	rows, err := plan.ReadRows(name, in)
	plan.Identify(cat.Catalog, rows)
	return rows, err
}

// afterRun does more with a run's curves, before they are printed.
type afterRun func([]curve.Curve) error

func runRows(cmd *cobra.Command, flags *runFlags, cat *openedCatalog, rows []plan.Row, after afterRun) error {
	planner := sweep.Planner{Catalog: cat.Catalog, Tree: cat.Tree, FreshServer: flags.freshServer || flags.profile, Canary: flags.options.Canary}
	var errs [5]error
	planner.Deploy, errs[0] = flags.deploy()
	planner.Load, errs[1] = flags.loadOptions(cmd)
	planner.Site, errs[2] = runSite(cmd, flags, cat)
	planner.Experiment, errs[3] = flags.experiment()
	adding := &flags.options.Search
	*adding, errs[4] = flags.search()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if adding.Planner, adding.Load = &planner, planner.Load; adding.Goal.Climb && flags.conc == nil {
		rows = planner.Unlisted(rows, adding.Start())
	}
	jobs, findings := planner.Jobs(cmd.Context(), rows)
	if flags.dryRun && len(jobs) > 0 {
		return cmp.Or(runForecast(cmd, flags, jobs), warnOrFail(cmd, findings))
	}
	if err := warnOrFail(cmd, findings); err != nil {
		return err
	}
	if len(jobs) == 0 {
		return failedf("no point is left to measure")
	}
	return runJobs(cmd, flags, planner.Site, jobs, after)
}

func runServer(cmd *cobra.Command, flags *runFlags, server sweep.Running) error {
	if err := onlyWith(cmd, "to configs, not with --base-url", "plan", "fresh-server", "cluster", "container", "profile", "image", "set", "unset", "baseline", "engine", "traces", "duration", "fast"); err != nil {
		return err
	}
	if server.Hardware = strings.ToLower(flags.hardware); server.Hardware == "" || server.GPUs < 1 {
		return usagef("a server cannot tell what it runs on: add --hardware NAME and --gpus COUNT")
	}
	if min(server.ISL, server.OSL) < 1 {
		return usagef("--isl and --osl must be 1 or more")
	}
	if _, err := load.ParseBaseURL(server.BaseURL); err != nil {
		return usageError{err}
	}
	options, loadErr := flags.loadOptions(cmd)
	adding, searchErr := flags.search()
	if err := errors.Join(loadErr, searchErr); err != nil {
		return err
	}
	adding.Load = options
	flags.options.Search = adding
	if server.Conc = flags.concurrencies(); server.Conc == nil {
		server.Conc = []int{adding.Start()}
	}
	spec, err := server.Job(cmd.Context(), options)
	if err != nil {
		return err
	}
	if flags.dryRun {
		return runForecast(cmd, flags, []*job.Spec{spec})
	}
	return runJobs(cmd, flags, sweep.Local{}, []*job.Spec{spec}, nil)
}

func runJobs(cmd *cobra.Command, flags *runFlags, site sweep.Site, jobs []*job.Spec, after afterRun) (err error) {
	defer outliveReaders()()
	st, err := store.Open(cmd.Context(), storeDir(cmd))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	progress, stop := followRun(newStatusLine(cmd.ErrOrStderr()))
	summary, err := sweep.Run(cmd.Context(), st, site, jobs, flags.options, progress)
	stop()
	if err != nil {
		return err
	}
	points, err := st.Newest(context.WithoutCancel(cmd.Context()), store.Filter{Run: summary.Run})
	curves := curve.Build(points, curve.DefaultAxes())
	search.Advise(curves)
	if err == nil && after != nil {
		err = after(curves)
	}
	if err != nil {
		return err
	}
	if *flags.format == "json" {
		err = writeJSON(cmd.OutOrStdout(), summary)
	} else {
		err = printRun(cmd.OutOrStdout(), summary, curves)
	}
	switch {
	case err != nil:
		return err
	case summary.Detached:
		return failedf("detached; the jobs go on, and 'infersweep run --attach %s' follows them again", summary.Run)
	case summary.Interrupted && flags.options.Again:
		return failedf("interrupted; the %d finished points are stored; the same command would start over, and without --again it takes what the store holds", summary.Points.Measured)
	case summary.Interrupted:
		return failedf("interrupted; the %d finished points are stored, and the same command measures the rest", summary.Points.Measured+summary.Points.Reused)
	case summary.Faults() > 0:
		return failedf("%d of %d points failed", summary.Points.Failed, summary.Points.Planned)
	}
	return nil
}

func printRun(w io.Writer, s sweep.Summary, curves []curve.Curve) error {
	if err := chart.WriteText(w, curves); err != nil {
		return err
	}
	printSearch(w, s.Search)
	_, err := fmt.Fprintf(w, "\nRun %s: %d of %d points measured, %d reused, %d failed, %d skipped. Server starts: %d. GPU-seconds: %.0f.\nFiles: %s\n",
		s.Run, s.Points.Measured, s.Points.Planned, s.Points.Reused, s.Points.Failed, s.Points.Skipped, s.ServerStarts, s.GPUSeconds, s.Dir)
	return err
}
