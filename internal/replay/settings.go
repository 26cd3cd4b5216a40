package replay

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"infersweep/internal/trace"
)

// The ways to tell a router which conversation a request belongs to.
const (
	SessionHeader     = "x-session-id"
	SessionSMG        = "smg"
	SessionDynamo     = "dynamo"
	SessionDynamoBody = "dynamo-nvext"
)

// Sessions lists the values of Settings.Sessions.
func Sessions() []string {
	return []string{SessionHeader, SessionSMG, SessionDynamo, SessionDynamoBody}
}

// StandardTraces is how many traces of a data set InferenceX replays.
const StandardTraces = 393

// Settings say what a replay sends, whatever the server. They are plain data.
type Settings struct {
	// Traces are files and folders, or the one name of a data set, or trace.Builtin.
	Traces []string     `json:"traces"`
	Filter trace.Filter `json:"filter"`
	Seed   uint32       `json:"seed"`
	Window trace.Window `json:"window"`

	Duration time.Duration `json:"duration"`
	// Plays ends the replay once so many are over, unless it is 0.
	Plays int `json:"plays,omitempty"`
	// Warmups is the requests that each lane sends after those that restore its start point.
	Warmups int `json:"warmups"`
	// WarmupPatience is the longest that the warm-up waits for a reply.
	WarmupPatience time.Duration `json:"warmup_patience"`
	// Drain is how long replies may take after the Duration.
	Drain time.Duration `json:"drain"`
	// IdleCap is the longest that a play has no request in flight.
	IdleCap time.Duration `json:"idle_cap"`

	// A replay stops once more than the share LiveErrors of its requests have
	// failed, and fails if more than Errors have in the end.
	LiveErrors float64 `json:"live_errors"`
	Errors     float64 `json:"errors"`

	// Extra holds words KEY:VALUE for the body of each request.
	Extra          []string      `json:"extra,omitempty"`
	Sessions       []string      `json:"sessions,omitempty"`
	SessionTimeout time.Duration `json:"session_timeout"`

	MetricsInterval time.Duration `json:"metrics_interval"`
	// RequiredMetric fails the replay if the name of no server metric begins with it.
	RequiredMetric string `json:"required_metric,omitempty"`
}

// Defaults are InferenceX's settings.
func Defaults() Settings {
	return Settings{
		Seed: 42, Window: trace.Window{From: 0.25, To: 0.75}, Duration: time.Hour,
		Warmups: 10, WarmupPatience: 30 * time.Minute, Drain: 30 * time.Second, IdleCap: 5 * time.Minute,
		LiveErrors: 0.1, Errors: 0.1, SessionTimeout: time.Hour, MetricsInterval: 333 * time.Millisecond,
	}
}

// Fast changes the settings to InferenceX's fast mode.
func (s *Settings) Fast() { s.Duration, s.Warmups = 20*time.Minute, 1 }

// Validate reports the first setting that no replay could have.
func (s Settings) Validate() error {
	within := func(low, x, high float64) bool { return low <= x && x <= high }
	switch {
	case !within(0, s.Window.From, s.Window.To) || s.Window.To > 1:
		return fmt.Errorf("the start window must lie between 0 and 1, from less to more; found %g to %g", s.Window.From, s.Window.To)
	case min(s.Duration, s.WarmupPatience, s.IdleCap, s.MetricsInterval, s.SessionTimeout) <= 0:
		return errors.New("the duration, the warm-up's grace period, the idle cap, the session timeout and the metrics interval must be above 0")
	case min(s.Plays, s.Warmups, s.Filter.First, s.Filter.MaxContext) < 0 || s.Drain < 0:
		return errors.New("counts and times cannot be negative")
	case !within(0, s.LiveErrors, 1) || !within(0, s.Errors, 1):
		return errors.New("a threshold of failed requests is a share from 0 to 1")
	}
	for _, session := range s.Sessions {
		if !slices.Contains(Sessions(), session) {
			return fmt.Errorf("%q is no kind of session routing; want %s", session, strings.Join(Sessions(), ", "))
		}
	}
	_, err := bodyFields("", s.Extra)
	return err
}

// ParseMetricsURL checks the address of a metrics page. One without a path gets /metrics.
func ParseMetricsURL(text string) (*url.URL, error) {
	page, err := url.Parse(strings.TrimSpace(text))
	if err != nil || page.Hostname() == "" || page.Scheme != "http" && page.Scheme != "https" {
		return nil, errors.New("a metrics URL must look like http://HOST:PORT/metrics")
	}
	if strings.Trim(page.Path, "/") == "" {
		page.Path = "/metrics"
	}
	return page, nil
}
