package trace

import "math"

// growth is how a turn's prompt differs from the one before, in blocks: it keeps
// some, and then has others up to covered. Tokens beyond those are loose.
type growth struct {
	keep, covered int
	// mostAssistant bounds the new blocks that may be the assistant's.
	mostAssistant int
}

func blocksFor(tokens, blockSize int) int { return (tokens + blockSize - 1) / blockSize }

// planGrowth also sees to it that a prompt which only cuts an earlier one short
// still ends with a block of the user's.
func planGrowth(requests []*request, blockSize int) []growth {
	plan := make([]growth, len(requests))
	for i, r := range requests {
		g := growth{covered: min(r.ids.n, r.in/blockSize), mostAssistant: math.MaxInt}
		if i > 0 {
			g.keep = min(common(requests[i-1].ids, r.ids), plan[i-1].covered, g.covered)
		}
		if plan[i] = g; g.keep == 0 || r.in > g.keep*blockSize {
			continue
		}
		author := i - 1
		for plan[author].keep >= g.keep {
			author--
		}
		plan[author].mostAssistant = min(plan[author].mostAssistant, g.keep-1-plan[author].keep)
	}
	return plan
}

// converse gives each request its messages. A recording has no roles: the new
// blocks are taken to be the last reply, for as long as that was, then the user's.
func converse(requests []*request, prefix, blockSize int) []Turn {
	turns := make([]Turn, len(requests))
	var last *Message
	for i, g := range planGrowth(requests, blockSize) {
		r := requests[i]
		last = last.cut(g.keep, blockSize)
		role, blocks := System, min(blocksFor(prefix, blockSize), g.covered)
		if i > 0 {
			role, blocks = Assistant, min(blocksFor(requests[i-1].out, blockSize), g.covered-g.keep, g.mostAssistant)
			if last == nil || last.Role == System {
				blocks = 0
			} else if blocks > 0 && (g.keep+blocks)*blockSize == r.in {
				blocks--
			}
		}
		user := g.keep + blocks
		if blocks > 0 {
			last = last.then(role, r.ids, g.keep, user, blocks*blockSize)
		}
		if tokens := r.in - user*blockSize; tokens > 0 || last == nil {
			last = last.then(User, r.ids, user, g.covered, tokens)
		}
		turns[i] = r.turn(last)
	}
	return turns
}

func (r *request) turn(last *Message) Turn {
	return Turn{Start: r.start, End: r.end, In: r.in, Out: r.out, Blocks: r.ids.n, last: last}
}

// then returns the prompt that ends in m, which may be nil, with one more message.
func (m *Message) then(role string, ids path, from, end, tokens int) *Message {
	return &Message{Role: role, Tokens: tokens, before: m, from: from, end: end, packed: pack(ids.slice(from, end))}
}

// cut returns the first blocks of the prompt that ends in m.
func (m *Message) cut(blocks, blockSize int) *Message {
	for m != nil && m.from >= blocks {
		m = m.before
	}
	if m == nil || m.Tokens == (blocks-m.from)*blockSize {
		return m
	}
	short := *m
	short.end, short.Tokens = blocks, (blocks-m.from)*blockSize
	return &short
}
