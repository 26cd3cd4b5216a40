package sim

import (
	"container/list"
	"hash/maphash"
	"slices"
)

// blockSize is the prefix cache's unit, in tokens.
const blockSize = 16

var blockSeed = maphash.MakeSeed()

// hashBlocks names each whole block of a prompt by its tokens and all before them.
func hashBlocks(tokens []int) []uint64 {
	type block struct {
		parent uint64
		tokens [blockSize]int
	}
	var parent uint64
	hashes := make([]uint64, len(tokens)/blockSize)
	for i := range hashes {
		parent = maphash.Comparable(blockSeed, block{parent, [blockSize]int(tokens[i*blockSize:])})
		hashes[i] = parent
	}
	return hashes
}

// prefixCache remembers the blocks that were used last.
type prefixCache struct {
	capacity int       // blocks
	order    list.List // of hashes, the last used in front
	index    map[uint64]*list.Element
}

func newPrefixCache(tokens int) *prefixCache {
	return &prefixCache{capacity: tokens / blockSize, index: map[uint64]*list.Element{}}
}

// match counts the blocks at a prompt's start that the cache holds.
func (c *prefixCache) match(blocks []uint64) int {
	if i := slices.IndexFunc(blocks, func(hash uint64) bool { return c.index[hash] == nil }); i >= 0 {
		return i
	}
	return len(blocks)
}

// keep marks a prompt as just used. Its end is the first to be evicted, as a
// block is of no use without those before it.
func (c *prefixCache) keep(blocks []uint64) {
	for _, hash := range slices.Backward(blocks) {
		if held := c.index[hash]; held != nil {
			c.order.MoveToFront(held)
		} else {
			c.index[hash] = c.order.PushFront(hash)
		}
	}
	for c.order.Len() > c.capacity {
		delete(c.index, c.order.Remove(c.order.Back()).(uint64))
	}
}

func (c *prefixCache) reset() {
	c.order.Init()
	clear(c.index)
}
