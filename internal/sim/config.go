package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// Role is a server's part in a deployment.
type Role string

// An aggregated server does the work of the other three.
const (
	Aggregated Role = "agg"
	Prefill    Role = "prefill" // reads the prompt and gives one token
	Decode     Role = "decode"  // generates from a prompt that another server has read
	Router     Role = "router"
)

// Endless is the size of a prefix cache that forgets nothing.
const Endless = -1

const maxDraftTokens = 128

// Config describes one server.
type Config struct {
	Model            string
	Role             Role
	Profile          Profile
	MaxModelLen      int // prompt plus output, in tokens
	MaxSequences     int
	MaxBatchedTokens int
	CacheTokens      int // of KV cache; 0 is what fits beside the weights
	NoPrefixCache    bool
	PrefixTokens     int // the prefix cache's size, or Endless; 0 is the KV cache's
	Speculation      Speculation
	Noise            float64 // standard deviation of the chip's speed, as a share
	Seed             uint64
	StartupTime      time.Duration
	Faults           Faults
	// A router's workers, as base URLs: either Workers, or Prefills and Decodes.
	Workers, Prefills, Decodes []string
}

// Speculation is speculative decoding. The zero value is none.
type Speculation struct {
	Tokens     int     // drafted in each step
	Acceptance float64 // mean tokens that a step yields, from 1 to Tokens+1
}

// Faults are failures to inject. A zero field injects none.
type Faults struct {
	FailStart  string // the error to end with, in place of becoming ready
	OOMAbove   int    // most requests in a batch that memory holds
	CrashAfter int    // completions to accept; the next ends the server
	ErrorEvery int    // every so-manyth completion gets status 500
}

// cacheTokens is the size of the KV cache.
func (c Config) cacheTokens() int { return cmp.Or(c.CacheTokens, c.Profile.cacheTokens()) }

func (c Config) prefixTokens() int {
	if c.PrefixTokens == Endless {
		return math.MaxInt
	}
	return cmp.Or(c.PrefixTokens, c.cacheTokens())
}

// Validate reports the first setting with which no server could run.
func (c Config) Validate() error {
	split, whole := len(c.Prefills) > 0 && len(c.Decodes) > 0, len(c.Workers) > 0
	chip, draft := c.Profile.Chip, c.Speculation
	switch {
	case c.Role == Router && (split == whole || !split && len(c.Prefills)+len(c.Decodes) > 0):
		return errors.New("a router needs either aggregated workers, or both prefill and decode workers")
	case c.Role != Router && len(c.Workers)+len(c.Prefills)+len(c.Decodes) > 0:
		return errors.New("only a router has workers")
	case min(c.Profile.TensorParallel, c.MaxModelLen, c.MaxSequences, c.MaxBatchedTokens) < 1,
		!(min(c.Profile.Parameters, chip.Memory, chip.Bandwidth, chip.Compute, chip.Link) > 0):
		return errors.New("sizes and limits must be above 0")
	case min(c.CacheTokens, c.Faults.OOMAbove, c.Faults.CrashAfter, c.Faults.ErrorEvery) < 0, c.PrefixTokens < Endless, c.StartupTime < 0:
		return errors.New("counts and times cannot be negative")
	case !(c.Noise >= 0 && c.Noise < 1):
		return fmt.Errorf("noise is a share below 1, such as 0.03, not %g", c.Noise)
	case draft.Tokens < 0 || draft.Tokens > maxDraftTokens:
		return fmt.Errorf("a draft has from 0 to %d tokens, not %d", maxDraftTokens, draft.Tokens)
	case draft != Speculation{} && !(draft.Acceptance >= 1 && draft.Acceptance <= float64(draft.Tokens+1)):
		return fmt.Errorf("with %d speculative tokens the acceptance length is from 1 to %d, not %g", draft.Tokens, draft.Tokens+1, draft.Acceptance)
	case c.cacheTokens() < 1:
		return fmt.Errorf("out of memory: %.0f billion parameters do not fit on %d %s chips",
			c.Profile.Parameters/1e9, c.Profile.TensorParallel, chip.Name)
	}
	return nil
}
