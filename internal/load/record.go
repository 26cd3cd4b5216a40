package load

import (
	"net"
	"net/http"
	"time"
)

// Request is one streamed completion to ask for.
type Request struct {
	// Path follows the server's base URL, as in "/v1/completions".
	Path string
	// Header is sent besides the client's own headers.
	Header http.Header
	// Body appends the JSON body to dst. It runs before the request's clock
	// starts, and its bytes are given up once written.
	Body func(dst []byte) []byte
	// Pieces is the body if Body is nil. It is copied only as the server takes
	// it, so that many bodies of megabytes can wait without the memory for them.
	Pieces net.Buffers
}

// Cause classifies a failed request. A reply with an error status has the cause
// "http-" and that status.
type Cause string

// The causes of failure.
const (
	CauseConnect    Cause = "connect"     // no connection could be made
	CauseOpenFiles  Cause = "open-files"  // the client ran out of file descriptors
	CauseCut        Cause = "cut"         // the connection broke
	CauseTruncated  Cause = "truncated"   // the reply ended with neither finish reason nor [DONE]
	CauseErrorEvent Cause = "error-event" // the server reported an error inside the stream
	CauseMalformed  Cause = "malformed"   // the reply is not a stream of completion events
	CauseNoTokens   Cause = "no-tokens"   // the stream ended properly without a token
	CauseStalled    Cause = "stalled"     // the server fell silent
	CauseCancelled  Cause = "cancelled"   // the caller gave up
)

// Failure says why a request did not complete. It never holds the API key.
type Failure struct {
	Cause   Cause
	Message string
}

func (f *Failure) Error() string { return f.Message }

// Record is what happened to one request. Its times are monotonic.
type Record struct {
	// Sent is the moment before the request's first byte was written.
	Sent time.Time
	// Connecting is the time spent on getting a connection, all before Sent.
	Connecting time.Duration
	// First and Last are the arrivals of the first and last token chunks.
	First, Last time.Time
	// FirstText and LastText are those of the first and last that had text; zero if none had.
	FirstText, LastText time.Time
	// End is when the reply ended or the request failed.
	End time.Time
	// Failure is nil for a completed request.
	Failure *Failure
	// Refusal is the body of a reply with an error status. It may hold the API key.
	Refusal []byte

	// Chunks counts token chunks; Gaps holds the seconds between them.
	Chunks int
	Gaps   []float32
	// Text is the generated text, reasoning and tool arguments included.
	Text []byte
	// Usage is the server's last count.
	Usage Usage
	// Done reports that the closing [DONE] event came.
	Done bool
	// Simulated is the value of SimulatedHeader.
	Simulated string

	// Resent reports that a kept connection proved closed, and a new one was used.
	Resent bool
	Timing Timing
}

// Usage holds the server's token counts. Zero is a count that it did not give.
type Usage struct {
	PromptTokens, CompletionTokens int
}

// Timing says how far a Record's arrival times can be trusted.
type Timing struct {
	// Stamped counts the token chunks that the kernel timed.
	Stamped int
	// ReadLag is the longest that a token chunk may have waited to be read.
	ReadLag time.Duration
	// FirstDoubt is how much earlier than First the first chunk may have come.
	// The kernel keeps one stamp for all that arrived between two reads.
	FirstDoubt time.Duration
	// Blurred counts the chunks with a doubt above BlurLimit.
	Blurred int
}

// BlurLimit is the doubt about an arrival time beyond which a chunk counts as blurred.
const BlurLimit = 5 * time.Millisecond

// TTFT is the time to the first token chunk.
func (r *Record) TTFT() time.Duration { return r.First.Sub(r.Sent) }

// E2EL is the time to the last token chunk.
func (r *Record) E2EL() time.Duration { return r.Last.Sub(r.Sent) }

// reset empties the record and keeps its buffers.
func (r *Record) reset() {
	*r = Record{Gaps: r.Gaps[:0], Text: r.Text[:0]}
}
