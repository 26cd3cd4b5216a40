package slurm

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"infersweep/internal/deploy"
)

// Request is what a job asks of Slurm.
type Request struct {
	Partitions []string `json:"partitions"` // Slurm takes the one that can start first
	Nodes      int      `json:"nodes"`
	GPUs       int      `json:"gpus"` // on each node
	Exclude    []string `json:"exclude,omitempty"`
	// Limit is the time to ask for, and Longest the most that may be; 0 if anything may.
	Limit   time.Duration `json:"limit_ns"`
	Longest time.Duration `json:"longest_ns,omitempty"`
	// Options are sbatch's others. Of two with one name, the later counts.
	Options []string `json:"options,omitempty"`
}

// Batch is one submission of a Request.
type Batch struct {
	Request
	Tag  string   // unique; the job's name, by which it is found again
	Log  string   // takes the job's output
	Argv []string // runs on the first node
}

// Options turns a recipe's map into a command's options. An empty value is a bare flag.
func Options(named map[string]string) []string {
	var options []string
	for _, name := range slices.Sorted(maps.Keys(named)) {
		option := "--" + strings.TrimLeft(name, "-")
		if named[name] != "" {
			option += "=" + named[name]
		}
		options = append(options, option)
	}
	return options
}

// Args are sbatch's. They go on its command line, where no variable overrides them.
func (b Batch) Args() []string {
	args := slices.Concat([]string{"--comment=" + b.Tag}, b.Options, []string{
		"--job-name=" + b.Tag,
		fmt.Sprintf("--nodes=%d", b.Nodes),
		"--time=" + FormatDuration(b.Limit),
		"--no-requeue",
		"--export=ALL",
		"--chdir=" + filepath.Dir(b.Log),
		"--open-mode=append",
		"--output=" + strings.ReplaceAll(b.Log, "%", "%%"),
	})
	if len(b.Partitions) > 0 {
		args = append(args, "--partition="+strings.Join(b.Partitions, ","))
	}
	if len(b.Exclude) > 0 {
		args = append(args, "--exclude="+strings.Join(b.Exclude, ","))
	}
	return args
}

// Script is what sbatch reads. The program takes the shell's place, and so gets its signals.
func (b Batch) Script() string {
	words := []string{"exec"}
	for _, word := range b.Argv {
		words = append(words, deploy.Quote(word))
	}
	return "#!/bin/sh\n" + strings.Join(words, " ") + "\n"
}

// Test asks Slurm whether it would take the request, and submits nothing.
func (r Request) Test(ctx context.Context) error {
	b := Batch{Request: r, Tag: "infersweep-test", Log: "/dev/null", Argv: []string{"true"}}
	_, err := command(ctx, b.Script(), "sbatch", append(b.Args(), "--test-only")...)
	return err
}

// Submit queues the job and returns its id. It is not cut short by ctx, since
// the id of a job that was queued must not be lost.
func (b Batch) Submit(ctx context.Context) (string, error) {
	ctx = context.WithoutCancel(ctx)
	out, err := command(ctx, b.Script(), "sbatch", append(b.Args(), "--parsable")...)
	if words := strings.Fields(out); len(words) > 0 { // a site's wrapper may talk first
		id, _, _ := strings.Cut(words[len(words)-1], ";")
		if strings.Trim(id, "0123456789") == "" {
			return id, nil
		}
	}
	// A busy controller can queue a job and answer too late.
	if job, _ := Find(ctx, ByTag(b.Tag)); job.ID != "" {
		return job.ID, nil
	}
	if err == nil {
		err = fmt.Errorf("sbatch gave no job id, but %q", out)
	}
	return "", err
}
