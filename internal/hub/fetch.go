package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	lookUpTimeout = 15 * time.Second // a node with no route out must find that out soon
	stallTimeout  = 5 * time.Minute  // weights may take hours, so only silence ends a download
	maxRedirects  = 10
)

// fetch puts a file into the cache, or the fact that there is none.
func (m *Model) fetch(ctx context.Context, file string) error {
	etag, err := m.lookUp(ctx, file)
	switch {
	case err != nil:
	case etag == "":
		m.storeAbsence(file)
	default:
		err = m.store(file, etag, func(path string) error { return m.download(ctx, file, path) })
	}
	if err != nil && !errors.Is(err, ErrNoModel) {
		return fmt.Errorf("fetching %s of %s from the hub: %w", file, m.name, err)
	}
	return err
}

// lookUp returns the name of a file's content, or "" if there is no such file,
// and settles the model's commit.
func (m *Model) lookUp(ctx context.Context, file string) (etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	resp, err := m.request(ctx, http.MethodHead, file)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	commit := cmp.Or(m.commit, earliest(resp, "X-Repo-Commit"))
	etag = strings.Trim(strings.TrimPrefix(cmp.Or(earliest(resp, "X-Linked-Etag"), resp.Header.Get("ETag")), "W/"), `"`)
	switch status, code := resp.StatusCode, resp.Header.Get("X-Error-Code"); {
	case status == http.StatusNotFound && (code == "" || code == "EntryNotFound"):
		if plain(commit) {
			m.commit = commit
		}
		return "", nil
	case status == http.StatusNotFound, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "", fmt.Errorf("%w: the hub answers %s for %s (a private or gated model needs HF_TOKEN)", ErrNoModel, resp.Status, m.name)
	case status != http.StatusOK:
		return "", errors.New(resp.Status)
	case !plain(commit) || !plain(etag):
		return "", errors.New("the answer has no usable X-Repo-Commit and ETag: is HF_ENDPOINT a hub?")
	}
	m.commit = commit
	return etag, nil
}

// plain reports whether something that the hub has said is fit for a file name.
func plain(name string) bool { return regexp.MustCompile(`^\w[\w-]{0,127}$`).MatchString(name) }

// earliest returns a header's first value along a chain of redirects. The hub
// describes a large file as it sends the client on to storage.
func earliest(resp *http.Response, header string) (value string) {
	for ; resp != nil; resp = resp.Request.Response {
		value = cmp.Or(resp.Header.Get(header), value)
	}
	return value
}

func (m *Model) download(ctx context.Context, file, path string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %v", stallTimeout)) })
	defer stall.Stop()
	resp, err := m.request(ctx, http.MethodGet, file)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return write(path, io.TeeReader(resp.Body, postponer{stall}))
}

// postponer restarts a timer with each write.
type postponer struct{ *time.Timer }

func (p postponer) Write(data []byte) (int, error) {
	p.Reset(stallTimeout)
	return len(data), nil
}

func (m *Model) request(ctx context.Context, method, file string) (*http.Response, error) {
	return m.send(ctx, method, "/"+m.name+"/resolve/"+cmp.Or(m.commit, "main")+"/"+strings.ReplaceAll(url.PathEscape(file), "%2F", "/"))
}

func (m *Model) send(ctx context.Context, method, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, m.client.Endpoint+path, nil)
	if err != nil {
		return nil, fmt.Errorf("HF_ENDPOINT: %w", withoutURL(err))
	}
	if token := m.client.token(); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := (&http.Client{CheckRedirect: keepTokenHome}).Do(req)
	return resp, withoutURL(err)
}

// keepTokenHome is stricter than net/http, which lets a token follow a redirect
// to a subdomain or another port.
func keepTokenHome(next *http.Request, via []*http.Request) error {
	if home := via[0].URL; next.URL.Host != home.Host || next.URL.Scheme != home.Scheme {
		next.Header.Del("Authorization")
	}
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// withoutURL drops the address from an error, as a redirect's is signed.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
