package sim

import (
	"context"
	"sync"
	"time"
)

// engine runs a batch against the clock.
type engine struct {
	batch batch

	mu       sync.Mutex
	arrivals []*sequence
	arrived  chan struct{} // signalled after each arrival
}

func newEngine(cfg Config) *engine {
	return &engine{
		batch: batch{
			profile:      cfg.Profile,
			maxSequences: cfg.MaxSequences,
			maxTokens:    cfg.MaxBatchedTokens,
			freeCache:    cfg.Profile.cacheTokens(),
		},
		arrived: make(chan struct{}, 1),
	}
}

// submit queues a request. A decode worker's prompts come prefilled.
func (e *engine) submit(prompt, output int, prefilled bool) *sequence {
	s := &sequence{prompt: prompt, output: output, wake: make(chan struct{}, 1)}
	if prefilled {
		s.prefilled = prompt
	}
	e.mu.Lock()
	s.arrived = time.Now()
	e.arrivals = append(e.arrivals, s)
	e.mu.Unlock()
	signal(e.arrived)
	return s
}

// run steps until ctx ends. Each step begins when the one before was due to
// end, not when this goroutine woke, so a busy host does not slow the chip.
func (e *engine) run(ctx context.Context) {
	var (
		now      time.Time
		advanced []*sequence
	)
	for ctx.Err() == nil {
		e.takeArrivals()
		if e.batch.idle() {
			select {
			case <-e.arrived:
			case <-ctx.Done():
			}
			continue
		}
		if len(e.batch.running) == 0 && e.batch.waiting[0].arrived.After(now) {
			now = e.batch.waiting[0].arrived
		}
		var took time.Duration
		took, advanced = e.batch.step(now, advanced[:0])
		now = now.Add(took)
		time.Sleep(time.Until(now))
		for _, s := range advanced {
			s.released.Add(1)
			signal(s.wake)
		}
	}
}

func (e *engine) takeArrivals() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.batch.waiting = append(e.batch.waiting, e.arrivals...)
	clear(e.arrivals)
	e.arrivals = e.arrivals[:0]
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
