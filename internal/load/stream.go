package load

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// maxEvent bounds one event, and with it the memory that a reply can claim.
const maxEvent = 64 << 20

// readBuffers are held only for a read and the parsing of what it gave, so one
// serves many streams and stays in the cache.
var readBuffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// stream is the state of one reply of server-sent events.
type stream struct {
	client  *Client
	arrival *arrival
	rec     *Record
	watch   watchdog

	sent, first, last instant
	// firstText and lastText are of the chunks that added to the text, which is now textLen long.
	firstText, lastText instant
	textLen             int
	// lastEarliest is the soonest that the last token chunk can have come.
	lastEarliest instant
	lastStamped  bool
	finished     bool // a finish reason came
	frame        frame

	// halfLine is the start of a line whose end is still to come.
	halfLine []byte
	// partial holds the data lines of an event while they are not yet whole JSON.
	partial []byte
	// isError means that the event in progress is named "error", and isNotice
	// that it has a name of the server's own, such as "ping".
	isError, isNotice bool
	// stray is the start of any text that is not part of an event.
	stray []byte
}

// readEvents reads a reply's body, which draws on in, and reports whether it
// reached the body's end.
func (s *stream) readEvents(body io.Reader, in *bufio.Reader) bool {
	var err error
	for err == nil && s.rec.Failure == nil {
		if body != http.NoBody {
			_, _ = in.Peek(1) // waits without a buffer; the read meets any error again
		}
		buffer := readBuffers.Get().(*[16 << 10]byte)
		var n int
		n, err = body.Read(buffer[:])
		s.lines(buffer[:n])
		readBuffers.Put(buffer)
		if len(s.halfLine)+len(s.partial) > maxEvent {
			s.fail(CauseMalformed, fmt.Sprintf("an event is larger than %d MiB", maxEvent>>20))
		}
	}
	whole := errors.Is(err, io.EOF)
	if whole {
		err = nil
		if len(s.halfLine) > 0 {
			s.lines([]byte("\n"))
		}
	}
	s.conclude(err)
	return whole
}

// lines cuts bytes into lines, which may have begun in an earlier read.
func (s *stream) lines(p []byte) {
	for len(p) > 0 && !s.rec.Done && s.rec.Failure == nil {
		end := bytes.IndexByte(p, '\n')
		if end < 0 {
			s.halfLine = append(s.halfLine, p...)
			return
		}
		line := p[:end]
		if len(s.halfLine) > 0 {
			s.halfLine = append(s.halfLine, line...)
			line, s.halfLine = s.halfLine, s.halfLine[:0]
		}
		s.line(bytes.TrimSuffix(line, []byte("\r")))
		p = p[end+1:]
	}
}

func (s *stream) line(line []byte) {
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		s.data(bytes.TrimSpace(data))
		return
	}
	if len(line) == 0 {
		if len(s.partial) > 0 && !s.isNotice {
			s.fail(CauseMalformed, "an event is not JSON: "+string(s.partial))
		}
		s.partial, s.isError, s.isNotice = nil, false, false
		return
	}
	if rest, ok := bytes.CutPrefix(line, []byte("\uFEFF")); ok {
		s.line(rest)
		return
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "", "id", "retry":
	case "event":
		name := bytes.TrimSpace(value)
		s.isError, s.isNotice = string(name) == "error", len(name) > 0 && string(name) != "message"
	case "error": // older llama.cpp servers
		s.fail(CauseErrorEvent, errorMessage(value))
	default:
		if len(s.stray) < maxMessage {
			s.stray = append(s.stray, line[:min(len(line), maxErrorBody)]...)
		}
	}
}

// data takes one data line. An event is acted on as soon as its JSON is whole,
// since the blank line that ends it may come in a later packet, or never.
func (s *stream) data(data []byte) {
	switch {
	case len(data) == 0:
	case s.isError:
		s.fail(CauseErrorEvent, errorMessage(data))
	case len(s.partial) > 0:
		s.partial = append(append(s.partial, '\n'), data...)
		if bytes.HasSuffix(data, []byte("}")) && s.event(s.partial) {
			s.partial = nil
		}
	case string(data) == "[DONE]":
		s.rec.Done, s.rec.End = true, epoch.Add(s.arrival.at)
		s.watch.expectEnd()
	case !s.event(data):
		s.partial = bytes.Clone(data)
	}
}

// token notes a token chunk that ended in the bytes last read.
func (s *stream) token() {
	rec, a := s.rec, s.arrival
	at := max(a.at, s.sent)
	if rec.Chunks == 0 {
		s.first = at
	} else {
		rec.Gaps = append(rec.Gaps, float32(float64(at-s.last)/float64(time.Second)))
		if at == s.last && s.lastStamped {
			s.doubt(rec.Chunks-1, at-s.lastEarliest, a.read) // the stamp was not the previous chunk's own
		}
	}
	if len(rec.Text) > s.textLen {
		s.firstText, s.lastText, s.textLen = cmp.Or(s.firstText, at), at, len(rec.Text)
	}
	s.last, s.lastEarliest, s.lastStamped = at, max(a.earliest, s.sent), a.stamped
	if a.stamped {
		rec.Timing.Stamped++
		rec.Timing.ReadLag = max(rec.Timing.ReadLag, a.read-at)
	} else {
		s.doubt(rec.Chunks, at-s.lastEarliest, a.read)
	}
	rec.Chunks++
	s.watch.chunks.Add(1)
	s.client.chunks.Add(1)
}

// doubt notes that a chunk may have come so much sooner than its time says.
func (s *stream) doubt(chunk int, sooner time.Duration, read instant) {
	t := &s.rec.Timing
	t.ReadLag = max(t.ReadLag, read-s.lastEarliest)
	if chunk == 0 {
		t.FirstDoubt = max(sooner, 0)
	}
	if sooner > BlurLimit {
		t.Blurred++
	}
}

// conclude judges the reply once its body has ended, with err or cleanly.
func (s *stream) conclude(err error) {
	rec := s.rec
	if rec.Chunks > 0 {
		rec.First, rec.Last = epoch.Add(s.first), epoch.Add(s.last)
	}
	if s.textLen > 0 {
		rec.FirstText, rec.LastText = epoch.Add(s.firstText), epoch.Add(s.lastText)
	}
	switch ended := s.finished || rec.Done; {
	case rec.Failure != nil:
	case ended && rec.Chunks == 0:
		s.fail(CauseNoTokens, "the stream ended without a token")
	case ended:
	case err != nil:
		s.fail(CauseCut, fmt.Sprintf("the connection broke after %d chunks: %v", rec.Chunks, err))
	case rec.Chunks == 0 && len(s.stray) > 0:
		s.fail(CauseMalformed, "the reply is not an event stream: "+errorMessage(s.stray))
	default:
		s.fail(CauseTruncated, fmt.Sprintf("the stream ended after %d chunks, with neither a finish reason nor [DONE]", rec.Chunks))
	}
}

func (s *stream) fail(cause Cause, message string) {
	s.rec.Failure = s.client.failure(cause, message)
}
