package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/bench"
	"infersweep/internal/result"
)

func newBench() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench --model NAME [flags]",
		Short: "Measure one fixed-length load on a running server",
		Long: `Measure one fixed-length load on a running OpenAI-compatible server.

The flags and the result file are those of InferenceX's benchmark_serving.py.
The API key comes from OPENAI_API_KEY. The exit status is 1 if over 5% of the
requests failed, or if the run was interrupted.`,
		Example: `  infersweep bench --base-url http://127.0.0.1:8000 --model Qwen/Qwen3-0.6B \
    --max-concurrency 64 --num-prompts 640 --num-warmups 128 --ignore-eos \
    --random-input-len 8192 --random-output-len 1024 --random-range-ratio 0.8 --save-result`,
		Args: cobra.NoArgs,
	}
	flags := declareBenchFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := flags.config(cmd)
		if err != nil {
			return usageError{err}
		}
		return runBench(cmd, config, flags)
	}
	return cmd
}

func runBench(cmd *cobra.Command, config bench.Config, flags *benchFlags) error {
	if flags.save {
		if err := checkBenchFile(flags.resultPath("result.json")); err != nil {
			return err
		}
	}
	status := newStatusLine(cmd.ErrOrStderr())
	config.Log = status
	b, err := measureBench(cmd.Context(), config, status, !flags.noProgress)
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("interrupted before anything was measured")
	} else if err != nil {
		return err
	}

	// Each is done even if the other fails: the measurement is dear.
	var saveErr error
	if flags.save {
		saveErr = saveBench(flags.resultPath(benchFileName(b)), b)
	}
	if *flags.format == "json" {
		err = writeJSON(cmd.OutOrStdout(), b)
	} else {
		writeBenchReport(cmd.OutOrStdout(), b)
	}
	for _, mark := range b.Marks() {
		fmt.Fprintf(cmd.ErrOrStderr(), "Warning: this result is marked %s.\n", mark)
	}
	if err := errors.Join(saveErr, err); err != nil {
		return err
	}
	return benchVerdict(b)
}

func measureBench(ctx context.Context, config bench.Config, status *statusLine, progress bool) (*result.Bench, error) {
	point, err := bench.Prepare(ctx, config)
	if err != nil {
		return nil, err
	}
	defer point.Close()
	if progress {
		defer followBench(status, point)()
	}
	return point.Run(ctx)
}

func benchVerdict(b *result.Bench) error {
	if b.Marks().Has(result.MarkPartial) {
		return errReported
	}
	if !b.Failed() {
		return nil
	}
	var causes strings.Builder
	for _, f := range b.Extra.Failures {
		fmt.Fprintf(&causes, "\n  %d %s: %s", f.Count, f.Cause, f.Example)
	}
	o := b.Outcome
	return failedf("the measurement failed: %d of %d requests did not complete%s", o.Failed, o.Requested, &causes)
}

// resultPath places the result file, which has that name unless the user gave one.
func (f *benchFlags) resultPath(name string) string {
	if f.resultFile != "" {
		name = f.resultFile
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.resultDir, name)
}

// benchFileName is upstream's name for a result file, with the rate as Python prints it.
func benchFileName(b *result.Bench) string {
	rate := strconv.FormatFloat(float64(b.RequestRate), 'f', -1, 64)
	if rate == "+Inf" {
		rate = "inf"
	} else if !strings.Contains(rate, ".") {
		rate += ".0"
	}
	concurrency := ""
	if b.MaxConcurrency != nil {
		concurrency = fmt.Sprintf("-concurrency%d", *b.MaxConcurrency)
	}
	_, model := path.Split(b.ModelID)
	return fmt.Sprintf("%s-%sqps%s-%s-%s.json", b.Backend, rate, concurrency, model, b.Date)
}

// checkBenchFile finds out before the load, not after it, that its result could not be saved.
func checkBenchFile(name string) error {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return fmt.Errorf("cannot save the result: %s is a folder", name)
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return fmt.Errorf("cannot save the result: %w", err)
	}
	probe, err := os.CreateTemp(filepath.Dir(name), ".probe")
	if err != nil {
		return fmt.Errorf("cannot save the result: %w", err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func saveBench(name string, b *result.Bench) error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o666)
}
