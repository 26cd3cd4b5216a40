package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"infersweep/internal/load"
	"infersweep/internal/tokenizer"
)

// maxBody is the largest request, in bytes.
const maxBody = 64 << 20

// Role is a server's part in a deployment.
type Role string

// An aggregated server does the work of the other three.
const (
	Aggregated Role = "agg"
	Prefill    Role = "prefill" // reads the prompt and gives one token
	Decode     Role = "decode"  // generates from a prompt that another server has read
	Router     Role = "router"
)

// Config describes one server.
type Config struct {
	Model            string
	Role             Role
	Profile          Profile
	MaxModelLen      int // prompt plus output, in tokens
	MaxSequences     int
	MaxBatchedTokens int
	// A router's workers, as base URLs: either Workers, or Prefills and Decodes.
	Workers, Prefills, Decodes []string
}

// Validate reports the first setting with which no server could run.
func (c Config) Validate() error {
	split, whole := len(c.Prefills) > 0 && len(c.Decodes) > 0, len(c.Workers) > 0
	switch {
	case c.Role == Router && (split == whole || !split && len(c.Prefills)+len(c.Decodes) > 0):
		return errors.New("a router needs either aggregated workers, or both prefill and decode workers")
	case c.Role != Router && len(c.Workers)+len(c.Prefills)+len(c.Decodes) > 0:
		return errors.New("only a router has workers")
	case min(c.Profile.TensorParallel, c.MaxModelLen, c.MaxSequences, c.MaxBatchedTokens) < 1 || !(c.Profile.Parameters > 0):
		return errors.New("sizes and limits must be above 0")
	case c.Profile.cacheTokens() < 1:
		return fmt.Errorf("out of memory: %.0f billion parameters do not fit on %d %s chips",
			c.Profile.Parameters/1e9, c.Profile.TensorParallel, c.Profile.Chip.Name)
	}
	return nil
}

// Serve answers on ln until ctx ends.
func Serve(ctx context.Context, ln net.Listener, cfg Config) error {
	server := &http.Server{Handler: Handler(ctx, cfg), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports what matters
	if err := server.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Handler returns the server of a valid cfg. It works until ctx ends.
func Handler(ctx context.Context, cfg Config) http.Handler {
	if cfg.Role == Router {
		return newRouter(cfg)
	}
	w := &worker{Config: cfg, engine: newEngine(cfg)}
	w.MaxModelLen = min(cfg.MaxModelLen, cfg.Profile.cacheTokens())
	go w.engine.run(ctx)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v1/models", w.listModels)
	mux.HandleFunc("GET /server_info", w.describe)
	mux.HandleFunc("POST /v1/completions", w.complete)
	mux.HandleFunc("POST "+chatPath, w.complete)
	mux.HandleFunc("POST /tokenize", w.tokenize)
	mux.HandleFunc("POST /detokenize", detokenize)
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set(load.SimulatedHeader, cfg.Profile.Chip.Name)
		mux.ServeHTTP(rw, r)
	})
}

// worker is a server that runs the model.
type worker struct {
	Config
	engine *engine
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
