package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"infersweep/internal/store"
	"infersweep/internal/sweep"
)

// untilHangUp returns a context that ends with sweep.ErrHangUp when the terminal
// goes, unless the user has asked for that to be ignored, as nohup does.
func untilHangUp(ctx context.Context) context.Context {
	if signal.Ignored(syscall.SIGHUP) {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	go func() {
		<-hangUp
		cancel(sweep.ErrHangUp)
	}()
	return ctx
}

func runAttach(cmd *cobra.Command, flags *runFlags, ids []string) error {
	var stray error
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if !slices.Contains([]string{"attach", "format", "root", "store"}, f.Name) {
			stray = usagef("--%s cannot go with --attach: the run keeps the settings it began with", f.Name)
		}
	})
	if len(ids) > 1 {
		stray = usagef("--attach follows one run")
	}
	if stray != nil {
		return stray
	}
	st, err := store.OpenExisting(cmd.Context(), storeDir(cmd))
	if err != nil {
		return err
	}
	site, jobs, err := sweep.Attach(cmd.Context(), st, cmp.Or(ids...))
	if err := errors.Join(err, st.Close()); err != nil {
		return err
	}
	return runJobs(cmd, flags, site, jobs, nil)
}
