package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/result"
)

// runScript measures the job's next point, which is all that one run of a single-node script does.
func (j *job) runScript(ctx context.Context, logs string) error {
	on, point, began := j.current(), j.Points[j.next], time.Now()
	server, outcome, err := launch.RunScript(ctx, on.Deployment, j.nodes, j.options(), logs)
	if err != nil {
		return err
	}
	defer server.Stop()
	t := &target{}
	if err := t.describe(on, server); err != nil {
		return err
	}
	workspace := filepath.Join(logs, launch.Workspace)
	raw, err := pickResult(slices.DeleteFunc(outcome.Files(), func(file string) bool {
		matched, _ := path.Match(on.Deployment.Script.Result, strings.TrimPrefix(file, workspace+"/")) // the pattern is valid
		return !matched
	}), point.Labels)
	if own := filepath.Join(workspace, "server.log"); err != nil && launch.Tail(own) != "" {
		return fmt.Errorf("%w\nThe server's own log is %s", outcome.Fault(err.Error()), own)
	} else if err != nil {
		return outcome.Fault(err.Error())
	}
	if point.Load.Profile {
		if t.traces = filepath.Join(logs, deploy.TraceFolder); len(launch.Stamp(t.traces)) == 0 {
			return outcome.Fault("left no trace in " + t.traces)
		}
	}
	return j.commitScripted(t, raw, nil, time.Since(began))
}

// commitScripted writes the next point, from a script's result file or as failed.
func (j *job) commitScripted(t *target, raw figures, failure error, took time.Duration) error {
	point := j.Points[j.next]
	point.Labels.Hardware = cmp.Or(t.hardware, point.Labels.Hardware)
	var r result.Result
	if failure == nil {
		r, failure = raw.result(point.Labels)
	}
	if failure != nil {
		r = j.Failed(point, failure)
	}
	r.Took = took.Seconds()
	t.annotate(&r, result.Command{})
	markForeign(&r, raw, "InferenceX's client, run by "+j.current().Deployment.Script.Path)
	markProfiled(&r, t.traces)
	j.trace(&r, point)
	if err := result.WritePoint(j.PointDir(point), r, raw.bench); err != nil {
		return err
	}
	j.emit(Event{Kind: Committed, Point: j.next})
	j.next++
	return nil
}

// Follow waits for the end of a job that a script has submitted to Slurm, and cancels it if ctx ends first.
type Follow func(ctx context.Context, id string) error

// RunSubmitter is Run for a script that submits a job of its own. nodes is the submitting host.
func RunSubmitter(ctx context.Context, spec *Spec, nodes launch.Nodes, emit func(Event), follow Follow) error {
	j := job{Spec: spec, nodes: nodes, emit: emit, follow: follow}
	for j.next < len(spec.Points) {
		if err := cmp.Or(j.serve(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// submit has one run of a script measure all the next points that share its deployment.
func (j *job) submit(ctx context.Context, logs string) error {
	var concs []int
	for _, point := range j.Points[j.next:] {
		if point.OnBaseline != j.Points[j.next].OnBaseline || slices.Contains(concs, point.Labels.Conc) {
			break
		}
		concs = append(concs, point.Labels.Conc)
	}
	// Stopped between its sbatch and the id, it would leave a job that nobody knows of.
	submitting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	server, outcome, err := launch.RunScript(submitting, j.current().Deployment.AtConcurrencies(concs), j.nodes, j.options(), logs)
	if err != nil {
		return err
	}
	defer server.Stop()
	id := submittedID(outcome.Log)
	if id == "" {
		return outcome.Fault("printed no job id")
	}
	t, began := &target{}, time.Now()
	t.noteCommands(server)
	ended := j.follow(ctx, id)
	took := time.Since(began) / time.Duration(len(concs))

	// A shared disk may take some seconds to show another node's files.
	const patience, interval = 10 * time.Second, 250 * time.Millisecond
	deadline := time.Now().Add(patience)
	for _, point := range j.Points[j.next:][:len(concs)] {
		raw, err := pickResult(outcome.Files(), point.Labels)
		for ; err != nil && ctx.Err() == nil && time.Now().Before(deadline); raw, err = pickResult(outcome.Files(), point.Labels) {
			time.Sleep(interval)
		}
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			err = errors.Join(ended, fmt.Errorf("job %s %w; its logs are below %s", id, err, logs))
		}
		if err := j.commitScripted(t, raw, err, took); err != nil {
			return err
		}
	}
	return nil
}

// submittedID is the last line of a log that is a number.
func submittedID(log string) string {
	for _, line := range slices.Backward(strings.Split(launch.Tail(log), "\n")) {
		if _, err := strconv.ParseUint(line, 10, 32); err == nil {
			return line
		}
	}
	return ""
}
