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
)

// Local is the Site of this machine. Jobs run in this process, one at a time.
// Without a container runtime, engines are the programs on PATH. The zero value
// runs jobs that start nothing.
type Local struct{ Place }

// Width implements Site.
func (Local) Width() int { return 1 }

// Run implements Site.
func (l Local) Run(ctx context.Context, spec *job.Spec, emit func(job.Event)) error {
	return retrying(ctx, spec, emit, func(rest *job.Spec, emit func(job.Event)) error {
		return job.Run(ctx, rest, launch.Local{Self: l.Self}, emit)
	})
}

// Admit implements Site.
func (l Local) Admit(ctx context.Context, spec *job.Spec) error {
	d := spec.Deployment
	if d.Nodes > 1 {
		return fmt.Errorf("it needs %d nodes, and this is one machine", d.Nodes)
	}
	if err := l.Place.Admit(ctx, spec); err != nil {
		return err
	}
	return errors.Join(findWeights(spec.Launch.Weights(d)), findPrograms(d, spec.Launch))
}

func findWeights(path string) error {
	if _, err := os.Stat(path); path == "" || err == nil {
		return nil
	}
	return fmt.Errorf("there is no model at %s%s", path, nearestFile(path))
}

// findPrograms looks for each program that nothing before it could install.
func findPrograms(d *deploy.Deployment, options launch.Options) error {
	bound, err := d.Sample("")
	if err != nil {
		return err
	}
	for _, c := range bound.Commands {
		program := c.Argv[0]
		if runtime := options.Container.Runtime; runtime.Wraps() && !launch.OnHost(c.Role) {
			if _, err := exec.LookPath(string(runtime)); err != nil {
				return fmt.Errorf("the container runtime %s is not on PATH", runtime)
			}
			continue
		}
		if options.Programs[program] != "" || options.Env["PATH"] != "" {
			continue
		}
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
			program = filepath.Join(options.Root, program)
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

// machine describes what a local job runs on beyond its cluster's name: the
// computer, and the size and date of the programs and weights on it.
func machine(site Site, spec *job.Spec) string {
	if _, local := site.(Local); !local {
		return ""
	}
	host, _ := os.Hostname() // without one, the files still tell much
	files := []string{spec.Launch.Weights(spec.Deployment)}
	if bound, err := spec.Deployment.Sample(""); err == nil && !spec.Launch.Container.Runtime.Wraps() {
		for _, c := range bound.Commands {
			program, _ := exec.LookPath(c.Argv[0])
			files = append(files, cmp.Or(program, filepath.Join(spec.Launch.Root, c.Argv[0])))
			for _, word := range c.Argv[1:] { // such as the script that an interpreter is given
				if !filepath.IsAbs(word) {
					word = filepath.Join(spec.Launch.Root, word)
				}
				files = append(files, word)
			}
		}
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			host += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
		}
	}
	return host
}
