// Package leader runs a job in a pod, and follows it from another machine
// over a byte stream that may break at any time. The two share no disk: the
// job's files travel with its events, and stay in the pod until that is deleted.
package leader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"infersweep/internal/job"
	"infersweep/internal/launch/kubernetes/agent"
)

// beat is the longest that a leader is silent, and that its logs lag.
const beat = time.Second

// Order is the job that a leader is to run. It holds secrets.
type Order struct {
	Spec *job.Spec   `json:"spec"`
	Pods []agent.Pod `json:"pods"`
	// Env is for the load client and for every process.
	Env   map[string]string `json:"env"`
	Files []agent.File      `json:"files"` // for every pod

	TimeLimit time.Duration `json:"time_limit_ns"`
	Keep      time.Duration `json:"keep_ns"` // how long the results wait
}

// ask goes to the leader. The first of a connection says what the follower has.
type ask struct {
	Order *Order           `json:"order,omitempty"` // ignored once there is one
	Seen  int              `json:"seen,omitempty"`  // events, but for Loading
	Have  map[string]int64 `json:"have,omitempty"`  // bytes of each file

	Stop bool `json:"stop,omitempty"`
	// Cause says why the pod of that index has ended, which only the follower can ask the cluster.
	Cause string `json:"cause,omitempty"`
	Pod   int    `json:"pod,omitempty"`
}

// news comes from the leader. With nothing in it, it is a sign of life.
type news struct {
	Event *job.Event `json:"event,omitempty"`
	Piece *piece     `json:"piece,omitempty"`
}

// Leader waits for one order and carries it out.
type Leader struct {
	Self    string // the infersweep binary
	KeyFile string
	// Shared is a folder that all of a pod's containers have, and Logs one where
	// recipes expect to find the generated files.
	Shared, Logs string
	Patience     time.Duration // for the order
	Log          io.Writer

	ordered chan struct{}
	life    context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	order   *Order
	causes  []context.Context
	explain []context.CancelCauseFunc
	events  []job.Event
	loading *job.Event    // the newest event, if it is of that kind
	changed chan struct{} // closed and replaced at each event
	logs    string        // of the newest server
}

// Lead serves followers, and returns when ctx ends or the results have waited long enough.
func (l *Leader) Lead(ctx context.Context, followers net.Listener) error {
	defer followers.Close()
	l.ordered, l.changed = make(chan struct{}), make(chan struct{})
	l.life, l.stop = context.WithCancel(ctx)
	defer l.stop()
	go func() {
		for {
			conn, err := followers.Accept()
			if err != nil {
				return
			}
			go l.serve(conn)
		}
	}()
	select {
	case <-l.ordered:
	case <-ctx.Done():
		return nil
	case <-time.After(l.Patience):
		return fmt.Errorf("no job was handed over within %v", l.Patience)
	}
	err := l.run()
	if ctx.Err() != nil {
		return errors.New("the pod was told to stop") // a follower learns why from the cluster
	}
	l.emit(job.End(err))
	select {
	case <-ctx.Done():
	case <-time.After(l.order.Keep):
	}
	return nil
}

func (l *Leader) run() error {
	nodes := &agent.Nodes{Self: l.Self, KeyFile: l.KeyFile, Pods: l.order.Pods, Files: l.generated, Causes: l.causes}
	env := map[string]string{}
	maps.Copy(env, l.order.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		nodes.Env = append(nodes.Env, name+"="+env[name])
	}
	// The load client reaches the hub as the engines do. Scratch folders go below TMPDIR.
	maps.Copy(env, l.order.Spec.Launch.Env)
	if cache := l.order.Spec.Launch.HubCache; cache != "" {
		env["HF_HUB_CACHE"] = cache
	}
	env["TMPDIR"] = l.Shared
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("the variable %q: %w", name, err)
		}
	}
	deadline := time.Now().Add(l.order.TimeLimit)
	ctx, cancel := context.WithDeadline(l.life, deadline)
	defer cancel()
	defer nodes.Release()
	err := nodes.Claim(ctx, l.order.Files)
	if err == nil {
		err = job.Run(ctx, l.order.Spec, timed{nodes, deadline}, l.emit)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the job reached its time limit of %v (time-limit-s)", l.order.TimeLimit)
	}
	return err
}

