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
	// underLoad is the CPU from just before the first request to just after the last reply.
	underLoad, whole time.Duration
	peakBytes        int64
}

// meter samples the processes of one session.
type meter struct {
	session int
	cpu     map[int]time.Duration // by process, kept after its exit
	peak    int64

	started, busy bool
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

	wasBusy := m.busy
	m.busy = inFlight()
	if m.started = m.started || m.busy; !m.started {
		m.before = m.total()
	} else if wasBusy {
		m.after = m.total()
	}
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
	if m.busy {
		m.after = whole
	}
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
