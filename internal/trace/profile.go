package trace

import (
	"fmt"
	"math"
	"strings"
)

// Profile describes one whole play of a trace.
type Profile struct {
	ID               string `json:"id"`
	Requests         int    `json:"requests"`
	TopLevelRequests int    `json:"top_level_requests"`
	Subagents        int    `json:"subagents"`
	SubagentRequests int    `json:"subagent_requests"`

	InputTokens     int `json:"input_tokens"`
	OutputTokens    int `json:"output_tokens"`
	RequestedTokens int `json:"requested_output_tokens"`
	LargestInput    int `json:"largest_input"`
	LargestContext  int `json:"largest_context"`

	TotalBlocks    int      `json:"total_blocks"`
	DistinctBlocks int      `json:"distinct_blocks"`
	HitBlocks      int      `json:"hit_blocks"`
	HitRate        *float64 `json:"theoretical_cache_hit_rate"` // nil without blocks

	DelaySum       float64         `json:"delay_sum_s"`
	MessagesByRole map[string]int  `json:"messages_by_role"`
	TokensByRole   map[string]int  `json:"tokens_by_role"`
	Lane0          *LaneStart      `json:"lane0_start,omitempty"`
	Streams        []StreamProfile `json:"streams"`
}

// LaneStart is where the first lane would join a trace.
type LaneStart struct {
	Milliseconds float64 `json:"t_star_ms"`
	RootTurn     *int    `json:"root_next_turn"` // nil if the root has ended by then
}

// StreamProfile describes a stream.
type StreamProfile struct {
	Kind  Kind   `json:"kind"`
	Agent string `json:"agent_id,omitempty"`
	Turns int    `json:"turns"`
	*Ties
	*TurnDetails
}

// Ties are the root's turns that start a stream and wait for it.
type Ties struct {
	Spawn int  `json:"spawn_turn"`
	Join  *int `json:"join_turn"`
}

// TurnDetails lists a stream's turns.
type TurnDetails struct {
	Delays   []float64 `json:"delays_s"`
	Hits     []int     `json:"hit_blocks"`
	Messages []string  `json:"messages"` // as in "system:64 user:36"
}

// detailedRequests is the most requests of a trace whose turns are listed. That
// list grows with the square of their number.
const detailedRequests = 32

// Profile describes the trace, and where the first lane would join it.
func (t *Trace) Profile(seed uint32, w Window) Profile {
	p := Profile{
		ID: t.ID, Subagents: t.subagents, DistinctBlocks: t.distinctBlocks,
		MessagesByRole: map[string]int{System: 0, User: 0, Assistant: 0},
		TokensByRole:   map[string]int{System: 0, User: 0, Assistant: 0},
	}
	for _, s := range t.Streams {
		p.add(s)
	}
	p.TopLevelRequests, p.DelaySum = p.Requests-p.SubagentRequests, rounded(p.DelaySum, 3)
	if p.TotalBlocks > 0 {
		p.HitRate = new(rounded(float64(p.HitBlocks)/float64(p.TotalBlocks), 6))
	}
	for _, s := range t.Streams {
		p.Streams = append(p.Streams, s.profile(p.Requests <= detailedRequests))
	}
	if !t.OpenLoop {
		start, root := t.StartPoint(seed, 0, w), t.Streams[0]
		p.Lane0 = &LaneStart{Milliseconds: rounded(1000*start, 3)}
		if next := root.FirstFrom(start); next < len(root.Turns) {
			p.Lane0.RootTurn = &next
		}
	}
	return p
}

func (p *Profile) add(s *Stream) {
	if p.Requests += len(s.Turns); s.Agent != "" {
		p.SubagentRequests += len(s.Turns)
	}
	for i, turn := range s.Turns {
		p.InputTokens += turn.In
		p.OutputTokens += turn.Out
		p.RequestedTokens += turn.Requested()
		p.LargestInput, p.LargestContext = max(p.LargestInput, turn.In), max(p.LargestContext, turn.In+turn.Out)
		p.TotalBlocks += turn.Blocks
		p.HitBlocks += turn.Hits
		if i > 0 {
			p.DelaySum += s.Delay(i)
		}
		for m := turn.last; m != nil; m = m.before {
			p.MessagesByRole[m.Role]++
			p.TokensByRole[m.Role] += m.Tokens
		}
	}
}

func (s *Stream) profile(detailed bool) StreamProfile {
	p := StreamProfile{Kind: s.Kind, Agent: s.Agent, Turns: len(s.Turns)}
	if s.Kind == Subagent || s.Kind == Side {
		if p.Ties = (&Ties{Spawn: s.Spawn}); s.Join != Background {
			p.Join = new(s.Join)
		}
	}
	if !detailed {
		return p
	}
	p.TurnDetails = &TurnDetails{Delays: []float64{}}
	for i, turn := range s.Turns {
		if i > 0 {
			p.Delays = append(p.Delays, rounded(s.Delay(i), 3))
		}
		var messages []string
		for _, m := range turn.Messages() {
			messages = append(messages, fmt.Sprintf("%s:%d", m.Role, m.Tokens))
		}
		p.Hits, p.Messages = append(p.Hits, turn.Hits), append(p.Messages, strings.Join(messages, " "))
	}
	return p
}

func rounded(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}
