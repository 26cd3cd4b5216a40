//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/stat"

	"infersweep/internal/bench"
	"infersweep/internal/load"
)

// bareLoop is the least that a client can do: one thread, one epoll instance,
// one read per event. It parses neither HTTP nor JSON, and times its reads.
type bareLoop struct {
	requests   map[int][]byte // by output length
	lengths    []int          // of the requests still to send
	streams    []bareStream   // by descriptor
	ttft, tpot []float64
}

type bareStream struct {
	sent, first, last time.Time
	tokens            int
}

// floor runs the bare loop as a client.
func floor(args []string) error {
	flags := pflag.NewFlagSet("floor", pflag.ContinueOnError)
	nap := flags.Duration("nap", 0, "the pause between two polls")
	if err := flags.Parse(args); err != nil {
		return err
	}
	number := func(name string) float64 {
		n, _ := strconv.ParseFloat(os.Getenv(name), 64)
		return n
	}
	server, err := netip.ParseAddrPort(strings.TrimPrefix(os.Getenv("URL"), "http://"))
	if err != nil {
		return err
	}
	loop := newBareLoop(int(number("PROMPTS")), number("INPUT_LEN"), number("OUTPUT_LEN"), number("RATIO"))
	if err := loop.run(server, int(number("CONCURRENCY")), *nap); err != nil {
		return err
	}
	data, err := json.Marshal(report{stat.Mean(loop.ttft, nil), percentile99(loop.ttft), stat.Mean(loop.tpot, nil)})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(os.Getenv("OUT"), "result.json"), data, 0o666)
}

func newBareLoop(prompts int, inputLen, outputLen, ratio float64) *bareLoop {
	l := &bareLoop{requests: map[int][]byte{}}
	// Six bytes a token is about what a real vocabulary's random text has.
	prompt := []string{strings.Repeat(" token", int(inputLen*(1+ratio)/2))}
	random, least := rand.New(rand.NewPCG(0, 0)), int(outputLen*ratio)
	for range prompts {
		n := least + random.IntN(int(outputLen)-least+1)
		if l.lengths = append(l.lengths, n); l.requests[n] == nil {
			body := load.Completion{Chat: os.Getenv("BACKEND") == bench.BackendChat, Prompt: prompt, MaxTokens: n}.AppendBody(nil)
			l.requests[n] = fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: server\r\nContent-Length: %d\r\n\r\n%s", os.Getenv("ENDPOINT"), len(body), body)
		}
	}
	return l
}

func (l *bareLoop) run(server netip.AddrPort, concurrency int, nap time.Duration) error {
	epoll, err := unix.EpollCreate1(0)
	if err != nil {
		return err
	}
	fds := make([]int, concurrency)
	for i := range fds {
		if fds[i], err = dialBare(epoll, server); err != nil {
			return err
		}
	}
	l.streams = make([]bareStream, fds[concurrency-1]+1)
	want := len(l.lengths)
	events, buffer, pause := make([]unix.EpollEvent, 1024), make([]byte, 64<<10), unix.NsecToTimespec(nap.Nanoseconds())
	for len(l.ttft) < want && err == nil {
		timeout := -1
		if len(fds) > 0 { // the first wave takes turns with the reads
			err, fds, timeout = l.send(fds[0]), fds[1:], 0
		} else if nap > 0 {
			_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0)
		}
		// Raw calls keep Go's scheduler out of the figure.
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(timeout), 0, 0)
		for i := 0; errno == 0 && err == nil && i < int(n); i++ {
			err = l.read(int(events[i].Fd), buffer)
		}
	}
	return err
}

func dialBare(epoll int, server netip.AddrPort) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	return fd, errors.Join(
		unix.Connect(fd, &unix.SockaddrInet4{Port: int(server.Port()), Addr: server.Addr().As4()}),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)}))
}

func (l *bareLoop) send(fd int) error {
	if len(l.lengths) == 0 {
		return nil
	}
	l.streams[fd] = bareStream{sent: time.Now(), tokens: l.lengths[0]}
	rest := l.requests[l.lengths[0]]
	for l.lengths = l.lengths[1:]; len(rest) > 0; {
		n, err := unix.Write(fd, rest)
		if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func (l *bareLoop) read(fd int, buffer []byte) error {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), unix.MSG_DONTWAIT, 0, 0)
	if errno == unix.EAGAIN {
		return nil
	} else if errno != 0 || n == 0 {
		return errors.New("the server closed a connection")
	}
	s, got := &l.streams[fd], buffer[:n]
	if bytes.Contains(got, []byte(` the"`)) { // the reference server's only token
		if s.last = time.Now(); s.first.IsZero() {
			s.first = s.last
		}
	}
	if !bytes.HasSuffix(got, []byte("0\r\n\r\n")) {
		return nil
	}
	l.ttft = append(l.ttft, 1000*s.first.Sub(s.sent).Seconds())
	l.tpot = append(l.tpot, 1000*s.last.Sub(s.first).Seconds()/float64(s.tokens-1))
	return l.send(fd)
}

// percentile99 interpolates as the reference server does.
func percentile99(values []float64) float64 {
	slices.Sort(values)
	rank := 0.99 * float64(len(values)-1)
	low := int(rank)
	return values[low] + (rank-float64(low))*(values[min(low+1, len(values)-1)]-values[low])
}
