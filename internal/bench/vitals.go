package bench

import (
	"context"
	"fmt"
	"sync"

	"infersweep/internal/load"
)

// deadAfter is how many requests in a row must fail to connect for the server to count as gone.
const deadAfter = 3

// vitals stops the sending of a load once its server is gone.
type vitals struct {
	stop        context.CancelFunc
	concurrency int

	mu         sync.Mutex
	unanswered int
	err        error
}

// newVitals returns the context under which to start requests.
func newVitals(ctx context.Context, concurrency int) (context.Context, *vitals) {
	ctx, stop := context.WithCancel(ctx)
	return ctx, &vitals{stop: stop, concurrency: concurrency}
}

// note takes a request's failure, or nil.
func (v *vitals) note(f *load.Failure) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case f != nil && f.Cause == load.CauseCut: // a dying server cuts its streams
	case f == nil || (f.Cause != load.CauseConnect && f.Cause != load.CauseStalled):
		v.unanswered = 0
	default:
		limit := deadAfter
		if f.Cause == load.CauseStalled {
			limit += v.concurrency // one long pause stalls all that are in flight
		}
		if v.unanswered++; v.unanswered >= limit && v.err == nil {
			v.err = fmt.Errorf("the server has stopped answering: %s", f.Message)
			v.stop()
		}
	}
}

// end returns why the sending was stopped, or nil if it was not.
func (v *vitals) end() error {
	v.stop()
	return v.err
}
