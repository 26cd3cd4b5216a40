package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"infersweep/internal/bench"
	"infersweep/internal/result"
)

// benchReport prints a result with the labels that scripts look for in upstream's output.
type benchReport struct {
	io.Writer
	*result.Bench
}

const benchReportWidth = 50

func writeBenchReport(w io.Writer, b *result.Bench) {
	r := benchReport{w, b}
	r.totals()
	r.latencies()
	r.steadyState()
	r.selfCheck()
	r.heading("=", "")
}

func (r benchReport) heading(fill, title string) {
	if title != "" {
		title = " " + title + " "
	}
	rest := max(benchReportWidth-len(title), 0)
	fmt.Fprintln(r, strings.Repeat(fill, rest/2)+title+strings.Repeat(fill, rest-rest/2))
}

func (r benchReport) text(label string, value any)   { fmt.Fprintf(r, "%-40s %v\n", label+":", value) }
func (r benchReport) number(label string, v float64) { r.text(label, fmt.Sprintf("%.2f", v)) }

func (r benchReport) totals() {
	r.heading("=", "Serving Benchmark Result")
	for _, mark := range r.Marks() {
		r.text("Marked", mark.Kind)
	}
	r.text("Successful requests", r.Completed)
	for _, f := range r.Extra.Failures {
		r.text("Failed requests ("+f.Cause+")", f.Count)
	}
	r.number("Benchmark duration (s)", r.Duration)
	r.text("Total input tokens", r.TotalInputTokens)
	r.text("Total generated tokens", r.TotalOutputTokens)
	r.number("Request throughput (req/s)", r.RequestThroughput)
	if r.RequestGoodput != nil {
		r.number("Request goodput (req/s)", *r.RequestGoodput)
	}
	r.number("Output token throughput (tok/s)", r.OutputThroughput)
	if r.PeakOutputThroughput != nil {
		r.number("Peak output token throughput (tok/s)", *r.PeakOutputThroughput)
	}
	r.number("Total Token throughput (tok/s)", r.TotalTokenThroughput)
}

func (r benchReport) latencies() {
	titles := map[string]string{
		result.LatencyTTFT: "Time to First Token", result.LatencyTPOT: "Time per Output Token (excl. 1st token)",
		result.LatencyITL: "Inter-token Latency", result.LatencyE2EL: "End-to-end Latency",
	}
	for _, l := range r.Latency {
		r.heading("-", titles[l.Name])
		if len(l.Stats) == 0 {
			fmt.Fprintln(r, "No samples")
		}
		for _, s := range l.Stats {
			if s.Name != "std" {
				r.number(strings.ToUpper(s.Name[:1])+s.Name[1:]+" "+strings.ToUpper(l.Name)+" (ms)", s.MS)
			}
		}
		if interval, ok := r.Extra.Intervals["mean_"+l.Name+"_ms"]; ok {
			r.text("95% interval of the mean (ms)", fmt.Sprintf("%.2f to %.2f", interval.Low, interval.High))
		}
	}
}

func (r benchReport) steadyState() {
	s := r.Extra.Steady
	if s == nil {
		return
	}
	r.heading("-", "Steady State (without ramp and drain)")
	r.text("Window (s)", fmt.Sprintf("%.2f to %.2f", s.Start, s.Start+s.Duration))
	r.number("Output tokens per second", s.OutputThroughput)
	r.number("Total tokens per second", s.TotalTokenThroughput)
}

func (r benchReport) selfCheck() {
	r.heading("-", "Client Self-check")
	delay := func(label string, d *result.Delay) {
		if d != nil {
			r.text(label+", mean / p99 (ms)", fmt.Sprintf("%.2f / %.2f", d.Mean, d.P99))
		}
	}
	self := r.Extra.Self
	delay("Wait for a slot", r.Extra.SlotWait)
	delay("Send lag", self.SendLag)
	delay("Worst read lag", self.ReadLag)
	r.text("CPU busy", fmt.Sprintf("%.0f%% of %d core(s)", 100*self.CPUBusy, self.Cores))
	if self.Resent > 0 {
		r.text("Resent after a closed connection", self.Resent)
	}
	if p := r.Extra.Prompts; p != nil {
		r.text("Tokens per prompt, client / server", fmt.Sprintf("%.1f / %.1f", p.ClientMean, p.ServerMean))
	}
}

// benchStatus is standard error with a line of progress: redrawn in place on a
// terminal, and repeated now and then elsewhere.
type benchStatus struct {
	mu  sync.Mutex
	out io.Writer
	// width is the terminal's, or zero.
	width int
}

func newBenchStatus(out io.Writer) *benchStatus {
	s := &benchStatus{out: out}
	if file, ok := out.(*os.File); ok {
		s.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return s
}

// Write replaces the line of progress with p.
func (s *benchStatus) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.width > 0 {
		fmt.Fprint(s.out, "\r\x1b[K")
	}
	return s.out.Write(p)
}

// follow shows the point's progress until stop is called.
func (s *benchStatus) follow(point *bench.Point) (stop func()) {
	every := 10 * time.Second
	if s.width > 0 {
		every = 250 * time.Millisecond
	}
	done := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-ticks:
				s.show(point.Progress())
			case <-done:
				_, _ = s.Write(nil)
				return
			}
		}
	})
	return func() {
		close(done)
		following.Wait()
	}
}

func (s *benchStatus) show(p bench.Progress) {
	if p.Phase == "" {
		return
	}
	line := fmt.Sprintf("%s %.0f%%, %v: %d done, %d failed, %.0f tok/s", p.Phase, 100*p.Done, p.Elapsed.Round(time.Second), p.Completed, p.Failed, p.OutputThroughput)
	if p.TPOT > 0 {
		line += fmt.Sprintf(", TTFT %.0f ms, TPOT %.1f ms", 1000*p.TTFT.Seconds(), 1000*p.TPOT.Seconds())
	}
	if s.width > 0 {
		fmt.Fprintf(s, "%.*s", s.width-1, line)
	} else {
		fmt.Fprintln(s, line)
	}
}
