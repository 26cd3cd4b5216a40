package tokenizer

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestConnectTellsAbsentFromFailed(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		absent     bool
	}{
		{http.StatusNotFound, `{"detail":"Not Found"}`, "404", true},
		{http.StatusMethodNotAllowed, "", "405", true},
		{http.StatusOK, `{}`, "no tokens", true},
		{http.StatusNotFound, "{\"message\":\"The model `small` does not exist.\"}", "does not exist", false},
		{http.StatusUnauthorized, "wrong key hunter2", "wrong key [key]", false},
		{http.StatusInternalServerError, "out of\nmemory", "out of memory", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) }))
		_, err := Connect(t.Context(), ServerOptions{BaseURL: server.URL, Model: "small", APIKey: "hunter2"})
		server.Close()
		if err == nil || errors.Is(err, ErrNoEndpoint) != c.absent || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
