// Package scrape follows an engine's Prometheus pages over a stretch of time,
// and says what they show of its cache, its tokens and its drafts. It keeps a
// few numbers for each series, however long it watches.
package scrape

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	fetchTimeout = 10 * time.Second
	maxPage      = 64 << 20
)

// Page is a metrics page and the way to it.
type Page struct {
	URL    *url.URL
	Client *http.Client
}

// series is what is kept of one metric under one set of labels.
type series struct {
	name   string // without _total
	page   string
	labels map[string]string

	last, rise, peak, sum float64
	samples               int
}

// follower is one page's series, by their name and labels as written.
type follower struct {
	Page
	series map[string]*series
}

// Watch reads the pages now, and then at each interval until stop, which reads
// them once more. A page that does not answer is left out.
func Watch(ctx context.Context, pages []Page, interval time.Duration) (stop func() Readings) {
	followers := make([]follower, len(pages))
	stopped := make(chan struct{})
	var first, all sync.WaitGroup
	first.Add(len(pages))
	for i, page := range pages {
		f := &followers[i]
		*f = follower{page, map[string]*series{}}
		all.Go(func() {
			f.read(ctx)
			first.Done()
			for ticks, going := time.Tick(interval), true; going; f.read(ctx) {
				select {
				case <-ticks:
				case <-stopped:
					going = false
				}
			}
		})
	}
	first.Wait()
	return func() (readings Readings) {
		close(stopped)
		all.Wait()
		for _, f := range followers {
			for _, s := range f.series {
				readings = append(readings, s)
			}
		}
		return readings
	}
}

func (f *follower) read(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	resp, err := f.Client.Do((&http.Request{Method: http.MethodGet, URL: f.URL, Header: http.Header{}}).WithContext(ctx))
	if err != nil {
		return
	}
	defer resp.Body.Close()
	const trtllmPage = "/prometheus/metrics" // its /metrics is JSON, and something else
	switch {
	case resp.StatusCode != http.StatusOK:
	case !strings.Contains(resp.Header.Get("Content-Type"), "json"):
		if page, err := io.ReadAll(io.LimitReader(resp.Body, maxPage)); err == nil {
			f.take(string(page))
		}
	case !strings.HasSuffix(f.URL.Path, trtllmPage):
		f.URL = f.URL.JoinPath("..", trtllmPage)
		f.URL.Path = "/" + strings.TrimPrefix(f.URL.Path, "/")
		f.read(ctx)
	}
}

var labelPair = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`) })

func (f *follower) take(page string) {
	baseline := len(f.series) == 0
	for line := range strings.Lines(page) {
		nameEnd := strings.IndexAny(line, "{ ")
		if nameEnd <= 0 || line[0] == '#' || strings.HasSuffix(line[:nameEnd], "_bucket") || strings.HasSuffix(line[:nameEnd], "_created") {
			continue
		}
		key := line[:max(nameEnd, strings.LastIndexByte(line, '}')+1)]
		text, _, _ := strings.Cut(strings.TrimSpace(line[len(key):]), " ")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			continue
		}
		s := f.series[key]
		if s == nil {
			// A counter that appears later began at 0 within the time watched.
			if s = f.add(strings.Clone(key), nameEnd); baseline {
				s.last = value
			}
		}
		s.note(value)
	}
}

func (f *follower) add(key string, nameEnd int) *series {
	s := &series{name: strings.TrimSuffix(key[:nameEnd], "_total"), page: f.URL.Scheme + "://" + f.URL.Host + f.URL.Path, labels: map[string]string{}}
	for _, pair := range labelPair().FindAllStringSubmatch(key[nameEnd:], -1) {
		s.labels[pair[1]] = pair[2]
	}
	if rest, ok := strings.CutPrefix(s.name, "atom_"); ok {
		s.name = "atom:" + rest
	}
	f.series[key] = s
	return s
}

func (s *series) note(value float64) {
	if value < s.last {
		s.last = 0 // a counter falls only when its worker restarts
	}
	s.rise += value - s.last
	s.last, s.peak, s.sum, s.samples = value, max(s.peak, value), s.sum+value, s.samples+1
}
