package sweep

import (
	"context"
	"testing"

	"infersweep/internal/job"
	"infersweep/internal/result"
	"infersweep/internal/store"
)

// unreachable is a Site that loses sight of each job.
type unreachable struct {
	Local
	started *int
}

func (u unreachable) Run(context.Context, *job.Spec, func(job.Event)) error {
	*u.started++
	return ErrHangUp
}

type deaf struct{}

func (deaf) Planned(int)                   {}
func (deaf) Happened(*job.Spec, job.Event) {}
func (deaf) Stored(result.Result)          {}

func TestLosingSightOfTheCanaryDetachesTheRun(t *testing.T) {
	st, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	points, site := []job.Point{{Name: "point"}}, unreachable{started: new(0)}
	jobs := []*job.Spec{{Name: "canary", Points: points}, {Name: "other", Points: points}}
	summary, err := Run(t.Context(), st, site, jobs, Options{Canary: true}, deaf{})
	if err != nil || !summary.Detached || *site.started != 1 {
		t.Errorf("%d jobs started: %+v, %v", *site.started, summary, err)
	}
}
