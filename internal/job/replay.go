package job

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"infersweep/internal/deploy"
	"infersweep/internal/replay"
	"infersweep/internal/result"
)

// Agentic is a replay of agent traces.
type Agentic struct {
	replay.Settings
	// Checksum is that of the traces, where they are files, which can change under their name.
	Checksum string           `json:"checksum,omitempty"`
	Offload  result.KVOffload `json:"offload"`
}

// estimate allows for a warm-up as long as the longest that InferenceX has seen.
func (a *Agentic) estimate() time.Duration { return 2*a.WarmupPatience + a.Duration + a.Drain }

// Replays reports whether the job's own client replays traces for the point.
func (s *Spec) Replays(p Point) bool {
	return p.Load.Agentic != nil && p.Load.Command == "" && s.For(p).Deployment.Script == nil
}

// recordings are the traces that a point replays, and the folder for its records.
type recordings struct {
	data *replay.Data
	dir  string
}

// readTraces comes before the point's server takes minutes to start.
func (j *job) readTraces(ctx context.Context, p Point) (r recordings, err error) {
	if j.Replays(p) {
		r.dir = j.PointDir(p)
		r.data, err = p.Load.Agentic.Read(ctx)
	}
	return r, err
}

func (t *target) replay(ctx context.Context, p Point, emit func(Event)) (figures, result.Command, error) {
	config := replay.Config{
		Settings: p.Load.Agentic.Settings, Lanes: p.Labels.Conc, Server: t.server(),
		Model: p.Labels.Model, ServedModel: t.model, Tokenizer: cmp.Or(p.Load.Tokenizer, t.tokenizer),
		MetricsURLs: t.launched.MetricsURLs(), Logs: t.launched.Logs(), Dir: t.recordings.dir, Log: notes(emit),
	}
	emit(Event{Kind: Loading})
	prepared, err := replay.Prepare(ctx, config, t.recordings.data)
	if err != nil {
		return figures{}, replayCommand(config), err
	}
	defer prepared.Close()
	defer reportProgress(emit, prepared.Progress)()
	measured, err := prepared.Run(ctx)
	if err == nil {
		measured.KVOffload = p.Load.Agentic.Offload
	}
	return figures{replay: measured}, replayCommand(config), err
}

func replayCommand(c replay.Config) result.Command {
	words := []string{"infersweep", "replay", deploy.Quote(c.Traces[0])}
	option := func(name string, value any) {
		if text := fmt.Sprint(value); text != "" {
			words = append(words, "--"+name, deploy.Quote(text))
		}
	}
	option("base-url", c.Server.URL)
	option("model", c.Model)
	option("served-model-name", c.ServedModel)
	option("tokenizer", c.Tokenizer)
	option("concurrency", c.Lanes)
	option("duration", c.Duration)
	option("warmup-requests-per-lane", c.Warmups)
	option("trace-idle-gap-cap", c.IdleCap)
	option("max-context-length", c.Filter.MaxContext)
	option("seed", c.Seed)
	option("session-routing", strings.Join(c.Sessions, ","))
	option("server-metrics", strings.Join(c.MetricsURLs, ","))
	for _, extra := range c.Extra {
		option("extra-inputs", extra)
	}
	return result.Command{Name: "client", Line: strings.Join(words, " ")}
}
