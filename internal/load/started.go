package load

import (
	"context"
	"net/http"
	"strings"
)

// Started returns when the server's process began, as its /metrics page spells
// it, or nothing where it does not tell. Equal answers mean that it has not been restarted.
func (c *Client) Started(ctx context.Context) string {
	page, header, err := c.call(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return ""
	}
	for line := range strings.Lines(string(page)) {
		if seconds, found := strings.CutPrefix(line, "process_start_time_seconds "); found {
			return strings.TrimSpace(seconds)
		}
	}
	return header.Get("Process-Start-Time-Unix") // llama-server's
}
