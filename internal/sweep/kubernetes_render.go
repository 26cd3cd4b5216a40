package sweep

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/cluster"
	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/plan"
)

// Manifests shows the objects that would be created for a deployment that serves
// rows, under the given name. It asks no cluster. A nil site stands for any
// cluster with NVIDIA's GPUs.
func (k *Kubernetes) Manifests(ctx context.Context, name string, d *deploy.Deployment, rows []plan.Row) (string, error) {
	spec := previewSpec(d, rows)
	var err error
	if k != nil {
		err = k.Place.Admit(ctx, spec)
	} else {
		k, spec.Launch, err = anyKubernetes(spec.Row, *d)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmp.Or(spec.Row.Key, d.Name), err)
	}
	j := k.plan(spec).job(spec, name, "/job")
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	header := "# " + oneLine(d.Name) + "\n# The leader is handed the commands, which --format text shows, once every pod runs.\n"
	if refusal := j.Check(); refusal != nil {
		header += "# run would refuse this: " + oneLine(refusal.Error()) + "\n"
	}
	return header + j.Render(), nil
}

func anyKubernetes(row plan.Row, d deploy.Deployment) (*Kubernetes, launch.Options, error) {
	c, err := cluster.Resolve("any", &catalog.Cluster{Scheduler: cluster.Kubernetes, Kubernetes: &catalog.Kubernetes{Image: "infersweep"}})
	if err != nil {
		return nil, launch.Options{}, err
	}
	var own launch.Options
	if d.Model.Source == deploy.FromAlias {
		own.Model = path.Join("/models", d.Model.Ref)
	}
	own.Configs, d.Image = d.Configs.Dir, cmp.Or(d.Image, "none")
	options, err := c.Options(own, row, &d)
	return NewKubernetes(Place{Cluster: c}), options, err
}
