// Package sweep is the part of a run that stays with the user. It groups
// points into jobs, has a site run them, and takes their files into the store.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/deploy"
	"infersweep/internal/job"
	"infersweep/internal/result"
	"infersweep/internal/store"
)

// Site is a place where jobs run.
type Site interface {
	// DeployOptions puts what the site knows of its machines over what the catalog says.
	DeployOptions(deploy.Options) deploy.Options
	// Admit fills in what a job needs to know of the site, or says why it could
	// not run there. It starts nothing that holds a GPU.
	Admit(ctx context.Context, spec *job.Spec) error
	// Run sees a job through, as job.Run does, and leaves its files in spec.Dir.
	// When it returns, nothing of the job is running.
	Run(ctx context.Context, spec *job.Spec, emit func(job.Event)) error
	// Width is how many jobs may run side by side.
	Width() int
}

// Observer follows a sweep. Its methods are never called at the same time.
type Observer interface {
	Happened(spec *job.Spec, event job.Event)
	// Stored is called once for each point that ends, however it ends.
	Stored(spec *job.Spec, point job.Point, r result.Result)
}

// Summary is what a run came to.
type Summary struct {
	Run    string `json:"run"`
	Dir    string `json:"dir"`
	Points struct {
		Planned  int `json:"planned"`
		Measured int `json:"measured"`
		Reused   int `json:"reused"`
		Failed   int `json:"failed"`
	} `json:"points"`
	ServerStarts int `json:"server_starts"`
	// GPUSeconds counts each GPU from its server's start to its end.
	GPUSeconds  float64 `json:"gpu_seconds"`
	Interrupted bool    `json:"interrupted"`
	// Detached says that the terminal hung up, and the run's jobs go on.
	Detached bool `json:"detached,omitempty"`
}

// Run runs jobs that site has admitted, in order, as one run of the store. A
// failed point is no error: it is stored as such, and counted. If ctx ends, the
// jobs are stopped and the points that had finished are kept.
func Run(ctx context.Context, st *store.Store, site Site, jobs []*job.Spec, observer Observer) (Summary, error) {
	run, claim, err := begin(ctx, st, site, jobs)
	if err != nil {
		return Summary{}, err
	}
	defer claim.Close()
	s := &sweep{run: run, site: site, observer: observer, summary: Summary{Run: run.ID, Dir: run.Dir}}
	for _, spec := range jobs {
		spec.Dir = filepath.Join(run.Dir, spec.Name)
		s.summary.Points.Planned += len(spec.Points)
	}
	group, going := errgroup.WithContext(ctx)
	group.SetLimit(site.Width())
	for _, spec := range jobs {
		group.Go(func() (err error) {
			if going.Err() == nil {
				err = s.follow(going, spec)
			}
			return err
		})
	}
	err = group.Wait()
	if s.summary.Detached = detached(ctx, site); s.summary.Detached {
		return s.summary, err // the run stays open
	}

	state, points := store.Done, s.summary.Points
	switch s.summary.Interrupted = ctx.Err() != nil && points.Measured+points.Failed < points.Planned; {
	case s.summary.Interrupted:
		state = store.Interrupted
	case err != nil || points.Failed > 0:
		state = store.Failed
	}
	return s.summary, errors.Join(err, run.Finish(ctx, state))
}

type sweep struct {
	run  *store.Run
	site Site

	mu       sync.Mutex
	observer Observer
	summary  Summary
}

// follow runs one job and stores each of its points. Its error is the store's:
// there is no use in measuring what cannot be kept.
func (s *sweep) follow(ctx context.Context, spec *job.Spec) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var storeErr error
	taken := make([]bool, len(spec.Points))
	jobErr := s.site.Run(running, spec, func(e job.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.count(spec, e)
		// Another node's file may not be visible yet; it is then taken at the end.
		if e.Kind == job.Committed && !taken[e.Point] && storeErr == nil {
			if taken[e.Point], storeErr = s.take(ctx, spec, spec.Points[e.Point]); storeErr != nil {
				stop()
			}
		}
	})

	if errors.Is(jobErr, ErrHangUp) {
		return storeErr
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, point := range spec.Points {
		if storeErr == nil && !taken[i] {
			storeErr = s.settle(ctx, spec, point, jobErr)
		}
	}
	return storeErr
}

func (s *sweep) count(spec *job.Spec, e job.Event) {
	switch e.Kind {
	case job.Starting:
		s.summary.ServerStarts++
	case job.Released:
		s.summary.GPUSeconds += e.Seconds * float64(spec.GPUs())
	}
	s.observer.Happened(spec, e)
}

// settle stores a point that its job, now over, did not announce: from its files
// if they are whole, and else as failed, unless the run was interrupted.
func (s *sweep) settle(ctx context.Context, spec *job.Spec, point job.Point, jobErr error) error {
	if found, err := s.take(ctx, spec, point); found || err != nil || ctx.Err() != nil {
		return err
	}
	reason := cmp.Or(jobErr, errors.New("the job ended without a result"))
	if err := result.WritePoint(spec.PointDir(point), spec.Failed(point, reason.Error()), nil); err != nil {
		return err
	}
	_, err := s.take(ctx, spec, point)
	return err
}

// take stores a point from its folder, and reports whether one was committed there.
func (s *sweep) take(ctx context.Context, spec *job.Spec, point job.Point) (bool, error) {
	r, err := result.ReadPoint(spec.PointDir(point))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = s.run.Add(ctx, spec.PointDir(point), r)
	}
	if err != nil {
		return false, err
	}
	switch r.Status {
	case result.OK, result.Profiled:
		s.summary.Points.Measured++
	case result.Failed:
		s.summary.Points.Failed++
	}
	s.observer.Stored(spec, point, r)
	return true, nil
}
