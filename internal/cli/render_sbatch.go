package cli

import (
	"fmt"
	"io"

	"infersweep/internal/cluster"
	"infersweep/internal/deploy"
	"infersweep/internal/sweep"
)

// openPlace finds the cluster that --cluster names, if any, and returns the catalog that holds its record.
func (r *renderer) openPlace(flags *placeFlags) (*openedCatalog, error) {
	if !r.cmd.Flags().Changed("cluster") {
		return nil, onlyWith(r.cmd, "with --cluster", "container")
	}
	cat, err := openCatalog(r.cmd)
	if err != nil {
		return nil, err
	}
	defer cat.Close()
	place, err := flags.open(r.cmd, cat)
	r.place = &place
	return cat, err
}

// onPlace lays deployments out for the cluster's nodes, as run does.
func (r *renderer) onPlace(options deploy.Options) deploy.Options {
	if r.place == nil {
		return options
	}
	return r.place.DeployOptions(options)
}

func (r *renderer) writeSbatch(w io.Writer, cat *openedCatalog) error {
	var site *sweep.Slurm
	if r.place != nil {
		if r.place.Record.Scheduler != cluster.Slurm {
			return usagef("the scheduler of %s is %s, not Slurm", r.place.ID, r.place.Record.Scheduler)
		}
		site = sweep.NewSlurm(*r.place, &cat.Runners)
	}
	for i, d := range r.all {
		text, err := site.Listing(r.cmd.Context(), d.Deployment, d.rows)
		if err != nil {
			return failure{err}
		}
		if i > 0 {
			text = "\n\n" + text
		}
		if _, err := fmt.Fprint(w, text); err != nil {
			return err
		}
	}
	return nil
}
