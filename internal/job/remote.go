package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"infersweep/internal/launch"
)

// eventPrefix tells a job's events from whatever else shares its output.
const eventPrefix = "infersweep-event "

// Serve is Run for a job that is followed from another machine: it writes each
// event to out as a line, and last an Ended event. A follower that has gone
// does not stop the job.
func Serve(ctx context.Context, spec *Spec, nodes launch.Nodes, out io.Writer) error {
	var mu sync.Mutex
	emit := func(e Event) {
		line, _ := json.Marshal(e) // plain data always encodes
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(out, "%s%s\n", eventPrefix, line)
	}
	err := Run(ctx, spec, nodes, emit)
	emit(End(err))
	return err
}

// End is the last event of a job for which Run returned err.
func End(err error) Event {
	end := Event{Kind: Ended}
	if err != nil {
		end.Text = err.Error()
	}
	if fault, ok := errors.AsType[*launch.Fault](err); ok && fault.Infrastructure {
		end.Node = fault.Node
	}
	return end
}

// ParseEvent reads one line of Serve's output, and reports false for a line that is no event of spec's.
func ParseEvent(spec *Spec, line string) (e Event, ok bool) {
	data, found := strings.CutPrefix(line, eventPrefix)
	ok = found && json.Unmarshal([]byte(data), &e) == nil && e.Point >= 0 && e.Point < len(spec.Points)
	return e, ok
}
