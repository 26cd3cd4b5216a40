package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"infersweep/internal/load"
	"infersweep/internal/tokenizer"
)

// The values of Config.Tokenizer that name no files.
const (
	TokenizerBuiltin = tokenizer.BuiltinName
	// TokenizerServer counts through the server's /tokenize.
	TokenizerServer = "server"
)

// greetingTimeout bounds the first question to a server, whose answer is optional.
const greetingTimeout = 10 * time.Second

// chosenTokenizer is a tokenizer and how it was come by.
type chosenTokenizer struct {
	tokenizer.Tokenizer
	id string
	// why is set where the model's own files were wanted and could not be had.
	why string
}

func (t chosenTokenizer) String() string {
	if t.why == "" {
		return t.id
	}
	return t.id + " (" + t.why + ")"
}

// isGuess reports that nobody chose the tokenizer and it is not the model's.
func (t chosenTokenizer) isGuess() bool { return t.id == TokenizerBuiltin && t.why != "" }

func chooseTokenizer(ctx context.Context, c Config, client *load.Client) (chosenTokenizer, error) {
	if c.Tokenizer != "" {
		return openTokenizer(ctx, c, client, c.Tokenizer)
	}
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	info, err := client.Models(greeting)
	if failure, ok := errors.AsType[*load.Failure](err); ok && failure.Cause == load.CauseConnect && greeting.Err() == nil {
		return chosenTokenizer{}, fmt.Errorf("cannot connect to %s: %s", client.URL(), failure.Message)
	}
	if info.Simulated != "" {
		return openTokenizer(ctx, c, client, TokenizerBuiltin)
	}
	chosen, filesErr := openTokenizer(ctx, c, client, c.Model)
	if filesErr == nil {
		return chosen, nil
	}
	why := filesErr.Error()
	chosen, serverErr := openTokenizer(ctx, c, client, TokenizerServer)
	if serverErr != nil && errors.Is(filesErr, tokenizer.ErrUnsupported) {
		return chosenTokenizer{}, fmt.Errorf("%w; %w; --tokenizer %s gives estimated lengths", filesErr, serverErr, TokenizerBuiltin)
	}
	if serverErr != nil {
		why += "; " + serverErr.Error()
		chosen, _ = openTokenizer(ctx, c, client, TokenizerBuiltin)
	}
	if ctx.Err() != nil {
		return chosenTokenizer{}, ctx.Err()
	}
	chosen.why = client.Redact(why)
	c.logf("Using the tokenizer %s. Choose one with --tokenizer.", chosen)
	return chosen, nil
}

func openTokenizer(ctx context.Context, c Config, client *load.Client, name string) (chosenTokenizer, error) {
	if name == TokenizerServer {
		remote, err := tokenizer.Connect(ctx, tokenizer.ServerOptions{Client: client.HTTP(), BaseURL: client.URL(), Model: c.servedModel(), APIKey: strings.TrimSpace(c.Server.APIKey)})
		return chosenTokenizer{Tokenizer: remote, id: name}, err
	}
	var local *tokenizer.Local
	var err error
	if name == TokenizerBuiltin {
		local = tokenizer.Builtin()
	} else if local, err = tokenizer.Open(ctx, name); err != nil {
		return chosenTokenizer{}, err
	}
	if c.DeepSeekV4 {
		local = local.WithDeepSeekV4(!c.NoThinking)
	}
	return chosenTokenizer{Tokenizer: local, id: name}, nil
}

// CustomTokenizerThinks reports whether one of sa-bench's DeepSeek-V4 tokenizers
// writes prompts in thinking mode. Only SGLang's does, and only if its environment says so.
func CustomTokenizerThinks(name string, getenv func(string) string) bool {
	value := cmp.Or(getenv("SGLANG_DEFAULT_THINKING"), getenv("SGLANG_ENABLE_THINKING"))
	return strings.Contains(name, "sglang") && slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

const (
	// completionWrap covers the special tokens that a server puts around a plain prompt.
	completionWrap = 4
	// chatWrap covers a common chat template with its default system prompt.
	chatWrap = 96
)

// promptWrap is how many tokens the server may rightly add to each prompt.
func promptWrap(ctx context.Context, c Config, tok tokenizer.Tokenizer) int {
	if !c.chat() {
		return completionWrap
	}
	// Where the model's template is at hand, it may show a longer wrapping.
	text, err := tok.Chat(ctx, []tokenizer.Message{{Role: "user", Content: "a"}})
	n, countErr := tok.Count(ctx, text)
	if cmp.Or(err, countErr) != nil {
		return chatWrap
	}
	return max(chatWrap, n+completionWrap)
}
