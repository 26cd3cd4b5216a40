package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"infersweep/internal/bench"
	"infersweep/internal/load"
	"infersweep/internal/result"
)

// benchFlags holds the flags of bench. Most go straight into its Config.
type benchFlags struct {
	bench.Config
	format *string

	baseURL, host                  string
	port                           uint16
	dataset                        string
	tokenizerMode, customTokenizer string
	logprobs                       int
	goodput, metadata              []string

	save, noProgress      bool
	resultDir, resultFile string
}

func declareBenchFlags(cmd *cobra.Command) *benchFlags {
	f := &benchFlags{Config: bench.Defaults(), format: formatFlag(cmd, "text", "json")}
	cmd.Flags().SortFlags = false
	// Upstream's parser takes --num_prompts too.
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	f.declareServer(cmd)
	f.declarePrompts(cmd)
	f.declareLoad(cmd)
	f.declareResult(cmd)
	declareBenchIgnored(cmd.Flags())
	return f
}

func (f *benchFlags) declareServer(cmd *cobra.Command) {
	fs := cmd.Flags()
	fs.StringVar(&f.Model, "model", "", "the model's `name` (required)")
	_ = cmd.MarkFlagRequired("model")
	fs.StringVar(&f.ServedModel, "served-model-name", "", "the `name` that the server knows it by (default: --model)")
	listFlag(cmd, &f.LoRAModules, "lora-modules", "names to ask for instead, one at random per request", word)
	fs.StringVar(&f.baseURL, "base-url", "", "the server's `URL`, in place of --host and --port")
	fs.StringVar(&f.host, "host", "127.0.0.1", "the server's `host`")
	fs.Uint16Var(&f.port, "port", 8000, "the server's `port`")
	fs.StringVar(&f.Backend, "backend", f.Backend, "one of "+strings.Join(bench.Backends(), ", "))
	fs.StringVar(&f.Endpoint, "endpoint", "", "the `path` to post to (default: "+load.CompletionsPath+", or "+load.ChatPath+" for "+bench.BackendChat+")")
	f.Server.StallTimeout = load.DefaultStallTimeout
	fs.Var(benchSeconds{&f.Server.StallTimeout}, "stall-timeout", "fail a request when the server is silent for this long")
}

func (f *benchFlags) declarePrompts(cmd *cobra.Command) {
	fs := cmd.Flags()
	choiceFlag(cmd, &f.dataset, "dataset-name", "the generated dataset", "random")
	fs.IntVar(&f.InputLen, "random-input-len", f.InputLen, "the most `tokens` in a prompt")
	fs.IntVar(&f.OutputLen, "random-output-len", f.OutputLen, "the most `tokens` in a reply")
	fs.Float64Var(&f.RangeRatio, "random-range-ratio", f.RangeRatio, "lengths are uniform from this `share` of the most, to the most")
	fs.BoolVar(&f.Distinct, "random-distinct", false, "open each prompt with 8 random tokens, so that no prefix cache has seen it")
	fs.IntVar(&f.PrefixLen, "random-prefix-len", 0, "further `tokens` that every prompt starts with")
	fs.Uint32Var(&f.Seed, "seed", 0, "the `seed` of lengths, prompts and arrivals")
	fs.StringVar(&f.PromptsFile, "prompts-file", "", "send the prompts of this JSON Lines `file` in place of random ones")
	fs.StringVar(&f.Tokenizer, "tokenizer", "", "a model's `name` or folder, server or builtin (default: the first of these to be had)")
	choiceFlag(cmd, &f.tokenizerMode, "tokenizer-mode", "deepseek_v4 is --dsv4 without thinking; the others read the model's files alike", "auto", "slow", "custom", "deepseek_v4")
	fs.StringVar(&f.customTokenizer, "custom-tokenizer", "", "sa-bench's `name` for a DeepSeek-V4 or GLM tokenizer")
	fs.BoolVar(&f.ChatTemplate, "use-chat-template", false, "wrap each prompt in the model's chat template")
	fs.BoolVar(&f.DeepSeekV4, "dsv4", false, "with --use-chat-template, use DeepSeek-V4's format, in thinking mode")
}

func (f *benchFlags) declareLoad(cmd *cobra.Command) {
	fs := cmd.Flags()
	fs.IntVar(&f.Prompts, "num-prompts", 0, fmt.Sprintf("`requests` to measure (default: %d, all of --prompts-file, or as many as --duration allows)", bench.DefaultPrompts))
	fs.Var(benchSeconds{&f.Duration}, "duration", "start requests for this long, in seconds or as in 5m")
	fs.IntVar(&f.Warmups, "num-warmups", 0, "`requests` to send before measuring")
	fs.IntVar(&f.Concurrency, "max-concurrency", 0, "the most `requests` in flight (default: no cap)")
	fs.Float64Var(&f.Rate, "request-rate", f.Rate, "`requests` per second; at inf each starts as soon as it has a slot")
	fs.Float64Var(&f.Burstiness, "burstiness", f.Burstiness, "the gamma `shape` of the gaps between arrivals: 1 is Poisson, less is burstier")
	fs.BoolVar(&f.IgnoreEOS, "ignore-eos", false, "have the server generate every reply to its full length")
	fs.IntVar(&f.BestOf, "best-of", f.BestOf, "best_of in each completion request")
	fs.IntVar(&f.logprobs, "logprobs", 0, "logprobs in each completion request (default: none)")
	fs.BoolVar(&f.Profile, "profile", false, "run the server's profiler during the measurement")
	f.SlowDown.Sleep, f.SlowDown.For = time.Second, time.Minute
	fs.StringArrayVar(&f.SlowDown.Servers, "slow-down-server", nil, "the `URL` of an SGLang worker to slow at the start; may be repeated")
	fs.Var(benchSeconds{&f.SlowDown.Sleep}, "slow-down-sleep-time", "the sleep in each of its forward passes")
	fs.Var(benchSeconds{&f.SlowDown.For}, "slow-down-wait-time", "how long it stays slow")
}

