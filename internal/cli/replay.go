package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"infersweep/internal/job"
	"infersweep/internal/load"
	"infersweep/internal/replay"
	"infersweep/internal/result"
	"infersweep/internal/trace"
)

// replayFlags holds the flags of replay. Most go straight into its Config.
type replayFlags struct {
	replay.Config
	format       *string
	baseURL      string
	gpus         int
	dryRun, fast bool
}

func newReplay() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay PATH... [flags]",
		Short: "Replay recorded coding-agent traces on a running server",
		Long: `Replay recorded coding-agent traces on a running server, as InferenceX's AgentX benchmark does.

A PATH is a Weka or Mooncake file, a folder of them, a Hugging Face data set, or
"builtin" for a few small made-up traces. The API key comes from OPENAI_API_KEY.
The exit status is 1 if a trace is refused, or the replay fails or is interrupted.`,
		Example: `  infersweep replay traces/ --dry-run
  infersweep replay semianalysisai/cc-traces-weka-062126-256k \
    --base-url http://127.0.0.1:8000 --model Qwen/Qwen3.5-397B-A17B-FP8 --concurrency 16 --gpus 8`,
		Args: cobra.MinimumNArgs(1),
	}
	f := &replayFlags{Config: replay.Config{Settings: replay.Defaults()}, format: formatFlag(cmd, "text", "json")}
	f.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		f.Traces = paths
		if err := f.settle(cmd); err != nil {
			return usageError{err}
		}
		data, err := f.Read(cmd.Context())
		if err != nil {
			return err
		}
		if data.TooLong > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Left out %d traces with a context of more than %d tokens.\n", data.TooLong, f.Filter.MaxContext)
		}
		if f.dryRun {
			return f.profile(cmd, data.Traces)
		}
		return f.run(cmd, data)
	}
	return cmd
}

func (f *replayFlags) declare(cmd *cobra.Command) {
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.BoolVar(&f.dryRun, "dry-run", false, "send nothing; describe each trace")
	fs.StringVar(&f.baseURL, "base-url", "http://127.0.0.1:8000", "the server's `URL`")
	fs.StringVar(&f.Model, "model", "", "the model's `name` (required, except in a dry run)")
	fs.StringVar(&f.ServedModel, "served-model-name", "", "the `name` that the server knows it by (default: --model)")
	fs.StringVar(&f.Tokenizer, "tokenizer", "", "a model's `name` or folder, server or builtin (default: the first of these to be had)")
	fs.IntVar(&f.Lanes, "concurrency", 1, "`lanes`, each of which replays one trace at a time")
	fs.IntVar(&f.gpus, "gpus", 0, "the server's `GPUs`, for the throughput of each")
	fs.Var(benchSeconds{&f.Duration}, "duration", "send measured requests for this long, in seconds or as in 20m")
	fs.BoolVar(&f.fast, "fast", false, "InferenceX's fast mode: 20 minutes, and 1 warm-up request for each lane")
	fs.IntVar(&f.Plays, "plays", 0, "replay so many `traces` whole and without a warm-up, then stop")
	fs.IntVar(&f.Filter.First, "max-traces", 0, fmt.Sprintf("use only the first `traces` (default: all of files, %d of a data set)", replay.StandardTraces))
	fs.IntVar(&f.Filter.MaxContext, "max-context-length", 0, "leave out each trace that has a request of more `tokens`")
	fs.Uint32Var(&f.Seed, "seed", f.Seed, "the `seed` of start points and text")
	fs.Float64Var(&f.Window.From, "start-min-ratio", f.Window.From, "a lane joins its first trace after this `share` of its time at the earliest")
	fs.Float64Var(&f.Window.To, "start-max-ratio", f.Window.To, "and after this `share` at the latest")
	fs.IntVar(&f.Warmups, "warmup-requests-per-lane", f.Warmups, "warm-up `requests` beyond those that restore the start points")
	fs.Var(benchSeconds{&f.WarmupPatience}, "warmup-grace-period", "give the warm-up up when no reply has come for this long")
	fs.Var(benchSeconds{&f.Drain}, "grace-period", "wait this long for replies after --duration")
	fs.Var(benchSeconds{&f.IdleCap}, "trace-idle-gap-cap", "the longest that a trace is left without a request in flight")
	fs.Float64Var(&f.Errors, "failed-request-threshold", f.Errors, "stop and fail when more than this `share` of the requests have failed")
	fs.StringArrayVar(&f.Extra, "extra-inputs", nil, "`KEY:VALUE` to add to each request's body; may be repeated")
	fs.StringSliceVar(&f.Sessions, "session-routing", nil, fmt.Sprintf("`ways` to tell a router of conversations, out of %v", replay.Sessions()))
	fs.StringSliceVar(&f.MetricsURLs, "server-metrics", nil, "`URLs` of Prometheus pages besides the server's own")
	fs.StringVar(&f.RequiredMetric, "required-metric-prefix", "", "fail unless the name of some server metric begins with this `text`")
	fs.StringVar(&f.Dir, "result-dir", "", "the `folder` for the aggregate and the records (default: a new one under the store's replays/)")
	cmd.MarkFlagsMutuallyExclusive("fast", "duration")
	cmd.MarkFlagsMutuallyExclusive("fast", "warmup-requests-per-lane")
}

