package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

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

// followBench shows the point's progress until stop is called.
func followBench(status *statusLine, point *bench.Point) (stop func()) {
	return status.repeat(10*time.Second, func() []string {
		if p := point.Progress(); p.Phase != "" {
			return []string{loadProgress(p)}
		}
		return nil
	})
}
