package sim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"infersweep/internal/load"
)

// router spreads requests over workers in turn. With prefill workers, a
// completion goes to one of those and then to a decode worker.
type router struct {
	Config
	client               http.Client
	prefillTurn, anyTurn atomic.Uint64
}

func newRouter(cfg Config) http.Handler {
	r := &router{Config: cfg}
	r.client.Transport = &http.Transport{MaxIdleConnsPerHost: 1 << 16, DisableCompression: true}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /workers", r.countWorkers)
	mux.HandleFunc("GET /metrics", http.NotFound) // each worker has its own
	mux.HandleFunc("POST "+resetPath, r.resetAll)
	mux.HandleFunc("/", r.forward)
	return mux
}

// countWorkers answers as SGLang's router does.
func (r *router) countWorkers(rw http.ResponseWriter, req *http.Request) {
	reply(rw, http.StatusOK, map[string]map[string]int{"stats": {
		"prefill_count": r.healthy(req.Context(), r.Prefills),
		"decode_count":  r.healthy(req.Context(), r.Decodes),
		"regular_count": r.healthy(req.Context(), r.Workers),
	}})
}

func (r *router) healthy(ctx context.Context, workers []string) int {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	count := 0
	for _, base := range workers {
		if resp, err := r.send(ctx, http.MethodGet, base+"/health", nil); err == nil {
			if resp.StatusCode == http.StatusOK {
				count++
			}
			resp.Body.Close()
		}
	}
	return count
}

// resetAll empties every worker's prefix cache.
func (r *router) resetAll(rw http.ResponseWriter, req *http.Request) {
	for _, worker := range slices.Concat(r.Workers, r.Prefills, r.Decodes) {
		if !r.relay(rw, req, nil, worker, true) {
			return
		}
	}
}

func (r *router) forward(rw http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(rw, req.Body, maxBody))
	if err != nil {
		replyError(rw, http.StatusBadRequest, "bad request body: "+err.Error())
		return
	}
	workers := r.Workers
	if len(workers) == 0 {
		workers = r.Decodes
		if req.URL.Path == "/v1/completions" || req.URL.Path == chatPath {
			if !r.relay(rw, req, body, next(r.Prefills, &r.prefillTurn), true) {
				return
			}
		}
	}
	r.relay(rw, req, body, next(workers, &r.anyTurn), false)
}

func next(workers []string, turn *atomic.Uint64) string {
	return workers[turn.Add(1)%uint64(len(workers))]
}

// relay sends a request to one worker and passes its reply on, except a good one
// when more workers follow. It reports whether the request may go on to the next.
func (r *router) relay(rw http.ResponseWriter, req *http.Request, body []byte, worker string, more bool) bool {
	resp, err := r.send(req.Context(), req.Method, worker+req.URL.Path, body)
	if err == nil {
		defer resp.Body.Close()
		if !more || resp.StatusCode != http.StatusOK {
			pass(rw, resp)
			return false
		}
		_, err = io.Copy(io.Discard, resp.Body)
	}
	if err != nil {
		replyError(rw, http.StatusBadGateway, fmt.Sprintf("worker %s: %v", worker, err))
	}
	return err == nil
}

func (r *router) send(ctx context.Context, method, url string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return r.client.Do(req)
}

// pass streams a worker's reply to the client, and cuts it off if the worker does.
func pass(rw http.ResponseWriter, resp *http.Response) {
	rw.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
	rw.Header().Set(load.SimulatedHeader, cmp.Or(resp.Header.Get(load.SimulatedHeader), "unknown"))
	rw.WriteHeader(resp.StatusCode)
	if _, err := io.CopyBuffer(flushing{rw}, resp.Body, make([]byte, 4096)); err != nil {
		panic(http.ErrAbortHandler)
	}
}

type flushing struct{ rw http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.rw.Write(p)
	return n, cmp.Or(err, http.NewResponseController(f.rw).Flush())
}
