package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/deploy"
	"infersweep/internal/example"
)

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a small project to edit",
		Long:  "Write the demo's catalog into DIR, or the working directory. No existing file is replaced.",
		Args:  cobra.MaximumNArgs(1),
	}
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, next := ".", ""
		if len(args) == 1 {
			dir, next = args[0], "cd "+deploy.Quote(args[0])+"\n  "
		}
		files, err := example.Write(dir)
		if errors.Is(err, fs.ErrExist) {
			return failure{err}
		} else if err != nil {
			return err
		}
		if *format == "json" {
			return writeJSON(cmd.OutOrStdout(), map[string][]string{"files": files})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote:\n  %s\nNext:\n  %sinfersweep check\n  infersweep render '*'\n  infersweep run\n", strings.Join(files, "\n  "), next)
		return err
	}
	return cmd
}
