package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"infersweep/internal/bench"
	"infersweep/internal/deploy"
	"infersweep/internal/load"
	"infersweep/internal/result"
	"infersweep/internal/tokenizer"
)

// progressInterval is the time between a point's Loading events.
const progressInterval = 250 * time.Millisecond

// measure sends one point's load. It also returns the command that would send it again.
func (t *target) measure(ctx context.Context, p Point, emit func(Event)) (figures, result.Command, error) {
	switch {
	case p.Load.Profile:
		return t.profile(ctx, p, emit)
	case p.Load.Command != "":
		emit(Event{Kind: Loading})
		return t.runCommand(ctx, p)
	case p.Load.Agentic != nil:
		return t.replay(ctx, p, emit)
	}
	config := t.config(p)
	config.Log = notes(emit)
	emit(Event{Kind: Loading})
	prepared, err := t.prepare(ctx, p, &config)
	if err != nil {
		return figures{}, benchCommand(config), err
	}
	defer prepared.Close()

	defer reportProgress(emit, prepared.Progress)()
	raw, err := prepared.Run(ctx)
	return figures{bench: raw}, benchCommand(config), err
}

// reportProgress emits a load's progress until stop is called.
func reportProgress(emit func(Event), progress func() bench.Progress) (stop func()) {
	var reporter sync.WaitGroup
	done := make(chan struct{})
	reporter.Go(func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-ticks:
				emit(Event{Kind: Loading, Progress: progress()})
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

func (t *target) config(p Point) bench.Config {
	c := bench.Defaults()
	c.Server, c.Model, c.ServedModel = t.server(), cmp.Or(p.Labels.Model, t.model), t.model
	c.InputLen, c.OutputLen, c.Concurrency, c.IgnoreEOS = p.Labels.ISL, p.Labels.OSL, p.Labels.Conc, true
	c.Prompts, c.Warmups, c.RangeRatio, c.Seed = p.Load.Prompts, p.Load.Warmups, p.Load.RangeRatio, p.Load.Seed
	c.Rate, c.Distinct = cmp.Or(p.Load.Rate, c.Rate), p.Load.Distinct
	c.Tokenizer = cmp.Or(p.Load.Tokenizer, t.tokenizer)
	c.ChatTemplate, c.DeepSeekV4 = p.Load.ChatTemplate, p.Load.ChatTemplate && p.Load.DeepSeekV4 && t.chip == ""
	c.NoThinking = p.Load.NoThinking
	if p.Load.Chat {
		c.Backend, c.ChatTemplate, c.DeepSeekV4 = bench.BackendChat, false, false // the server applies its own
	}
	return c
}

// prepare builds the prompts. A server that somebody else started may serve
// its model under any name, so its own tokenizer comes before files of that name.
func (t *target) prepare(ctx context.Context, p Point, config *bench.Config) (*bench.Point, error) {
	if ready, found := t.ahead[p.Name]; found && ready.tokenizer == config.Tokenizer {
		delete(t.ahead, p.Name)
		return ready.Point, ready.Aim(config.Server, config.Log)
	}
	if t.launched == nil && config.Tokenizer == "" {
		config.Tokenizer = bench.TokenizerServer
		if prepared, err := bench.Prepare(ctx, *config); !errors.Is(err, tokenizer.ErrNoEndpoint) {
			return prepared, err
		}
		config.Tokenizer = ""
	}
	return bench.Prepare(ctx, *config)
}

func benchCommand(c bench.Config) result.Command {
	words := []string{"infersweep", "bench", "--ignore-eos"}
	option := func(name string, value any) {
		if text := fmt.Sprint(value); text != "" {
			words = append(words, "--"+name, deploy.Quote(text))
		}
	}
	if base, err := load.ParseBaseURL(c.Server.URL); err == nil {
		base.User, base.RawQuery = nil, ""
		option("base-url", base)
	}
	option("backend", c.Backend)
	option("model", c.Model)
	option("served-model-name", c.ServedModel)
	option("tokenizer", c.Tokenizer)
	option("random-input-len", c.InputLen)
	option("random-output-len", c.OutputLen)
	option("random-range-ratio", c.RangeRatio)
	option("max-concurrency", c.Concurrency)
	option("request-rate", c.Rate)
	option("num-prompts", c.Prompts)
	option("num-warmups", c.Warmups)
	option("seed", c.Seed)
	if c.Distinct {
		words = append(words, "--random-distinct")
	}
	if c.ChatTemplate {
		words = append(words, "--use-chat-template")
	}
	if c.DeepSeekV4 && c.NoThinking {
		option("tokenizer-mode", "deepseek_v4")
	} else if c.DeepSeekV4 {
		words = append(words, "--dsv4")
	}
	return result.Command{Name: "client", Line: strings.Join(words, " ")}
}
