package load

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestSchedule(t *testing.T) {
	every := func(gap time.Duration) func() time.Duration {
		at := -gap
		return func() time.Duration { at += gap; return at }
	}
	// Each request takes 3 s. A start is written as its time, plus its wait for a slot.
	for _, c := range []struct {
		name     string
		schedule Schedule
		cancelAt time.Duration
		want     string
	}{
		{"all at once", Schedule{Count: 3}, time.Hour, "[0s+0s 0s+0s 0s+0s]"},
		{"closed loop", Schedule{Count: 5, Concurrency: 2}, time.Hour, "[0s+0s 0s+0s 3s+3s 3s+3s 6s+6s]"},
		{"open loop", Schedule{Count: 3, Arrivals: every(time.Second)}, time.Hour, "[0s+0s 1s+0s 2s+0s]"},
		{"rate with a cap", Schedule{Count: 4, Concurrency: 2, Arrivals: every(time.Second)}, time.Hour, "[0s+0s 1s+0s 3s+1s 4s+1s]"},
		{"timed closed loop", Schedule{Count: 9, Concurrency: 1, Duration: 7 * time.Second}, time.Hour, "[0s+0s 3s+3s 6s+6s]"},
		{"timed open loop", Schedule{Count: 9, Duration: 2 * time.Second, Arrivals: every(time.Second)}, time.Hour, "[0s+0s 1s+0s]"},
		{"cancelled", Schedule{Count: 9, Concurrency: 1}, 4 * time.Second, "[0s+0s 3s+3s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.cancelAt)
			defer cancel()
			var mu sync.Mutex
			start, starts := time.Now(), make([]string, c.schedule.Count)
			n := c.schedule.Run(ctx, start, func(turn Turn) {
				mu.Lock()
				starts[turn.Index] = fmt.Sprintf("%v+%v", time.Since(start), turn.SlotWait)
				mu.Unlock()
				if !turn.Due.Equal(time.Now()) {
					t.Errorf("%s: request %d was due at %v", c.name, turn.Index, turn.Due.Sub(start))
				}
				time.Sleep(3 * time.Second)
				turn.Release(time.Now())
			})
			if got := fmt.Sprint(starts[:n]); got != c.want {
				t.Errorf("%s: %s, want %s", c.name, got, c.want)
			}
		})
	}
}
