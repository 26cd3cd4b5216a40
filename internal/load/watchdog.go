package load

import (
	"sync"
	"sync/atomic"
	"time"
)

// endGrace is how long a reply may stay open once all of interest has come.
const endGrace = 500 * time.Millisecond

// watchdog interrupts a request that has stalled. It looks at counters a few
// times per timeout, so that a chunk costs no work on a timer.
type watchdog struct {
	// chunks counts the request's token chunks.
	chunks atomic.Int64

	mu       sync.Mutex
	client   *Client
	socket   socket // nil once stopped
	timer    *time.Timer
	progress int64 // at the last look
	silent   int   // looks without progress
	ending   bool
	fired    bool
}

const looksPerTimeout = 4

func (w *watchdog) start(c *Client, s socket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.client, w.socket = c, s
	w.progress = w.currentProgress()
	w.timer = time.AfterFunc(c.stall/looksPerTimeout, w.look)
}

// currentProgress changes with each of the request's chunks, and until it has
// one, with each of any request's.
func (w *watchdog) currentProgress() int64 {
	if own := w.chunks.Load(); own > 0 {
		return own
	}
	return -w.client.Chunks()
}

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.socket == nil {
		return
	}
	w.silent++
	if progress := w.currentProgress(); progress != w.progress && !w.ending {
		w.progress, w.silent = progress, 0
	}
	if w.fired = w.silent >= looksPerTimeout; w.fired {
		w.socket.interrupt()
	} else {
		w.timer.Reset(w.client.stall / looksPerTimeout)
	}
}

// expectEnd shortens the wait to endGrace.
func (w *watchdog) expectEnd() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ending, w.silent = true, looksPerTimeout
	w.timer.Reset(endGrace)
}

// stop reports whether the watchdog interrupted the socket.
func (w *watchdog) stop() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.socket = nil
	return w.fired
}
