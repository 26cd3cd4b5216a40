package replay

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"infersweep/internal/load"
	"infersweep/internal/trace"
)

// bodyFields returns the JSON members that all requests have, each after a comma.
func bodyFields(model string, extra []string) ([]byte, error) {
	fields := map[string]any{"model": model, "stream": true, "stream_options": map[string]bool{"include_usage": true}, "ignore_eos": true}
	own := []string{"messages", "max_completion_tokens", "model", "stream", "stream_options", "ignore_eos"}
	for _, word := range extra {
		key, value, found := strings.Cut(word, ":")
		switch {
		case !found || key == "":
			return nil, fmt.Errorf("an extra input must look like KEY:VALUE, found %q", word)
		case slices.Contains(own, key):
			return nil, fmt.Errorf("the extra input %s would replace a field that the replay depends on", key)
		case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
			fields[key] = strings.EqualFold(value, "true")
		case json.Valid([]byte(value)):
			fields[key] = json.RawMessage(value)
		default:
			fields[key] = value
		}
	}
	object, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	object[0] = ','
	return object[:len(object)-1], nil
}

// writer turns calls into requests.
type writer struct {
	Settings
	pool   *pool
	fields []byte
}

func (w *writer) request(c *call) load.Request {
	header := http.Header{"Accept": {"text/event-stream"}}
	header.Set("X-Request-ID", c.id)
	header.Set("X-Correlation-ID", c.session)
	end := fmt.Appendf(nil, `"}],"max_completion_tokens":%d%s`, c.outputTokens(), w.fields)
	for _, session := range w.Sessions {
		switch session {
		case SessionHeader:
			header.Set("X-Session-ID", c.session)
		case SessionSMG:
			header.Set("X-SMG-Routing-Key", c.session)
		case SessionDynamo:
			if header.Set("X-Dynamo-Session-ID", c.session); c.isChild() {
				header.Set("X-Dynamo-Parent-Session-ID", c.rootSession)
			}
		}
	}
	if slices.Contains(w.Sessions, SessionDynamoBody) {
		action := fmt.Sprintf(`"bind","timeout":%.0f`, w.SessionTimeout.Seconds())
		if c.index == len(c.stream.Turns)-1 {
			action = `"close"`
		}
		end = fmt.Appendf(end, `,"nvext":{"session_control":{"session_id":%q,"action":%s}}`, c.session, action)
	}
	return load.Request{Path: load.ChatPath, Header: header, Pieces: append(w.messages(c), append(end, '}'))}
}

// messages returns the body up to the last message's closing quote.
func (w *writer) messages(c *call) net.Buffers {
	messages, size := c.turn().Messages(), c.trace.BlockSize
	pieces := make(net.Buffers, 0, c.turn().In/size+2*len(messages)+2)
	blocks, loose := keyOf(w.Seed, c.trace.ID), keyOf(w.Seed, c.stream.Name, c.index)
	before, marker := `{"messages":[`, c.marker
	for _, m := range messages {
		opening := before + `{"role":"` + m.Role + `","content":"`
		if before = `"},`; m.Role == trace.User {
			opening, marker = opening+marker, ""
		}
		pieces = append(pieces, []byte(opening))
		left := m.Tokens
		for id := range m.Blocks() {
			pieces, left = append(pieces, w.pool.block(blocks+uint64(id), size, min(size, left))), left-size
		}
		for ; left > 0; left -= size {
			pieces = append(pieces, w.pool.block(loose+uint64(left), size, min(size, left)))
		}
	}
	return pieces
}

func keyOf(parts ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return binary.BigEndian.Uint64(sum[:])
}
