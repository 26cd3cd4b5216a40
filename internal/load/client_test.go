package load

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	hello    = `data: {"choices":[{"text":"hel"}]}` + "\n\n"
	lastWord = `data: {"choices":[{"text":"lo","finish_reason":"length"}]}` + "\n\n"
	usage    = `data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":2}}` + "\n\n"
	done     = "data: [DONE]\n\n"
	whole    = hello + lastWord + usage + done
)

// flush writes each part in a packet of its own.
func flush(w http.ResponseWriter, parts ...string) {
	for _, part := range parts {
		fmt.Fprint(w, part)
		w.(http.Flusher).Flush()
	}
}

func replying(parts ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		flush(w, parts...)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func connect(t *testing.T, server Server) *Client {
	t.Helper()
	client, err := NewClient(server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func ask(ctx context.Context, client *Client) *Record {
	rec := new(Record)
	client.Do(ctx, Request{Path: CompletionsPath, Body: Completion{Model: "m", MaxTokens: 2}.AppendBody}, rec)
	return rec
}

func wantHello(t *testing.T, rec *Record) {
	t.Helper()
	if rec.Failure != nil || string(rec.Text) != "hello" {
		t.Fatalf("got %q and failure %v, want hello", rec.Text, rec.Failure)
	}
}

func wantFailure(t *testing.T, rec *Record, cause Cause, text string) {
	t.Helper()
	if f := rec.Failure; f == nil || f.Cause != cause || !strings.Contains(f.Message, text) {
		t.Fatalf("failure is %v, want %s with %q", f, cause, text)
	}
}

func TestConnectionsAreOpenedAheadAndKept(t *testing.T) {
	const streams = 64 // enough for the poller to nap
	var arrived atomic.Int32
	rounds := []chan struct{}{make(chan struct{}), make(chan struct{}), make(chan struct{})}
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		n := arrived.Add(1)
		full := rounds[(n-1)/streams]
		if n%streams == 0 {
			close(full)
		}
		<-full
		flush(w, hello, lastWord, usage, done)
	})
	client := connect(t, Server{URL: server.URL + "/v1/"})
	if err := client.Connect(t.Context(), streams); err != nil {
		t.Fatal(err)
	}
	for range rounds {
		var all sync.WaitGroup
		for range streams {
			all.Go(func() {
				if rec := ask(t.Context(), client); rec.Failure != nil || rec.Connecting != 0 || string(rec.Text) != "hello" {
					t.Errorf("record: %+v", rec)
				}
			})
		}
		all.Wait()
	}
	if client.Connections() != streams || client.Chunks() != 3*2*streams {
		t.Errorf("%d connections and %d chunks", client.Connections(), client.Chunks())
	}
}

func TestServerThatClosesAfterEachReplyLosesNoRequest(t *testing.T) {
	var served atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		served.Add(1)
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(whole), whole)
	})
	client := connect(t, Server{URL: server.URL})
	for range 50 {
		wantHello(t, ask(t.Context(), client))
	}
	if served.Load() != 50 {
		t.Errorf("the server saw %d requests, want 50", served.Load())
	}
}

func TestRequestDroppedOnANewConnectionFails(t *testing.T) {
	var served atomic.Int32
	server := serve(t, func(http.ResponseWriter, *http.Request) {
		served.Add(1)
		panic(http.ErrAbortHandler)
	})
	wantFailure(t, ask(t.Context(), connect(t, Server{URL: server.URL})), CauseCut, "without a reply")
	if served.Load() != 1 {
		t.Errorf("the request was sent %d times", served.Load())
	}
}

func TestRefusedConnection(t *testing.T) {
	server := serve(t, replying())
	server.Close()
	client := connect(t, Server{URL: server.URL})
	wantFailure(t, ask(t.Context(), client), CauseConnect, "refused")
	if err := client.Connect(t.Context(), 100); err == nil || !strings.Contains(err.Error(), server.URL) {
		t.Errorf("Connect: %v", err)
	}
}

func TestSilenceAndCancellation(t *testing.T) {
	sent := make(chan struct{}, 2)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		replying(hello)(w, r)
		sent <- struct{}{}
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-sent
		cancel()
	}()
	wantFailure(t, ask(ctx, connect(t, Server{URL: server.URL})), CauseCancelled, "")
	wantFailure(t, ask(t.Context(), connect(t, Server{URL: server.URL, StallTimeout: 50 * time.Millisecond})), CauseStalled, "50ms")
}

func TestQueuedRequestIsNotStalledWhileOthersStream(t *testing.T) {
	w := &watchdog{}
	client, socket := &Client{stall: time.Hour}, &countingSocket{}
	w.start(client, socket)
	defer w.stop()
	for range 3 * looksPerTimeout {
		client.chunks.Add(1)
		w.look()
	}
	if socket.interrupts != 0 {
		t.Fatal("a queued request was interrupted")
	}
	w.chunks.Add(1)
	for range looksPerTimeout + 1 {
		client.chunks.Add(1)
		w.look()
	}
	if socket.interrupts != 1 {
		t.Fatal("a stream that fell silent was left waiting")
	}
}

