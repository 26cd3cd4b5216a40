package trace

import (
	"slices"
)

const (
	// titleTokens is the most output of a request that only names the session.
	titleTokens = 64
	// longPause is the seconds after which a prompt that keeps under half of another is not an edit of it.
	longPause = 3600
)

// chain is requests of which each continues the one before.
type chain struct {
	requests []*request
	// tail is the last request that has ids.
	tail *request
	// origin is the tail that the first request shares most with: depth blocks.
	origin *request
	depth  int
}

func (c *chain) add(r *request) {
	if c.requests = append(c.requests, r); r.ids.n > 0 {
		c.tail = r
	}
}

// split separates the conversations that a recorder saw as one list of requests.
// The main one comes first. Its opening is its first request other than a preamble.
func split(requests []*request) (conversations [][]*request, opening *request) {
	requests = slices.SortedFunc(slices.Values(requests), byTime)
	var preamble []*request
	if isPreamble(requests[0], requests[1:]) {
		preamble, requests = requests[:1], requests[1:]
	}
	chains := link(requests)
	mend(chains, requests)
	chains[0].requests = append(chains[0].requests, preamble...)
	for _, c := range chains {
		if len(c.requests) > 0 {
			conversations = append(conversations, slices.SortedFunc(slices.Values(c.requests), byTime))
		}
	}
	return conversations, requests[0]
}

// isPreamble reports whether the first request has nothing to do with the rest.
func isPreamble(first *request, rest []*request) bool {
	if len(rest) == 0 || first.ids.n == 0 || slices.ContainsFunc(rest, func(r *request) bool { return common(first.ids, r.ids) > 0 }) {
		return false
	}
	if first.out <= titleTokens {
		return true
	}
	own := first.ids.slice(0, first.ids.n)
	slices.Sort(own)
	previous := path{}
	for _, r := range rest {
		for _, id := range r.ids.slice(common(previous, r.ids), r.ids.n) {
			if _, recurs := slices.BinarySearch(own, id); recurs {
				return false
			}
		}
		previous = r.ids
	}
	return true
}

// link gives each request to the longest chain that it extends, or to a new one.
func link(requests []*request) []*chain {
	chains := []*chain{{}}
	for _, r := range requests {
		if r.ids.n == 0 || chains[0].tail == nil {
			chains[0].add(r)
			continue
		}
		var extended *chain
		fresh := &chain{}
		for _, c := range chains {
			shared := common(c.tail.ids, r.ids)
			if shared == c.tail.ids.n && follows(r, c.tail) && (extended == nil || shared > extended.tail.ids.n) {
				extended = c
			}
			if shared > fresh.depth || shared > 0 && shared == fresh.depth && c.tail.ids.n > fresh.origin.ids.n {
				fresh.origin, fresh.depth = c.tail, shared
			}
		}
		if extended == nil {
			extended, chains = fresh, append(chains, fresh)
		}
		extended.add(r)
	}
	return chains
}

// follows reports whether one agent could have sent both requests in turn.
func follows(r, earlier *request) bool {
	return r.model == earlier.model && earlier.end <= r.start+instant
}

// mend joins each chain that ends where another forks from it to that fork,
// which is the same agent after an edit of its context. The fork is left empty.
func mend(chains []*chain, requests []*request) {
	for _, r := range slices.SortedFunc(slices.Values(requests), func(a, b *request) int { return a.position - b.position }) {
		owner := slices.IndexFunc(chains, func(c *chain) bool { return c.tail == r })
		if owner < 0 {
			continue
		}
		// A new tail further on in the list has its turn later.
		for c := chains[owner]; c.tail.position <= r.position && absorb(c, chains); {
			continue
		}
	}
}

// absorb appends to c the deepest fork that can be its continuation, if there is one.
func absorb(c *chain, chains []*chain) bool {
	var forks []*chain
	best := &chain{}
	for _, f := range chains {
		if f.origin != c.tail || f == c {
			continue
		}
		forks = append(forks, f)
		first := f.requests[0]
		stale := first.start-c.tail.end > longPause && 2*f.depth < c.tail.ids.n
		if follows(first, c.tail) && !stale && f.depth > best.depth {
			best = f
		}
	}
	if best.depth == 0 {
		return false
	}
	c.requests, c.tail = append(c.requests, best.requests...), best.tail
	for _, f := range forks {
		f.origin, f.depth = c.tail, common(c.tail.ids, f.requests[0].ids)
	}
	*best = chain{}
	return true
}
