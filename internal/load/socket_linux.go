package load

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// polledSocket is a socket that a poller watches, read with the kernel's
// receive stamps. It has no deadlines: interrupt takes their place.
type polledSocket struct {
	fd int
	// ready holds a notice of an event, which came no sooner than its value.
	ready chan instant
	ended atomic.Bool // the poller saw a hang-up or an error
	// interrupted is needed because a socket that was shut down still receives.
	interrupted atomic.Bool
	// drained means that the last read emptied the socket, so the next one waits
	// for a notice first and is spared a system call that finds nothing.
	drained bool
	// emptied is when the socket was last drained.
	emptied clocks
	arrival arrival

	poller        *poller
	local, remote net.Addr
}

// adopt moves a connection from Go's poller to this one.
func (p *poller) adopt(conn *net.TCPConn) (socket, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &polledSocket{ready: make(chan instant, 1), emptied: readClocks(), poller: p, local: conn.LocalAddr(), remote: conn.RemoteAddr()}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	// Where this is refused, reads carry no stamp and are timed as they return.
	_ = unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
	if err := p.add(s); err != nil {
		return nil, errors.Join(err, unix.Close(s.fd))
	}
	return s, nil
}

func (s *polledSocket) Read(p []byte) (int, error) {
	for len(p) > 0 {
		if s.drained && !s.ended.Load() {
			s.arrival.earliest = max(<-s.ready, s.emptied.mono)
		}
		if s.interrupted.Load() {
			return 0, net.ErrClosed
		}
		n, stamp, errno := receive(s.fd, p)
		switch {
		case errno == unix.EAGAIN:
			s.drained, s.emptied = true, readClocks()
		case errno != 0:
			return 0, os.NewSyscallError("read", errno)
		case n == 0:
			return 0, io.EOF
		default:
			s.noteArrival(stamp, n < len(p))
			return n, nil
		}
	}
	return 0, nil
}

func (s *polledSocket) noteArrival(stamp time.Duration, drained bool) {
	c := readClocks()
	at, ok := c.monotonic(stamp, s.emptied)
	if !ok {
		at = c.mono
	} else if !s.poller.stamps.Load() {
		s.poller.stamps.Store(true)
	}
	s.arrival.at, s.arrival.read, s.arrival.stamped = max(at, s.arrival.at), c.mono, ok
	if s.drained = drained; drained {
		s.emptied = c
	}
}

// receive reads without blocking. The stamp is zero where the kernel gave none.
func receive(fd int, p []byte) (n int, stamp time.Duration, errno unix.Errno) {
	var control struct {
		unix.Cmsghdr
		stamp unix.Timespec
	}
	iov := unix.Iovec{Base: &p[0]}
	iov.SetLen(len(p))
	msg := unix.Msghdr{Iov: &iov, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control))}
	msg.SetControllen(int(unsafe.Sizeof(control)))
	got, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&msg)), unix.MSG_DONTWAIT)
	if control.Type == unix.SCM_TIMESTAMPNS {
		stamp = time.Duration(control.stamp.Nano())
	}
	return int(got), stamp, errno
}

func (s *polledSocket) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
		switch errno {
		case 0:
			rest = rest[n:]
		case unix.EAGAIN:
			s.arrival.earliest = <-s.ready
			s.drained = false // the notice may have been of bytes to read
		default:
			return len(p) - len(rest), os.NewSyscallError("write", errno)
		}
	}
	// On a kept connection the kernel now delays its acknowledgements by 40 ms,
	// and a server that uses Nagle's algorithm would hold the first token so long.
	on := int32(1)
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(s.fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, uintptr(unsafe.Pointer(&on)), unsafe.Sizeof(on), 0)
	return len(p), nil
}

func (s *polledSocket) interrupt() {
	s.interrupted.Store(true)
	s.poller.shutDown(s)
}

func (s *polledSocket) Close() error                     { return s.poller.remove(s) }
func (s *polledSocket) lastArrival() *arrival            { return &s.arrival }
func (s *polledSocket) hungUp() bool                     { return s.ended.Load() }
func (s *polledSocket) LocalAddr() net.Addr              { return s.local }
func (s *polledSocket) RemoteAddr() net.Addr             { return s.remote }
func (s *polledSocket) SetDeadline(time.Time) error      { return os.ErrNoDeadline }
func (s *polledSocket) SetReadDeadline(time.Time) error  { return os.ErrNoDeadline }
func (s *polledSocket) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }
