package replay

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/scrape"
	"infersweep/internal/version"
)

// InferenceX's limits for a submission.
const (
	shortestValid    = 15 * time.Minute
	maxOverflowShare = 0.01
	// minCoverage is how far into the measured time tokens must still have come.
	minCoverage = 0.95
)

// ending is how a replay came to its end.
type ending struct {
	cause       error // nil if it ran its course
	interrupted bool
	plays       int
	readings    scrape.Readings
}

func (r *Replay) conclude(e ending) *result.Replay {
	c, l := &r.config, &r.ledger
	server := e.readings.Metrics()
	server.KV.GPUTokens = cmp.Or(scrape.PoolTokens(c.Logs), server.KV.GPUTokens)
	out := l.tally.Replay(server)
	out.Dataset, out.Overflows, out.Acceptance = r.data.Source, l.overflows, e.readings.Acceptance()
	out.Start, out.End = l.start, time.Now()
	out.Client = result.Account{
		Name: "infersweep " + version.String(), Tokenizer: r.tokenizer, Seed: c.Seed, Plays: e.plays, SendLag: out.Client.SendLag,
		Cancelled: l.cancelled, Connections: r.client.Connections(), Replaced: r.client.Replaced(),
	}
	if !server.Present {
		out.Warnings = append(out.Warnings, "no server metrics were read")
	}
	if l.cancelled > 0 && e.cause == nil {
		c.logf("The final drain of %v ran out, and %d requests were cancelled.", c.Drain, l.cancelled)
	}
	if l.chip != "" {
		out.Marks.Add(result.MarkSimulated, "the server was a simulated "+l.chip)
	}
	if r.guessed {
		out.Marks.Add(result.MarkEstimatedTokens, "prompts were sized with the built-in tokenizer, not the model's")
	}
	if l.uncounted > 0 {
		out.Marks.Add(result.MarkEstimatedTokens, fmt.Sprintf("%d replies had no token counts, so the trace's input and the number of chunks stand in", l.uncounted))
	}
	r.judge(out, e)
	return out
}

// judge sets the status, and the reasons for which InferenceX would turn the replay down.
func (r *Replay) judge(out *result.Replay, e ending) {
	c, l := &r.config, &r.ledger
	out.Status, out.InvalidReasons = result.OK, []string{}
	fail := func(tag, reason string) {
		out.Status, out.Reason, out.InvalidReasons = result.Failed, reason, append(out.InvalidReasons, tag)
	}
	// A replay of so many plays, or of a Mooncake file, may rightly be over early.
	timed := c.Duration >= shortestValid && c.Plays == 0 && !r.data.OpenLoop()
	switch all, reach := l.completed+l.failed, l.lastToken.Sub(l.start); {
	case e.interrupted:
		fail("run_cancelled", fmt.Sprintf("interrupted after %v of %v", time.Since(l.start).Round(time.Second), c.Duration))
		out.Status = result.Partial
		out.Marks.Add(result.MarkPartial, out.Reason)
	case e.cause != nil:
		fail("run_cancelled", e.cause.Error())
	case float64(l.failed) > c.Errors*float64(all):
		fail("failed_request_rate_exceeded", fmt.Sprintf("%d of %d requests failed: %v", l.failed, all, l.lastFailure))
	case l.completed == 0:
		fail("no_completed_requests", fmt.Sprintf("no measured request completed (%d were too long for the server, %d were cancelled)", l.overflows, l.cancelled))
	case timed && reach.Seconds() < minCoverage*c.Duration.Seconds():
		fail("insufficient_profile_metric_coverage", fmt.Sprintf("the last token of a completed request came %v into a measurement of %v", reach.Round(time.Second), c.Duration))
	case c.RequiredMetric != "" && !e.readings.Has(c.RequiredMetric):
		fail("required_server_metrics_missing", fmt.Sprintf("the name of no server metric begins with %q", c.RequiredMetric))
	}
	if all := l.completed + l.failed + l.overflows; float64(l.overflows) > maxOverflowShare*float64(all) {
		out.InvalidReasons = append(out.InvalidReasons, "context_overflow_rate_exceeded")
		out.Marks.Add(result.MarkNonStandard, fmt.Sprintf("%d of %d prompts were too long for the server", l.overflows, all))
	}
	if departures := r.departures(); departures != nil {
		out.InvalidReasons = append(out.InvalidReasons, "unsafe_override")
		out.Marks.Add(result.MarkNonStandard, strings.Join(departures, "; "))
	}
	out.Valid = len(out.InvalidReasons) == 0
}

func (r *Replay) departures() (departures []string) {
	if r.config.Plays > 0 {
		departures = append(departures, "the replay was limited to a number of plays")
	} else if r.config.Duration < shortestValid {
		departures = append(departures, "the replay was shorter than 15 minutes")
	}
	if r.data.Source.Loader == "" {
		departures = append(departures, "the traces are not one of InferenceX's data sets")
	}
	return departures
}
