package cli

import (
	"fmt"
	"io"

	"infersweep/internal/cluster"
	"infersweep/internal/sweep"
)

func (r *renderer) writeKubernetes(w io.Writer) error {
	var site *sweep.Kubernetes
	if r.place != nil {
		if r.place.Record.Scheduler != cluster.Kubernetes {
			return usagef("the scheduler of %s is %s, not Kubernetes", r.place.ID, r.place.Record.Scheduler)
		}
		site = sweep.NewKubernetes(*r.place)
	}
	for i, d := range r.all {
		text, err := site.Manifests(r.cmd.Context(), fmt.Sprint("infersweep-", i+1), d.Deployment, d.rows)
		if err != nil {
			return failure{err}
		}
		if _, err := fmt.Fprint(w, text); err != nil {
			return err
		}
	}
	return nil
}
