package sweep

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"infersweep/internal/job"
	"infersweep/internal/launch/slurm"
)

// mostSetbacks is how often one job may be submitted in vain, or lose its nodes.
const mostSetbacks = 3

// The files in the folder of one submission.
const (
	submissionFile = "submission.json"
	jobFile        = "job.json"
	jobLog         = "job.log"
)

// submission is one Slurm job. It is written down before sbatch is called and
// after each change, so that another process can pick it up at any moment.
type submission struct {
	Tag     string        `json:"tag"` // empty for the job of a script, in which infersweep does not run
	Request slurm.Request `json:"request"`
	Points  []int         `json:"points"` // indices into the whole job's
	Job     slurm.Job     `json:"job"`    // as it was submitted, and then as it ended
	// Hosts are the nodes of a job that ended badly, and Broken those of them that were then out of service.
	Hosts  []string     `json:"hosts,omitempty"`
	Broken []slurm.Node `json:"broken,omitempty"`

	dir string
}

func submissionDir(spec *job.Spec, number int) string {
	return filepath.Join(spec.Dir, fmt.Sprintf("slurm-%d", number))
}

func wasSubmitted(spec *job.Spec) bool {
	_, err := os.Stat(submissionDir(spec, 1))
	return err == nil
}

func (sub *submission) save() error {
	return job.WritePrivate(filepath.Join(sub.dir, submissionFile), sub)
}

func (sub *submission) batch(self string) slurm.Batch {
	return slurm.Batch{Request: sub.Request, Tag: sub.Tag, Log: filepath.Join(sub.dir, jobLog), Argv: []string{self, "job", filepath.Join(sub.dir, jobFile)}}
}

// Run implements Site. Points that one Slurm job leaves undone go to another, if
// its nodes or its time limit were the cause. Jobs that an earlier process
// submitted are followed from their first event, as if they were new.
func (s *Slurm) Run(ctx context.Context, spec *job.Spec, emit func(job.Event)) error {
	if submits(spec) {
		return s.runScript(ctx, spec, emit)
	}
	request, left := s.Requests[spec.Name], make([]int, len(spec.Points))
	for i := range left {
		left[i] = i
	}
	if !wasSubmitted(spec) {
		if err := s.Stage(ctx, spec, emit); err != nil {
			return err
		}
	}
	var setbacks []error
	for number := 1; ; number++ {
		sub := &submission{Request: request, Points: left, dir: submissionDir(spec, number)}
		if err := sub.ensure(ctx, spec, emit); err != nil {
			return errors.Join(append(setbacks, err)...)
		}
		f := &follower{submission: sub, spec: spec, emit: emit}
		if err := f.follow(ctx); err != nil {
			return err
		}
		v := f.judge()
		left = slices.DeleteFunc(slices.Clone(sub.Points), func(i int) bool { return slices.Contains(f.done, i) })
		if len(left) == 0 || !v.again {
			return v.err
		}
		request = sub.Request
		request.Exclude = slices.Concat(request.Exclude, v.blamed)
		switch stuck := v.outOfTime && len(f.done) == 0; {
		case stuck && request.Limit == request.Longest:
			return fmt.Errorf("%w; %s is the longest that the recipe, the cluster's record or the partition allows", v.err, slurm.FormatDuration(request.Limit))
		case stuck:
			request.Limit = slurm.Shorter(2*request.Limit, request.Longest)
			fallthrough
		case !v.outOfTime:
			setbacks = append(setbacks, v.err)
		}
		if len(setbacks) == mostSetbacks {
			return errors.Join(setbacks...)
		}
		kind := job.Retrying
		if v.outOfTime {
			kind = job.Note
		}
		emit(job.Event{Kind: kind, Text: fmt.Sprintf("%s: %v; submitting the remaining points again", spec.Name, v.err)})
	}
}

// ensure submits the job, unless that has been done.
func (sub *submission) ensure(ctx context.Context, spec *job.Spec, emit func(job.Event)) error {
	switch err := readJSON(filepath.Join(sub.dir, submissionFile), sub); {
	case errors.Is(err, fs.ErrNotExist):
		if err := sub.prepare(ctx, spec); err != nil {
			return err
		}
	case err != nil:
		return err
	case sub.mayExist(ctx):
		emit(job.Event{Kind: job.Note, Text: fmt.Sprintf("%s: attached to Slurm job %s, submitted earlier", spec.Name, cmp.Or(sub.Job.ID, sub.Tag))})
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	id, err := sub.batch(spec.Launch.Self).Submit(ctx)
	if err != nil {
		return err
	}
	sub.Job.ID = id
	emit(job.Event{Kind: job.Waiting, Text: "submitted as Slurm job " + id})
	_ = sub.save() // the tag finds the job as well, and its end is saved with a check
	return nil
}

// mayExist reports whether a submission that was written down reached Slurm. In doubt it did.
func (sub *submission) mayExist(ctx context.Context) bool {
	if log, err := os.Stat(filepath.Join(sub.dir, jobLog)); sub.Job.ID != "" || sub.Job.State.Final() || err == nil && log.Size() > 0 {
		return true
	}
	found, err := slurm.Find(ctx, slurm.ByTag(sub.Tag))
	return err != nil || found.ID != ""
}

// prepare writes the submission's files, if the cluster can hold it now.
func (sub *submission) prepare(ctx context.Context, spec *job.Spec) error {
	// While sinfo does not answer, sbatch has the last word.
	if inventory, err := slurm.ReadInventory(ctx); err == nil {
		if sub.Request, err = inventory.Fit(sub.Request); err != nil {
			return err
		}
	}
	sub.Tag = fmt.Sprintf("infersweep-%.40s-%s", spec.Name, strings.ToLower(rand.Text()[:10]))
	if err := cmp.Or(ctx.Err(), os.MkdirAll(sub.dir, 0o777)); err != nil {
		return err
	}
	// The log is made here, so that no cached "no such file" hides what a node writes.
	return cmp.Or(
		os.WriteFile(filepath.Join(sub.dir, jobLog), nil, 0o666),
		job.WritePrivate(filepath.Join(sub.dir, jobFile), job.NewFile("slurm", sub.part(spec))),
		sub.save(),
	)
}

// part is spec with only the submission's points.
func (sub *submission) part(spec *job.Spec) *job.Spec {
	var points []job.Point
	for _, i := range sub.Points {
		points = append(points, spec.Points[i])
	}
	return spec.With(points)
}
