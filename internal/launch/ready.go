package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"

	"infersweep/internal/deploy"
)

const (
	// A check is repeated quickly at first, and then at this interval.
	slowestPoll = 500 * time.Millisecond
	// checkTimeout bounds one look at a port or a status page.
	checkTimeout = 5 * time.Second
	// proofPatience is how long after the gate a server may still refuse a
	// completion: a frontend lists its workers shortly before it routes to them.
	proofPatience = 15 * time.Second
)

// Proof is the last test of readiness, given the API's base URL.
type Proof func(ctx context.Context, baseURL string) error

// poll repeats check until it passes or ctx ends, and then returns the last
// error that was check's own.
func poll(ctx context.Context, check func() error) error {
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, slowestPoll) {
		err := check()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}

// awaitProbes waits until the command of that index is up.
func (s *Server) awaitProbes(index int) error {
	process := s.processes[index]
	for _, probe := range s.Commands[index].Probes {
		ctx, cancel := context.WithTimeout(s.life, probe.Budget)
		err := poll(ctx, func() error { return s.probe(ctx, probe, process.log) })
		cancel()
		if err != nil {
			return s.fault(process, fmt.Sprintf("was not up after %v: %v", probe.Budget, err))
		}
	}
	return nil
}

func (s *Server) probe(ctx context.Context, probe deploy.Probe, log string) error {
	switch {
	case probe.Pattern != "":
		text, err := os.ReadFile(log)
		if err != nil {
			return err
		}
		if found, err := regexp.Match("(?m)"+probe.Pattern, text); found || err != nil {
			return err
		}
		return fmt.Errorf("no line of its log matches %s", probe.Pattern)
	case probe.Path != "":
		_, err := get(ctx, "http://"+s.Addresses[probe.Port]+probe.Path, probe.Status)
		return err
	}
	conn, err := (&net.Dialer{Timeout: checkTimeout}).DialContext(ctx, "tcp", s.Addresses[probe.Port])
	if err != nil {
		return err
	}
	return conn.Close()
}

// awaitReady waits for the gate, and then for the proof.
func (s *Server) awaitReady(prove Proof) error {
	gate := s.deployment.Gate
	ctx, cancel := context.WithTimeout(s.life, gate.Budget)
	defer cancel()
	if err := poll(ctx, func() error { return checkGate(ctx, gate, s.BaseURL) }); err != nil {
		return s.fault(s.firstWorker(), fmt.Sprintf("was not ready after %v: %v", gate.Budget, err))
	}
	// A first completion can take minutes of compiling, so it has the rest of the budget.
	retries, cancel := context.WithTimeout(ctx, proofPatience)
	defer cancel()
	if err := poll(retries, func() error { return prove(ctx, s.BaseURL) }); err != nil {
		return s.fault(s.answerer(), fmt.Sprintf("reports ready but gives no completion: %v", err))
	}
	return nil
}

// answerer is the process that takes requests. Once the workers have registered, a refusal is in its log.
func (s *Server) answerer() *watched {
	if i := slices.IndexFunc(s.Commands, func(c deploy.Command) bool { return c.Role == deploy.Frontend }); i >= 0 {
		return s.processes[i]
	}
	return s.firstWorker()
}

// firstWorker is the process whose log most likely says why the whole is not ready.
func (s *Server) firstWorker() *watched {
	return s.processes[max(0, slices.IndexFunc(s.Commands, func(c deploy.Command) bool { return c.Role.IsWorker() }))]
}

func checkGate(ctx context.Context, gate deploy.Gate, baseURL string) error {
	var page struct {
		Instances []struct{ Component, Endpoint string }
		Stats     struct {
			Prefill int `json:"prefill_count"`
			Decode  int `json:"decode_count"`
			Regular int `json:"regular_count"`
		}
		Data []struct{}
	}
	read := func(path string) error {
		body, err := get(ctx, baseURL+path, http.StatusOK)
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &page)
	}
	switch gate.Rule {
	case deploy.GateWorkers:
		if err := read("/workers"); err != nil {
			return err
		}
		return enough(gate, page.Stats.Prefill, page.Stats.Decode+page.Stats.Regular)
	case deploy.GateInstances:
		if err := read("/health"); err != nil {
			return err
		}
		count := map[string]int{}
		for _, instance := range page.Instances {
			if instance.Endpoint == "generate" {
				count[instance.Component]++
			}
		}
		return enough(gate, count["prefill"], count["decode"]+count["backend"]+count["tensorrt_llm"])
	}
	if _, err := get(ctx, baseURL+cmp.Or(gate.Path, "/health"), http.StatusOK); err != nil || gate.Rule == deploy.GateHealth {
		return err
	}
	// A server with an API key shows its models only to the proof, which has the key.
	if err := read("/v1/models"); errors.Is(err, errLocked) {
		return nil
	} else if err != nil || len(page.Data) > 0 {
		return err
	}
	return errors.New("/v1/models lists no model")
}

func enough(gate deploy.Gate, prefill, decode int) error {
	if prefill < gate.Prefill || decode < gate.Decode {
		return fmt.Errorf("%d of %d prefill and %d of %d decode workers have registered", prefill, gate.Prefill, decode, gate.Decode)
	}
	return nil
}

var errLocked = errors.New("needs an API key")

// direct reaches the job's own servers, never through a proxy.
var direct = &http.Client{Timeout: checkTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

func get(ctx context.Context, url string, status int) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := direct.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case status:
		return io.ReadAll(io.LimitReader(resp.Body, 16<<20))
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("GET %s %w", url, errLocked)
	}
	return nil, fmt.Errorf("GET %s: %s", url, resp.Status)
}
