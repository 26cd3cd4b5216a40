package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"infersweep/internal/sim"
)

func newSim() *cobra.Command {
	var (
		cfg              sim.Config
		addr, chip, role string
		billions         float64
	)
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Serve a simulated engine",
		Long: "Serve an OpenAI-compatible engine that needs no GPU. It batches continuously, and each step\n" +
			"takes the time that a made-up chip would need. It prints its base URL and runs until stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			cfg.Role, cfg.Profile.Parameters = sim.Role(role), billions*1e9
			if cfg.Profile.Chip, err = sim.ChipNamed(chip); err != nil {
				return usageError{err}
			}
			if err := cfg.Validate(); err != nil {
				return usageError{err}
			}
			ln, err := net.Listen("tcp", addr)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s\n", ln.Addr())
			return sim.Serve(cmd.Context(), ln, cfg)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&addr, "addr", "127.0.0.1:8000", "`host:port` to listen on; port 0 picks a free one")
	flags.StringVar(&cfg.Model, "model", "sim", "the model's `name`")
	flags.StringVar(&chip, "chip", sim.Chips[0].Name, "the made-up chip's `name`: aurora, borealis or cirrus")
	flags.Float64Var(&billions, "parameters", 12, "the model's size, in billions")
	flags.IntVar(&cfg.Profile.TensorParallel, "tensor-parallel-size", 1, "chips that share each step")
	flags.IntVar(&cfg.MaxModelLen, "max-model-len", 1<<20, "most tokens in a prompt and its output; never more than the cache holds")
	flags.IntVar(&cfg.MaxSequences, "max-num-seqs", 1024, "most requests in a batch")
	flags.IntVar(&cfg.MaxBatchedTokens, "max-num-batched-tokens", 8192, "most tokens in a step")
	choiceFlag(cmd, &role, "role", "this server's part in a deployment",
		string(sim.Aggregated), string(sim.Prefill), string(sim.Decode), string(sim.Router))
	listFlag(cmd, &cfg.Workers, "worker", "a router's aggregated workers, as base URLs", word)
	listFlag(cmd, &cfg.Prefills, "prefill", "a router's prefill workers", word)
	listFlag(cmd, &cfg.Decodes, "decode", "a router's decode workers", word)
	return cmd
}
