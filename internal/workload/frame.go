package workload

import (
	"context"
	"errors"
	"strings"

	"infersweep/internal/tokenizer"
)

// frame is what a chat template does to one user message. The zero value does
// nothing.
type frame struct {
	before, after string
	trims         bool // white space off the message's ends
	tokens        int  // what it adds to the message "a"
}

// findFrame learns the frame from samples, since rendering each prompt would
// copy it.
func findFrame(ctx context.Context, tok tokenizer.Tokenizer) (f frame, err error) {
	const marker, sample = "infersweep0marker", "Two <lines> & \"more\",\n\n  with é"
	contents := []string{marker, "a", " " + sample + "\n"}
	texts := make([]string, len(contents))
	for i, content := range contents {
		if texts[i], err = tok.Chat(ctx, []tokenizer.Message{{Role: "user", Content: content}}); err != nil {
			return f, err
		}
	}
	f.before, f.after, _ = strings.Cut(texts[0], marker)
	f.trims = texts[2] == f.before+sample+f.after
	if !f.trims && texts[2] != f.before+contents[2]+f.after {
		return f, errors.New("the chat template does more to a message than put text around it, which random prompts do not support")
	}
	tokens, err := tok.Count(ctx, texts[1])
	f.tokens = tokens - 1
	return f, err
}
