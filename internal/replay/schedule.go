package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"infersweep/internal/trace"
)

// quietCap is the longest that the server is left without a request.
const quietCap = 10 * time.Second

// outcome is how a call ended.
type outcome struct {
	*call
	ended time.Time
	// overflow says that the prompt was too long for the server.
	overflow bool
	// fatal ends the replay.
	fatal error
}

// errDrained cancels the requests that outlast the measurement.
var errDrained = errors.New("the final drain ran out")

// schedule decides when each turn is sent. One goroutine runs it, and does
// nothing else: a request is built and sent on a goroutine of its own.
type schedule struct {
	Settings
	traces []*trace.Trace
	send   func(context.Context, *call) outcome

	lanes []lane
	plays int // begun so far
	// end is when sending stops; zero during the warm-up.
	end time.Time

	requests context.Context
	cancel   context.CancelCauseFunc
	senders  sync.WaitGroup
	outcomes chan outcome
	flying   int
	// lastEvent is when a request was last sent or answered.
	lastEvent time.Time
}

// lane runs one play at a time.
type lane struct {
	*play // nil once the plays have run out
	// quota is how many more requests it may send.
	quota int
}

// newSchedule puts each lane at its start point. Stop it when it is done with.
func newSchedule(ctx context.Context, settings Settings, traces []*trace.Trace, lanes int, send func(context.Context, *call) outcome) *schedule {
	s := &schedule{Settings: settings, traces: traces, send: send, outcomes: make(chan outcome)}
	s.requests, s.cancel = context.WithCancelCause(ctx)
	for i := 0; i < lanes && !traces[0].OpenLoop; i++ {
		if t := s.nextTrace(); t != nil {
			s.lanes = append(s.lanes, lane{newPlay(t, t.StartPoint(s.Seed, i, s.Window), true, time.Now()), s.Warmups})
		}
	}
	return s
}

// stop cancels the requests in flight, and waits for them.
func (s *schedule) stop(cause error) {
	s.cancel(cause)
	s.senders.Wait()
}

func (s *schedule) nextTrace() *trace.Trace {
	if s.plays == s.Plays && s.Plays > 0 {
		return nil
	}
	s.plays++
	return s.traces[(s.plays-1)%len(s.traces)]
}

func (s *schedule) dispatch(c *call) {
	s.flying, s.lastEvent = s.flying+1, time.Now()
	s.senders.Go(func() {
		select {
		case s.outcomes <- s.send(s.requests, c):
		case <-s.requests.Done():
		}
	})
}

// await returns the next outcome, or one without a call at the time given.
func (s *schedule) await(until time.Time) (outcome, error) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case o := <-s.outcomes:
		s.flying, s.lastEvent = s.flying-1, time.Now()
		return o, o.fatal
	case <-timer.C:
		return outcome{}, nil
	case <-s.requests.Done():
		return outcome{}, context.Cause(s.requests)
	}
}

// awaitWarmup is await under the warm-up's deadline. Only silence counts, since
// a warm-up of a thousand lanes may rightly take an hour.
func (s *schedule) awaitWarmup(until time.Time) (outcome, error) {
	if s.flying == 0 {
		return s.await(until)
	}
	deadline := s.lastEvent.Add(s.WarmupPatience)
	o, err := s.await(sooner(until, deadline))
	if o.call == nil && err == nil && !time.Now().Before(deadline) {
		err = fmt.Errorf("the warm-up's grace period of %v ran out with no reply to any of %d requests", s.WarmupPatience, s.flying)
	}
	return o, err
}

// warmUp fills the server's cache as the turns before the start points would
// have, and then lets each lane go on for its quota, without delays.
func (s *schedule) warmUp() error {
	for primers := s.primers(time.Now()); len(primers) > 0 || s.flying > 0; {
		for len(primers) > 0 && !primers[0].due.After(time.Now()) {
			s.dispatch(primers[0])
			primers = primers[1:]
		}
		var next time.Time
		if len(primers) > 0 {
			next = primers[0].due
		}
		o, err := s.awaitWarmup(next)
		if err != nil {
			return err
		}
		if o.overflow {
			o.play.end(o.at)
		}
	}
	for i := range s.lanes {
		s.advance(&s.lanes[i], time.Now())
	}
	for s.flying > 0 {
		o, err := s.awaitWarmup(time.Time{})
		if err != nil {
			return err
		}
		s.settle(o)
	}
	return nil
}

