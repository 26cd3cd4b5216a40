package load

import "time"

// instant is monotonic time since epoch: a third of a time.Time, and one
// subtraction to compare.
type instant = time.Duration

var epoch = time.Now()

func now() instant { return time.Since(epoch) }

// arrival is what a socket knows about the bytes that it last read.
type arrival struct {
	// at is when they came: the kernel's stamp of the last of them, else read.
	at instant
	// earliest is when the socket was last known to be empty; none came sooner.
	earliest instant
	read     instant
	stamped  bool
}

// clocks is one reading of both clocks.
type clocks struct {
	mono instant
	wall time.Duration // since 1970
}

func readClocks() clocks {
	t := time.Now()
	return clocks{t.Sub(epoch), time.Duration(t.UnixNano())}
}

// stepTolerance covers the time between the readings of the two clocks.
const stepTolerance = 50 * time.Microsecond

// monotonic converts a kernel stamp, which is wall-clock time and was taken
// between the readings before and c. The two clocks differ by a constant until
// the wall clock is stepped; a stamp that may lie across a step is refused.
func (c clocks) monotonic(stamp time.Duration, before clocks) (at instant, ok bool) {
	step := (c.wall - c.mono) - (before.wall - before.mono)
	at = c.mono - (c.wall - stamp)
	// A packet is stamped a little before a read can see it, so it may precede before.
	return at, step.Abs() <= stepTolerance && at <= c.mono && at >= before.mono-time.Millisecond
}