func (f *replayFlags) settle(cmd *cobra.Command) error {
	if f.fast {
		f.Fast()
	}
	if changed := cmd.Flags().Changed; f.Plays > 0 {
		if changed("start-min-ratio") || changed("start-max-ratio") || changed("warmup-requests-per-lane") && f.Warmups > 0 {
			return errors.New("--plays replays whole traces, so it has no start window and no warm-up")
		}
		f.Window, f.Warmups = trace.Window{}, 0
	}
	f.Server, f.LiveErrors = job.Reach(f.baseURL), f.Errors
	_, err := load.ParseBaseURL(f.baseURL)
	for _, page := range f.MetricsURLs {
		_, fault := replay.ParseMetricsURL(page)
		err = cmp.Or(err, fault)
	}
	switch {
	case f.Model == "" && !f.dryRun:
		return errors.New("--model is required")
	case f.Lanes < 1 || f.gpus < 0:
		return errors.New("--concurrency and --gpus must be 1 or more")
	}
	return cmp.Or(err, f.Validate())
}

func (f *replayFlags) profile(cmd *cobra.Command, traces []*trace.Trace) error {
	profiles := make([]trace.Profile, len(traces))
	for i, t := range traces {
		profiles[i] = t.Profile(f.Seed, f.Window)
	}
	if *f.format == "json" {
		return writeJSON(cmd.OutOrStdout(), profiles)
	}
	return writeTraceProfiles(cmd.OutOrStdout(), profiles)
}

func (f *replayFlags) run(cmd *cobra.Command, data *replay.Data) error {
	status := newStatusLine(cmd.ErrOrStderr())
	f.Log = status
	if f.Dir == "" {
		f.Dir = filepath.Join(storeDir(cmd), "replays", fmt.Sprintf("%s-%d", time.Now().Format("20060102-150405"), os.Getpid()))
	} else if info, err := os.Stat(filepath.Join(f.Dir, replay.ExportFile)); err == nil && info.Size() > 0 {
		return fmt.Errorf("%s holds the records of another replay; choose another --result-dir", f.Dir)
	}
	prepared, err := replay.Prepare(cmd.Context(), f.Config, data)
	if err != nil {
		return err
	}
	defer prepared.Close()
	stop := status.repeat(30*time.Second, func() []string { return []string{loadProgress(prepared.Progress())} })
	figures, err := prepared.Run(cmd.Context())
	stop()
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("interrupted before anything was measured")
	} else if err != nil {
		return err
	}
	labels := result.Labels{Model: f.Model, Conc: f.Lanes, Topology: result.Topology{Prefill: result.Role{GPUs: f.gpus}}}
	return f.report(cmd, result.NewReplayed(labels, figures))
}

func (f *replayFlags) report(cmd *cobra.Command, r result.Result) error {
	var aggregate bytes.Buffer
	err := writeJSON(&aggregate, result.Aggregate(r))
	// It is printed even if it cannot be saved: the measurement is dear.
	err = cmp.Or(err, os.WriteFile(filepath.Join(f.Dir, "aggregate.json"), aggregate.Bytes(), 0o666))
	if *f.format == "json" {
		fmt.Fprint(cmd.OutOrStdout(), &aggregate)
	} else {
		err = errors.Join(err, writeReplayReport(cmd.OutOrStdout(), r.Replay))
	}
	for _, mark := range r.Marks {
		fmt.Fprintf(cmd.ErrOrStderr(), "Warning: this result is marked %s.\n", mark)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Files:", f.Dir)
	if err == nil && r.Status != result.OK {
		return failedf("the replay is %s: %s", r.Status, r.Reason)
	}
	return err
}
