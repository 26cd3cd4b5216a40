package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"infersweep/internal/chart"
	"infersweep/internal/result"
	"infersweep/internal/trace"
)

func writeTraceProfiles(w io.Writer, profiles []trace.Profile) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "trace\trequests\tstreams\tsub-agents\tmean in\tmean out\tlargest context\tideal hit rate")
	row := func(p trace.Profile, streams int) {
		var rate *result.Figure
		if p.TotalBlocks > 0 {
			rate = new(result.Figure(p.HitBlocks) / result.Figure(p.TotalBlocks))
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%s\n", chart.Printable(p.ID), p.Requests, streams, p.Subagents,
			p.InputTokens/p.Requests, p.OutputTokens/p.Requests, p.LargestContext, replayPercent(rate))
	}
	all, streams := trace.Profile{ID: fmt.Sprintf("all %d", len(profiles))}, 0
	for _, p := range profiles {
		row(p, len(p.Streams))
		all.Requests, all.Subagents, streams = all.Requests+p.Requests, all.Subagents+p.Subagents, streams+len(p.Streams)
		all.InputTokens, all.OutputTokens = all.InputTokens+p.InputTokens, all.OutputTokens+p.OutputTokens
		all.HitBlocks, all.TotalBlocks = all.HitBlocks+p.HitBlocks, all.TotalBlocks+p.TotalBlocks
		all.LargestContext = max(all.LargestContext, p.LargestContext)
	}
	if len(profiles) > 1 {
		row(all, streams)
	}
	return table.Flush()
}

func replayPercent(share *result.Figure) string {
	if share == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.1f%%", 100**share)
}

func writeReplayReport(w io.Writer, r *result.Replay) error {
	table, m := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), r.Requests
	fmt.Fprintf(table, "Requests\t%d measured, %d in warm-up, %d failed, %d too long, %d cancelled\n",
		r.Successful, r.Accounting.Warmup, r.Accounting.Errors, r.Overflows, r.Client.Cancelled)
	if r.Successful == 0 {
		return table.Flush()
	}
	t := m.Throughput
	fmt.Fprintf(table, "Throughput\t%.0f tokens/s (%.0f in, %.1f out) over %.1f s\n", t.Total.PerSecond, t.Input.PerSecond, t.Output.PerSecond, t.Duration)
	if perGPU, known := t.PerGPU["total_tput_tps"]; known {
		fmt.Fprintf(table, "Per GPU\t%.0f tokens/s\n", perGPU)
	}
	fmt.Fprintf(table, "Cache hits\t%s by the server, %s in theory\n", replayPercent(r.Server.Cache.Overall), replayPercent(m.Cache.Theoretical))
	if r.Acceptance != nil {
		fmt.Fprintf(table, "Acceptance length\t%.2f\n", *r.Acceptance)
	}
	fmt.Fprintf(table, "Connections\t%d, of which %d were closed while idle and replaced\n\n\tmean\tp50\tp90\tp95\n", r.Client.Connections, r.Client.Replaced)
	row := func(title, verb string, s result.Stats) {
		if len(s) > 0 {
			fmt.Fprintf(table, "%s\t"+verb+"\t"+verb+"\t"+verb+"\t"+verb+"\n", title, s["mean"], s["p50"], s["p90"], s["p95"])
		}
	}
	row("Speed per user (tokens/s)", "%.1f", m.Latency["full_response_intvty"])
	row("Time to first token (s)", "%.3f", m.Latency["ttft"])
	row("End-to-end latency (s)", "%.3f", m.Latency["e2el"])
	row("Input tokens", "%.0f", m.Tokens["input"])
	row("Output tokens", "%.0f", m.Tokens["output_actual"])
	return table.Flush()
}
