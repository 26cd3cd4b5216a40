// Package sweep is the part of a run that stays with the user. It groups
// points into jobs, has a site run them, and takes their files into the store.
package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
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
	// Planned is called first, with the number of points.
	Planned(points int)
	Happened(spec *job.Spec, event job.Event)
	// Stored is called once for each point that ends, measured, failed or reused.
	Stored(r result.Result)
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
		// Skipped points were not tried, because of another's failure.
		Skipped int `json:"skipped"`
		// Added counts those of the planned points that a search chose.
		Added int `json:"added"`
	} `json:"points"`
	ServerStarts int `json:"server_starts"`
	// GPUSeconds counts each GPU from its server's start to its end.
	GPUSeconds  float64 `json:"gpu_seconds"`
	Interrupted bool    `json:"interrupted"`
	// Detached says that the terminal hung up or the cluster is out of reach, and the run's jobs go on.
	Detached bool          `json:"detached,omitempty"`
	Search   *SearchReport `json:"search,omitempty"`
}

// Options steer a run.
type Options struct {
	// Again measures every point, whatever the store holds.
	Again bool
	// Canary holds all else back until the first point has passed, and ends the run if it fails.
	Canary bool
	// FailFast stops the jobs of a failed point's bucket: its lengths, on one node or on several.
	FailFast bool
	// Search is no part of a run that is taken over: its jobs carry their share.
	Search Search `json:"-"`
}

// Run runs jobs that site has admitted, in order, as one run of the store. A
// failed point is no error: it is stored as such, and counted. If ctx ends, the
// jobs are stopped and the points that had finished are kept.
func Run(ctx context.Context, st *store.Store, site Site, jobs []*job.Spec, options Options, observer Observer) (Summary, error) {
	run, a, err := begin(ctx, st, site, jobs, options)
	if err != nil {
		return Summary{}, err
	}
	defer run.Release()
	s := &sweep{run: run, site: site, observer: observer, summary: Summary{Run: run.ID, Dir: run.Dir}}
	s.searcher = newSearcher(options.Search, jobs, a.Jobs)
	if err = s.open(ctx, a); err == nil {
		err = s.runAll(ctx, st, a.Jobs, a.Options)
	}
	if s.summary.Detached = s.summary.Detached || detached(ctx, site); s.summary.Detached {
		return s.summary, err // the run stays open
	}

	state, points := store.Done, s.summary.Points
	s.summary.Interrupted = ctx.Err() != nil && (s.searcher != nil || points.Measured+points.Reused+points.Failed+points.Skipped < points.Planned)
	switch {
	case s.summary.Interrupted || err != nil:
		state = store.Interrupted
	case s.summary.Faults() > 0:
		state = store.Failed
	}
	return s.summary, cmp.Or(err, run.Finish(ctx, state), writeRunStats(ctx, st, run))
}

type sweep struct {
	run  *store.Run
	site Site

	mu        sync.Mutex
	observer  Observer
	summary   Summary
	guard     *guard
	overloads []result.Result
	searcher  *searcher // nil if no point is to be added
}

// open counts the agenda's points, and takes over those that need no measuring.
func (s *sweep) open(ctx context.Context, a agenda) error {
	s.summary.Points.Planned, s.summary.Points.Reused = len(a.Reused), len(a.Reused)
	for _, spec := range a.Jobs {
		spec.Dir = filepath.Join(s.run.Dir, spec.Name)
		s.summary.Points.Planned += len(spec.Points)
	}
	s.observer.Planned(s.summary.Points.Planned)
	for _, earlier := range a.Reused {
		if err := s.reuse(ctx, earlier); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) reuse(ctx context.Context, earlier reused) error {
	if err := s.run.Add(ctx, earlier.Dir, earlier.Result); err != nil {
		return err
	}
	s.observer.Stored(earlier.Result)
	s.searcher.learn(earlier.Result)
	return nil
}

func (s *sweep) runAll(ctx context.Context, st *store.Store, jobs []*job.Spec, options Options) error {
	s.guard = newGuard(ctx, options)
	s.guard.resumed = s.summary.Points.Reused > 0
	defer s.guard.close()
	if s.searcher == nil {
		return s.runJobs(jobs)
	}
	return s.search(ctx, st, jobs, options.Again)
}

// runJobs stops them all at the first error.
func (s *sweep) runJobs(jobs []*job.Spec) error {
	var group errgroup.Group
	group.SetLimit(s.site.Width())
	for _, spec := range jobs {
		group.Go(func() error {
			err := s.follow(spec)
			s.mu.Lock()
			defer s.mu.Unlock()
			if err != nil {
				s.guard.stopAll(err)
			} else if s.summary.Detached && s.guard.options.Canary {
				s.guard.stopAll(ErrHangUp) // nobody will hear of the canary
			}
			return err
		})
		s.guard.awaitCanary()
	}
	return group.Wait()
}

// writeRunStats writes the run's success rates as upstream's run_stats.json.
func writeRunStats(ctx context.Context, st *store.Store, run *store.Run) error {
	rates, err := st.SuccessRates(context.WithoutCancel(ctx), run.ID)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(rates) // plain data always encodes
	return os.WriteFile(filepath.Join(run.Dir, "run_stats.json"), append(data, '\n'), 0o666)
}
