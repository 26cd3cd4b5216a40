package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// DefaultStallTimeout is long enough for a compile or a preemption on the server.
const DefaultStallTimeout = 10 * time.Minute

// Server says how to reach an OpenAI-compatible server.
type Server struct {
	// URL is the base URL. A closing /v1 is dropped, since every path brings its own.
	URL string
	// APIKey is sent as a bearer token, unless it is empty.
	APIKey string
	// StallTimeout fails a stream that has been silent for so long. A request
	// still waiting for its first token fails only if all others are silent
	// too, as it may be in the server's queue. Zero is DefaultStallTimeout.
	StallTimeout time.Duration
	// TLS is nil for the system's roots.
	TLS *tls.Config
	// Proxy is nil for http.ProxyFromEnvironment.
	Proxy func(*http.Request) (*url.URL, error)
}

// Client sends requests to one server over connections that it keeps. Many
// goroutines may use it at once.
type Client struct {
	base   *url.URL
	proxy  *url.URL // nil for a direct connection
	tls    *tls.Config
	stall  time.Duration
	header http.Header
	// secrets blanks the credentials in text that came from the server.
	secrets *strings.Replacer
	plain   *http.Client
	poller  *poller

	chunks, dialed, replaced atomic.Int64

	mu   sync.Mutex
	idle []*conn
}

// NewClient returns a client for the server. It connects to nothing yet.
func NewClient(server Server) (*Client, error) {
	base, err := ParseBaseURL(server.URL)
	if err != nil {
		return nil, err
	}
	c := &Client{
		base:   base,
		tls:    cmp.Or(server.TLS, &tls.Config{}),
		stall:  cmp.Or(server.StallTimeout, DefaultStallTimeout),
		header: http.Header{"Content-Type": {"application/json"}, "User-Agent": {"infersweep"}},
	}
	c.authorize(strings.TrimSpace(server.APIKey))
	findProxy := server.Proxy
	if findProxy == nil {
		findProxy = http.ProxyFromEnvironment
	}
	if c.proxy, err = findProxy(&http.Request{URL: base}); err != nil {
		return nil, errors.New("the proxy's address is not a valid URL") // err would show its password
	}
	if c.proxy != nil && c.proxy.Scheme != "http" && c.proxy.Scheme != "https" {
		return nil, fmt.Errorf("%s is a %s proxy; only http and https proxies can carry a load", c.proxy.Host, c.proxy.Scheme)
	}
	c.plain = c.newPlainClient()
	if c.poller, err = newPoller(); err != nil {
		return nil, err
	}
	return c, nil
}

// ParseBaseURL checks a server's base URL, and drops a closing slash or /v1.
func ParseBaseURL(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(text))
	if err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https") {
		// The text is not repeated, as it may hold a password.
		return nil, errors.New("the server's URL must look like http://HOST:PORT or https://HOST")
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1")
	return base, nil
}

// authorize moves the credentials into the header, the only place that holds them.
func (c *Client) authorize(key string) {
	scheme, secret := "Bearer ", key
	if user := c.base.User; user != nil {
		scheme, secret, c.base.User = "Basic ", basicCredentials(user), nil
	}
	c.secrets = strings.NewReplacer()
	if secret != "" {
		c.header.Set("Authorization", scheme+secret)
	}
	// A key such as "x" is a placeholder, and blanking it would garble every message.
	if len(secret) > 3 {
		const blank = "[redacted]"
		// An echo may be escaped, inside JSON or in a redirect's address.
		c.secrets = strings.NewReplacer(secret, blank, strings.ReplaceAll(secret, "/", `\/`), blank, url.QueryEscape(secret), blank)
	}
}

func basicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// URL returns the base URL, without credentials or query.
func (c *Client) URL() string { return c.base.Scheme + "://" + c.base.Host + c.base.EscapedPath() }

// Redact blanks the API key in text.
func (c *Client) Redact(text string) string { return c.secrets.Replace(text) }

// Chunks counts the token chunks received so far.
func (c *Client) Chunks() int64 { return c.chunks.Load() }

// Connections counts the connections opened so far for streams.
func (c *Client) Connections() int { return int(c.dialed.Load()) }

// Replaced counts the kept connections that the other side had closed while they were idle.
func (c *Client) Replaced() int { return int(c.replaced.Load()) }

// Close releases the client. No request may be in flight.
func (c *Client) Close() {
	for conn := c.takeIdle(); conn != nil; conn = c.takeIdle() {
		conn.close()
	}
	c.plain.CloseIdleConnections()
	c.poller.close()
}

const (
	// parallelDials stays under the listen backlog of common servers.
	parallelDials = 64
	// spareFiles is room for the process's other files.
	spareFiles = 20
)

// MostConnections is how many the process may hold. Go has already raised the
// soft open-file limit as far as the hard one allows.
func MostConnections() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only on a bad argument
	return int(min(limit.Cur, math.MaxInt32)) - spareFiles
}

// CheckOpenFiles fails if the process may not hold so many connections.
func CheckOpenFiles(connections int) error {
	if most := MostConnections(); connections > most {
		return fmt.Errorf("%d connections need %d open files, but the hard open-file limit is %d: raise it (ulimit -Hn, or --ulimit nofile for a container) or lower the concurrency",
			connections, connections+spareFiles, most+spareFiles)
	}
	return nil
}

// Connect opens connections until n are idle, so that no measured request has to.
func (c *Client) Connect(ctx context.Context, n int) error {
	var alive []*conn
	for conn := c.takeIdle(); conn != nil; conn = c.takeIdle() {
		alive = append(alive, conn)
	}
	for _, conn := range alive {
		c.putIdle(conn)
	}
	dials, ctx := errgroup.WithContext(ctx)
	dials.SetLimit(parallelDials)
	for i := len(alive); i < n && ctx.Err() == nil; i++ {
		dials.Go(func() error {
			conn, err := c.dial(ctx)
			if err != nil {
				return fmt.Errorf("cannot connect to %s: %w", c.URL(), err)
			}
			c.putIdle(conn)
			return nil
		})
	}
	return dials.Wait()
}

// takeIdle returns the connection used last, which is the least likely to have
// timed out, or nil.
func (c *Client) takeIdle() *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 {
		last := len(c.idle) - 1
		conn := c.idle[last]
		c.idle[last], c.idle = nil, c.idle[:last]
		if !conn.socket.hungUp() {
			return conn
		}
		conn.close()
		c.replaced.Add(1)
	}
	return nil
}

func (c *Client) putIdle(conn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
}
