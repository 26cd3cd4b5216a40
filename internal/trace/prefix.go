package trace

// A request repeats nearly all the block ids of an earlier one, so the ids of a
// trace are kept as a tree, in which each prompt is a path from the top.

// branch is a run of ids that leaves its parent after from blocks of a prompt.
type branch struct {
	parent *branch
	from   int
	ids    []int64
	// counted is how many of ids a cache has taken in.
	counted int
}

// path is a prompt's n block ids, the last of which lies on a branch.
type path struct {
	*branch
	n int
}

type fork struct {
	at path
	id int64
}

type tree struct {
	top   branch
	forks map[fork]*branch
}

func newTree() *tree { return &tree{forks: map[fork]*branch{}} }

// add returns the path of ids, which it does not keep.
func (t *tree) add(ids []int64) path {
	at := path{&t.top, 0}
	for {
		own, rest := at.ids[at.n-at.from:], ids[at.n:]
		same := 0
		for same < len(own) && same < len(rest) && own[same] == rest[same] {
			same++
		}
		if at.n += same; at.n == len(ids) {
			return at
		}
		if same == len(own) {
			at.ids = append(at.ids, ids[at.n:]...)
			return path{at.branch, len(ids)}
		}
		way := fork{at, ids[at.n]}
		if t.forks[way] == nil {
			t.forks[way] = &branch{parent: at.branch, from: at.n}
		}
		at.branch = t.forks[way]
	}
}

// common counts the leading ids that two paths share.
func common(a, b path) int {
	if a.n == 0 || b.n == 0 {
		return 0
	}
	for a.branch != b.branch {
		if a.parent == nil || b.parent != nil && b.from > a.from {
			a, b = b, a
		}
		a = path{a.parent, a.from}
	}
	return min(a.n, b.n)
}

// slice returns a copy of the ids from lo up to hi.
func (p path) slice(lo, hi int) []int64 {
	ids := make([]int64, hi-lo)
	for b := p.branch; hi > lo; b = b.parent {
		if start := max(lo, b.from); start < hi {
			copy(ids[start-lo:], b.ids[start-b.from:hi-b.from])
			hi = start
		}
	}
	return ids
}

// cache is a prefix cache that forgets nothing. Only one may be used on a tree.
type cache map[int64]struct{}

// take counts the path's leading ids that the cache holds, and then adds them all.
func (c cache) take(p path) (hits int) {
	for at := p; at.n > 0; at = (path{at.parent, at.from}) {
		taken := at.counted
		at.counted = max(taken, at.n-at.from)
		if taken > 0 {
			hits = min(at.n, at.from+taken)
			break
		}
	}
	leading := true
	for _, id := range p.slice(hits, p.n) {
		if _, held := c[id]; !held {
			leading = false
		}
		if leading {
			hits++
		} else {
			c[id] = struct{}{}
		}
	}
	return hits
}
