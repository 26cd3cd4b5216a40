package bench

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime/debug"

	"infersweep/internal/load"
	"infersweep/internal/workload"
)

// Point is a load that is ready to send. Run it once, and Close it.
type Point struct {
	config     Config
	client     *load.Client
	tokenizer  chosenTokenizer
	prompts    workload.Source
	promptWrap int
	// count is the most requests to measure.
	count int
	meter meter
}

// Prepare finds the tokenizer and builds the prompts. It sends no load, and
// needs no server yet if Config.Tokenizer names files or the built-in tokenizer.
func Prepare(ctx context.Context, config Config) (*Point, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	client, err := load.NewClient(config.Server)
	if err != nil {
		return nil, err
	}
	// Reading and encoding a large vocabulary is the peak of the process's memory.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	p := &Point{config: config, client: client}
	if err := p.prepare(ctx); err != nil {
		client.Close()
		if redacted := client.Redact(err.Error()); redacted != err.Error() {
			err = errors.New(redacted)
		}
		return nil, err
	}
	return p, nil
}

// Close releases the point's connections.
func (p *Point) Close() { p.client.Close() }

func (p *Point) prepare(ctx context.Context) (err error) {
	c := p.config
	if p.tokenizer, err = chooseTokenizer(ctx, c, p.client); err != nil {
		return err
	}
	tok := p.tokenizer.Tokenizer
	if c.PromptsFile != "" {
		p.prompts, err = workload.File(ctx, tok, workload.FileSpec{
			Path: c.PromptsFile, Prompts: c.Prompts, OutputLen: c.OutputLen, Seed: c.Seed, Chat: c.ChatTemplate,
		})
	} else {
		p.prompts, err = workload.Random(ctx, tok, workload.RandomSpec{
			Prompts: cmp.Or(c.Prompts, DefaultPrompts), InputLen: c.InputLen, OutputLen: c.OutputLen,
			RangeRatio: c.RangeRatio, PrefixLen: c.PrefixLen, Seed: c.Seed, Distinct: c.Distinct, Chat: c.ChatTemplate,
		})
	}
	if err != nil {
		return err
	}
	p.count = p.prompts.Len()
	if p.count < c.Prompts {
		c.logf("%s has only %d prompts, and none is sent twice.", c.PromptsFile, p.count)
	}
	if c.Duration > 0 && c.Prompts == 0 {
		p.count = p.prompts.Cap()
	}
	p.promptWrap = promptWrap(ctx, c, tok)
	return load.CheckOpenFiles(max(p.connections(), p.capped(c.Warmups)))
}

// capped is how many of n requests can be in flight at once.
func (p *Point) capped(n int) int { return min(n, cmp.Or(p.config.Concurrency, n)) }

// connections is how many to open before the clock starts. At a finite rate
// that is a second's worth: more would only time out, and are opened as needed.
func (p *Point) connections() int {
	n := p.capped(p.count)
	if p.config.openLoop() && p.config.Concurrency == 0 {
		n = min(n, max(load.MostConnections(), 1)) // short replies need far fewer
	}
	return int(math.Min(float64(n), math.Ceil(p.config.Rate)))
}

func (p *Point) completion(prompt workload.Request) load.Completion {
	c := p.config
	return load.Completion{
		Chat: c.chat(), Model: c.servedModel(), Prompt: prompt.Prompt, MaxTokens: prompt.OutputLen,
		IgnoreEOS: c.IgnoreEOS, BestOf: c.BestOf, Logprobs: c.Logprobs,
	}
}

// request is the measured request of that index.
func (p *Point) request(index int, prompt workload.Request) load.Request {
	completion := p.completion(prompt)
	if modules := p.config.LoRAModules; len(modules) > 0 {
		completion.Model = modules[rand.New(rand.NewPCG(uint64(p.config.Seed), uint64(index))).IntN(len(modules))]
	}
	return load.Request{Path: p.config.endpoint(), Body: completion.AppendBody}
}
