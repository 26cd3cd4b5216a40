package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"infersweep/internal/launch"
	"infersweep/internal/launch/kubernetes/agent"
)

// ErrNoRoom marks a job for which the cluster had too few free nodes.
var ErrNoRoom = errors.New("the cluster has no room for it")

// warningInterval is the time between looks at the cluster's events, which only a slow start needs.
const warningInterval = 3 * time.Second

// Watch follows a job's pods.
type Watch struct {
	job *Job

	mu        sync.Mutex
	pods      map[string]pod // by podLabel
	forbidden error          // the account may not see pods
	changed   chan struct{}
	ends      map[string]context.Context
	end       map[string]context.CancelCauseFunc
}

// ids lists the values of podLabel, the leader last: its place depends on the others'.
func (j *Job) ids() (ids []string) {
	for i := range j.Deployment.Nodes {
		ids = append(ids, strconv.Itoa(i))
	}
	return append(ids, leader)
}

// Watch begins to follow the job's pods, until stop is called.
func (j *Job) Watch(ctx context.Context) (w *Watch, stop func()) {
	w = &Watch{job: j, pods: map[string]pod{}, changed: make(chan struct{}, 1), ends: map[string]context.Context{}, end: map[string]context.CancelCauseFunc{}}
	for _, id := range j.ids() {
		w.ends[id], w.end[id] = context.WithCancelCause(context.Background())
	}
	ctx, cancel := context.WithCancel(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		// The server ends every watch after a while, and a new one begins with all pods as they are.
		for ctx.Err() == nil {
			w.read(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	})
	return w, func() { cancel(); reader.Wait() }
}

// read takes in one watch.
func (w *Watch) read(ctx context.Context) {
	// A proxy may drop a watch unnoticed. kubectl's own flag for a timeout would keep it from finding its cluster from inside a pod.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var complaint strings.Builder
	cmd := w.job.kubectl().command(ctx, "get", "pods", "--selector="+w.job.selector(), "--watch", "--output-watch-events", "--output=json")
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return
	}
	for events := json.NewDecoder(out); ; {
		var event struct {
			Type   string
			Object pod
		}
		if events.Decode(&event) != nil {
			break
		}
		w.note(event.Object, event.Type == "DELETED")
	}
	cancel()
	// Any other failure passes, or shows in the other calls of kubectl.
	if err := cmd.Wait(); strings.Contains(complaint.String(), "cannot list") {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.forbidden = failure("get", complaint.String(), err)
	}
}

