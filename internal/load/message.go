package load

import (
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/valyala/fastjson"
)

const (
	maxErrorBody = 64 << 10
	maxMessage   = 400
)

// failure makes a message, which may quote the server, fit for a log: one short
// printable line without the API key.
func (c *Client) failure(cause Cause, message string) *Failure {
	words := strings.FieldsFunc(c.Redact(message), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return &Failure{cause, fmt.Sprintf("%.*s", maxMessage, strings.Join(words, " "))}
}

func describeStatus(resp *http.Response, body []byte) string {
	status := "HTTP " + resp.Status
	if to := resp.Header.Get("Location"); to != "" {
		return status + " to " + to
	}
	if message := strings.TrimSpace(errorMessage(body)); message != "" {
		return status + ": " + message
	}
	return status
}

// errorMessage finds the message in the error objects that engines send.
func errorMessage(body []byte) string {
	if v, err := fastjson.ParseBytes(body); err == nil {
		for _, path := range [][]string{{"error", "message"}, {"error"}, {"message"}, {"detail"}} {
			if message := v.GetStringBytes(path...); len(message) > 0 {
				return string(message)
			}
		}
	}
	return string(body)
}
