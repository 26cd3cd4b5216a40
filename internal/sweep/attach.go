package sweep

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"infersweep/internal/diag"
	"infersweep/internal/job"
	"infersweep/internal/store"
)

// ErrHangUp is the cause with which a sweep's context should end when the
// user's terminal has gone. Jobs on a cluster then go on; any others stop.
var ErrHangUp = errors.New("the terminal hung up")

const (
	agendaFile   = "sweep.json"
	agendaFormat = 1
)

// agenda is what a process needs to take a run over, whatever has become of the catalog.
type agenda struct {
	Format  int         `json:"format"`
	Work    string      `json:"work"` // equal for runs that measure the same points
	Site    *Slurm      `json:"site"`
	Pods    *Kubernetes `json:"kubernetes,omitempty"` // in place of Site
	Jobs    []*job.Spec `json:"jobs"`
	Reused  []reused    `json:"reused"`
	Options Options     `json:"options"`
}

// Attach returns the site and jobs with which Run takes over the unfinished run
// of that id; without an id, the newest.
func Attach(ctx context.Context, st *store.Store, id string) (Site, []*job.Spec, error) {
	var others []string
	run, a, err := findRun(ctx, st, func(run *store.Run, _ agenda) bool {
		others = append(others, run.ID)
		return id == "" || id == run.ID
	})
	switch {
	case err != nil:
		return nil, nil, err
	case others == nil:
		return nil, nil, fmt.Errorf("store %s holds no unfinished run on a cluster", st.Dir())
	case run == nil:
		return nil, nil, fmt.Errorf("%q is no unfinished run on a cluster; %s", id, diag.Suggest(id, others))
	}
	if a.Pods != nil {
		a.Pods.attach = run.ID
		return a.Pods, a.Jobs, nil
	}
	a.Site.attach = run.ID
	return a.Site, a.Jobs, nil
}

func findRun(ctx context.Context, st *store.Store, wanted func(*store.Run, agenda) bool) (*store.Run, agenda, error) {
	runs, err := st.Unfinished(ctx)
	for _, run := range runs {
		var a agenda
		switch err := readJSON(filepath.Join(run.Dir, agendaFile), &a); {
		case errors.Is(err, fs.ErrNotExist): // its jobs ended with its process
		case err != nil:
			return nil, a, err
		case a.Format == agendaFormat && wanted(run, a):
			return run, a, nil
		}
	}
	return nil, agenda{}, err
}

// begin opens the run for a sweep, claims it, and returns what it has to do. On
// a cluster that is an unfinished run of the same work if there is one, since its
// jobs may be running or done.
func begin(ctx context.Context, st *store.Store, site Site, jobs []*job.Spec, options Options) (*store.Run, agenda, error) {
	a := agenda{Format: agendaFormat, Work: workOf(jobs), Options: options}
	a.Site, _ = site.(*Slurm)
	a.Pods, _ = site.(*Kubernetes)
	attach, lasting := outlasts(site)
	if lasting {
		run, earlier, err := findRun(ctx, st, func(run *store.Run, other agenda) bool {
			return run.ID == attach || attach == "" && other.Work == a.Work
		})
		if run != nil {
			return run, earlier, run.Claim(ctx)
		}
		if err == nil && a.Site != nil {
			err = a.Site.install(st.Dir(), jobs)
		}
		if err != nil {
			return nil, a, err
		}
	}
	err := recoverRuns(ctx, st)
	if err == nil {
		a.Jobs, a.Reused, err = split(ctx, st, jobs, options.Again)
	}
	if err != nil {
		return nil, a, err
	}
	if options.Canary && len(a.Reused) > 0 {
		lightestFirst(a.Jobs)
	}
	run, err := st.Begin(ctx)
	if err == nil && lasting {
		if err = job.WritePrivate(filepath.Join(run.Dir, agendaFile), a); err != nil {
			run.Release()
		}
	}
	return run, a, err
}

// outlasts reports whether a site's jobs go on without this process, and names the run that it is to take over, if any.
func outlasts(site Site) (attach string, lasting bool) {
	switch site := site.(type) {
	case *Slurm:
		return site.attach, true
	case *Kubernetes:
		return site.attach, true
	}
	return "", false
}

// detached reports whether the sweep has let go of jobs that go on without it.
func detached(ctx context.Context, site Site) bool {
	_, lasting := outlasts(site)
	return lasting && errors.Is(context.Cause(ctx), ErrHangUp)
}

func workOf(jobs []*job.Spec) string {
	hash := sha256.New()
	for _, spec := range jobs {
		if spec.Deployment != nil {
			_ = json.NewEncoder(hash).Encode([]any{spec.Name, spec.Deployment.Identity(), spec.Launch.Model, spec.Points}) // plain data always encodes
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