func (w *Watch) note(p pod, deleted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id, cause := p.Metadata.Labels[podLabel], p.end()
	if w.end[id] == nil {
		return
	}
	if deleted {
		cause = cmp.Or(cause, "deleted")
	} else if id == leader && p.Status.Phase == "Succeeded" {
		cause = cmp.Or(cause, "it had stopped waiting")
	}
	if w.pods[id] = p; cause != "" {
		w.end[id](errors.New(cause))
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// Ends has a context for each node's pod, and then one for the leader's, which ends with the pod's cause.
func (w *Watch) Ends() (nodes []context.Context, leader context.Context) {
	for _, id := range w.job.ids() {
		nodes = append(nodes, w.ends[id])
	}
	return nodes[:len(nodes)-1], nodes[len(nodes)-1]
}

// progress is how far a job's pods have come.
type progress struct {
	placed, running int
	homeless        bool   // the obstacle is a pod without a node
	obstacle        string // the first
	err             error
}

func (w *Watch) progress() (now progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now.err = w.forbidden
	for _, id := range w.job.ids() {
		p, exists := w.pods[id]
		if !exists {
			now.obstacle = cmp.Or(now.obstacle, "the Job "+w.job.Name+"-"+id+" has no pod")
			continue
		}
		if cause := context.Cause(w.ends[id]); cause != nil {
			now.err = cmp.Or(now.err, error(&launch.Fault{Node: cmp.Or(p.Spec.NodeName, "none"), Reason: fmt.Sprintf("pod %s: %v", p.Metadata.Name, cause), Infrastructure: true}))
		}
		obstacle, lasting := p.obstacle()
		if lasting {
			now.err = cmp.Or(now.err, fmt.Errorf("pod %s %s", p.Metadata.Name, obstacle))
		}
		if obstacle != "" && now.obstacle == "" {
			now.obstacle, now.homeless = "pod "+p.Metadata.Name+" "+obstacle, p.Spec.NodeName == ""
		}
		if p.Spec.NodeName != "" {
			now.placed++
		}
		if p.running() {
			now.running++
		}
	}
	return now
}

// AwaitStart returns the nodes' pods once all containers run. It tells say what
// it is waiting for, and calls placed when every pod has a node.
func (w *Watch) AwaitStart(ctx context.Context, say func(string), placed func()) ([]agent.Pod, error) {
	total, began := len(w.job.ids()), time.Now()
	var hindered time.Time // since when some pods have held nodes, and another could not start
	var said, warning string
	queued := true
	for ticks, slow := time.Tick(warningInterval), false; ; {
		now := w.progress()
		if now.placed == total && queued {
			placed()
			queued, began = false, time.Now()
		}
		switch {
		case now.err != nil:
			return nil, now.err
		case now.running == total:
			return w.agents(), nil
		case now.obstacle == "" || now.placed == 0:
			hindered = time.Time{}
		case hindered.IsZero():
			hindered = time.Now()
		}
		state := fmt.Sprintf("%d of %d pods have a node", now.placed, total)
		if now.placed == total {
			state = fmt.Sprintf("%d of %d pods run", now.running, total)
		}
		if !now.homeless && warning != "" {
			now.obstacle = strings.TrimPrefix(now.obstacle+"; "+warning, "; ")
		}
		state += ": " + cmp.Or(now.obstacle, "images are being pulled and volumes mounted")
		if err := w.timeout(now, state, began, hindered); err != nil {
			return nil, err
		}
		if slow && state != said {
			said = state
			say(state)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-w.changed:
		case <-ticks:
			var refused bool
			if warning, refused = w.warning(ctx); refused {
				return nil, errors.New(warning)
			}
			slow = true
		}
	}
}

func (w *Watch) timeout(now progress, state string, began, hindered time.Time) (err error) {
	switch partial, start := w.job.partialTimeout(), w.job.startTimeout(); {
	case !hindered.IsZero() && time.Since(hindered) > partial:
		err = fmt.Errorf("after %v (partial-timeout-s), %s", partial, state)
	case time.Since(began) > start:
		err = fmt.Errorf("after %v (start-timeout-s), %s", start, state)
	}
	if err != nil && (now.homeless || strings.Contains(state, overQuota)) {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return err
}

// overQuota is in the API server's refusal of a pod that may fit later.
const overQuota = "exceeded quota"

// warning returns the cluster's latest complaint about the job that no pod's
// status shows, such as a volume that will not mount. refused says that it
// will not admit one of the pods.
func (w *Watch) warning(ctx context.Context) (text string, refused bool) {
	type event struct {
		why
		InvolvedObject struct{ Name string }
	}
	events, err := list[event](ctx, w.job.kubectl(), "events", "--field-selector=type=Warning,reason!=FailedScheduling")
	if err != nil {
		return err.Error(), false
	}
	for _, e := range slices.Backward(events) {
		if strings.HasPrefix(e.InvolvedObject.Name, w.job.Name) {
			return e.InvolvedObject.Name + ": " + e.String(), e.Reason == "FailedCreate" && strings.Contains(e.Message, "forbidden") && !strings.Contains(e.Message, overQuota)
		}
	}
	return "", false
}

func (w *Watch) agents() []agent.Pod {
	w.mu.Lock()
	seen := maps.Clone(w.pods)
	w.mu.Unlock()
	pods := make([]agent.Pod, w.job.Deployment.Nodes)
	for i := range pods {
		p := seen[strconv.Itoa(i)]
		address := func(box int) string { return net.JoinHostPort(p.Status.PodIP, strconv.Itoa(w.job.port(box))) }
		pods[i] = agent.Pod{Name: p.Metadata.Name, Machine: p.Spec.NodeName, Agents: map[string]string{"": address(0)}}
		for box, b := range w.job.boxes(i) {
			for _, process := range b.processes {
				pods[i].Agents[process.Name] = address(box)
			}
		}
	}
	return pods
}

// Relay returns a command whose standard input and output are the leader's.
func (j *Job) Relay(ctx context.Context) *exec.Cmd {
	return j.kubectl().command(ctx, "exec", "--stdin", "--container="+leader, "--pod-running-timeout=5s", "job/"+j.Name+"-"+leader, "--", Self, "agent", "relay")
}

// HasLeader reports whether the job's leader is running.
func (j *Job) HasLeader(ctx context.Context) (bool, error) {
	pods, err := list[pod](ctx, j.kubectl(), "pods", "--selector="+j.selector()+","+podLabel+"="+leader)
	return slices.ContainsFunc(pods, pod.running), err
}
