package job

import (
	"encoding/json"
	"errors"
	"os"

	"infersweep/internal/result"
)

// figures is what a load client gave: one of its two kinds of result, or nothing.
type figures struct {
	bench  *result.Bench
	replay *result.Replay
}

func (f figures) result(labels result.Labels) (result.Result, error) {
	if f.replay != nil {
		return result.NewReplayed(labels, f.replay), nil
	}
	return result.New(labels, f.bench)
}

func (f figures) foreign() bool {
	return f.bench != nil && f.bench.Extra == nil || f.replay != nil && f.replay.Foreign()
}

// readFigures reads a load client's file, and the concurrency that it was measured at.
func readFigures(file string, agentic bool) (f figures, conc int, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return f, 0, err
	}
	if agentic {
		f.replay, conc, err = result.ReadReplay(data)
		return f, conc, err
	}
	f.bench = new(result.Bench)
	if err = json.Unmarshal(data, f.bench); err == nil && f.bench.NumPrompts == 0 {
		err = errors.New("it counts no prompts")
	}
	if f.bench.MaxConcurrency != nil {
		conc = *f.bench.MaxConcurrency
	}
	return f, conc, err
}
