package tokenizer

import "unicode/utf8"

const (
	noID    = -1
	noMerge = ^uint32(0)
)

// merge joins two tokens into id. The lowest rank goes first.
type merge struct {
	rank uint32
	id   int32
}

// bpe is the stage that turns a piece into tokens by byte-pair encoding.
type bpe struct {
	ids map[string]int32
	// merges is nil for tiktoken, where any two tokens that spell a third merge,
	// in the order of its id.
	merges     map[uint64]merge
	wholeFirst bool       // a piece that is a token needs no merges
	fromBytes  bool       // merging starts from bytes, not characters
	bytes      [256]int32 // for fromBytes, and for characters that have no token
	unknown    int32
	fuse       bool // one unknown token covers a run
}

// symbol is a token in the making, in a list linked by index.
type symbol struct {
	id, at, prev, next int32
	merge              merge // with the next
}

func (b *bpe) apply(e *encoder, piece string, at int) {
	if b.wholeFirst {
		if id, ok := b.ids[piece]; ok {
			e.emit(id, at, true)
			return
		}
	}
	symbols := b.start(e.symbols[:0], piece)
	end := int32(len(symbols))
	symbols = append(symbols, symbol{at: int32(len(piece))})
	e.symbols = symbols
	offer := func(i int32) {
		left := &symbols[i]
		left.merge.rank = noMerge
		if left.next == end {
			return
		}
		right := &symbols[left.next]
		if m, ok := b.find(left.id, right.id, piece[left.at:symbols[right.next].at]); ok {
			left.merge = m
			e.queue.push(m.rank, i)
		}
	}
	for i := range end {
		offer(i)
	}
	for len(e.queue) > 0 {
		rank, i := e.queue.pop()
		left := &symbols[i]
		if left.merge.rank != rank {
			continue // one of the two has merged since
		}
		right := &symbols[left.next]
		left.id, left.next, right.merge.rank = left.merge.id, right.next, noMerge
		symbols[left.next].prev = i
		offer(i)
		if i > 0 {
			offer(left.prev)
		}
	}
	for i := int32(0); i != end; i = symbols[i].next {
		e.emit(symbols[i].id, at+int(symbols[i].at), i == 0)
	}
}

func pairKey(left, right int32) uint64 { return uint64(left)<<32 | uint64(right) }

func (b *bpe) find(left, right int32, joined string) (merge, bool) {
	if b.merges == nil {
		id, ok := b.ids[joined]
		return merge{uint32(id), id}, ok
	}
	m, ok := b.merges[pairKey(left, right)]
	return m, ok
}

// start appends the symbols that merging starts from.
func (b *bpe) start(symbols []symbol, piece string) []symbol {
	add := func(id int32, at int) {
		n := int32(len(symbols))
		if id == noID {
			if id = b.unknown; id == noID || b.fuse && n > 0 && symbols[n-1].id == id {
				return
			}
		}
		symbols = append(symbols, symbol{id: id, at: int32(at), prev: n - 1, next: n + 1})
	}
	for i, size := 0, 1; i < len(piece); i += size {
		if b.fromBytes {
			add(b.bytes[piece[i]], i)
			continue
		}
		_, size = utf8.DecodeRuneInString(piece[i:])
		id, ok := b.ids[piece[i:i+size]]
		switch {
		case ok:
			add(id, i)
		case b.spells(piece[i : i+size]):
			for j := i; j < i+size; j++ {
				add(b.bytes[piece[j]], j)
			}
		default:
			add(noID, i)
		}
	}
	return symbols
}

// spells reports whether each byte of char has a token.
func (b *bpe) spells(char string) bool {
	for i := range len(char) {
		if b.bytes[char[i]] == noID {
			return false
		}
	}
	return true
}

// mergeQueue is a heap by rank, then position. container/heap would allocate
// for each entry.
type mergeQueue []uint64

func (q *mergeQueue) push(rank uint32, position int32) {
	h := append(*q, uint64(rank)<<32|uint64(position))
	for i := len(h) - 1; i > 0 && h[i] < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	*q = h
}

func (q *mergeQueue) pop() (rank uint32, position int32) {
	top, last := (*q)[0], len(*q)-1
	(*q)[0] = (*q)[last]
	h := (*q)[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*q = h
	return uint32(top >> 32), int32(top)
}