// primers are each live stream's last turn before its start point, in the order
// and at the distances that they had from it.
func (s *schedule) primers(now time.Time) (calls []*call) {
	for _, l := range s.lanes {
		for at, c := range l.cursors {
			if c.state == waiting && c.next > 0 {
				lead := min(duration(l.origin-l.Streams[at].Turns[c.next-1].Start), quietCap)
				calls = append(calls, l.call(at, c.next-1, now.Add(-lead)))
			}
		}
	}
	slices.SortStableFunc(calls, func(a, b *call) int { return a.due.Compare(b.due) })
	for _, c := range slices.Backward(calls) {
		c.due = now.Add(c.due.Sub(calls[0].due))
	}
	return calls
}

func (s *schedule) settle(o outcome) {
	if o.call == nil || o.play == nil {
		return
	}
	o.play.answered(o.at, o.overflow, o.ended)
	s.advance(&s.lanes[slices.IndexFunc(s.lanes, func(l lane) bool { return l.play == o.play })], o.ended)
}

// advance sends all that a lane may send since something happened to it at the time given.
func (s *schedule) advance(l *lane, since time.Time) {
	now := time.Now()
	for l.play != nil && (s.end.IsZero() || now.Before(s.end)) {
		at := l.ready(now)
		switch {
		case l.over():
			s.begin(l, since)
		case at >= 0 && l.quota > 0:
			l.quota--
			s.dispatch(l.send(at, since, now))
		case l.flying == 0 && !l.wake.IsZero() && now.Sub(l.quietSince) >= s.IdleCap:
			l.hasten(l.wake.Sub(now))
		default:
			return
		}
	}
}

func (s *schedule) begin(l *lane, now time.Time) {
	l.play = nil
	if t := s.nextTrace(); t != nil {
		l.play = newPlay(t, t.Start(), s.end.IsZero(), now)
	}
}

// nextWake is when the lane next needs attention without a reply's coming; zero if never.
func (s *schedule) nextWake(l *lane) time.Time {
	switch {
	case l.play == nil:
		return time.Time{}
	case l.flying == 0:
		return sooner(l.wake, l.quietSince.Add(s.IdleCap))
	}
	return l.wake
}

// measure runs the lanes from start for the duration, and then waits out the drain.
func (s *schedule) measure(start time.Time) error {
	s.end, s.lastEvent = start.Add(s.Duration), start
	run := s.runLanes
	if s.traces[0].OpenLoop {
		run = s.runOpenLoop
	}
	err := run(start)
	for deadline := s.end.Add(s.Drain); err == nil && s.flying > 0 && time.Now().Before(deadline); {
		_, err = s.await(deadline)
	}
	return err
}

func (s *schedule) runLanes(start time.Time) error {
	var soonest time.Time
	for i := range s.lanes {
		if l := &s.lanes[i]; l.play != nil {
			l.quota, soonest = math.MaxInt, sooner(soonest, l.resume(start))
		}
	}
	s.hasten(soonest, start)
	for time.Now().Before(s.end) {
		var wake, timer time.Time
		for i := range s.lanes {
			l := &s.lanes[i]
			if at := s.nextWake(l); !at.IsZero() && !at.After(time.Now()) {
				s.advance(l, at)
			}
			if l.play != nil {
				wake, timer = sooner(wake, s.nextWake(l)), sooner(timer, l.wake)
			}
		}
		switch limit := s.lastEvent.Add(quietCap); {
		case s.flying > 0:
		case wake.IsZero():
			return nil
		case time.Now().Before(limit):
			wake = sooner(wake, limit)
		default:
			s.hasten(timer, time.Now())
			continue
		}
		o, err := s.await(sooner(wake, s.end))
		if err != nil {
			return err
		}
		s.settle(o)
	}
	return nil
}

// hasten moves every timer earlier by one amount, so that what was due at timer is due now.
func (s *schedule) hasten(timer, now time.Time) {
	for i := range s.lanes {
		if l := &s.lanes[i]; l.play != nil {
			if timer.After(now) {
				l.hasten(timer.Sub(now))
			}
			s.advance(l, now)
		}
	}
}

// runOpenLoop sends each request at its own time, however many are in flight.
func (s *schedule) runOpenLoop(start time.Time) error {
	t := s.nextTrace()
	for _, stream := range t.Streams {
		due := start.Add(duration(stream.Turns[0].Start - t.Streams[0].Turns[0].Start))
		if !due.Before(s.end) {
			break
		}
		for time.Now().Before(due) {
			if _, err := s.await(due); err != nil {
				return err
			}
		}
		session := uuid.NewString()
		s.dispatch(&call{trace: t, stream: stream, due: due, id: uuid.NewString(), session: session, rootSession: session})
	}
	return nil
}