type countingSocket struct {
	socket
	interrupts int
}

func (s *countingSocket) interrupt() { s.interrupts++ }

func TestReplyLeftOpenAfterDoneCompletes(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		replying(whole)(w, r)
		<-r.Context().Done()
	})
	wantHello(t, ask(t.Context(), connect(t, Server{URL: server.URL})))
}

func TestBodyHeadersAndKey(t *testing.T) {
	const key = "sk-very-secret"
	// Larger than a socket's buffers, so that the write has to wait.
	pieces := []string{"a\"<\n\x00", strings.Repeat("世", 4<<20), "\u2028"}
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Prompt string }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Prompt != strings.Join(pieces, "") {
			t.Errorf("the prompt did not arrive whole: %v", err)
		}
		http.Error(w, fmt.Sprintf(`{"error":{"message":"%s %s \u001b[2J%s"}}`, r.URL, r.Header.Get("X-Turn"), r.Header.Get("Authorization")), http.StatusUnauthorized)
	})
	var rec Record
	connect(t, Server{URL: server.URL + "/engine", APIKey: key + "\r\n"}).Do(t.Context(), Request{
		Path: CompletionsPath + "?v=2", Header: http.Header{"X-Turn": {"3"}}, Body: Completion{Prompt: pieces}.AppendBody,
	}, &rec)
	wantFailure(t, &rec, "http-401", "HTTP 401 Unauthorized: /engine/v1/completions?v=2 3 [2JBearer [redacted]")
}

func TestEscapedEchoOfTheKeyIsBlanked(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"input":"ab\/c+d=","login":"?key=ab%2Fc%2Bd%3D"}`, http.StatusUnauthorized)
	})
	rec := ask(t.Context(), connect(t, Server{URL: server.URL, APIKey: "ab/c+d="}))
	wantFailure(t, rec, "http-401", `{"input":"[redacted]","login":"?key=[redacted]"}`)
}

func modelsAndHello(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(SimulatedHeader, "toy")
	if r.URL.Path == "/v1/models" {
		fmt.Fprint(w, `{"data":[{"id":"small","root":"/weights"}]}`)
	} else {
		replying(hello, lastWord, done)(w, r)
	}
}

// wantWorkingServer uses both the streaming and the plain client.
func wantWorkingServer(t *testing.T, client *Client) {
	t.Helper()
	rec := ask(t.Context(), client)
	wantHello(t, rec)
	info, err := client.Models(t.Context())
	if err != nil || !slices.Equal(info.Models, []Model{{"small", "/weights"}}) || info.Simulated != "toy" || rec.Simulated != "toy" {
		t.Errorf("Models gave %+v, %v", info, err)
	}
	if err := client.Probe(t.Context(), "small", true); err != nil {
		t.Error(err)
	}
}

func serveTLS(t *testing.T, handler http.HandlerFunc) (*httptest.Server, *tls.Config) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server, server.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestHTTPS(t *testing.T) {
	server, trust := serveTLS(t, modelsAndHello)
	wantWorkingServer(t, connect(t, Server{URL: server.URL, TLS: trust}))
	wantFailure(t, ask(t.Context(), connect(t, Server{URL: server.URL})), CauseConnect, "certificate")
}

func TestProxy(t *testing.T) {
	secure, trust := serveTLS(t, modelsAndHello)
	// The proxy answers plain requests itself, and tunnels only to the secure server.
	proxying := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dTpw":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect && r.URL.IsAbs():
			modelsAndHello(w, r)
		case r.Host == secure.Listener.Addr().String():
			far, err := net.Dial("tcp", r.Host)
			if err != nil {
				t.Error(err)
				return
			}
			near, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
			near.Close()
		}
	}
	secureProxy, _ := serveTLS(t, proxying)
	for _, proxy := range []*httptest.Server{serve(t, proxying), secureProxy} {
		through := func(user *url.Userinfo, target string) *Client {
			address, _ := url.Parse(proxy.URL)
			address.User = user
			return connect(t, Server{URL: target, TLS: trust, Proxy: http.ProxyURL(address)})
		}
		wantWorkingServer(t, through(url.UserPassword("u", "p"), serve(t, http.NotFound).URL))
		wantWorkingServer(t, through(url.UserPassword("u", "p"), secure.URL))
		wantFailure(t, ask(t.Context(), through(nil, secure.URL)), CauseConnect, "407")
	}
}

func TestPlainClientKeepsTheKeyToItsServer(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another server was reached") })
	server := serve(t, http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)
	client := connect(t, Server{URL: server.URL, APIKey: "sk-1"})
	if _, err := client.Models(t.Context()); err == nil || !strings.Contains(err.Error(), "302 Found to "+other.URL) {
		t.Errorf("Models: %v", err)
	}
	if resp, err := client.HTTP().Get(other.URL); err == nil {
		resp.Body.Close()
	}
}
