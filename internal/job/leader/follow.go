package leader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"infersweep/internal/job"
	"infersweep/internal/launch"
)

const (
	// silence is how long a connection may carry nothing before it counts as broken.
	silence = 45 * time.Second
	// patience is how long a follower goes on calling a leader that does not answer.
	patience = 15 * time.Minute
	// farewell is the time that a stopped job has to send its last files.
	farewell = 30 * time.Second
)

// ErrUnfetched marks a job whose leader may hold results that did not arrive.
var ErrUnfetched = errors.New("its results were not all fetched")

// Follower is the user's end.
type Follower struct {
	Spec  *job.Spec
	Order *Order // nil for a leader that has one
	// Relay returns a command whose standard input and output reach the leader.
	Relay func(context.Context) *exec.Cmd
	// PodEnds, one for each of the order's pods, and LeaderEnd end with the cause that the cluster gives.
	PodEnds   []context.Context
	LeaderEnd context.Context
	Emit      func(job.Event)

	dir   *os.Root
	seen  int
	heard time.Time
}

// Follow hands over the order, and then takes in events and files until the job
// has ended. It returns the job's error. When stop ends, the job is asked to;
// when ctx does, it is left running.
func (f *Follower) Follow(ctx, stop context.Context) (err error) {
	if f.dir, err = os.OpenRoot(f.Spec.Dir); err != nil {
		return err
	}
	defer f.dir.Close()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer context.AfterFunc(f.LeaderEnd, func() {
		giveUp(fmt.Errorf("%w: the leader's pod: %w", job.ErrInfrastructure, context.Cause(f.LeaderEnd)))
	})()
	defer context.AfterFunc(stop, func() { time.AfterFunc(farewell, func() { giveUp(stop.Err()) }) })()
	f.heard = time.Now()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		over, err := f.call(ctx, stop)
		switch quiet := time.Since(f.heard); {
		case over:
			return err
		case quiet > patience:
			return fmt.Errorf("%w: no word from the leader for %v: %w", ErrUnfetched, patience, err)
		case quiet > 5*time.Second && ctx.Err() == nil:
			f.Emit(job.Event{Kind: job.Waiting, Text: "calling the leader again: " + err.Error()})
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// call follows the job for as long as one connection lasts. over says that another would be of no use.
func (f *Follower) call(ctx, stop context.Context) (over bool, err error) {
	have, err := sizes(f.Spec.Dir)
	if err != nil {
		return true, fmt.Errorf("%w: %w", ErrUnfetched, err)
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var complaint strings.Builder
	cmd := f.Relay(ctx)
	cmd.Stderr = &complaint
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return false, err
	}
	if err := cmd.Start(); err != nil {
		return false, err
	}
	first := ask{Order: f.Order, Seen: f.seen, Have: have}
	go f.speak(ctx, stop, in, first)
	over, err = f.listen(out, hangUp)
	hangUp()
	_ = cmd.Wait() // what it printed says more than its status
	if said := strings.TrimSpace(complaint.String()); !over && said != "" {
		err = errors.New(said)
	}
	return over, err
}

// speak sends the first ask, and others as their occasions come.
func (f *Follower) speak(ctx, stop context.Context, in io.Writer, first ask) {
	var mu sync.Mutex
	send := func(a ask) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(in).Encode(a) // listen notices a broken connection
	}
	send(first)
	forget := []func() bool{context.AfterFunc(stop, func() { send(ask{Stop: true}) })}
	for i, end := range f.PodEnds {
		forget = append(forget, context.AfterFunc(end, func() { send(ask{Pod: i, Cause: context.Cause(end).Error()}) }))
	}
	<-ctx.Done()
	for _, each := range forget {
		each()
	}
}

func (f *Follower) listen(out io.Reader, hangUp func()) (over bool, err error) {
	watchdog := time.AfterFunc(silence, hangUp)
	defer watchdog.Stop()
	for stream := json.NewDecoder(out); ; watchdog.Reset(silence) {
		var n news
		if err := stream.Decode(&n); err != nil {
			return false, fmt.Errorf("the connection broke: %w", err)
		}
		f.heard, f.Order = time.Now(), nil
		if n.Piece != nil {
			if err := n.Piece.store(f.dir); err != nil {
				return true, fmt.Errorf("%w: %w", ErrUnfetched, err)
			}
		}
		switch e := n.Event; {
		case e == nil:
		case e.Point < 0 || e.Point >= len(f.Spec.Points):
			return true, fmt.Errorf("the leader speaks of point %d, and the job has %d", e.Point+1, len(f.Spec.Points))
		case e.Kind == job.Ended && e.Text == "":
			return true, nil
		case e.Kind == job.Ended && e.Node != "":
			return true, &launch.Fault{Node: e.Node, Reason: strings.TrimPrefix(e.Text, "node "+e.Node+": "), Infrastructure: true}
		case e.Kind == job.Ended:
			return true, errors.New(e.Text)
		default:
			if e.Kind != job.Loading {
				f.seen++
			}
			f.Emit(*e)
		}
	}
}
