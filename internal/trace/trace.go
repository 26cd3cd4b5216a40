// Package trace reads recordings of agents' requests, and turns each into the
// conversations that replay it. It keeps their structure and no text: a prompt
// is a list of messages, and a message a list of block ids.
package trace

import (
	"encoding/binary"
	"iter"
	"slices"
)

// Trace is one recording. It does not change once read.
type Trace struct {
	ID        string
	BlockSize int // tokens
	// Streams begins with the root, unless the trace is OpenLoop.
	Streams []*Stream
	// OpenLoop says that each stream is one request, which is due at its own time.
	OpenLoop bool

	subagents, distinctBlocks int
}

// Kind is a stream's part in its trace.
type Kind string

// A Side stream is one that was found among the requests of the root or of a
// sub-agent. A Lone one is a request of an open-loop trace.
const (
	Root     Kind = "root"
	Subagent Kind = "subagent"
	Side     Kind = "side"
	Lone     Kind = "request"
)

// Background is the Join of a stream that the root does not wait for.
const Background = -1

// Stream is one serial conversation.
type Stream struct {
	Name  string
	Kind  Kind
	Agent string // the sub-agent that it belongs to, if any
	Turns []Turn

	// Spawn is the root's turn that starts this stream, and Join the one that waits for it.
	Spawn, Join int
	// Overlaps says that it starts Lag seconds after the Spawn turn was sent,
	// and not so long after that was answered.
	Overlaps bool
	Lag      float64
}

// Turn is one request. Its times are seconds from the start of the trace.
type Turn struct {
	Start, End float64
	In, Out    int // tokens, as recorded
	// Hits is how many of the Blocks an endless cache would hold already.
	Hits, Blocks int
	// After lists the turns of other streams that must have ended first.
	After []TurnRef

	last *Message
}

// TurnRef is a turn's place in its trace.
type TurnRef struct{ Stream, Turn int }

// Requested is the output to ask for. A server refuses a request for none.
func (t *Turn) Requested() int { return max(t.Out, 1) }

// Messages returns the whole prompt.
func (t *Turn) Messages() []*Message {
	var messages []*Message
	for m := t.last; m != nil; m = m.before {
		messages = append(messages, m)
	}
	slices.Reverse(messages)
	return messages
}

// Delay is the seconds between the end of the turn before and the start of turn i.
func (s *Stream) Delay(i int) float64 { return max(0, s.Turns[i].Start-s.Turns[i-1].End) }

// FirstFrom returns the first turn that starts at or after a time, or the number of turns.
func (s *Stream) FirstFrom(seconds float64) int {
	if i := slices.IndexFunc(s.Turns, func(t Turn) bool { return t.Start >= seconds }); i >= 0 {
		return i
	}
	return len(s.Turns)
}

// The roles of messages.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
)

// Message is Tokens tokens: the text of its blocks, cut short or followed by
// loose tokens. Turns share the messages that they have in common.
type Message struct {
	Role   string
	Tokens int

	before *Message
	// The message holds the blocks from this one in the prompt up to end.
	from, end int
	// packed has each id as its difference from the one before, mostly in a byte.
	packed []byte
}

func pack(ids []int64) []byte {
	packed, previous := make([]byte, 0, len(ids)+2), int64(0)
	for _, id := range ids {
		packed, previous = binary.AppendVarint(packed, id-previous), id
	}
	return packed
}

// Blocks yields the ids of the message's blocks.
func (m *Message) Blocks() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		rest, id := m.packed, int64(0)
		for range m.end - m.from {
			step, n := binary.Varint(rest)
			if rest, id = rest[n:], id+step; !yield(id) {
				return
			}
		}
	}
}

// turns yields every turn, stream by stream.
func (t *Trace) turns() iter.Seq[*Turn] {
	return func(yield func(*Turn) bool) {
		for _, s := range t.Streams {
			for i := range s.Turns {
				if !yield(&s.Turns[i]) {
					return
				}
			}
		}
	}
}
