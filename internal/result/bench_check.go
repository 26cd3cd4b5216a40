package result

import (
	"fmt"
	"strings"
	"time"

	"infersweep/internal/load"
)

// The limits beyond which a result is marked. Each lateness has a floor too, so
// that ordinary scheduling noise marks nothing.
const (
	maxCPUBusy = 0.9
	// minCPUWindow keeps the start-up of a very short load from counting as saturation.
	minCPUWindow = 250 * time.Millisecond
	// maxLateShare bounds the mean send lag against the mean E2EL, the mean doubt
	// about a first token against the mean TTFT, and the share of blurred chunks.
	maxLateShare = 0.05
	minLateMS    = 5.0
	// maxPromptDrift bounds the tokens that wrapping does not explain, as a share of the prompts.
	maxPromptDrift = 0.02
)

// check fills in the client's account of itself, and the marks that follow.
func (t *Tally) check(extra *BenchExtra, completed []sample, duration time.Duration, ending Ending) {
	self := &extra.Self
	self.SendLag = newDelay(column(t.samples, func(s sample) time.Duration { return s.sendLag }))
	if self.StampedChunks > 0 {
		self.ReadLag = newDelay(column(completed, func(s sample) time.Duration { return s.readLag }))
	}
	self.CPUSeconds, self.Cores = ending.CPU.Seconds(), ending.Cores
	self.CPUBusy = min(self.CPUSeconds/duration.Seconds()/float64(ending.Cores), 1)
	extra.Prompts = checkPrompts(completed, t.options.PromptWrap)

	extra.Marks = Marks{}
	mark := func(kind MarkKind, format string, args ...any) {
		extra.Marks.Add(kind, fmt.Sprintf(format, args...))
	}
	if t.simulatedChip != "" {
		mark(MarkSimulated, "the server simulates the chip %q", t.simulatedChip)
	}
	if !ending.Interrupted.IsZero() {
		mark(MarkPartial, "interrupted after %d requests, with %d more in flight", len(t.samples), extra.Abandoned)
	}
	if limits := t.clientLimits(self, completed, duration); len(limits) > 0 {
		mark(MarkClientLimited, "the client %s", strings.Join(limits, "; "))
	}
	if p := extra.Prompts; p != nil && !p.Agrees {
		mark(MarkPromptDrift, "the server counted %.0f tokens per prompt, the client %.0f", p.ServerMean, p.ClientMean)
	}
	if n := extra.EstimatedOutputs; n > 0 {
		mark(MarkEstimatedTokens, "the server gave no token count for %d of %d replies, so their text was tokenized", n, len(completed))
	}
}

// clientLimits names each way in which the client may have shaped the figures.
func (t *Tally) clientLimits(self *SelfCheck, completed []sample, duration time.Duration) (limits []string) {
	if t.outOfFiles {
		limits = append(limits, "ran out of open files")
	}
	if len(completed) == 0 {
		return limits
	}
	mean := func(field func(sample) time.Duration) float64 {
		mean, _ := meanAndStd(column(completed, field))
		return mean
	}
	if self.CPUBusy > maxCPUBusy && duration >= minCPUWindow {
		limits = append(limits, fmt.Sprintf("kept its %d CPU core(s) %.0f%% busy", self.Cores, 100*self.CPUBusy))
	}
	if lag := self.SendLag.Mean; lag > max(minLateMS, maxLateShare*mean(func(s sample) time.Duration { return s.e2el })) {
		limits = append(limits, fmt.Sprintf("sent requests %.0f ms late on average", lag))
	}
	doubt := mean(func(s sample) time.Duration { return s.firstDoubt })
	if doubt > max(minLateMS, maxLateShare*mean(func(s sample) time.Duration { return s.ttft })) {
		limits = append(limits, fmt.Sprintf("read first tokens so late that mean TTFT may be up to %.0f ms too high", doubt))
	}
	if share := float64(self.BlurredChunks) / float64(self.Chunks); share > maxLateShare {
		limits = append(limits, fmt.Sprintf("read %.0f%% of the chunks too late to time them within %v", 100*share, load.BlurLimit))
	}
	return limits
}

// checkPrompts is nil if the server counted no prompt. The server may add up to
// wrap tokens to each.
func checkPrompts(completed []sample, wrap int) *PromptCheck {
	var n, client, server, unexplained int
	for _, s := range completed {
		if s.serverInput > 0 {
			n, client, server = n+1, client+s.input, server+s.serverInput
			// One token less is a merge across the edge of the wrapping.
			unexplained += max(s.serverInput-s.input-wrap, s.input-s.serverInput-1, 0)
		}
	}
	if n == 0 {
		return nil
	}
	return &PromptCheck{
		Requests: n, ClientMean: float64(client) / float64(n), ServerMean: float64(server) / float64(n),
		Agrees: float64(unexplained) <= maxPromptDrift*float64(client),
	}
}
