package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"infersweep/internal/bench"
	"infersweep/internal/load"
	"infersweep/internal/result"
)

// overflowPhrases are how servers say that a prompt is too long. The last two are vLLM's and llama.cpp's.
var overflowPhrases = []string{
	"context length", "maximum context", "context_length_exceeded", "prompt is too long",
	"maximum model length", "exceeds the available context size",
}

func isOverflow(rec *load.Record) bool {
	if rec.Failure == nil {
		return false
	}
	text := strings.ToLower(rec.Failure.Message + string(rec.Refusal))
	return slices.ContainsFunc(overflowPhrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// ledger writes and counts each request as it ends.
type ledger struct {
	config *Config
	export io.Writer

	mu    sync.Mutex
	tally result.ReplayTally
	phase
	overflows, cancelled, uncounted int
	chip                            string // of a simulator
	// examples holds the first message of each cause of failure.
	examples map[load.Cause]string
}

// phase is the counts since the warm-up or the measurement began.
type phase struct {
	name              bench.Phase
	start             time.Time
	completed, failed int
	tokens            int
	lastFailure       *load.Failure
	// lastToken is the latest arrival of a token of a completed request.
	lastToken time.Time
}

func (l *ledger) begin(name bench.Phase, start time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase = phase{name: name, start: start}
}

func (l *ledger) add(c *call, rec *load.Record) outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	o, turn := outcome{call: c, ended: rec.End, overflow: isOverflow(rec)}, c.turn()
	l.chip = cmp.Or(l.chip, rec.Simulated)
	switch {
	case o.overflow:
		if l.overflows++; l.overflows == 1 {
			l.config.logf("Turn %d of %s, with %d tokens, is too long for the server, which ends that stream: %s", c.index, c.stream.Name, turn.In, rec.Failure.Message)
		}
		return o
	case rec.Failure != nil && rec.Failure.Cause == load.CauseCancelled:
		l.cancelled++
		return o
	}
	e := result.Exchange{
		Record: rec, Warmup: c.warmup, Due: c.due, Hits: turn.Hits, Blocks: turn.Blocks, Expected: turn.Out,
		Input: cmp.Or(rec.Usage.PromptTokens, turn.In), Output: cmp.Or(rec.Usage.CompletionTokens, rec.Chunks),
	}
	l.tally.Add(e)
	o.fatal = l.count(c, e)
	if err := json.NewEncoder(l.export).Encode(newExportLine(c, e)); err != nil {
		l.config.logf("No more requests are written down, but the replay goes on: %v", err)
		l.export = io.Discard
	}
	return o
}

// count returns the reason, if there is one now, to give the replay up.
func (l *ledger) count(c *call, e result.Exchange) error {
	failure := e.Failure
	if failure == nil {
		if l.completed, l.tokens = l.completed+1, l.tokens+e.Output; e.Last.After(l.lastToken) {
			l.lastToken = e.Last
		}
		if !c.warmup && min(e.Usage.PromptTokens, e.Usage.CompletionTokens) == 0 {
			l.uncounted++
		}
	} else if l.failed, l.lastFailure = l.failed+1, failure; l.examples[failure.Cause] == "" {
		l.examples[failure.Cause] = failure.Error()
		l.config.logf("Turn %d of %s failed (%s): %s", c.index, c.stream.Name, failure.Cause, failure.Message)
	}
	const fewest = 10
	switch all := l.completed + l.failed; {
	case c.warmup && failure != nil && !c.isChild():
		return fmt.Errorf("the warm-up of %s failed, so its cache would be cold: %w", c.stream.Name, failure)
	case !c.warmup && all >= max(l.config.Lanes, fewest) && float64(l.failed) > l.config.LiveErrors*float64(all):
		return fmt.Errorf("stopped after %d of %d requests failed: %w", l.failed, all, l.lastFailure)
	}
	return nil
}

func (l *ledger) progress() bench.Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.name == "" {
		return bench.Progress{}
	}
	p := bench.Progress{Phase: l.name, Completed: l.completed, Failed: l.failed, Elapsed: time.Since(l.start)}
	p.OutputThroughput, p.Done = float64(l.tokens)/p.Elapsed.Seconds(), p.Elapsed.Seconds()/l.config.Duration.Seconds()
	if l.name == bench.PhaseWarmup {
		p.Done = float64(l.completed+l.failed) / float64(l.config.Lanes*(l.config.Warmups+1))
	}
	p.Done = min(p.Done, 1)
	return p
}
