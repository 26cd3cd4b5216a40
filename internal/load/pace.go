package load

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// Schedule says when requests start.
type Schedule struct {
	// Count is the most requests to start.
	Count int
	// Duration, unless zero, is the time after which none starts.
	Duration time.Duration
	// Concurrency, unless zero, caps the requests in flight.
	Concurrency int
	// Arrivals gives, call by call, the time from the start at which each request
	// is due. Nil is the closed loop: all are due at once.
	Arrivals func() time.Duration
}

// Turn is one request's permission to start.
type Turn struct {
	Index int
	// Due is when the request had both arrived and got a slot. SlotWait is the
	// time between the two.
	Due      time.Time
	SlotWait time.Duration
	slots    chan<- time.Time
}

// Release gives the turn's slot to the next request, as of the time at which
// this one ended. Call it once.
func (t Turn) Release(ended time.Time) {
	if t.slots != nil {
		t.slots <- ended
	}
}

// Run calls send for each request in order, each on a goroutine of its own, and
// waits for them all. It starts no more once ctx is done, and returns how many
// it started. Deadlines count from start, so lateness never adds up.
func (s Schedule) Run(ctx context.Context, start time.Time, send func(Turn)) int {
	var slots chan time.Time // each holds the time at which it fell free
	if s.Concurrency > 0 {
		slots = make(chan time.Time, min(s.Concurrency, s.Count))
		for range cap(slots) {
			slots <- start
		}
	}
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	for i := range s.Count {
		turn, ok := s.await(ctx, start, i, slots)
		if !ok {
			return i
		}
		inFlight.Go(func() { send(turn) })
		// In a burst, chunks that wait to be read go before the next request.
		runtime.Gosched()
	}
	return s.Count
}

// await waits for request i's turn, and reports whether it is still to start.
func (s Schedule) await(ctx context.Context, start time.Time, i int, slots chan time.Time) (Turn, bool) {
	over := func(t time.Time) bool { return s.Duration > 0 && t.Sub(start) >= s.Duration }
	turn := Turn{Index: i, Due: start, slots: slots}
	if s.Arrivals != nil {
		if turn.Due = start.Add(s.Arrivals()); over(turn.Due) {
			return turn, false
		}
		select {
		case <-time.After(time.Until(turn.Due)):
		case <-ctx.Done():
		}
	}
	if slots != nil {
		select {
		case free := <-slots:
			if free.After(turn.Due) {
				turn.SlotWait, turn.Due = free.Sub(turn.Due), free
			}
		case <-ctx.Done():
		}
	}
	return turn, ctx.Err() == nil && !over(turn.Due)
}
