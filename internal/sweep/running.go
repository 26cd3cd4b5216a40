package sweep

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"infersweep/internal/diag"
	"infersweep/internal/job"
	"infersweep/internal/load"
	"infersweep/internal/recipe"
	"infersweep/internal/result"
)

// Running is a server that is already up, and what only its user can say of it.
type Running struct {
	BaseURL              string
	Model                string // empty: the server's only one
	Hardware             string
	GPUs                 int
	Framework, Precision string // may be empty
	ISL, OSL             int
	Conc                 []int
}

// Job asks the server for its model and one completion, and returns the job
// that sweeps it, to be run by Local.
func (r Running) Job(ctx context.Context, options LoadOptions) (*job.Spec, error) {
	client, err := load.NewClient(job.Reach(r.BaseURL))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	model, simulated, err := r.greet(ctx, client, options.Chat)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", client.URL(), err)
	}
	if simulated {
		r.Framework = cmp.Or(r.Framework, recipe.Sim)
	}
	// Nothing tells a server's settings. Points of two runs belong on one curve only if it has not been restarted.
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	started := client.Started(asking)
	process := []string{"process-" + cmp.Or(started, rand.Text())}
	spec := &job.Spec{Name: jobName(1, model), BaseURL: r.BaseURL, Hardware: r.Hardware}
	for _, conc := range slices.Compact(slices.Sorted(slices.Values(r.Conc))) {
		if err := load.CheckOpenFiles(conc); err != nil {
			return nil, err
		}
		labels := result.Labels{
			Model: model, Hardware: r.Hardware, Cluster: client.URL(),
			Framework: cmp.Or(r.Framework, "unknown"), Precision: cmp.Or(r.Precision, "unknown"), SpecDecoding: "none",
			ISL: r.ISL, OSL: r.OSL, Conc: conc, Topology: result.Topology{Prefill: result.Role{GPUs: r.GPUs}},
		}
		sent := options.apply(standardShape, &labels)
		options.addRepeats(spec, job.Point{Labels: labels, Lineup: process, Load: sent}, true)
	}
	spec.Seal(started)
	return spec, nil
}

func (r Running) greet(ctx context.Context, client *load.Client, chat bool) (model string, simulated bool, err error) {
	asking, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	info, err := client.Models(asking)
	var names []string
	for _, m := range info.Models {
		names = append(names, m.ID)
	}
	switch model = r.Model; {
	case model != "": // a server need not list its models, or go by the name that it lists
	case err != nil:
		return "", false, fmt.Errorf("asking for its models: %w", err)
	case len(names) == 1:
		model = names[0]
	default:
		return "", false, fmt.Errorf("it lists %d models %q; choose one with --model", len(names), names)
	}
	if err := client.Probe(ctx, model, chat); err != nil {
		if len(names) > 0 && !slices.Contains(names, model) {
			err = fmt.Errorf("%w; %s", err, diag.Suggest(model, names))
		}
		return "", false, fmt.Errorf("asking for a completion: %w", err)
	}
	return model, info.Simulated != "", nil
}
