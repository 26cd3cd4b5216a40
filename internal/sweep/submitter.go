package sweep

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"

	"infersweep/internal/job"
	"infersweep/internal/launch"
)

// submitterOptions is for a script that runs on this host and starts its own
// containers on the nodes. It learns of the cluster through variables.
func (p Place) submitterOptions(spec *job.Spec) (launch.Options, error) {
	d, slurm := spec.Deployment, p.Record.Slurm
	if slurm == nil {
		return launch.Options{}, fmt.Errorf("its script %s submits a job to Slurm, which the cluster %s does not have", d.Script.Path, p.ID)
	}
	_, model := p.Staged(d)
	if model == "" {
		return launch.Options{}, fmt.Errorf("its script %s needs the model %s under models.entries of the cluster %s", d.Script.Path, path.Base(d.Model.ID), p.ID)
	}
	env := map[string]string{
		"SLURM_PARTITION": cmp.Or(d.Slurm.Partition, slurm.Partition), "SLURM_ACCOUNT": cmp.Or(slurm.Account, os.Getenv("USER")),
		"SLURM_EXCLUDE_NODES": strings.Join(slurm.Exclude, ","), "GPUS_PER_NODE": strconv.Itoa(p.Record.GPUsPerNode),
		"MODEL_PATH": path.Dir(model), "MODEL_DIR": path.Dir(model), "MODEL_NAME": path.Base(model), "IBDEVICES": strings.Join(p.Fabric.Devices, ","),
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	maps.Copy(env, p.Env)
	return launch.Options{Self: p.Self, Root: p.Root, Env: env}, nil
}

// RunSubmitter is a Site's Run for a script that submits a job of its own. The
// script runs on this host, with env in place of this process's environment.
func (p Place) RunSubmitter(ctx context.Context, spec *job.Spec, emit func(job.Event), env []string, follow job.Follow) error {
	own := *spec
	own.Launch.Self = p.Self // the nodes' binary may be for another processor
	return job.RunSubmitter(ctx, &own, submitHost{launch.Local{Self: p.Self}, env}, emit, follow)
}

type submitHost struct {
	launch.Local
	env []string
}

func (h submitHost) Start(task launch.Task, log io.Writer) (launch.Process, error) {
	cmd := exec.Command(h.Self, "step")
	cmd.Env = h.env
	return launch.StartStep(cmd, task.Spec, log)
}
