package load

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// With more than napAbove sockets the poller pauses for a millisecond between
	// polls, and for two with more than longNapAbove. One wake-up then serves
	// many chunks, and the kernel's stamps keep their times exact.
	napAbove     = 32
	longNapAbove = 512
	// idleWait bounds a wait for the next event, so that a pause of the whole
	// process shows as a late return.
	idleWait = 25 * time.Millisecond
)

// poller watches every socket of a client and wakes the goroutine that waits
// on one. The sockets are kept from Go's own poller, which would wake a thread
// for each packet.
type poller struct {
	fd int // the epoll instance that holds the sockets
	// gate is an epoll instance that holds only fd, and only it is known to Go's
	// poller. It is armed to wait for an event and is silent during a nap.
	gate     *os.File
	gateConn syscall.RawConn
	stopped  chan struct{}
	closing  atomic.Bool
	// stamps is set once the kernel has stamped a read. Some sandboxes never
	// do, and there a nap would add to every figure.
	stamps atomic.Bool

	mu      sync.Mutex
	sockets []*polledSocket // by descriptor
	open    int
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	gate, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("epoll_create", err), unix.Close(fd))
	}
	// os.NewFile hands only a non-blocking descriptor to Go's poller.
	err = errors.Join(unix.SetNonblock(gate, true), unix.EpollCtl(gate, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{}))
	p := &poller{fd: fd, gate: os.NewFile(uintptr(gate), "epoll"), stopped: make(chan struct{})}
	if err == nil {
		p.gateConn, err = p.gate.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(err, p.gate.Close(), unix.Close(fd))
	}
	go p.run()
	return p, nil
}

// close stops the poller. Its sockets must be closed already.
func (p *poller) close() {
	p.closing.Store(true)
	_ = p.gate.Close()
	<-p.stopped
	_ = unix.Close(p.fd)
}

func (p *poller) run() {
	defer close(p.stopped)
	events := make([]unix.EpollEvent, 1024)
	// No event of the next poll can be older than quiet.
	for quiet := now(); !p.closing.Load(); {
		polled := now()
		n, open := p.wake(events, quiet)
		switch {
		case n == len(events):
		case n > 0 && open > napAbove && p.stamps.Load():
			quiet = polled
			nap := time.Millisecond
			if open > longNapAbove {
				nap *= 2
			}
			time.Sleep(nap)
		default:
			p.await()
			quiet = min(now(), polled+idleWait)
		}
	}
}

// wake tells the sockets of their events, and counts the events and the open
// sockets. The lock covers the poll too, so no event can reach a later socket
// that has the same descriptor.
func (p *poller) wake(events []unix.EpollEvent, quiet instant) (n, open int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n = pollEvents(p.fd, events)
	for _, event := range events[:n] {
		s := p.sockets[event.Fd]
		if event.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
			s.ended.Store(true)
		}
		select {
		case s.ready <- quiet:
		default: // an earlier notice is still waiting
		}
	}
	return n, p.open
}

// await returns at the next event, or after idleWait.
func (p *poller) await() {
	_ = p.gate.SetReadDeadline(time.Now().Add(idleWait))
	armed := false
	_ = p.gateConn.Read(func(gate uintptr) bool {
		if armed {
			var event [1]unix.EpollEvent
			pollEvents(int(gate), event[:]) // taking the event disarms the gate
			return true
		}
		armed = true
		event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}
		return unix.EpollCtl(int(gate), unix.EPOLL_CTL_MOD, p.fd, &event) != nil
	})
}

// pollEvents takes the events that are ready. It cannot block, so it spares the
// scheduler the bookkeeping of a system call.
func pollEvents(fd int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

func (p *poller) add(s *polledSocket) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(s.fd)}
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, s.fd, &event); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	for len(p.sockets) <= s.fd {
		p.sockets = append(p.sockets, nil)
	}
	p.sockets[s.fd] = s
	p.open++
	return nil
}

// remove closes the socket's descriptor.
func (p *poller) remove(s *polledSocket) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets[s.fd] != s {
		return os.ErrClosed
	}
	p.sockets[s.fd] = nil
	p.open--
	// Closing alone would not do while a forked child still holds the descriptor.
	return errors.Join(unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, s.fd, nil), unix.Close(s.fd))
}

// shutDown ends both directions of a socket, unless its descriptor has been
// closed and may be another's by now.
func (p *poller) shutDown(s *polledSocket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets[s.fd] == s {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
	}
}
