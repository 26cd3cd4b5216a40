// Package tokenizer turns text into a model's tokens and back, from the model's
// files, through a running server, or with a built-in vocabulary.
package tokenizer

import "context"

// Message is one turn of a chat.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Tokenizer is what every source of tokens can do. It is safe for concurrent use.
type Tokenizer interface {
	// Count returns the number of tokens in text, without any that a server
	// would add of its own, such as BOS.
	Count(ctx context.Context, text string) (int, error)
	// Chat returns the text that asks the model for the next turn of a chat.
	Chat(ctx context.Context, messages []Message) (string, error)
}
