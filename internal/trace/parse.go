package trace

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/diag"
)

const (
	maxTokens = 1 << 24
	// MaxBlockSize is the most tokens in a block.
	MaxBlockSize = 1 << 16
	maxSeconds   = 4e9 // time since 1970 fits
	// mooncakeBlock is the block size of Mooncake's traces, which do not state it.
	mooncakeBlock = 512
	// instant is the least difference between two recorded times.
	instant = 1e-6
)

// request is a model's request as recorded.
type request struct {
	line       int
	position   int // in its list
	start, end float64
	model      string
	in, out    int
	ids        path
}

// agent is a list of requests: the top level of a trace, or a sub-agent's.
type agent struct {
	request  // a sub-agent's place and times
	id       string
	prefix   int // tokens of tools and system prompt
	requests []*request
	agents   []*agent
}

// The keys of each kind of object. Those before the bar are required.
const (
	traceKeys    = "id models block_size hash_id_scope requests | tool_tokens system_tokens totals"
	requestKeys  = "type t model in out | hash_ids api_time think_time ttft input_types output_types stop input_length output_length"
	agentKeys    = "type t agent_id subagent_type status models requests | duration_ms total_tokens tool_use_count tool_tokens system_tokens"
	mooncakeKeys = "timestamp input_length output_length | hash_ids"
)

// object is any object of either format. Which it is, is known only at its end.
type object struct {
	agent
	keys              map[string]bool
	kind              string
	blockSize         int
	apiTime, duration float64
	timed             bool // duration is known
}

// object reads an object at a depth: 0 for a trace, 1 for its entries, 2 for a sub-agent's.
func parseObject(s *scanner, ids *tree, depth int) *object {
	s.peek()
	o := &object{}
	o.line = s.line
	o.keys = s.object(func(key string) {
		switch key {
		case "requests":
			o.parseEntries(s, ids, depth+1)
		case "hash_ids":
			o.ids = ids.add(s.blockIDs())
		default:
			o.parseValue(s, key, depth)
		}
	})
	o.end = o.start + max(o.apiTime, 0)
	return o
}

func (o *object) parseValue(s *scanner, key string, depth int) {
	switch key {
	case "id", "agent_id":
		o.id = s.text()
	case "type":
		o.kind = s.text()
	case "model":
		o.model = s.text()
	case "t":
		o.start = s.number(-maxSeconds, maxSeconds)
	case "timestamp":
		o.start = s.number(0, 1000*maxSeconds) / 1000
	case "in", "input_length":
		o.in = s.count(0, maxTokens)
	case "out", "output_length":
		o.out = s.count(0, maxTokens)
	case "tool_tokens", "system_tokens":
		o.prefix += s.count(0, maxTokens)
	case "block_size":
		o.blockSize = s.count(1, MaxBlockSize)
	case "api_time":
		if !s.null() {
			o.apiTime = s.number(-maxSeconds, maxSeconds)
		}
	case "duration_ms":
		if o.timed = !s.null(); o.timed {
			o.duration = s.number(-1000*maxSeconds, 1000*maxSeconds) / 1000
		}
	case "hash_id_scope":
		if scope := s.text(); scope != "local" {
			s.fail(`it is %.40q, and only "local" can be replayed`, scope)
		}
	case "subagent_type", "status", "stop":
		s.text()
	case "models", "input_types", "output_types":
		s.decode(new([]string), "a list of strings")
	case "think_time", "ttft", "total_tokens", "tool_use_count":
		if !s.null() {
			s.decode(new(float64), "a number")
		}
	case "totals":
		if !s.null() {
			s.decode(new(struct{}), "an object")
		}
	default:
		known := []string{traceKeys + " " + mooncakeKeys, requestKeys + " " + agentKeys, requestKeys}[depth]
		if near := diag.Nearest(key, strings.Fields(known)); near != "" {
			s.fail("unknown key; did you mean %s?", near)
		}
		s.fail("unknown key")
	}
}

func (o *object) parseEntries(s *scanner, ids *tree, depth int) {
	if depth > 2 {
		s.fail("sub-agents cannot be nested")
	}
	s.list(func() {
		entry := parseObject(s, ids, depth)
		entry.position = len(o.requests) + len(o.agents)
		if entry.start < 0 && depth == 1 {
			s.failAt(entry.line, "t", "it is before the trace's start")
		}
		switch {
		case entry.kind == "n" || entry.kind == "s":
			entry.checkRequest(s)
			o.requests = append(o.requests, &entry.request)
		case entry.kind == "subagent" && depth == 1:
			entry.checkKeys(s, agentKeys, "a sub-agent")
			if slices.ContainsFunc(o.agents, func(a *agent) bool { return a.id == entry.id }) {
				s.failAt(entry.line, "agent_id", "%.40q is already in this trace", entry.id)
			}
			entry.placeAgent()
			o.agents = append(o.agents, &entry.agent)
		case !entry.keys["type"]:
			s.failAt(entry.line, "type", "it is missing")
		default:
			s.failAt(entry.line, "type", `want "n", "s" or, at the top level, "subagent"; found %.40q`, entry.kind)
		}
	})
}

func (o *object) checkRequest(s *scanner) {
	for _, names := range [][2]string{{"in", "input_length"}, {"out", "output_length"}} {
		short, long := names[0], names[1]
		if o.keys[short] && o.keys[long] {
			s.failAt(o.line, long, "it is given twice, as %s too", short)
		}
		o.keys[short] = o.keys[short] || o.keys[long]
	}
	o.checkKeys(s, requestKeys, "a request")
}

func (o *object) checkKeys(s *scanner, keys, what string) {
	known := strings.Fields(keys)
	for _, key := range slices.Sorted(maps.Keys(o.keys)) {
		if !slices.Contains(known, key) {
			s.failAt(o.line, key, "%s has no such key", what)
		}
	}
	for _, key := range known[:slices.Index(known, "|")] {
		if !o.keys[key] {
			s.failAt(o.line, key, "it is missing")
		}
	}
}

// placeAgent counts a sub-agent's times from the start of the trace. Recorders
// differ in that, and a request cannot precede its agent.
func (o *object) placeAgent() {
	for _, r := range o.requests {
		if r.start+instant < o.start {
			r.start, r.end = r.start+o.start, r.end+o.start
		}
	}
	if o.end = o.start + max(o.duration, 0); !o.timed {
		o.end = latestEnd(o.requests)
	}
}

func latestEnd(requests []*request) (end float64) {
	for _, r := range requests {
		end = max(end, r.end)
	}
	return end
}

func byTime(a, b *request) int { return cmp.Or(cmp.Compare(a.start, b.start), a.position-b.position) }
