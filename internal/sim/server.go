package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"infersweep/internal/load"
	"infersweep/internal/tokenizer"
)

// maxBody is the largest request, in bytes.
const maxBody = 64 << 20

const resetPath = "/reset_prefix_cache"

// Serve answers on ln until ctx ends, or an injected fault, which it returns.
func Serve(ctx context.Context, ln net.Listener, cfg Config) error {
	alive, die := context.WithCancelCause(ctx)
	defer die(nil)
	server := &http.Server{Handler: handler(alive, die, cfg), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(alive, func() { _ = server.Close() })() // Serve reports what matters
	if err := server.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(alive)
}

// Handler returns the server of a valid cfg. It works until ctx ends. The
// faults that end a server need Serve.
func Handler(ctx context.Context, cfg Config) http.Handler {
	return handler(ctx, func(error) {}, cfg)
}

func handler(ctx context.Context, die func(error), cfg Config) http.Handler {
	var serve http.Handler
	if cfg.Role == Router {
		serve = newRouter(cfg)
	} else {
		serve = newWorker(ctx, die, cfg)
	}
	if cfg.Faults.FailStart != "" {
		time.AfterFunc(cfg.StartupTime, func() { die(errors.New(cfg.Faults.FailStart)) })
	}
	ready := time.Now().Add(cfg.StartupTime)
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if cfg.Faults.FailStart != "" || time.Now().Before(ready) {
			replyError(rw, http.StatusServiceUnavailable, "the model is loading")
			return
		}
		serve.ServeHTTP(rw, r)
	})
}

// worker is a server that runs the model.
type worker struct {
	Config
	began       time.Time
	engine      *engine
	die         func(error)
	completions atomic.Int64
}

func newWorker(ctx context.Context, die func(error), cfg Config) http.Handler {
	w := &worker{Config: cfg, began: time.Now(), engine: newEngine(cfg), die: die}
	w.MaxModelLen = min(cfg.MaxModelLen, cfg.cacheTokens())
	go func() { die(w.engine.run(ctx)) }()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /metrics", w.metrics)
	mux.HandleFunc("GET /v1/models", w.listModels)
	mux.HandleFunc("GET /server_info", w.describe)
	mux.HandleFunc("POST /v1/completions", w.completeOrFail)
	mux.HandleFunc("POST "+chatPath, w.completeOrFail)
	mux.HandleFunc("POST "+resetPath, func(http.ResponseWriter, *http.Request) { w.engine.resetPrefixCache() })
	mux.HandleFunc("POST /tokenize", w.tokenize)
	mux.HandleFunc("POST /detokenize", detokenize)
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set(load.SimulatedHeader, cfg.Profile.Chip.Name)
		mux.ServeHTTP(rw, r)
	})
}

// completeOrFail answers a completion, unless it is due for an injected fault.
func (w *worker) completeOrFail(rw http.ResponseWriter, r *http.Request) {
	switch number, f := int(w.completions.Add(1)), w.Faults; {
	case f.CrashAfter > 0 && number > f.CrashAfter:
		w.die(fmt.Errorf("the engine core died after %d requests (injected fault)", f.CrashAfter))
		panic(http.ErrAbortHandler)
	case f.ErrorEvery > 0 && number%f.ErrorEvery == 0:
		replyError(rw, http.StatusInternalServerError, "injected fault")
	default:
		w.complete(rw, r)
	}
}

func (w *worker) listModels(rw http.ResponseWriter, _ *http.Request) {
	type model struct {
		ID          string `json:"id"`
		Object      string `json:"object"`
		OwnedBy     string `json:"owned_by"`
		MaxModelLen int    `json:"max_model_len"`
	}
	reply(rw, http.StatusOK, struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{"list", []model{{w.Model, "model", "infersweep-sim", w.MaxModelLen}}})
}

// describe gives what SGLang's router asks of a worker before it registers it.
func (w *worker) describe(rw http.ResponseWriter, _ *http.Request) {
	reply(rw, http.StatusOK, struct {
		ModelPath   string `json:"model_path"`
		ServedModel string `json:"served_model_name"`
		TP          int    `json:"tp_size"`
		DP          int    `json:"dp_size"`
	}{w.Model, w.Model, w.Profile.TensorParallel, 1})
}

func (w *worker) tokenize(rw http.ResponseWriter, r *http.Request) {
	var req request
	if !decode(rw, r, &req) {
		return
	}
	tokens, err := req.tokens(r.Context())
	if err != nil {
		replyError(rw, http.StatusBadRequest, err.Error())
		return
	}
	reply(rw, http.StatusOK, struct {
		Count       int   `json:"count"`
		MaxModelLen int   `json:"max_model_len"`
		Tokens      []int `json:"tokens"`
	}{len(tokens), w.MaxModelLen, tokens})
}

func detokenize(rw http.ResponseWriter, r *http.Request) {
	var req struct {
		Tokens []int `json:"tokens"`
	}
	if decode(rw, r, &req) {
		reply(rw, http.StatusOK, map[string]string{"prompt": tokenizer.Builtin().Decode(req.Tokens)})
	}
}

// decode reads a request's JSON body, or else answers it with the error.
func decode(rw http.ResponseWriter, r *http.Request, body any) bool {
	err := json.NewDecoder(http.MaxBytesReader(rw, r.Body, maxBody)).Decode(body)
	if err != nil {
		replyError(rw, http.StatusBadRequest, "bad request body: "+err.Error())
	}
	return err == nil
}

func reply(rw http.ResponseWriter, status int, body any) {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(status)
	_ = json.NewEncoder(rw).Encode(body) // fails only if the client has gone
}

func replyError(rw http.ResponseWriter, status int, message string) {
	type fault struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    int    `json:"code"`
	}
	reply(rw, status, map[string]fault{"error": {message, http.StatusText(status), status}})
}
