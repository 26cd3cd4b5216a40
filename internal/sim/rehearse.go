package sim

import (
	"math/rand/v2"
	"time"
)

// Load is a closed loop: each user sends a request as soon as the last is answered.
type Load struct {
	Users, Requests int
	Input, Output   int     // the most tokens
	RangeRatio      float64 // the fewest, as a share of that
}

// Timing is what became of one request. Times count from the load's start.
type Timing struct {
	Input, Output     int // tokens
	Sent, First, Last time.Duration
}

// Rehearse runs a load through a valid cfg's batch on virtual time, with no
// network and no waiting. No two prompts share a prefix, and each must fit in
// the cache. It returns the requests in the order in which they end.
func Rehearse(cfg Config, load Load) []Timing {
	var (
		start, now time.Time
		advanced   []*sequence
		done       []Timing
	)
	b, random, first := newBatch(cfg), rand.New(rand.NewPCG(cfg.Seed, 3)), map[*sequence]time.Time{}
	length := func(most int) int { return most - random.IntN(int(float64(most)*(1-load.RangeRatio))+1) }
	for sent := 0; len(done) < load.Requests; {
		for ; sent < min(load.Requests, len(done)+load.Users); sent++ {
			b.add(&sequence{arrived: now, prompt: length(load.Input), output: length(load.Output)})
		}
		now, advanced = b.next(now, advanced[:0])
		for _, s := range advanced {
			if s.steps == 1 {
				first[s] = now
			}
			if s.generated() == s.output {
				done = append(done, Timing{s.prompt, s.output, s.arrived.Sub(start), first[s].Sub(start), now.Sub(start)})
			}
		}
	}
	return done
}
