//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cost is what a client and all its children used.
type cost struct {
	// underLoad is the CPU from the last sample before the first request to the last
	// one with a request in flight, so without start-up and the working out of figures.
	underLoad, whole time.Duration
	peakBytes        int64
}

// meter samples the processes of one session.
type meter struct {
	session int
	cpu     map[int]time.Duration // by process, kept after its exit
	peak    int64

	started       bool
	before, after time.Duration
}

func newMeter(session int) *meter { return &meter{session: session, cpu: map[int]time.Duration{}} }

// sample reads the processes, then asks whether the server has requests in flight.
func (m *meter) sample(inFlight func() bool) {
	var resident int64
	for _, pid := range numberedEntries("/proc") {
		if session, err := unix.Getsid(pid); err != nil || session != m.session {
			continue
		}
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &used) == nil { // as clock_getcpuclockid(3) numbers it
			m.cpu[pid] = time.Duration(used.Nano())
		}
		var size, pages int64
		statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		_, _ = fmt.Sscan(string(statm), &size, &pages) // a process that has just exited holds nothing
		resident += pages * int64(os.Getpagesize())
	}
	m.peak = max(m.peak, resident)

	if inFlight() {
		m.started, m.after = true, m.total()
	} else if !m.started {
		m.before = m.total()
	}
}

// pause is the time to the next sample: short while the server has nothing to
// do, so that the start of the load is known closely.
func (m *meter) pause() time.Duration {
	if m.started {
		return 25 * time.Millisecond
	}
	return 2 * time.Millisecond
}

func (m *meter) total() (sum time.Duration) {
	for _, used := range m.cpu {
		sum += used
	}
	return sum
}

func (m *meter) finish(state *os.ProcessState) cost {
	// The exit status covers the time since the last sample, but only children that were waited for.
	whole := max(m.total(), state.UserTime()+state.SystemTime())
	return cost{m.after - m.before, whole, max(m.peak, state.SysUsage().(*syscall.Rusage).Maxrss<<10)}
}

// pinSelf keeps this process, and those that it starts, on one core.
func pinSelf(cpu int) error {
	var set unix.CPUSet
	set.Set(cpu)
	for _, thread := range numberedEntries("/proc/self/task") {
		if err := unix.SchedSetaffinity(thread, &set); err != nil {
			return fmt.Errorf("cannot use core %d: %w", cpu, err)
		}
	}
	return nil
}

func numberedEntries(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
