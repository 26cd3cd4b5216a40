package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
)

// Builtin is the name of a few small made-up traces, for trying things out.
const Builtin = "builtin"

type sampleEntry map[string]any

// sampler makes up one trace.
type sampler struct {
	*rand.Rand
	blocks int
	now    float64
}

const sampleBlock = 64

// sample returns the built-in traces as the text of a file: conversations that
// grow to a few thousand tokens in a few seconds, some with a sub-agent.
func sample() *bytes.Buffer {
	var file bytes.Buffer
	for i := range 24 {
		s := sampler{Rand: rand.New(rand.NewPCG(uint64(i), 0))}
		entries := s.conversation(8+s.IntN(8), true)
		_ = json.NewEncoder(&file).Encode(sampleEntry{ // plain data always encodes
			"id": fmt.Sprintf("sample_%02d", i), "models": []string{"wren"}, "block_size": sampleBlock, "hash_id_scope": "local",
			"system_tokens": 2 * sampleBlock, "requests": entries,
		})
	}
	return &file
}

func (s *sampler) conversation(turns int, delegates bool) (entries []sampleEntry) {
	var ids []int
	for turn, growth := 0, 6; turn < turns; turn, growth = turn+1, 1+s.IntN(3) {
		for range growth {
			s.blocks++
			ids = append(ids, s.blocks)
		}
		const took = 0.25
		entries = append(entries, sampleEntry{
			"type": "s", "t": s.now, "model": "wren", "api_time": took, "hash_ids": ids,
			"in": len(ids)*sampleBlock + s.IntN(sampleBlock), "out": 16 + s.IntN(32),
		})
		if s.now += took + 0.03*s.ExpFloat64(); delegates && s.IntN(10) == 0 {
			start := s.now
			entries = append(entries, sampleEntry{
				"type": "subagent", "t": start, "agent_id": fmt.Sprint("agent_", turn), "subagent_type": "search",
				"status": "completed", "models": []string{"wren"}, "requests": s.conversation(3, false),
			})
		}
	}
	return entries
}
