package load

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// resendWindow is how soon a kept connection must end, without a byte of reply,
// for that to count as the server's closing it while idle.
const resendWindow = time.Second

// Do sends one request and reads its stream to the end. It overwrites rec and
// reuses its buffers. A request that the server has begun to answer is never
// sent again.
func (c *Client) Do(ctx context.Context, req Request, rec *Record) {
	rec.reset()
	if conn := c.takeIdle(); conn != nil {
		if answered := c.exchange(ctx, conn, req, rec); answered || rec.Failure.Cause != CauseCut || rec.End.Sub(rec.Sent) > resendWindow {
			return
		}
		rec.reset()
		rec.Resent = true
		c.replaced.Add(1)
	}
	began := time.Now()
	conn, err := c.dial(ctx)
	rec.Connecting = time.Since(began)
	if err == nil {
		c.exchange(ctx, conn, req, rec)
		return
	}
	rec.Sent = time.Now()
	rec.End, rec.Failure = rec.Sent, &Failure{CauseConnect, err.Error()}
	if ctx.Err() != nil {
		rec.Failure.Cause = CauseCancelled
	} else if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		rec.Failure.Cause = CauseOpenFiles
	}
}

// exchange runs one request on conn, then keeps or closes conn. It reports
// whether any of a reply came; if none did, rec holds a failure.
func (c *Client) exchange(ctx context.Context, conn *conn, req Request, rec *Record) (answered bool) {
	s := &stream{client: c, arrival: conn.socket.lastArrival(), rec: rec}
	s.watch.start(c, conn.socket)
	stop := context.AfterFunc(ctx, conn.socket.interrupt)

	writeErr := c.write(conn, req, s)
	// Even after a failed write: a server may refuse a request that it has not read.
	_, err := conn.in.Peek(1)
	reusable := false
	if answered = err == nil; answered {
		reusable = s.readReply(conn) && writeErr == nil
	} else {
		s.fail(CauseCut, "the server closed the connection without a reply: "+err.Error())
	}
	if rec.End.IsZero() {
		rec.End = time.Now()
	}

	stalled, cancelled := s.watch.stop(), !stop()
	switch {
	case rec.Failure == nil:
	case cancelled:
		rec.Failure = &Failure{CauseCancelled, context.Cause(ctx).Error()}
	case stalled && rec.Failure.Cause == CauseCut:
		rec.Failure = &Failure{CauseStalled, fmt.Sprintf("no token for %v, after %d chunks", c.stall, rec.Chunks)}
	}
	if reusable && !stalled && !cancelled {
		c.putIdle(conn)
	} else {
		conn.close()
	}
	return answered
}

// outgoing is the memory of a request on its way out.
type outgoing struct {
	body []byte
	wire bytes.Buffer
}

var outgoings = sync.Pool{New: func() any { return new(outgoing) }}

// write encodes the request, starts its clock and sends it in one piece.
func (c *Client) write(conn *conn, req Request, s *stream) error {
	if req.Body == nil {
		return c.writePieces(conn, req, s)
	}
	out := outgoings.Get().(*outgoing)
	defer outgoings.Put(out)
	out.body = req.Body(out.body[:0])
	out.wire.Reset()
	err := c.encode(&out.wire, req, bytes.NewReader(out.body), len(out.body))
	s.startClock()
	if err != nil {
		conn.socket.interrupt()
		return err
	}
	_, err = conn.stream.Write(out.wire.Bytes())
	return err
}

var pieceWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

func (c *Client) writePieces(conn *conn, req Request, s *stream) error {
	body, length := slices.Clone(req.Pieces), 0 // reading uses a list up, and the request may be sent again
	for _, piece := range body {
		length += len(piece)
	}
	wire := pieceWriters.Get().(*bufio.Writer)
	defer pieceWriters.Put(wire)
	wire.Reset(struct{ io.Writer }{conn.stream}) // without a ReadFrom, which would bypass the buffer
	s.startClock()
	return cmp.Or(c.encode(wire, req, &body, length), wire.Flush())
}

func (s *stream) startClock() {
	s.sent = now()
	s.rec.Sent = epoch.Add(s.sent)
}

func (c *Client) encode(wire io.Writer, req Request, body io.Reader, length int) error {
	message := &http.Request{
		Method: http.MethodPost, URL: c.resolve(req.Path), Header: c.header,
		Body: io.NopCloser(body), ContentLength: int64(length),
	}
	forwarded := c.proxy != nil && c.base.Scheme == "http"
	if forwarded || len(req.Header) > 0 {
		message.Header = c.header.Clone()
		maps.Copy(message.Header, req.Header)
	}
	if forwarded {
		c.authorizeProxy(message.Header)
		return message.WriteProxy(wire)
	}
	return message.Write(wire)
}

func (c *Client) resolve(path string) *url.URL {
	u := *c.base
	path, query, hasQuery := strings.Cut(path, "?")
	if hasQuery {
		u.RawQuery = query
	}
	u.Path += "/" + strings.TrimPrefix(path, "/")
	return &u
}

// readReply reports whether the connection can carry another request.
func (s *stream) readReply(conn *conn) (reusable bool) {
	resp, err := http.ReadResponse(conn.in, nil) //nolint:bodyclose // closing would wait for the rest of a failed stream; the connection is closed instead
	for err == nil && resp.StatusCode < http.StatusOK {
		resp, err = http.ReadResponse(conn.in, nil) //nolint:bodyclose // an interim reply has no body
	}
	if err != nil {
		s.fail(CauseCut, "no whole HTTP reply: "+err.Error())
		return false
	}
	s.rec.Simulated = resp.Header.Get(SimulatedHeader)
	keep := !resp.Close
	if resp.StatusCode != http.StatusOK {
		s.watch.expectEnd()
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
		s.fail(statusCause(resp.StatusCode), describeStatus(resp, body))
		s.rec.Refusal = body
		return keep && err == nil && len(body) < maxErrorBody
	}
	if resp.Header.Get("Content-Encoding") == "gzip" {
		return s.readGzipped(resp.Body) && keep
	}
	return s.readEvents(resp.Body, conn.in) && keep
}

// readGzipped is readEvents for a gateway that compresses without being asked.
func (s *stream) readGzipped(body io.Reader) bool {
	events, err := gzip.NewReader(body)
	if err != nil {
		s.conclude(err)
		return false
	}
	// The decompressor reads ahead, so a wait on the connection could hold back events that it has.
	return s.readEvents(events, bufio.NewReaderSize(http.NoBody, 0))
}
