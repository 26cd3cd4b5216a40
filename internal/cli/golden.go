package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"infersweep/internal/acceptance"
	"infersweep/internal/golden"
	"infersweep/internal/job"
	"infersweep/internal/load"
	"infersweep/internal/replay"
)

type goldenFlags struct {
	acceptance.Config
	format                                  *string
	baseURL, prompts, category, key, output string
	mode, thinkingOn, thinkingOff           string
	temperature, topP                       float64
	metrics                                 []string
}

func newGolden() *cobra.Command {
	measure := &cobra.Command{
		Use:   "measure --model NAME --prompts FILE [flags]",
		Short: "Measure the acceptance length of a drafting server",
		Long: `Send real prompts to a server that drafts, and print the mean tokens of a speculative step
as a golden curve. A server has one draft length: restart it with each of the others, and
measure again into the same --output. Nothing else may use the server meanwhile, and it
must not force an acceptance length.`,
		Example: "  infersweep golden measure --model Qwen/Qwen3.5-397B-A17B --prompts qualitative.jsonl \\\n    --output golden_al_distribution/qwen3.5_mtp.yaml",
		Args:    cobra.NoArgs,
	}
	f := &goldenFlags{format: formatFlag(measure, "yaml", "json")}
	flags := measure.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.baseURL, "base-url", "http://127.0.0.1:8000", "the server's `URL`")
	flags.StringVar(&f.Model, "model", "", "the `name` that the server knows the model by (required)")
	flags.StringVar(&f.prompts, "prompts", "", `a JSON Lines `+"`file`"+` whose lines have "prompt" or "turns" (required)`)
	flags.StringVar(&f.category, "category", "coding", "leave out the lines that have another `category`; empty keeps all")
	flags.StringVar(&f.output, "output", "", "the curve's `file`, to create or add to")
	flags.StringVar(&f.key, "key", "", "the model's `key` in the file (default: the end of --model, in lower case)")
	flags.IntVar(&f.DraftTokens, "draft-tokens", 0, "the server's draft length in `tokens` (default: what its counters show)")
	choiceFlag(measure, &f.mode, "thinking-mode", "the curves to measure", "both", "thinking_on", "thinking_off")
	flags.StringVar(&f.thinkingOn, "thinking-on", `{"thinking":true,"enable_thinking":true}`, "the chat template's arguments for thinking_on, as `JSON`")
	flags.StringVar(&f.thinkingOff, "thinking-off", `{"thinking":false,"enable_thinking":false}`, "those for thinking_off, as `JSON`")
	flags.Float64Var(&f.temperature, "temperature", 0, "the sampling `temperature` (default: the server's)")
	flags.Float64Var(&f.topP, "top-p", 0, "the `share` for nucleus sampling (default: the server's)")
	flags.IntVar(&f.MaxTokens, "max-tokens", 4096, "the most `tokens` in a reply")
	flags.IntVar(&f.Concurrency, "concurrency", 16, "the most `requests` in flight")
	flags.StringSliceVar(&f.metrics, "server-metrics", nil, "`URLs` of Prometheus pages besides the server's own")
	_, _ = measure.MarkFlagRequired("model"), measure.MarkFlagRequired("prompts")
	measure.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := f.settle(cmd); err != nil {
			return usageError{err}
		}
		return f.run(cmd)
	}
	cmd := &cobra.Command{Use: "golden", Short: "Measure golden acceptance-length curves", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(measure)
	return cmd
}

func (f *goldenFlags) settle(cmd *cobra.Command) error {
	if cmd.Flags().Changed("temperature") {
		f.Temperature = &f.temperature
	}
	if cmd.Flags().Changed("top-p") {
		f.TopP = &f.topP
	}
	f.key = cmp.Or(f.key, strings.ToLower(path.Base(f.Model)))
	if min(f.MaxTokens, f.Concurrency) < 1 || f.DraftTokens < 0 {
		return errors.New("--max-tokens, --concurrency and --draft-tokens must be 1 or more")
	}
	for _, arguments := range []string{f.thinkingOn, f.thinkingOff} {
		if json.Unmarshal([]byte(arguments), new(struct{})) != nil {
			return fmt.Errorf("a chat template's arguments must be a JSON object, found %q", arguments)
		}
	}
	_, err := load.ParseBaseURL(f.baseURL)
	return err
}

func (f *goldenFlags) run(cmd *cobra.Command) (err error) {
	if f.Prompts, err = acceptance.ReadPrompts(f.prompts, f.category); err != nil {
		return err
	}
	draft, err := f.open()
	if err != nil {
		return err
	}
	points := map[string]acceptance.Point{}
	var text []byte
	for _, mode := range [][2]string{{"thinking_on", f.thinkingOn}, {"thinking_off", f.thinkingOff}} {
		name := mode[0]
		if f.TemplateArguments = json.RawMessage(mode[1]); f.mode != "both" && f.mode != name {
			continue
		}
		point, err := f.measure(cmd.Context())
		if err != nil {
			return failedf("%s: %w", name, err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %.2f tokens a step with %d drafted, over %d steps of %d prompts\n", name, point.Length, point.DraftTokens, point.Steps, len(f.Prompts))
		points[name] = point
		draft.Set(name, point.DraftTokens, point.Length)
		if text, err = draft.Text(); err == nil && f.output != "" {
			err = renameio.WriteFile(f.output, text, 0o666, renameio.WithExistingPermissions())
		}
		if err != nil {
			return err
		}
	}
	if *f.format == "json" {
		return writeJSON(cmd.OutOrStdout(), points)
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

// open finds out before the measurement whether it can be added to the file.
func (f *goldenFlags) open() (*golden.Draft, error) {
	if f.output == "" {
		return golden.Edit(nil, f.key)
	}
	if err := checkBenchFile(f.output); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(f.output)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	draft, err := golden.Edit(text, f.key)
	if err != nil {
		return nil, failedf("%s: %w", f.output, err)
	}
	return draft, nil
}

func (f *goldenFlags) measure(ctx context.Context) (acceptance.Point, error) {
	server := job.Reach(f.baseURL)
	client, err := load.NewClient(server)
	if err != nil {
		return acceptance.Point{}, err
	}
	defer client.Close()
	pages, err := replay.MetricsPages(client, server, f.metrics)
	if err != nil {
		return acceptance.Point{}, err
	}
	return acceptance.Measure(ctx, client, pages, f.Config)
}
