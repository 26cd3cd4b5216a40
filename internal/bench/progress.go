package bench

import (
	"sync"
	"time"

	"infersweep/internal/load"
)

// Phase is a part of a run.
type Phase string

// The phases. Before the first, Progress has none.
const (
	PhaseWarmup  Phase = "warm-up"
	PhaseMeasure Phase = "measuring"
)

// Progress holds the figures so far of the current phase.
type Progress struct {
	Phase Phase
	// Planned is zero in a timed run.
	Planned, Completed, Failed int
	Elapsed                    time.Duration
	// Done is the share of the phase that is over, from 0 to 1.
	Done float64
	// OutputThroughput is tokens per second, unfinished replies included.
	OutputThroughput float64
	// TTFT and TPOT are means over the completed requests; zero while there is none.
	TTFT, TPOT time.Duration
}

// Progress may be called from any goroutine while Run runs. It costs a lock.
func (p *Point) Progress() Progress { return p.meter.read(p.client.Chunks()) }

// meter keeps the running sums behind Progress.
type meter struct {
	mu sync.Mutex
	phaseSums
}

type phaseSums struct {
	phase                      Phase
	start                      time.Time
	limit                      time.Duration
	planned, completed, failed int
	chunksBefore               int64
	// These are over completed requests.
	chunks, tokens int
	ttft, decode   time.Duration
}

func (m *meter) begin(phase Phase, start time.Time, planned int, limit time.Duration, chunks int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.phaseSums = phaseSums{phase: phase, start: start, planned: planned, limit: limit, chunksBefore: chunks}
}

func (m *meter) add(rec *load.Record, tokens int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if rec.Failure != nil {
		m.failed++
		return
	}
	if tokens == 0 {
		tokens = rec.Chunks
	}
	m.completed, m.chunks, m.tokens = m.completed+1, m.chunks+rec.Chunks, m.tokens+tokens
	m.ttft, m.decode = m.ttft+rec.TTFT(), m.decode+rec.Last.Sub(rec.First)
}

func (m *meter) read(chunks int64) Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.phase == "" {
		return Progress{}
	}
	p := Progress{Phase: m.phase, Planned: m.planned, Completed: m.completed, Failed: m.failed, Elapsed: time.Since(m.start)}
	if m.limit > 0 {
		p.Done = min(p.Elapsed.Seconds()/m.limit.Seconds(), 1)
	} else {
		p.Done = float64(m.completed+m.failed) / float64(m.planned)
	}
	p.OutputThroughput = float64(max(chunks-m.chunksBefore, 0)) / max(p.Elapsed, time.Millisecond).Seconds()
	if m.completed > 0 {
		p.OutputThroughput *= float64(m.tokens) / float64(m.chunks)
		p.TTFT = m.ttft / time.Duration(m.completed)
		p.TPOT = m.decode / time.Duration(max(m.tokens-m.completed, 1))
	}
	return p
}
