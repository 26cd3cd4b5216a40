package replay

import (
	"time"

	"infersweep/internal/result"
)

// ExportFile is where a replay's folder has a line for each request.
const ExportFile = "aiperf_artifacts/profile_export.jsonl"

// exportLine is a request in the form of AgentX's client.
type exportLine struct {
	Metadata exportMetadata         `json:"metadata"`
	Metrics  map[string]exportValue `json:"metrics"`
	Error    *exportError           `json:"error"`
}

type exportMetadata struct {
	Phase        string `json:"benchmark_phase"`
	Conversation string `json:"conversation_id"`
	Turn         int    `json:"turn_index"`
	Due          int64  `json:"credit_issued_ns"`
	Start        int64  `json:"request_start_ns"`
	End          int64  `json:"request_end_ns"`
	Request      string `json:"x_request_id"`
	Session      string `json:"x_correlation_id"`
	Root         string `json:"root_correlation_id"`
	Parent       string `json:"parent_correlation_id,omitempty"`
	Depth        int    `json:"agent_depth"`
}

type exportValue struct {
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

type exportError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func newExportLine(c *call, e result.Exchange) exportLine {
	line := exportLine{Metrics: map[string]exportValue{}, Metadata: exportMetadata{
		Phase: "profiling", Conversation: c.stream.Name, Turn: c.index,
		Due: c.due.UnixNano(), Start: e.Sent.UnixNano(), End: e.Sent.UnixNano() + int64(e.End.Sub(e.Sent)),
		Request: c.id, Session: c.session, Root: c.rootSession,
	}}
	if c.warmup {
		line.Metadata.Phase = "warmup"
	}
	if c.isChild() {
		line.Metadata.Parent, line.Metadata.Depth = c.rootSession, 1
	}
	if e.Failure != nil {
		line.Error = &exportError{string(e.Failure.Cause), e.Failure.Message}
		return line
	}
	ms := func(d time.Duration) exportValue { return exportValue{float64(d) / float64(time.Millisecond), "ms"} }
	m, l := line.Metrics, e.Latencies()
	m["input_sequence_length"], m["output_sequence_length"] = exportValue{float64(e.Input), "tokens"}, exportValue{float64(e.Output), "tokens"}
	m["time_to_first_token"], m["request_latency"] = ms(l.TTFT), ms(l.E2EL)
	if e.Output > 1 {
		m["inter_token_latency"], m["full_response_inter_token_latency"] = ms(l.ITL), ms(l.FullITL)
	}
	return line
}
