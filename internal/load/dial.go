package load

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// readBuffer holds a few events. Longer ones are read around it.
	readBuffer = 1024
)

// conn is a connection to the server, ready for HTTP/1.1.
type conn struct {
	socket socket
	// stream is the socket under any layers of TLS.
	stream net.Conn
	in     *bufio.Reader
}

func (c *conn) close() { _ = c.socket.Close() }

func (c *Client) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort(cmp.Or(c.proxy, c.base)))
	if err != nil {
		if c.proxy != nil {
			err = fmt.Errorf("proxy: %w", err)
		}
		return nil, err
	}
	socket, err := c.poller.adopt(tcp.(*net.TCPConn))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, socket.interrupt)
	stream, err := c.handshake(socket)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	c.dialed.Add(1)
	return &conn{socket: socket, stream: stream, in: bufio.NewReaderSize(stream, readBuffer)}, nil
}

// handshake sets up whichever are needed of TLS to the proxy, a tunnel through
// it, and TLS to the server.
func (c *Client) handshake(stream net.Conn) (_ net.Conn, err error) {
	if c.proxy != nil && c.proxy.Scheme == "https" {
		if stream, err = c.secure(stream, c.proxy); err != nil {
			return nil, fmt.Errorf("proxy: %w", err)
		}
	}
	if c.base.Scheme == "http" {
		return stream, nil
	}
	if c.proxy != nil {
		if err := c.tunnel(stream); err != nil {
			return nil, fmt.Errorf("proxy: %w", err)
		}
	}
	return c.secure(stream, c.base)
}

func (c *Client) secure(stream net.Conn, peer *url.URL) (net.Conn, error) {
	config := c.tls.Clone()
	config.ServerName, config.NextProtos = peer.Hostname(), []string{"http/1.1"}
	secured := tls.Client(stream, config)
	return secured, secured.Handshake()
}

func (c *Client) tunnel(stream net.Conn) error {
	target := hostPort(c.base)
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	c.authorizeProxy(req.Header)
	if err := req.Write(stream); err != nil {
		return err
	}
	// The reader can hold nothing beyond the reply: in TLS the client speaks first.
	resp, err := http.ReadResponse(bufio.NewReader(stream), req) //nolint:bodyclose // the body is the tunnel
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("CONNECT %s: %s", target, resp.Status)
	}
	return err
}

func (c *Client) authorizeProxy(header http.Header) {
	if user := c.proxy.User; user != nil {
		header.Set("Proxy-Authorization", "Basic "+basicCredentials(user))
	}
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
}
