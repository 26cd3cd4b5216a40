package bench

import (
	"bufio"
	"encoding/json"
	"math"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

// serverTruth is the reference server's account of what it sent.
type serverTruth struct {
	Requests, Completed, Tokens, Chunks int
	TTFT                                struct{ Mean float64 } `json:"wire_ttft_ms"`
	E2EL                                struct{ Mean float64 } `json:"wire_e2e_ms"`
}

// TestEveryQuirkOfTheReferenceServer compares our figures with the server's own.
func TestEveryQuirkOfTheReferenceServer(t *testing.T) {
	program := testenv.ReferenceServer(t)
	faults := map[string]string{"error-event": "error-event", "cut": "cut", "truncate": "truncated", "http-429": "http-429", "http-500": "http-500"}
	for quirk := range strings.FieldsSeq(`crlf split-utf8 batch role-first empty-choices usage-every no-usage reasoning-content,no-usage
		reasoning,no-usage tool-calls,no-usage ping event-field no-space no-done stall error-event cut truncate http-429 http-500`) {
		for _, backend := range []string{"vllm", BackendChat} {
			t.Run(quirk+"/"+backend, func(t *testing.T) {
				t.Parallel()
				b, truth := measureReference(t, program, quirk, backend)
				if truth.Requests != 8 || b.Completed != truth.Completed || b.TotalOutputTokens != truth.Tokens || b.Extra.Self.Chunks != int64(truth.Chunks) {
					t.Errorf("%d completed, %d tokens, %d chunks; the truth is %+v", b.Completed, b.TotalOutputTokens, b.Extra.Self.Chunks, truth)
				}
				if cause := faults[quirk]; cause != "" && (len(b.Extra.Failures) != 1 || b.Extra.Failures[0].Cause != cause || !b.Failed()) {
					t.Errorf("failures are %v, want %s", b.Extra.Failures, cause)
				}
				if b.Marks().Has(result.MarkEstimatedTokens) != strings.Contains(quirk, "no-usage") || (b.Extra.MissingDone == 8) != (quirk == "no-done") {
					t.Errorf("marks are %v, with %d replies lacking [DONE]", b.Marks(), b.Extra.MissingDone)
				}
				if text := b.GeneratedTexts[0]; !slices.Contains([]string{strings.Repeat(" the", 12), strings.Repeat(" 世", 12)}, text) {
					t.Errorf("the first text is %q", text)
				}
				// A wrong reading of a quirk is off by 50 ms or more. A busy machine
				// can add the lateness that the result itself reports.
				slack := 25 + b.Extra.Self.SendLag.Max
				if lag := b.Extra.Self.ReadLag; lag != nil {
					slack += lag.Max
				}
				ttft, _ := b.Stat("mean", result.LatencyTTFT)
				e2el, _ := b.Stat("mean", result.LatencyE2EL)
				if truth.TTFT.Mean > 0 && max(math.Abs(ttft-truth.TTFT.Mean), math.Abs(e2el-truth.E2EL.Mean)) > slack {
					t.Errorf("TTFT %.1f ms and E2EL %.1f ms; the truth is %+v", ttft, e2el, truth)
				}
			})
		}
	}
}

func measureReference(t *testing.T, program, quirk, backend string) (*result.Bench, serverTruth) {
	server := exec.CommandContext(t.Context(), program, "-ttft", "80ms", "-itl", "4ms", "-every", "4", "-stall", "200ms", "-quirk", quirk)
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	url, _ := bufio.NewReader(out).ReadString('\n')

	c := Defaults()
	c.Server.URL, c.Backend, c.Model, c.Tokenizer = url, backend, "refserver", TokenizerBuiltin
	c.Prompts, c.Concurrency, c.OutputLen, c.Detailed = 8, 8, 12, true
	b := measure(t, c)
	// Any request may be among those that a fault hits.
	b.GeneratedTexts = b.GeneratedTexts[slices.Index(b.Errors, ""):]

	resp, err := http.Get(strings.TrimSpace(url) + "/truth")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	var truth serverTruth
	if err := json.NewDecoder(resp.Body).Decode(&truth); err != nil {
		t.Fatal(err)
	}
	return b, truth
}
