package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"infersweep/internal/job"
	"infersweep/internal/job/leader"
	"infersweep/internal/launch"
	"infersweep/internal/launch/kubernetes"
	"infersweep/internal/launch/kubernetes/agent"
)

// podStateFile is hidden, since a leader can write no such file.
const podStateFile = ".kubernetes.json"

// podState is how far a job has come. Each step is saved before it is taken.
type podState struct {
	Name  string      `json:"name"`           // of the objects of its newest try
	Left  int         `json:"left"`           // the points of that try, which are the job's last
	Pods  []agent.Pod `json:"pods,omitempty"` // once all run
	Avoid []string    `json:"avoid,omitempty"`
	Over  bool        `json:"over,omitempty"` // and its files are here
	Error string      `json:"error,omitempty"`
}

// podRun is one job on its way through the cluster.
type podRun struct {
	podState
	site *Kubernetes
	plan podPlan
	spec *job.Spec
	emit func(job.Event)
}

// Run implements Site. After a hang-up, or when the leader cannot be reached, it
// leaves a job that has begun where it is, and a later Run picks it up.
func (k *Kubernetes) Run(ctx context.Context, spec *job.Spec, emit func(job.Event)) (err error) {
	k.room.Do(func() { k.placing, k.released = make(chan struct{}, 1), make(chan struct{}, 1) })
	r := &podRun{podState: podState{Left: len(spec.Points)}, site: k, plan: k.planOf(spec), spec: spec, emit: emit}
	if err := os.MkdirAll(spec.Dir, 0o777); err != nil {
		return err
	}
	if err := readJSON(r.file(), &r.podState); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !r.Over {
		err = r.resume(ctx)
	} else if r.Error != "" {
		err = errors.New(r.Error)
	}
	switch {
	case errors.Is(err, leader.ErrUnfetched):
		emit(job.Event{Kind: job.Note, Text: fmt.Sprintf("%s: %v", spec.Name, err)})
		return ErrHangUp
	case errors.Is(context.Cause(ctx), ErrHangUp) && errors.Is(err, ctx.Err()):
		if r.Pods == nil {
			r.remove(ctx) // they could only wait for a job
		}
		return ErrHangUp
	case errors.Is(err, kubernetes.ErrNoRoom): // marked only here, as it has had its wait
		err = fmt.Errorf("%w: %w", job.ErrInfrastructure, err)
	}
	if r.Over = true; err != nil {
		r.Error = err.Error()
	}
	saveErr := r.save()
	r.remove(ctx)
	return cmp.Or(err, saveErr)
}

// resume goes on from the saved state, in new pods whenever the old ones fail it.
func (r *podRun) resume(ctx context.Context) error {
	emit, done := r.emit, len(r.spec.Points)-r.Left
	for point := range done {
		emit(job.Event{Kind: job.Committed, Point: point})
	}
	shifted := func(e job.Event) {
		e.Point += done
		emit(e)
	}
	running := r.Pods != nil
	return retrying(ctx, r.spec.With(r.spec.Points[done:]), shifted, func(spec *job.Spec, emit func(job.Event)) (err error) {
		if r.spec, r.emit, r.Left = spec, emit, len(spec.Points); running {
			running, err = false, r.attach(ctx)
		} else {
			r.Pods = nil
			err = r.start(ctx)
		}
		if fault, ok := errors.AsType[*launch.Fault](err); ok && fault.Infrastructure {
			r.Avoid = append(r.Avoid, fault.Node)
		}
		return err
	})
}

func (r *podRun) file() string { return filepath.Join(r.spec.Dir, podStateFile) }

func (r *podRun) save() error { return job.WritePrivate(r.file(), r.podState) }

func (r *podRun) job() *kubernetes.Job {
	j := r.plan.job(r.spec, r.Name, r.spec.Dir)
	j.Avoid = r.Avoid
	return j
}

