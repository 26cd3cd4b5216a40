package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"infersweep/internal/diag"
)

// Exit statuses. Other programs depend on them.
const (
	exitDone     = 0
	exitFindings = 1
	exitUsage    = 2
	exitNotRun   = 3
)

// usageError is a fault in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// failure is the bad outcome of a command that did run: a failed measurement
// or verdict, or input that it refuses.
type failure struct{ error }

func failedf(format string, args ...any) error {
	return failure{fmt.Errorf(format, args...)}
}

// errReported is a failure that the command's output has already described.
var errReported = errors.New("failed")

// report prints err and returns the exit status for it. Findings in the user's
// files give 1, like a failure; any other error means the command could not run.
func report(stderr io.Writer, cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	if errors.Is(err, errReported) {
		return exitFindings
	}
	if findings, ok := errors.AsType[diag.List](err); ok {
		fmt.Fprintln(stderr, findings)
		return exitFindings
	}
	fmt.Fprintln(stderr, "infersweep:", err)
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, ok := errors.AsType[failure](err); ok {
		return exitFindings
	}
	return exitNotRun
}
