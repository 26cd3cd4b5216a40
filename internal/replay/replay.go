// Package replay measures a server with recordings of coding agents, as
// InferenceX's AgentX benchmark does.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"infersweep/internal/bench"
	"infersweep/internal/load"
	"infersweep/internal/result"
	"infersweep/internal/scrape"
)

// stallTimeout allows for a lone prompt of a million tokens on a slow server.
const stallTimeout = 30 * time.Minute

// Config is a replay on one server.
type Config struct {
	Settings
	Lanes  int
	Server load.Server
	// Model names the tokenizer too, unless Tokenizer does. ServedModel is what requests ask for, if that differs.
	Model, ServedModel, Tokenizer string
	// MetricsURLs are read besides the server's own /metrics.
	MetricsURLs []string
	// Logs are the engines' log files, which tell the size of the KV cache.
	Logs []string
	// Dir gets ExportFile.
	Dir string
	Log io.Writer
}

func (c *Config) logf(format string, args ...any) { fmt.Fprintf(c.Log, format+"\n", args...) }

// Replay is ready to send. Run it once, and Close it.
type Replay struct {
	config    Config
	data      *Data
	client    *load.Client
	pages     []scrape.Page
	writer    writer
	tokenizer string
	guessed   bool // the tokenizer is not the model's
	ledger    ledger
}

// Prepare finds the tokenizer and makes the text that prompts are cut from. It sends no load.
func Prepare(ctx context.Context, config Config, data *Data) (*Replay, error) {
	if err := cmp.Or(config.Validate(), data.check(), load.CheckOpenFiles(config.Lanes)); err != nil {
		return nil, err
	}
	config.Server.StallTimeout = stallTimeout
	client, err := load.NewClient(config.Server)
	if err != nil {
		return nil, err
	}
	r := &Replay{config: config, data: data, client: client, writer: writer{Settings: config.Settings}}
	r.ledger.config, r.ledger.examples = &r.config, map[load.Cause]string{}
	if err := r.prepare(ctx); err != nil {
		client.Close()
		return nil, errors.New(client.Redact(err.Error()))
	}
	return r, nil
}

func (r *Replay) prepare(ctx context.Context) (err error) {
	c := r.config
	if r.pages, err = MetricsPages(r.client, c.Server, c.MetricsURLs); err != nil {
		return err
	}
	if r.writer.fields, err = bodyFields(cmp.Or(c.ServedModel, c.Model), c.Extra); err != nil {
		return err
	}
	wanted := bench.Config{Server: c.Server, Model: c.Model, ServedModel: c.ServedModel, Tokenizer: c.Tokenizer, Log: c.Log}
	tok, choice, guessed, err := bench.FindTokenizer(ctx, wanted, r.client)
	if err != nil {
		return err
	}
	r.tokenizer, r.guessed = choice, guessed
	r.writer.pool, err = newPool(ctx, tok, c.Seed)
	return err
}

// MetricsPages lists the server's page and the others, each once. Only the server gets its API key.
func MetricsPages(client *load.Client, server load.Server, others []string) (pages []scrape.Page, err error) {
	plain := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	if server.Proxy != nil {
		plain.Transport.(*http.Transport).Proxy = server.Proxy
	}
	listed := map[string]bool{}
	for i, text := range append([]string{client.URL() + "/metrics"}, others...) {
		page := scrape.Page{Client: plain}
		if page.URL, err = ParseMetricsURL(text); err != nil {
			return nil, err
		}
		if i == 0 {
			page.Client = client.HTTP()
		}
		// Read under two names, a page's counters would be added twice.
		host := page.URL.Hostname()
		if host == "localhost" {
			host = "127.0.0.1"
		}
		if key := host + ":" + page.URL.Port() + page.URL.RequestURI(); !listed[key] {
			listed[key], pages = true, append(pages, page)
		}
	}
	return pages, nil
}

// Close releases the replay's connections.
func (r *Replay) Close() { r.client.Close() }

// Progress may be called from any goroutine while Run runs.
func (r *Replay) Progress() bench.Progress { return r.ledger.progress() }

// Run warms the server up and measures it. A replay that fails is no error: see
// its Status. If ctx ends during the measurement the result is partial, and if
// it ends sooner there is only its error.
func (r *Replay) Run(ctx context.Context) (*result.Replay, error) {
	c := &r.config
	if err := r.client.Connect(ctx, 1); err != nil {
		return nil, err
	}
	name := filepath.Join(c.Dir, ExportFile)
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	export, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	defer export.Close()
	r.ledger.export = export
	debug.FreeOSMemory() // of reading the traces and the vocabulary

	s := newSchedule(ctx, c.Settings, r.data.Traces, c.Lanes, r.send)
	r.ledger.begin(bench.PhaseWarmup, time.Now())
	ending := ending{cause: s.warmUp()}
	if ctx.Err() != nil {
		s.stop(ctx.Err())
		return nil, ctx.Err()
	}
	if ending.cause == nil {
		stopWatching := scrape.Watch(ctx, r.pages, c.MetricsInterval)
		r.ledger.begin(bench.PhaseMeasure, time.Now())
		ending.cause = s.measure(r.ledger.start)
		s.stop(cmp.Or(ending.cause, errDrained))
		ending.readings = stopWatching()
	}
	s.stop(ending.cause)
	ending.interrupted, ending.plays = ctx.Err() != nil && ending.cause != nil, s.plays
	return r.conclude(ending), nil
}

var records = sync.Pool{New: func() any { return new(load.Record) }}

func (r *Replay) send(ctx context.Context, c *call) outcome {
	rec := records.Get().(*load.Record)
	defer records.Put(rec)
	r.client.Do(ctx, r.writer.request(c), rec)
	return r.ledger.add(c, rec)
}