// timed tells a job when its nodes go, so that it starts no point that cannot finish.
type timed struct {
	*agent.Nodes
	deadline time.Time
}

func (t timed) TimeLeft(context.Context) (time.Duration, bool) {
	return time.Until(t.deadline).Round(time.Second), true
}

// generated returns the newest server's configuration files, once it has any.
func (l *Leader) generated() (files []agent.File, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted := l.order.Spec.Deployment.Files
	if baseline := l.order.Spec.Baseline; baseline != nil {
		wanted = slices.Concat(wanted, baseline.Deployment.Files)
	}
	for _, file := range wanted {
		path := filepath.Join(l.logs, file.Name)
		data, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		files = append(files, agent.File{Path: path, Data: data}, agent.File{Path: filepath.Join(l.Logs, file.Name), Data: data})
	}
	return files, nil
}

func (l *Leader) emit(e job.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loading = &e; e.Kind != job.Loading {
		l.events, l.loading = append(l.events, e), nil
		fmt.Fprintln(l.Log, e.Kind, e.Text)
	}
	if e.Kind == job.Starting {
		l.logs = e.Text
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Leader) obey(a ask) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.Order != nil && l.order == nil {
		l.order = a.Order
		// Earlier tries have taken these names for their logs.
		for name := range a.Have {
			_ = os.MkdirAll(filepath.Join(l.order.Spec.Dir, filepath.Dir(name)), 0o777) // the job will say so too
		}
		for range l.order.Pods {
			cause, explain := context.WithCancelCause(context.Background())
			l.causes, l.explain = append(l.causes, cause), append(l.explain, explain)
		}
		close(l.ordered)
	}
	if a.Cause != "" && a.Pod >= 0 && a.Pod < len(l.explain) {
		l.explain[a.Pod](errors.New(a.Cause))
	}
	if a.Stop {
		l.stop()
	}
}

// serve tells one follower all that it lacks, until the job or the connection ends.
func (l *Leader) serve(conn net.Conn) {
	defer conn.Close()
	asks := json.NewDecoder(conn)
	var first ask
	if asks.Decode(&first) != nil {
		return
	}
	l.obey(first)
	go func() {
		defer conn.Close()
		for {
			var next ask
			if asks.Decode(&next) != nil {
				return
			}
			l.obey(next)
		}
	}()
	<-l.ordered
	if err := l.tell(json.NewEncoder(conn), first); err != nil {
		fmt.Fprintln(l.Log, "a follower is cut off:", err)
	}
}

func (l *Leader) tell(out *json.Encoder, has ask) error {
	sent := map[string]int64{}
	maps.Copy(sent, has.Have)
	var synced time.Time
	for seen := has.Seen; ; {
		l.mu.Lock()
		fresh, loading, changed := l.events[min(seen, len(l.events)):], l.loading, l.changed
		l.mu.Unlock()
		// An event may name a file, so the files go first.
		if len(fresh) > 0 || time.Since(synced) >= beat {
			if err := sendFiles(l.order.Spec.Dir, sent, func(p piece) error { return out.Encode(news{Piece: &p}) }); err != nil {
				return err
			}
			synced = time.Now()
		}
		for _, e := range fresh {
			if err := out.Encode(news{Event: &e}); err != nil {
				return err
			}
			seen++
		}
		if err := out.Encode(news{Event: loading}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(beat):
		}
	}
}

// Relay joins in and out to the leader that listens on a socket, until either hangs up.
func Relay(socket string, in io.Reader, out io.Writer) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	go func() {
		defer conn.Close()
		_, _ = io.Copy(conn, in) // an error, like the end, means that the follower has gone
	}()
	if _, err = io.Copy(out, conn); errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
