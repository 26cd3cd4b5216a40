package cli

import (
	"os"
	"os/signal"
	"syscall"
)

// outliveReaders makes a write to a closed pipe an error, not the process's end.
// Ctrl-C also ends the tee that a run's log goes through, while the run has yet
// to stop its servers and record its end.
func outliveReaders() (restore func()) {
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE) // servers would inherit an ignored signal
	return func() { signal.Stop(broken) }
}