func (f *benchFlags) declareResult(cmd *cobra.Command) {
	fs := cmd.Flags()
	fs.StringSliceVar(&f.Metrics, "percentile-metrics", f.Metrics, "the latency `metrics` to report")
	fs.Float64SliceVar(&f.Percentiles, "metric-percentiles", f.Percentiles, "their `percentiles`")
	fs.Lookup("metric-percentiles").DefValue = strings.ReplaceAll(fmt.Sprint(f.Percentiles), " ", ",")
	listFlag(cmd, &f.goodput, "goodput", "limits in ms that a good request meets, as in ttft:500 tpot:20 e2el:30000", word)
	fs.BoolVar(&f.save, "save-result", false, "write the result file")
	fs.BoolVar(&f.Detailed, "save-detailed", false, "add each request's times, text and error to the result")
	fs.StringVar(&f.resultDir, "result-dir", "", "the result file's `folder`")
	fs.StringVar(&f.resultFile, "result-filename", "", "the result file's `name` (default: BACKEND-RATEqps-concurrencyC-MODEL-DATE.json)")
	listFlag(cmd, &f.metadata, "metadata", "KEY=VALUE pairs to add to the result", word)
	fs.BoolVar(&f.noProgress, "disable-tqdm", false, "show no progress")
}

// declareBenchIgnored accepts the flags of upstream's clients that have no
// effect there, or none to have here.
func declareBenchIgnored(fs *pflag.FlagSet) {
	for _, name := range []string{"trust-remote-code", "use-beam-search", "reuse-http-connections"} {
		fs.Bool(name, false, "")
		fs.Lookup(name).Hidden = true
	}
	for _, name := range []string{
		"random-num-workers", "dataset-path", "sonnet-input-len", "sonnet-output-len", "sonnet-prefix-len",
		"sharegpt-output-len", "hf-subset", "hf-split", "hf-output-len",
	} {
		fs.String(name, "", "")
		fs.Lookup(name).Hidden = true
	}
}

// config completes the Config from the flags that need more than copying.
func (f *benchFlags) config(cmd *cobra.Command) (bench.Config, error) {
	c, changed := f.Config, cmd.Flags().Changed
	c.Server.URL, c.Server.APIKey = f.baseURL, os.Getenv("OPENAI_API_KEY")
	if f.baseURL == "" {
		c.Server.URL = "http://" + net.JoinHostPort(strings.Trim(f.host, "[]"), strconv.Itoa(int(f.port)))
	}
	if changed("logprobs") {
		c.Logprobs = &f.logprobs
	}
	if changed("num-prompts") && c.Prompts < 1 {
		return c, errors.New("--num-prompts must be at least 1")
	}
	if changed("dataset-path") && c.PromptsFile == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Ignoring --dataset-path, as upstream does; --prompts-file sends your own prompts.")
	}
	// Naming the file is asking for it: a measurement is too dear to drop.
	f.save = f.save || f.resultFile != "" || f.resultDir != ""

	deepSeekV4 := f.tokenizerMode == "deepseek_v4" || strings.Contains(f.customTokenizer, "deepseek_v4")
	if !deepSeekV4 && f.customTokenizer != "" && f.customTokenizer != "glm_moe_dsa" {
		return c, fmt.Errorf("--custom-tokenizer %s names Python code, which cannot run here; only the DeepSeek-V4 ones and glm_moe_dsa are built in", f.customTokenizer)
	}
	if deepSeekV4 && c.ChatTemplate && !c.DeepSeekV4 {
		c.DeepSeekV4, c.NoThinking = true, !bench.CustomTokenizerThinks(f.customTokenizer, os.Getenv)
	}

	c.Goodput = map[string]float64{}
	for _, pair := range f.goodput {
		name, text, _ := strings.Cut(pair, ":")
		limit, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return c, fmt.Errorf("--goodput has %q; want METRIC:MILLISECONDS, as in ttft:500", pair)
		}
		if _, twice := c.Goodput[name]; twice {
			return c, fmt.Errorf("--goodput has %q twice", name)
		}
		c.Goodput[name] = limit
	}
	for _, pair := range f.metadata {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return c, fmt.Errorf("--metadata has %q; want KEY=VALUE", pair)
		}
		c.Metadata = append(c.Metadata, result.Metadatum{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
	}
	return c, c.Validate()
}

// benchSeconds is a time flag that takes plain seconds, as upstream's do, or a unit.
type benchSeconds struct{ value *time.Duration }

func (s benchSeconds) Type() string { return "time" }

func (s benchSeconds) String() string {
	if *s.value == 0 {
		return "0"
	}
	return s.value.String()
}

func (s benchSeconds) Set(text string) (err error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	if *s.value, err = time.ParseDuration(text); err != nil || *s.value <= 0 {
		return errors.New("want seconds above 0, or a time such as 90s or 5m")
	}
	return nil
}
