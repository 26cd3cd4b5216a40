package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// builder makes a trace's streams.
type builder struct {
	*Trace
	scanner *scanner
	root    []*request
	// groups holds the streams that start together.
	groups map[group][]member
	sent   []sent
}

type group struct {
	spawn, join int
	subagents   bool
}

type member struct {
	*Stream
	start float64
}

// sent is a turn with what orders it among all of its trace.
type sent struct {
	*Turn
	position int // at the top level
	ids      path
}

func build(s *scanner, top *object) *Trace {
	b := builder{Trace: &Trace{ID: top.id, BlockSize: top.blockSize}, scanner: s, groups: map[group][]member{}}
	conversations, opening := split(top.requests)
	b.root = conversations[0]
	scope := []int{b.add(&Stream{Name: b.ID, Kind: Root}, b.root, top.prefix, nil)}
	for _, a := range top.agents {
		if len(a.requests) > 0 && b.spawnTurn(a.position) >= 0 {
			b.addAgent(a)
		}
	}
	for i, requests := range conversations[1:] {
		side := &Stream{Name: fmt.Sprintf("%s::fa:%03d", b.ID, i), Kind: Side}
		scope = append(scope, b.add(side, requests, b.inherited(top.prefix, opening, requests[0]), nil))
		b.attach(side, requests[0], latestEnd(requests))
	}
	b.setBarriers(scope)
	b.setLags()
	b.countHits()
	return b.Trace
}

func (b *builder) addAgent(a *agent) {
	b.subagents++
	conversations, opening := split(a.requests)
	var scope []int
	for i, requests := range conversations {
		stream, prefix := &Stream{Name: b.ID + "::sa:" + a.id, Kind: Subagent, Agent: a.id}, a.prefix
		if i > 0 {
			stream.Name, stream.Kind = fmt.Sprintf("%s:fa:%03d", stream.Name, i-1), Side
			prefix = b.inherited(prefix, opening, requests[0])
		}
		scope = append(scope, b.add(stream, requests, prefix, a))
		b.attach(stream, &a.request, a.end)
	}
	b.setBarriers(scope)
}

// inherited is the prefix of a side stream: that of its main stream, if it begins with it.
func (b *builder) inherited(prefix int, main, side *request) int {
	if common(main.ids, side.ids) < blocksFor(prefix, b.BlockSize) {
		return 0
	}
	return prefix
}

// add appends a stream, which may be a sub-agent's, and returns its index.
func (b *builder) add(stream *Stream, requests []*request, prefix int, of *agent) int {
	if first, need := requests[0], blocksFor(prefix, b.BlockSize); need > first.ids.n {
		b.scanner.failAt(first.line, "hash_ids", "tool_tokens and system_tokens take %d blocks, but the first request of %q has only %d", need, stream.Name, first.ids.n)
	}
	stream.Turns = converse(requests, prefix, b.BlockSize)
	for i, r := range requests {
		position := r.position
		if of != nil {
			position = of.position
		}
		b.sent = append(b.sent, sent{&stream.Turns[i], position, r.ids})
	}
	b.Streams = append(b.Streams, stream)
	return len(b.Streams) - 1
}

// spawnTurn is the root's last turn before a position in the list, or -1.
func (b *builder) spawnTurn(position int) int {
	for i, r := range slices.Backward(b.root) {
		if r.position < position {
			return i
		}
	}
	return -1
}

// attach ties to the root a stream that was recorded from at until end.
func (b *builder) attach(stream *Stream, at *request, end float64) {
	stream.Spawn = max(b.spawnTurn(at.position), 0)
	stream.Join = slices.IndexFunc(b.root, func(r *request) bool { return r.position > at.position && r.start+instant >= end })
	key := group{stream.Spawn, stream.Join, stream.Agent != ""}
	b.groups[key] = append(b.groups[key], member{stream, at.start})
}

func (b *builder) setLags() {
	for key, members := range b.groups {
		spawn := b.root[key.spawn]
		from := slices.MinFunc(members, func(x, y member) int { return cmp.Compare(x.start, y.start) }).start
		overlaps := from < spawn.end
		if overlaps {
			from = spawn.start
		}
		for _, m := range members {
			m.Overlaps, m.Lag = overlaps, max(0, m.Turns[0].Start-from)
		}
	}
}

// setBarriers has each turn of these streams wait for those of the others that
// had ended before it, leaving out any that one of them waits for in turn.
func (b *builder) setBarriers(scope []int) {
	var byEnd []TurnRef
	for _, stream := range scope {
		for turn := range b.Streams[stream].Turns {
			byEnd = append(byEnd, TurnRef{stream, turn})
		}
	}
	at := func(ref TurnRef) *Turn { return &b.Streams[ref.Stream].Turns[ref.Turn] }
	slices.SortStableFunc(byEnd, func(x, y TurnRef) int { return cmp.Compare(at(x).End, at(y).End) })
	for _, ref := range byEnd {
		turn, latestStart := at(ref), math.Inf(-1)
		ended := sort.Search(len(byEnd), func(i int) bool { return at(byEnd[i]).End > turn.Start })
		for _, other := range slices.Backward(byEnd[:ended]) {
			if at(other).End < latestStart {
				break
			}
			if at(other).Start < turn.Start {
				latestStart = max(latestStart, at(other).Start)
				if other.Stream != ref.Stream {
					turn.After = append(turn.After, other)
				}
			}
		}
	}
}

func (b *builder) countHits() {
	slices.SortStableFunc(b.sent, func(x, y sent) int { return cmp.Or(cmp.Compare(x.Start, y.Start), x.position-y.position) })
	seen := cache{}
	for _, s := range b.sent {
		s.Hits = seen.take(s.ids)
	}
	b.distinctBlocks = len(seen)
}

// buildOpenLoop makes a trace of Mooncake's requests, whose last block may be partial.
func buildOpenLoop(id string, requests []*request) *Trace {
	b := builder{Trace: &Trace{ID: id, BlockSize: mooncakeBlock, OpenLoop: true}}
	slices.SortFunc(requests, byTime)
	for _, r := range requests {
		prompt := (*Message)(nil).then(User, r.ids, 0, min(r.ids.n, blocksFor(r.in, mooncakeBlock)), r.in)
		stream := &Stream{Name: fmt.Sprintf("%s::%d", id, r.line), Kind: Lone, Turns: []Turn{r.turn(prompt)}}
		b.Streams, b.sent = append(b.Streams, stream), append(b.sent, sent{&stream.Turns[0], r.position, r.ids})
	}
	b.countHits()
	return b.Trace
}
