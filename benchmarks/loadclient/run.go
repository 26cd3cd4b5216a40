//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"infersweep/internal/bench"
	"infersweep/internal/load"
)

// truth is the reference server's account of what it sent.
type truth struct {
	Requests  int     `json:"requests"`
	Completed int     `json:"completed"`
	InFlight  int     `json:"in_flight"`
	Chunks    int     `json:"chunks"`
	TTFT      summary `json:"ttft_ms"`
	// WireTTFT counts from the kernel's receipt of a request, not from the server's reading of it.
	WireTTFT summary `json:"wire_ttft_ms"`
	TPOT     summary `json:"tpot_ms"`
	Late     summary `json:"late_ms"`
}

type summary struct{ Mean, P99 float64 }

// report is the client's account.
type report struct {
	MeanTTFT float64 `json:"mean_ttft_ms"`
	P99TTFT  float64 `json:"p99_ttft_ms"`
	MeanTPOT float64 `json:"mean_tpot_ms"`
}

type run struct {
	truth  truth
	report report
	cost   cost
}

func (r run) figures() string {
	perChunk := func(d time.Duration) float64 { return 1e6 * d.Seconds() / float64(r.truth.Chunks) }
	return fmt.Sprintf(" %.2f | %.2f | %.2f | %.2f | %.2f | %.2f | %.3f%% | %d |",
		perChunk(r.cost.underLoad), perChunk(r.cost.whole),
		r.report.MeanTTFT-r.truth.TTFT.Mean, r.report.P99TTFT-r.truth.TTFT.P99,
		r.report.MeanTTFT-r.truth.WireTTFT.Mean, r.report.P99TTFT-r.truth.WireTTFT.P99,
		100*(r.report.MeanTPOT/r.truth.TPOT.Mean-1), r.cost.peakBytes>>20)
}

// run gives a client a new server. The client's folder is kept if it fails.
func (r rig) run(ctx context.Context, c cell, who client) (run, error) {
	var got run
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	url, stop, err := r.startServer(ctx, c)
	if err != nil {
		return got, err
	}
	defer stop()
	dir, err := os.MkdirTemp("", "loadclient")
	if err != nil {
		return got, err
	}
	if got.cost, err = r.runClient(ctx, who.command, environment(c, url, dir), url, dir); err != nil {
		return got, fmt.Errorf("%w; see %s", err, dir)
	}
	// A client may try the server before it measures.
	if got.truth, err = askTruth(url, 0); err == nil && got.truth.Requests > c.prompts {
		got.truth, err = askTruth(url, got.truth.Requests-c.prompts)
	}
	if err != nil {
		return got, err
	}
	if got.truth.Completed != c.prompts {
		return got, fmt.Errorf("%d of %d requests completed; see %s", got.truth.Completed, c.prompts, dir)
	}
	data, err := os.ReadFile(filepath.Join(dir, "result.json"))
	if err != nil {
		return got, err
	}
	if err := json.Unmarshal(data, &got.report); err != nil || min(got.report.MeanTTFT, got.report.P99TTFT, got.report.MeanTPOT) <= 0 {
		return got, fmt.Errorf("%s/result.json lacks a figure", dir)
	}
	return got, os.RemoveAll(dir)
}

func environment(c cell, url, dir string) []string {
	backend, endpoint := "openai", load.CompletionsPath
	if c.chat {
		backend, endpoint = bench.BackendChat, load.ChatPath
	}
	self, _ := os.Executable()
	return append(os.Environ(), "URL="+url, "OUT="+dir, "BACKEND="+backend, "ENDPOINT="+endpoint, "FLOOR="+self+" floor",
		fmt.Sprint("CONCURRENCY=", c.concurrency), fmt.Sprint("PROMPTS=", c.prompts),
		fmt.Sprint("INPUT_LEN=", c.inputLen), fmt.Sprint("OUTPUT_LEN=", c.outputLen), fmt.Sprint("RATIO=", c.ratio))
}

// startServer's process inherits this one's core.
func (r rig) startServer(ctx context.Context, c cell) (url string, stop func(), err error) {
	server := exec.CommandContext(ctx, r.server, "-ttft", c.ttft.String(), "-itl", c.itl.String())
	// On one core a collection would make the server late; the limit brings it back before memory runs out.
	server.Env, server.Stderr = append(os.Environ(), "GOGC=off", "GOMEMLIMIT=2GiB"), os.Stderr
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	if url, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		stop()
		return "", nil, fmt.Errorf("the server printed no URL: %w", err)
	}
	return strings.TrimSpace(url), stop, nil
}

func (r rig) runClient(ctx context.Context, command string, env []string, url, dir string) (cost, error) {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return cost{}, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, "taskset", "-c", strconv.Itoa(r.clientCPU), "sh", "-c", command)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, log, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	defer func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }()
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	m := newMeter(cmd.Process.Pid)
	for {
		select {
		case err := <-exited:
			return m.finish(cmd.ProcessState), err
		case <-time.After(m.pause()):
			m.sample(func() bool {
				now, err := askTruth(url, math.MaxInt32) // with all skipped, it has nothing to sort
				return err != nil || now.InFlight > 0
			})
		}
	}
}

func askTruth(url string, skip int) (t truth, err error) {
	resp, err := http.Get(fmt.Sprintf("%s/truth?skip=%d", url, skip))
	if err != nil {
		return t, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&t)
	return t, err
}
