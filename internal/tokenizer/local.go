package tokenizer

import (
	"context"
	"sync"
)

// Local is a tokenizer that runs in this process.
type Local struct {
	stages []stage // the last one makes tokens
	decoder
	size   int
	seams  seams
	format chatFormat
}

// token is an id with its place in the text that was encoded.
type token struct {
	id    int32
	at    int32 // byte offset, or nowhere
	first bool  // it starts a piece, so no merge could have crossed its start
}

// nowhere is the offset of a token that starts inside a character.
const nowhere = -1

// A stage takes text, which starts at offset at in the output of the last
// stage to rewrite it, and hands its parts to the next stage or emits tokens.
type stage interface {
	apply(e *encoder, text string, at int)
}

// encoder is the state of one encoding, and scratch space for the next.
type encoder struct {
	stages []stage
	depth  int
	tokens []token
	// resumed says that the text is the rest of a longer one, so it gets none
	// of the prefixes that mark a beginning.
	resumed bool
	// locate asks for offsets that survive rewriting, which takes a second pass.
	locate  bool
	runes   []rune
	symbols []symbol
	queue   mergeQueue
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// encode returns the tokens of text, which last until its next call.
func (e *encoder) encode(l *Local, text string, resumed bool) []token {
	e.stages, e.tokens, e.resumed = l.stages, e.tokens[:0], resumed
	e.next(text, 0)
	return e.tokens
}

func (e *encoder) next(text string, at int) {
	if text == "" {
		return
	}
	e.depth++
	e.stages[e.depth-1].apply(e, text, at)
	e.depth--
}

func (e *encoder) emit(id int32, at int, first bool) {
	e.tokens = append(e.tokens, token{id, int32(at), first})
}

// VocabSize is the number of ids that random prompts draw from: the model's
// vocabulary without the tokens added to it.
func (l *Local) VocabSize() int { return l.size }

// Encode returns the ids of text, and adds none of its own.
func (l *Local) Encode(text string) []int {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	tokens := e.encode(l, text, false)
	ids := make([]int, len(tokens))
	for i, t := range tokens {
		ids[i] = int(t.id)
	}
	return ids
}

// Count implements Tokenizer. It never fails.
func (l *Local) Count(_ context.Context, text string) (int, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	return len(e.encode(l, text, false)), nil
}

// Chat implements Tokenizer.
func (l *Local) Chat(_ context.Context, messages []Message) (string, error) {
	return l.format(messages)
}
