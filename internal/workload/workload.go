// Package workload says what a load sends, and when: random prompts or the
// user's own, and the times at which they arrive.
package workload

import (
	"strings"
	"time"
)

// Request is one prompt and the length of the answer to ask for.
type Request struct {
	// Prompt is the text in a few pieces, each valid UTF-8. The long ones share
	// their memory with other requests. The slice must not be changed.
	Prompt    []string
	InputLen  int // tokens in the whole text
	OutputLen int
}

// Text returns a copy of the prompt in one piece.
func (r Request) Text() string { return strings.Join(r.Prompt, "") }

// Source is the requests of one load. It is safe for concurrent use.
type Source interface {
	// Len is the number of requests planned.
	Len() int
	// Cap is the number of requests there are, for a timed run that needs more
	// than were planned: math.MaxInt if they never run out.
	Cap() int
	// Request returns request i, counting from 0, for any i below Cap. It does
	// no I/O, and gives the same request each time.
	Request(i int) Request
	// Arrivals returns a function that gives the send time of each request in
	// turn, without end, as an offset from the start; the first is 0. The rate
	// is per second and may be +Inf. A burstiness of 1 is a Poisson process, and
	// a lower one is burstier. Both must be above 0.
	Arrivals(rate, burstiness float64) func() time.Duration
}
