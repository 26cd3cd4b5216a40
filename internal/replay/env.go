package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ApplyEnv takes over the variables by which a recipe steers InferenceX's
// client. It returns the names of those AIPERF_ variables that have no effect here.
func (s *Settings) ApplyEnv(env map[string]string, framework string) (ignored []string, err error) {
	e := environment{left: maps.Clone(env)}
	if loader := e.take("WEKA_LOADER_OVERRIDE"); loader != "" {
		s.Traces = []string{loader}
	}
	parse(&e, "DURATION", &s.Duration, seconds)
	parse(&e, "AGENTIC_WARMUP_GRACE_PERIOD", &s.WarmupPatience, seconds)
	parse(&e, "AIPERF_BENCHMARK_GRACE_PERIOD", &s.Drain, seconds)
	parse(&e, "AIPERF_TRACE_IDLE_GAP_CAP_SECONDS", &s.IdleCap, seconds)
	parse(&e, "AIPERF_DYNAMO_SESSION_TIMEOUT_SECONDS", &s.SessionTimeout, seconds)
	parse(&e, "AIPERF_SERVER_METRICS_COLLECTION_INTERVAL", &s.MetricsInterval, seconds)
	parse(&e, "AIPERF_WARMUP_REQUESTS_PER_LANE", &s.Warmups, strconv.Atoi)
	parse(&e, "AIPERF_MAX_CONTEXT_LENGTH", &s.Filter.MaxContext, strconv.Atoi)
	parse(&e, "AIPERF_LIVE_FAILED_REQUEST_THRESHOLD", &s.LiveErrors, number)
	parse(&e, "AIPERF_FAILED_REQUEST_THRESHOLD", &s.Errors, number)
	s.Extra, s.RequiredMetric = strings.Fields(e.take("AIPERF_EXTRA_INPUTS")), e.take("AIPERF_REQUIRED_SERVER_METRIC_PREFIX")
	if e.flag("AIPERF_EXPERIMENTAL_FAST", false) {
		s.Fast()
	}
	s.Sessions = e.sessions(framework)

	// A deployment knows its own pages, and a replay that is not standard is marked, never refused.
	e.take("AIPERF_SERVER_METRICS_URLS")
	e.take("AIPERF_UNSAFE_OVERRIDE")
	for _, name := range slices.Sorted(maps.Keys(e.left)) {
		if strings.HasPrefix(name, "AIPERF_") {
			ignored = append(ignored, name)
		}
	}
	return ignored, errors.Join(e.faults...)
}

type environment struct {
	left   map[string]string
	faults []error
}

func (e *environment) take(name string) string {
	defer delete(e.left, name)
	return strings.TrimSpace(e.left[name])
}

func (e *environment) flag(name string, otherwise bool) bool {
	parse(e, name, &otherwise, strconv.ParseBool)
	return otherwise
}

func (e *environment) sessions(framework string) (sessions []string) {
	header := func(name string) bool { return e.flag("AIPERF_HTTP_X_"+name+"_FROM_CORRELATION_ID", false) }
	dynamo := header("DYNAMO_SESSION_ID")
	inBody := e.flag("AIPERF_USE_DYNAMO_CONV_AWARE_ROUTING", true) && strings.HasPrefix(framework, "dynamo-") && !dynamo
	wanted := map[string]bool{SessionHeader: header("SESSION_ID"), SessionSMG: header("SMG_ROUTING_KEY"), SessionDynamo: dynamo, SessionDynamoBody: inBody}
	return slices.DeleteFunc(Sessions(), func(session string) bool { return !wanted[session] })
}

func parse[T any](e *environment, name string, into *T, read func(string) (T, error)) {
	text := e.take(name)
	if text == "" {
		return
	}
	if value, err := read(text); err != nil {
		e.faults = append(e.faults, fmt.Errorf("%s cannot be %q", name, text))
	} else {
		*into = value
	}
}

func number(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func seconds(text string) (time.Duration, error) {
	if _, err := number(text); err != nil {
		return 0, err
	}
	return time.ParseDuration(text + "s")
}
