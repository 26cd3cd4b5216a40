// Package acceptance measures how many tokens a server's speculative steps
// yield on real prompts: the figures of a golden curve.
package acceptance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/load"
	"infersweep/internal/scrape"
	"infersweep/internal/tokenizer"
)

// Config is one measurement.
type Config struct {
	Model       string
	Prompts     []string
	Concurrency int
	MaxTokens   int
	// Temperature and TopP are the server's own where they are nil.
	Temperature, TopP *float64
	// TemplateArguments is a JSON object for the chat template, which switches thinking on or off.
	TemplateArguments json.RawMessage
	// DraftTokens is the server's draft length; 0 has it worked out from the counters.
	DraftTokens int
}

// Point is a point of a golden curve.
type Point struct {
	DraftTokens int     `json:"draft_tokens"`
	Length      float64 `json:"acceptance_length"`
	Steps       int     `json:"steps"`
}

// Measure sends each prompt once, and goes by the rise of the counters on the
// pages. Nothing else may use the server meanwhile.
func Measure(ctx context.Context, client *load.Client, pages []scrape.Page, c Config) (Point, error) {
	stop := scrape.Watch(ctx, pages, time.Second)
	requests, sending := errgroup.WithContext(ctx)
	requests.SetLimit(c.Concurrency)
	for i, prompt := range c.Prompts {
		requests.Go(func() error {
			if err := cmp.Or(sending.Err(), c.send(sending, client, prompt)); err != nil {
				return fmt.Errorf("prompt %d: %w", i+1, err)
			}
			return nil
		})
	}
	err := requests.Wait()
	readings := stop()
	if err != nil {
		return Point{}, err
	}
	return c.point(readings)
}

func (c Config) send(ctx context.Context, client *load.Client, prompt string) error {
	body, err := json.Marshal(struct {
		Model       string              `json:"model"`
		Messages    []tokenizer.Message `json:"messages"`
		Stream      bool                `json:"stream"`
		MaxTokens   int                 `json:"max_completion_tokens"`
		Temperature *float64            `json:"temperature,omitempty"`
		TopP        *float64            `json:"top_p,omitempty"`
		Arguments   json.RawMessage     `json:"chat_template_kwargs"`
	}{c.Model, []tokenizer.Message{{Role: "user", Content: prompt}}, true, c.MaxTokens, c.Temperature, c.TopP, c.TemplateArguments})
	if err != nil {
		return err
	}
	var rec load.Record
	if client.Do(ctx, load.Request{Path: load.ChatPath, Pieces: [][]byte{body}}, &rec); rec.Failure != nil {
		return rec.Failure
	}
	return nil
}

func (c Config) point(readings scrape.Readings) (Point, error) {
	length, steps := readings.Acceptance(), readings.Steps()
	if length == nil {
		return Point{}, errors.New("the server's metrics counted no speculative step: is it drafting, and are its metrics on?")
	}
	counted := readings.DraftTokens()
	p := Point{cmp.Or(c.DraftTokens, counted), math.Round(100*float64(*length)) / 100, steps}
	switch {
	case p.DraftTokens == 0:
		return p, errors.New("the server's metrics do not tell its draft length: give it with --draft-tokens")
	case counted > p.DraftTokens:
		return p, fmt.Errorf("the server drafts %d tokens a step, not %d", counted, p.DraftTokens)
	case p.Length < 1 || p.Length > float64(p.DraftTokens+1):
		return p, fmt.Errorf("an acceptance length of %.2f is impossible with %d draft tokens", p.Length, p.DraftTokens)
	}
	return p, nil
}
