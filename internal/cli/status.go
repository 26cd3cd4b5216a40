package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"infersweep/internal/bench"
	"infersweep/internal/chart"
)

// statusLine is standard error with lines of progress at its foot, which a
// terminal redraws in place.
type statusLine struct {
	mu       sync.Mutex
	out      io.Writer
	terminal *os.File // nil where out is none
	drawn    int      // lines
}

func newStatusLine(out io.Writer) *statusLine {
	s := &statusLine{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.terminal = file
	}
	return s
}

func (s *statusLine) live() bool { return s.terminal != nil }

// Write puts p where the progress was.
func (s *statusLine) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprint(s.out, s.eraser())
	return s.out.Write(p)
}

// show replaces the progress on a terminal, and elsewhere adds lines.
func (s *statusLine) show(lines ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := []byte(s.eraser())
	for _, line := range lines {
		line = chart.Printable(line)
		if s.live() {
			// A line that wrapped could not be erased.
			if width, _, _ := term.GetSize(int(s.terminal.Fd())); width > 1 {
				line = fmt.Sprintf("%.*s", width-1, line)
			}
			s.drawn++
		}
		text = fmt.Appendln(text, line)
	}
	_, _ = s.out.Write(text) // progress is not worth failing for
}

// eraser returns the codes that remove the progress drawn so far.
func (s *statusLine) eraser() string {
	if s.drawn == 0 {
		return ""
	}
	defer func() { s.drawn = 0 }()
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", s.drawn)
}

func loadProgress(p bench.Progress) string {
	line := fmt.Sprintf("%s %.0f%%, %v: %d done, %d failed, %.0f tok/s", p.Phase, 100*p.Done, p.Elapsed.Round(time.Second), p.Completed, p.Failed, p.OutputThroughput)
	if p.TPOT > 0 {
		line += fmt.Sprintf(", TTFT %.0f ms, TPOT %.1f ms", 1000*p.TTFT.Seconds(), 1000*p.TPOT.Seconds())
	}
	return line
}

// repeat shows lines until stop is called: several times a second on a
// terminal, and elsewhere once in each period.
func (s *statusLine) repeat(period time.Duration, lines func() []string) (stop func()) {
	if s.live() {
		period = 200 * time.Millisecond
	}
	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for ticks := time.Tick(period); ; {
			select {
			case <-ticks:
				s.show(lines()...)
			case <-done:
				s.show()
				return
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}
