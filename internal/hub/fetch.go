package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	answerTimeout = 10 * time.Second // a node with no route out must find that out soon
	fetchTimeout  = 10 * time.Minute
	maxRedirects  = 10
)

// answer is the hub's reply, with what its redirects said about the file.
type answer struct {
	*http.Response
	commit, etag string
}

// note keeps the earliest word on each. The ETag of a redirect is its own.
func (a *answer) note(header http.Header) {
	a.commit = cmp.Or(a.commit, header.Get("X-Repo-Commit"))
	a.etag = cmp.Or(a.etag, header.Get("X-Linked-Etag"))
}

// fetch puts a file into the cache, or the fact that there is none.
func (m *Model) fetch(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	a, err := m.client.get(ctx, m.name+"/resolve/"+cmp.Or(m.commit, "main")+"/"+url.PathEscape(file))
	if err == nil {
		defer a.Body.Close()
		err = m.take(file, a)
	}
	if err != nil && !errors.Is(err, ErrNoModel) {
		return fmt.Errorf("fetching %s of %s from the hub: %w", file, m.name, err)
	}
	return err
}

func (m *Model) take(file string, a answer) error {
	// Both become file names.
	plain := regexp.MustCompile(`^\w[\w-]{0,127}$`).MatchString
	switch code := a.Header.Get("X-Error-Code"); {
	case a.StatusCode == http.StatusNotFound && (code == "" || code == "EntryNotFound"):
		if m.commit == "" && plain(a.commit) {
			m.commit = a.commit
		}
		m.storeAbsence(file)
		return nil
	case a.StatusCode == http.StatusNotFound, a.StatusCode == http.StatusUnauthorized, a.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w: the hub answers %s for %s (a private or gated model needs HF_TOKEN)", ErrNoModel, a.Status, m.name)
	case a.StatusCode != http.StatusOK:
		return errors.New(a.Status)
	case !plain(cmp.Or(m.commit, a.commit)) || !plain(a.etag):
		return errors.New("the answer has no usable X-Repo-Commit and ETag: is HF_ENDPOINT a hub?")
	}
	m.commit = cmp.Or(m.commit, a.commit)
	return m.store(file, a.etag, a.Body)
}

func (c *Client) get(ctx context.Context, path string) (a answer, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Endpoint+"/"+path, nil)
	if err != nil {
		return a, fmt.Errorf("HF_ENDPOINT: %w", withoutURL(err))
	}
	if token := c.token(); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: answerTimeout}).DialContext
	transport.ResponseHeaderTimeout = 3 * answerTimeout
	transport.DisableCompression, transport.DisableKeepAlives = true, true
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		a.note(next.Response.Header)
		// net/http would let the token follow to a subdomain or another port.
		if next.URL.Host != req.URL.Host || next.URL.Scheme != req.URL.Scheme {
			next.Header.Del("Authorization")
		}
		if len(via) >= maxRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}}
	if a.Response, err = client.Do(req); err != nil { //nolint:bodyclose // fetch closes it
		return a, withoutURL(err)
	}
	a.note(a.Header)
	a.etag = strings.Trim(strings.TrimPrefix(cmp.Or(a.etag, a.Header.Get("ETag")), "W/"), `"`)
	return a, nil
}

// withoutURL drops the address from an error, as a redirect's is signed.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