// remove deletes the job's objects, which is also how its leader learns that the results have arrived.
func (r *podRun) remove(ctx context.Context) {
	if r.Name == "" {
		return
	}
	if err := r.job().Remove(ctx); err != nil {
		r.emit(job.Event{Kind: job.Note, Text: fmt.Sprintf("%s: %v", r.spec.Name, err)})
	}
	r.Name = ""
}

func (r *podRun) waiting(text string) { r.emit(job.Event{Kind: job.Waiting, Text: text}) }

// start submits the job and sees it through. Jobs find their nodes one at a
// time, or each could get a part of what it needs. One that finds no room while
// others of this sweep hold nodes gives back its own, and waits for theirs.
func (r *podRun) start(ctx context.Context) error {
	k := r.site
	r.remove(ctx) // an earlier try
	for _, point := range r.spec.Points {
		if err := os.RemoveAll(r.spec.PointDir(point)); err != nil { // what arrived of it before that try's end
			return err
		}
	}
	select {
	case k.placing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var placed sync.Once
	letGo := func() {}
	defer func() { placed.Do(func() { <-k.placing }); letGo() }()
	for {
		r.Name = kubernetes.NewName()
		behindOthers := k.othersHold()
		if err := r.save(); err != nil {
			return err
		}
		err := r.submit(ctx, func() { placed.Do(func() { letGo = k.hold(); <-k.placing }) })
		if !errors.Is(err, kubernetes.ErrNoRoom) || !behindOthers {
			return err
		}
		r.remove(ctx)
		r.waiting("waiting for the nodes of another job")
		select {
		case <-k.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hold counts a job whose pods have nodes, until letGo is called.
func (k *Kubernetes) hold() (letGo func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holding++
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.holding--
		select {
		case k.released <- struct{}{}:
		default:
		}
	}
}

// othersHold reports whether any job has nodes, and forgets those that have ended.
func (k *Kubernetes) othersHold() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	select {
	case <-k.released:
	default:
	}
	return k.holding > 0
}

func (r *podRun) submit(ctx context.Context, placed func()) (err error) {
	j := r.job()
	watch, stop := j.Watch(context.WithoutCancel(ctx))
	defer stop()
	if err := j.Submit(ctx); err != nil {
		return err
	}
	r.waiting("submitted as " + j.Name)
	if r.Pods, err = watch.AwaitStart(ctx, r.waiting, placed); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	return r.follow(ctx, watch)
}

func (r *podRun) attach(ctx context.Context) error {
	j := r.job()
	watch, stop := j.Watch(context.WithoutCancel(ctx))
	defer stop()
	switch alive, err := j.HasLeader(context.WithoutCancel(ctx)); {
	case err != nil:
		return fmt.Errorf("%w: %w", leader.ErrUnfetched, err)
	case !alive:
		return fmt.Errorf("%w: the leader of %s is gone, and with it the results that were not fetched; it keeps them for %v (keep-results-s)",
			job.ErrInfrastructure, j.Name, j.KeepResults())
	}
	defer r.site.hold()()
	return r.follow(ctx, watch)
}

func (r *podRun) follow(ctx context.Context, watch *kubernetes.Watch) error {
	j := r.job()
	order := &leader.Order{Spec: r.spec, Pods: r.Pods, Env: map[string]string{}, TimeLimit: j.TimeLimit, Keep: j.KeepResults()}
	var err error
	if order.Files, err = r.plan.files(r.spec); err != nil {
		return err
	}
	// This machine's proxies and mirrors mean nothing in a pod, but the user's credentials do.
	for _, name := range []string{"HF_TOKEN", "OPENAI_API_KEY"} {
		if value := os.Getenv(name); value != "" {
			order.Env[name] = value
		}
	}
	// A hang-up ends the following, and any other end of ctx the job.
	following, detach := context.WithCancel(context.WithoutCancel(ctx))
	defer detach()
	wanted, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ErrHangUp) {
			detach()
		} else {
			stop()
		}
	})()
	follower := leader.Follower{Spec: r.spec, Order: order, Relay: j.Relay, Emit: r.emit}
	follower.PodEnds, follower.LeaderEnd = watch.Ends()
	return follower.Follow(following, wanted)
}
