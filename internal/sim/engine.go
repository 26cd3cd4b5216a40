package sim

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errOutOfMemory = errors.New("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB (injected fault)")

// engine runs a batch against the clock.
type engine struct {
	mu      sync.Mutex
	batch   *batch
	arrived chan struct{} // signalled after each arrival
}

func newEngine(cfg Config) *engine {
	return &engine{batch: newBatch(cfg), arrived: make(chan struct{}, 1)}
}

// submit queues a request.
func (e *engine) submit(prompt []int, output int) *sequence {
	s := &sequence{prompt: len(prompt), output: output, wake: make(chan struct{}, 1)}
	if !e.batch.NoPrefixCache {
		s.blocks = hashBlocks(prompt)
	}
	e.mu.Lock()
	s.arrived = time.Now()
	e.batch.add(s)
	e.mu.Unlock()
	signal(e.arrived)
	return s
}

// run steps until ctx ends or memory runs out. Each step begins when the one
// before was due to end, not when this goroutine woke, so a busy host does not
// slow the chip.
func (e *engine) run(ctx context.Context) error {
	var (
		now      time.Time
		advanced []*sequence
	)
	for ctx.Err() == nil {
		e.mu.Lock()
		now, advanced = e.batch.next(now, advanced[:0])
		idle, size := e.batch.idle(), len(e.batch.running)
		e.mu.Unlock()
		if limit := e.batch.Faults.OOMAbove; limit > 0 && size > limit {
			return errOutOfMemory
		}
		if idle {
			select {
			case <-e.arrived:
			case <-ctx.Done():
			}
			continue
		}
		time.Sleep(time.Until(now))
		for _, s := range advanced {
			s.released.Add(1)
			signal(s.wake)
		}
	}
	return nil
}

// next takes a step at now, or at the first arrival after it if nothing runs,
// and returns when that step ends.
func (b *batch) next(now time.Time, advanced []*sequence) (time.Time, []*sequence) {
	if len(b.running) == 0 && len(b.waiting) > 0 && b.waiting[0].arrived.After(now) {
		now = b.waiting[0].arrived
	}
	took, advanced := b.step(now, advanced)
	return now.Add(took), advanced
}

func (e *engine) resetPrefixCache() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.batch.prefixes.reset()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
