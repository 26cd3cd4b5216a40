package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/job"
	"infersweep/internal/launch"
	"infersweep/internal/recipe"
)

// Local is the Site of this machine. Jobs run in this process, one at a time,
// and engines are the programs on PATH.
type Local struct {
	Self     string // the infersweep binary
	Root     string // the catalog's tree
	Hardware string // empty: what the GPUs call themselves
}

// Width implements Site.
func (Local) Width() int { return 1 }

// DeployOptions implements Site.
func (Local) DeployOptions(options deploy.Options) deploy.Options { return options }

// Run implements Site.
func (l Local) Run(ctx context.Context, spec *job.Spec, emit func(job.Event)) error {
	return job.Run(ctx, spec, launch.Local{Self: l.Self}, emit)
}

// Admit implements Site.
func (l Local) Admit(_ context.Context, spec *job.Spec) error {
	d := spec.Deployment
	switch {
	case d.Script != nil:
		return fmt.Errorf("its script %s needs a container", d.Script.Path)
	case d.Nodes > 1:
		return fmt.Errorf("it needs %d nodes, and this is one machine", d.Nodes)
	case d.Model.Source == deploy.FromAlias:
		return fmt.Errorf("its model %q is an alias that only a cluster's record can resolve; write a path or hf:ID in the recipe", d.Model.Ref)
	}
	spec.Hardware = l.Hardware
	spec.Launch = launch.Options{Self: l.Self, Root: l.Root}
	for i := range spec.Points {
		labels := &spec.Points[i].Labels
		labels.Hardware, labels.Cluster = cmp.Or(l.Hardware, "unknown"), "local"
		if d.Engine != recipe.Sim {
			labels.Image = "" // the entry's image is not what runs
		}
	}
	return errors.Join(findWeights(spec.Launch.Weights(d)), findPrograms(d, l.Root))
}

func findWeights(path string) error {
	if _, err := os.Stat(path); path == "" || err == nil {
		return nil
	}
	return fmt.Errorf("there is no model at %s%s", path, nearestFile(path))
}

// findPrograms looks for each program that nothing before it could install.
func findPrograms(d *deploy.Deployment, root string) error {
	bound, err := d.Sample("")
	if err != nil {
		return err
	}
	for _, c := range bound.Commands {
		program := c.Argv[0]
		if _, ownPath := c.Env["PATH"]; ownPath || len(c.Prelude) > 0 || c.Process.Argv[0] != deploy.Literal(program) {
			continue
		}
		if !strings.Contains(program, "/") {
			if _, err := exec.LookPath(program); err != nil {
				return fmt.Errorf("%s is not on PATH; a local run starts the engine that is installed here", program)
			}
			continue
		}
		if !filepath.IsAbs(program) && c.Dir != "" {
			program = filepath.Join(root, program)
		}
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s cannot be run: %w%s", program, errors.Unwrap(err), nearestFile(program))
		}
	}
	return nil
}

// nearestFile is a hint that names the file most like one that is missing.
func nearestFile(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // a folder that is not there suggests nothing
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if near := diag.Nearest(filepath.Base(path), names); near != "" && near != filepath.Base(path) {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}
