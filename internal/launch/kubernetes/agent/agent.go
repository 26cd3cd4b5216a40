// Package agent runs a job's processes in pods. An agent is the main process of
// each container, and does what the job's leader asks over TLS.
//
// A connection carries one request. The leader first claims the agent, which
// then lives exactly as long as that connection. Each further connection
// writes files or runs one program, and the program stops when it closes.
package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"infersweep/internal/launch"
	"infersweep/internal/launch/step"
)

// greetingTimeout is how long a caller has to connect and prove the key.
const greetingTimeout = 10 * time.Second

// File is a file to write in a pod.
type File struct {
	Path string `json:"path"` // absolute
	Data []byte `json:"data"`
}

type request struct {
	Claim bool       `json:"claim,omitempty"`
	Files []File     `json:"files,omitempty"`
	Run   *step.Spec `json:"run,omitempty"`
}

// reply is a piece of a program's output, or the outcome of a request.
type reply struct {
	Output []byte `json:"output,omitempty"`
	Done   bool   `json:"done,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Agent is the end that runs in a container.
type Agent struct {
	Self    string // the infersweep binary
	KeyFile string
	// Patience is how long to wait for a leader. The pod holds GPUs meanwhile.
	Patience time.Duration
	Log      io.Writer
}

// Serve obeys callers that hold the key. It returns nil when the leader lets go
// or dies, and the process should then exit, which stops all that it started.
func (a Agent) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	config, err := readKey(a.KeyFile)
	if err != nil {
		return err
	}
	over := make(chan error, 1)
	end := func(err error) {
		select {
		case over <- err:
		default:
		}
	}
	var claimed atomic.Bool
	defer time.AfterFunc(a.Patience, func() {
		if !claimed.Load() {
			end(fmt.Errorf("no leader called within %v", a.Patience))
		}
	}).Stop()
	defer context.AfterFunc(ctx, func() { end(errors.New("the pod was told to stop")) })()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				end(err)
				return
			}
			go func() {
				if a.answer(tls.Server(conn, config), &claimed) {
					end(nil)
				}
			}()
		}
	}()
	return <-over
}

// answer serves one connection to its end, and reports whether it was the claim.
func (a Agent) answer(conn *tls.Conn, claimed *atomic.Bool) bool {
	defer conn.Close()
	greeting, cancel := context.WithTimeout(context.Background(), greetingTimeout)
	defer cancel()
	var req request
	err := conn.HandshakeContext(greeting)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&req)
	}
	if err != nil {
		fmt.Fprintf(a.Log, "refused %s: %v\n", conn.RemoteAddr(), err)
		return false
	}
	out := &replies{encoder: json.NewEncoder(conn)}
	if err = writeFiles(req.Files); err == nil && req.Run != nil {
		err = a.run(*req.Run, conn, out)
	}
	outcome := reply{Done: true}
	if err != nil {
		outcome.Error = err.Error()
	}
	claim := req.Claim && claimed.CompareAndSwap(false, true)
	out.send(outcome)
	if claim {
		awaitEnd(conn)
	}
	return claim
}

func (a Agent) run(spec step.Spec, conn io.Reader, output io.Writer) error {
	process, err := launch.StartStep(exec.Command(a.Self, "step"), spec, output)
	if err != nil {
		return err
	}
	go func() {
		awaitEnd(conn)
		process.Stop()
	}()
	return process.Wait()
}

func awaitEnd(conn io.Reader) {
	_, _ = io.Copy(io.Discard, conn) // an error, like the end, means that the caller has let go
}

func writeFiles(files []File) error {
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file.Path, file.Data, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// replies sends a program's output to its caller.
type replies struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

func (r *replies) send(message reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.encoder.Encode(message) // a caller that has gone is noticed by awaitEnd
}

func (r *replies) Write(output []byte) (int, error) {
	r.send(reply{Output: output})
	return len(output), nil
}

// Install copies the running binary to a path, for an image that has no cp.
func Install(self, path string) error {
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return writeFiles([]File{{path, program}})
}
