package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"infersweep/internal/launch"
	"infersweep/internal/launch/step"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "step" {
		os.Exit(step.Main(context.Background(), os.Stdin))
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyFile(t *testing.T, key string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(file, []byte(key), 0o600))
	return file
}

// serve starts an agent, and returns its address and what Serve will.
func serve(t *testing.T, key string, patience time.Duration) (string, <-chan error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	over := make(chan error, 1)
	go func() {
		over <- Agent{Self: os.Args[0], KeyFile: key, Patience: patience, Log: io.Discard}.Serve(t.Context(), listener)
	}()
	return listener.Addr().String(), over
}

func TestACallerWithoutTheKeyIsRefused(t *testing.T) {
	key, file := keyFile(t, NewKey()), filepath.Join(t.TempDir(), "written")
	address, _ := serve(t, key, time.Hour)
	write := func(config *tls.Config) error {
		c, err := dial(t.Context(), config, address, request{Files: []File{{Path: file}}})
		if err != nil {
			return err
		}
		defer c.conn.Close()
		return c.outcome(io.Discard)
	}
	other, err := readKey(keyFile(t, NewKey()))
	must(t, err)
	if err := write(other); err == nil || !strings.Contains(err.Error(), "does not hold this job's key") {
		t.Errorf("a leader took another job's agent for its own: %v", err)
	}
	trusting := other.Clone()
	trusting.VerifyConnection = nil
	for name, config := range map[string]*tls.Config{"another key": trusting, "no key": {InsecureSkipVerify: true}} {
		if write(config) == nil {
			t.Errorf("a caller with %s was obeyed", name)
		}
	}
	plain, err := net.Dial("tcp", address)
	must(t, err)
	defer plain.Close()
	fmt.Fprintf(plain, `{"files":[{"path":%q}]}`+"\n", file)
	awaitEnd(plain)
	if _, err := os.Stat(file); err == nil {
		t.Fatal("the file was written")
	}

	own, err := readKey(key)
	must(t, err)
	must(t, write(own))
	_, err = os.Stat(file)
	must(t, err)
}

func TestAnAgentNeedsAKeyAndALeader(t *testing.T) {
	for key, want := range map[string]string{"": "holds no key", NewKey(): "no leader called within 1ms"} {
		_, over := serve(t, keyFile(t, key), time.Millisecond)
		if err := <-over; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestAnAgentRunsStopsAndLeavesWithItsLeader(t *testing.T) {
	key := keyFile(t, NewKey())
	address, over := serve(t, key, time.Hour)
	cause, explain := context.WithCancelCause(t.Context())
	defer explain(nil)
	nodes := &Nodes{KeyFile: key, Pods: []Pod{{Name: "p", Machine: "m", Agents: map[string]string{"": address}}},
		Files: func() ([]File, error) { return nil, nil }, Causes: []context.Context{cause}}
	must(t, nodes.Claim(t.Context(), nil))
	start := func(script string) (launch.Process, io.Reader) {
		output, log := io.Pipe()
		process, err := nodes.Start(launch.Task{Nodes: []int{0}, Copies: 1, Spec: step.Spec{Argv: []string{"sh", "-c", script}}}, log)
		must(t, err)
		return process, output
	}

	process, output := start(`trap 'printf "\377"; exit 3' TERM; printf up; sleep 1000 & wait`)
	ended, said := make(chan error), make([]byte, 3)
	go func() { ended <- process.Wait() }()
	_, err := io.ReadFull(output, said[:2])
	must(t, err)
	process.Stop()
	_, err = io.ReadFull(output, said[2:])
	must(t, err)
	if err := <-ended; string(said) != "up\377" || fmt.Sprint(err) != "exit status 3" {
		t.Errorf("it said %q and ended with %v", said, err)
	}

	// A node that has lost power closes no connection.
	process, _ = start("sleep 1000")
	explain(errors.New("its node is gone"))
	if fault, _ := errors.AsType[*launch.Fault](process.Wait()); fault == nil || fault.Error() != "node m: pod p: its node is gone" {
		t.Errorf("the fault is %v", fault)
	}
	nodes.Release()
	must(t, <-over)
}
