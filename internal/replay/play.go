package replay

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"infersweep/internal/trace"
)

// call is a turn to send.
type call struct {
	trace  *trace.Trace
	stream *trace.Stream
	index  int
	warmup bool
	due    time.Time
	// marker opens the first message of the user's, escaped for JSON.
	marker                   string
	id, session, rootSession string

	play *play
	at   int // the stream's index
}

func (c *call) turn() *trace.Turn { return &c.stream.Turns[c.index] }

func (c *call) isChild() bool { return c.session != c.rootSession }

func (c *call) outputTokens() int {
	if c.warmup {
		return 1
	}
	return c.turn().Requested()
}

type state int

const (
	unborn state = iota // its spawn turn is still to come
	waiting
	flying
	over
)

// cursor is a stream's place in a play.
type cursor struct {
	state state
	// next is the turn to send; those before it have ended.
	next    int
	due     time.Time
	session string
}

// play is one replay of a whole trace. It holds the rules of order and reads no clock.
type play struct {
	*trace.Trace
	// marker keeps the play from finding its prompts cached by another.
	marker string
	// origin is the recorded time, in seconds, at which the play began.
	origin  float64
	cursors []cursor
	// hurried is set during the warm-up, when no turn waits for its time.
	hurried bool

	flying     int
	quietSince time.Time
	// wake is when the first timer fires; zero without one.
	wake time.Time
}

func newPlay(t *trace.Trace, origin float64, hurried bool, now time.Time) *play {
	salt := make([]byte, 6)
	_, _ = rand.Read(salt) // it never fails
	p := &play{Trace: t, marker: fmt.Sprintf(`[rid:%x]\n\n`, salt), origin: origin, hurried: hurried, quietSince: now}
	for i, s := range t.Streams {
		c := cursor{next: s.FirstFrom(origin), due: now, session: uuid.NewString()}
		switch {
		case c.next == len(s.Turns):
			c.state = over
		case i == 0 || c.next > 0 || s.Spawn < p.cursors[0].next:
			c.state = waiting
		}
		p.cursors = append(p.cursors, c)
	}
	return p
}

func (p *play) call(at, index int, due time.Time) *call {
	return &call{
		trace: p.Trace, stream: p.Streams[at], index: index, warmup: p.hurried, due: due, marker: p.marker,
		id: uuid.NewString(), session: p.cursors[at].session, rootSession: p.cursors[0].session, play: p, at: at,
	}
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (p *play) wait(at int, from time.Time, seconds float64) {
	if p.hurried {
		seconds = 0
	}
	p.cursors[at].state, p.cursors[at].due = waiting, from.Add(duration(seconds))
}

// joining reports whether the stream is the root, and waits for a child.
func (p *play) joining(at int) bool {
	for i := 1; at == 0 && i < len(p.Streams); i++ {
		if state := p.cursors[i].state; p.Streams[i].Join == p.cursors[0].next && (state == waiting || state == flying) {
			return true
		}
	}
	return false
}

func (p *play) held(at int) bool {
	unmet := func(ref trace.TurnRef) bool { return p.cursors[ref.Stream].next <= ref.Turn }
	return p.joining(at) || slices.ContainsFunc(p.Streams[at].Turns[p.cursors[at].next].After, unmet)
}

// ready returns a stream whose turn may be sent, or -1. It also sets wake.
func (p *play) ready(now time.Time) int {
	p.wake = time.Time{}
	earliest := -1
	start := func(at int) float64 { return p.Streams[at].Turns[p.cursors[at].next].Start }
	for at, c := range p.cursors {
		switch {
		case c.state != waiting:
		case c.due.After(now):
			p.wake = sooner(p.wake, c.due)
		case !p.held(at):
			return at
		case earliest < 0 || start(at) < start(earliest):
			earliest = at
		}
	}
	// In a recording whose order and times disagree, streams can wait for each other.
	if p.flying == 0 && p.wake.IsZero() {
		return earliest
	}
	return -1
}

// sooner returns the earlier time, where zero is never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// send takes a stream's next turn, which was free to go from the time given at the earliest.
func (p *play) send(at int, free, now time.Time) *call {
	c := &p.cursors[at]
	if c.state, p.flying = flying, p.flying+1; at == 0 {
		p.spawn(true, now)
	}
	if c.due.After(free) {
		free = c.due
	}
	return p.call(at, c.next, free)
}

// spawn starts those children of the root's current turn that overlap it, or the others.
func (p *play) spawn(overlapping bool, now time.Time) {
	for at, s := range p.Streams {
		if p.cursors[at].state == unborn && s.Spawn == p.cursors[0].next && s.Overlaps == overlapping {
			p.wait(at, now, s.Lag)
		}
	}
}

// answered moves a stream on, or with final ends it.
func (p *play) answered(at int, final bool, now time.Time) {
	c, s := &p.cursors[at], p.Streams[at]
	p.flying, p.quietSince = p.flying-1, now
	if at == 0 && !final {
		p.spawn(false, now)
	}
	if c.next++; c.next < len(s.Turns) && !final {
		p.wait(at, now, s.Delay(c.next))
	} else {
		p.end(at)
	}
}

// end ends a stream, and with the root those that it has not spawned.
func (p *play) end(at int) {
	for i := range p.cursors {
		if c := &p.cursors[i]; i == at || at == 0 && c.state == unborn {
			c.state, c.next = over, len(p.Streams[i].Turns)
		}
	}
}

func (p *play) over() bool {
	return !slices.ContainsFunc(p.cursors, func(c cursor) bool { return c.state != over })
}

// hasten moves all timers earlier.
func (p *play) hasten(by time.Duration) {
	for i := range p.cursors {
		p.cursors[i].due = p.cursors[i].due.Add(-by)
	}
}

// resume ends the warm-up: each stream's next turn is as far from now as it is from
// the origin. It returns the soonest that is not a join's.
func (p *play) resume(now time.Time) (soonest time.Time) {
	p.hurried, p.quietSince = false, now
	for at, c := range p.cursors {
		if c.state != waiting {
			continue
		}
		if p.wait(at, now, max(0, p.Streams[at].Turns[c.next].Start-p.origin)); !p.joining(at) {
			soonest = sooner(soonest, p.cursors[at].due)
		}
	}
	return soonest
}
