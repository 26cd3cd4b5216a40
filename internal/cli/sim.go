package cli

import (
	"cmp"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"infersweep/internal/sim"
)

// simFlags are sim's flags, in the units that people type.
type simFlags struct {
	sim.Config
	addr, chip, role                 string
	billions                         float64
	memory, bandwidth, compute, link float64
}

func newSim() *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Serve a simulated engine",
		Long: "Serve an OpenAI-compatible engine that needs no GPU. It batches continuously, and each step\n" +
			"takes the time that a made-up chip would need. It prints its base URL and runs until stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := f.config()
			if err != nil {
				return usageError{err}
			}
			ln, err := net.Listen("tcp", f.addr)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s\n", ln.Addr())
			return sim.Serve(cmd.Context(), ln, cfg)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "addr", "127.0.0.1:8000", "`host:port` to listen on; port 0 picks a free one")
	flags.StringVar(&f.Model, "model", "sim", "the model's `name`")
	f.declareChip(flags)
	f.declareEngine(flags)
	f.declareFaults(flags)
	choiceFlag(cmd, &f.role, "role", "this server's part in a deployment",
		string(sim.Aggregated), string(sim.Prefill), string(sim.Decode), string(sim.Router))
	listFlag(cmd, &f.Workers, "worker", "a router's aggregated workers, as base URLs", word)
	listFlag(cmd, &f.Prefills, "prefill", "a router's prefill workers", word)
	listFlag(cmd, &f.Decodes, "decode", "a router's decode workers", word)
	return cmd
}

func (f *simFlags) declareChip(flags *pflag.FlagSet) {
	flags.StringVar(&f.chip, "chip", sim.Chips[0].Name, "the made-up chip's `name`: aurora, borealis or cirrus")
	flags.Float64Var(&f.memory, "chip-memory", 0, "the chip's memory in `GB`, in place of its own")
	flags.Float64Var(&f.bandwidth, "chip-bandwidth", 0, "its memory's bandwidth in `GB/s`")
	flags.Float64Var(&f.compute, "chip-compute", 0, "its arithmetic in `TFLOP/s`")
	flags.Float64Var(&f.link, "chip-link", 0, "its link to the other chips in `GB/s`")
	flags.Float64Var(&f.billions, "parameters", 12, "the model's size, in billions")
	flags.IntVar(&f.Profile.TensorParallel, "tensor-parallel-size", 1, "chips that share each step")
	flags.Float64Var(&f.Noise, "noise", 0, "standard deviation of the speed from one load to the next, as a `share` such as 0.03")
	flags.Uint64Var(&f.Seed, "seed", 0, "seed of the noise and of speculation")
}

func (f *simFlags) declareEngine(flags *pflag.FlagSet) {
	flags.DurationVar(&f.StartupTime, "startup-time", 0, "how long every request, /health too, gets status 503")
	flags.IntVar(&f.MaxModelLen, "max-model-len", 1<<20, "most tokens in a prompt and its output; never more than the cache holds")
	flags.IntVar(&f.MaxSequences, "max-num-seqs", 1024, "most requests in a batch")
	flags.IntVar(&f.MaxBatchedTokens, "max-num-batched-tokens", 8192, "most tokens in a step")
	flags.IntVar(&f.CacheTokens, "kv-cache-tokens", 0, "size of the KV cache; requests queue beyond it (default: what fits beside the weights)")
	flags.BoolVar(&f.NoPrefixCache, "no-enable-prefix-caching", false, "compute every prompt in full")
	flags.IntVar(&f.PrefixTokens, "prefix-cache-tokens", 0, "size of the prefix cache, or -1 for an endless one (default: the KV cache's)")
	flags.IntVar(&f.Speculation.Tokens, "num-speculative-tokens", 0, "tokens drafted in each step")
	flags.Float64Var(&f.Speculation.Acceptance, "acceptance-length", 0, "mean tokens that a step yields (default: 1 and half of the draft)")
}

func (f *simFlags) declareFaults(flags *pflag.FlagSet) {
	flags.StringVar(&f.Faults.FailStart, "fail-start", "", "fault: exit with this `text` in place of becoming ready")
	flags.IntVar(&f.Faults.OOMAbove, "oom-above", 0, "fault: run out of memory with more than `N` requests in a batch")
	flags.IntVar(&f.Faults.CrashAfter, "crash-after", 0, "fault: exit at the first request after `N`")
	flags.IntVar(&f.Faults.ErrorEvery, "error-every", 0, "fault: answer every `N`th request with status 500")
}

func (f *simFlags) config() (sim.Config, error) {
	cfg := f.Config
	chip, err := sim.ChipNamed(f.chip)
	if err != nil {
		return cfg, err
	}
	chip.Memory, chip.Bandwidth = cmp.Or(f.memory*1e9, chip.Memory), cmp.Or(f.bandwidth*1e9, chip.Bandwidth)
	chip.Compute, chip.Link = cmp.Or(f.compute*1e12, chip.Compute), cmp.Or(f.link*1e9, chip.Link)
	cfg.Role, cfg.Profile.Chip, cfg.Profile.Parameters = sim.Role(f.role), chip, f.billions*1e9
	if draft := &cfg.Speculation; draft.Tokens > 0 {
		draft.Acceptance = cmp.Or(draft.Acceptance, 1+float64(draft.Tokens)/2)
	}
	return cfg, cfg.Validate()
}
