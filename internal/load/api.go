package load

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
)

// ServerInfo is what a server says of itself.
type ServerInfo struct {
	Models []Model
	// Simulated is the value of SimulatedHeader.
	Simulated string
}

// Model is a model that a server offers.
type Model struct {
	ID string `json:"id"`
	// Root is the name or path that the weights were loaded from, where the server tells.
	Root string `json:"root"`
}

// Models asks the server what it serves. An error that came from the server or
// the way to it is a *Failure; Simulated may be set even then.
func (c *Client) Models(ctx context.Context) (ServerInfo, error) {
	body, header, err := c.call(ctx, http.MethodGet, "/v1/models", nil)
	info := ServerInfo{Simulated: header.Get(SimulatedHeader)}
	if err != nil {
		return info, err
	}
	var list struct{ Data []Model }
	if err := json.Unmarshal(body, &list); err != nil {
		return info, c.failure(CauseMalformed, "/v1/models gave no list of models: "+string(body))
	}
	info.Models = list.Data
	return info, nil
}

// Probe has the server stream one short completion, which proves that it can
// generate. Its error is a *Failure.
func (c *Client) Probe(ctx context.Context, model string, chat bool) error {
	path := CompletionsPath
	if chat {
		path = ChatPath
	}
	completion := Completion{Chat: chat, Model: model, Prompt: []string{"Hello"}, MaxTokens: 2, IgnoreEOS: true}
	var rec Record
	c.Do(ctx, Request{Path: path, Body: completion.AppendBody}, &rec)
	if rec.Failure != nil {
		return rec.Failure
	}
	return nil
}

// Post sends a JSON body and discards the reply. Its error is a *Failure.
func (c *Client) Post(ctx context.Context, path string, body []byte) error {
	_, _, err := c.call(ctx, http.MethodPost, path, body)
	return err
}

// HTTP returns an ordinary client that reaches this server, and no other, with
// the same TLS, proxy and API key.
func (c *Client) HTTP() *http.Client { return c.plain }

func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.resolve(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, c.failure(CauseConnect, err.Error())
	}
	resp, err := c.plain.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, nil, c.failure(CauseConnect, wrapped.Err.Error())
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxEvent))
	switch {
	case resp.StatusCode/100 != 2:
		return nil, resp.Header, c.failure(statusCause(resp.StatusCode), describeStatus(resp, reply))
	case err != nil:
		return nil, resp.Header, c.failure(CauseCut, err.Error())
	}
	return reply, resp.Header, nil
}

func statusCause(status int) Cause { return Cause(fmt.Sprintf("http-%d", status)) }

func (c *Client) newPlainClient() *http.Client {
	transport := &http.Transport{
		Proxy:                 http.ProxyURL(c.proxy),
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       c.tls,
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: c.stall,
		MaxIdleConnsPerHost:   parallelDials,
	}
	return &http.Client{
		Transport: withHeader{transport, c},
		// A redirect is reported, as it is for a stream.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// withHeader adds a client's headers to the requests for its server.
type withHeader struct {
	*http.Transport
	client *Client
}

func (t withHeader) RoundTrip(req *http.Request) (*http.Response, error) {
	if base := t.client.base; req.URL.Scheme != base.Scheme || req.URL.Host != base.Host {
		return nil, fmt.Errorf("this client reaches only %s", t.client.URL())
	}
	req = req.Clone(req.Context())
	maps.Copy(req.Header, t.client.header)
	return t.Transport.RoundTrip(req)
}
