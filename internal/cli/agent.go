package cli

import (
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"infersweep/internal/job/leader"
	"infersweep/internal/launch/kubernetes"
	"infersweep/internal/launch/kubernetes/agent"
	"infersweep/internal/version"
)

// agentSocket is where a leader waits for its followers, who come through kubectl exec.
const agentSocket = kubernetes.Work + "/leader.sock"

// newAgent is what runs in a job's pods on Kubernetes. People never call it.
func newAgent() *cobra.Command {
	group := &cobra.Command{Use: "agent", Hidden: true}
	patience := group.PersistentFlags().Duration("patience", 0, "how long to wait for work")
	add := func(use string, args cobra.PositionalArgs, run func(*cobra.Command, []string) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Args: args, RunE: run}
		group.AddCommand(cmd)
		return cmd
	}
	add("install VERSION", cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
		if own := version.String(); own != args[0] {
			return fmt.Errorf("the image holds infersweep %s, and the job comes from %s; build the image from the same version", own, args[0])
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		return agent.Install(self, kubernetes.Self)
	})
	add("serve PORT", cobra.ExactArgs(1), func(cmd *cobra.Command, args []string) error {
		host := os.Getenv(kubernetes.AddressVariable)
		if host == "" {
			return fmt.Errorf("%s is not set, so this is no pod of a job", kubernetes.AddressVariable)
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(host, args[0]))
		if err != nil {
			return err
		}
		return agent.Agent{Self: kubernetes.Self, KeyFile: kubernetes.KeyFile, Patience: *patience, Log: cmd.OutOrStdout()}.Serve(cmd.Context(), listener)
	})
	add("lead", cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		followers, err := net.Listen("unix", agentSocket)
		if err != nil {
			return err
		}
		l := leader.Leader{Self: kubernetes.Self, KeyFile: kubernetes.KeyFile, Shared: kubernetes.Work, Logs: kubernetes.Logs, Patience: *patience, Log: cmd.OutOrStdout()}
		return l.Lead(cmd.Context(), followers)
	})
	add("relay", cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		return leader.Relay(agentSocket, cmd.InOrStdin(), cmd.OutOrStdout())
	})
	add("login HOST WORD...", cobra.MinimumNArgs(2), func(cmd *cobra.Command, args []string) error {
		return agent.Login(cmd.Context(), args[0], args[1:], cmd.ErrOrStderr())
	}).DisableFlagParsing = true
	add("rank", cobra.NoArgs, func(*cobra.Command, []string) error { return agent.Rank() })
	return group
}
