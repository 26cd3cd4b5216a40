package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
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

// Follow waits for the end of a job that a script has submitted to Slurm, and cancels it if ctx ends first.
type Follow func(ctx context.Context, id string) error

// RunSubmitter is Run for a script that submits a job of its own. nodes is the submitting host.
func RunSubmitter(ctx context.Context, spec *Spec, nodes launch.Nodes, emit func(Event), follow Follow) error {
	j := job{Spec: spec, nodes: nodes, emit: emit, follow: follow}
	return j.serve(ctx)
}

// runScript measures the job's next point, which is all that one run of a script does.
func (j *job) runScript(ctx context.Context, logs string) error {
	running, on, began := ctx, j.current(), time.Now()
	if j.follow != nil {
		// Stopped between its sbatch and the id, it would leave a job that nobody knows of.
		var cancel context.CancelFunc
		running, cancel = context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
		defer cancel()
	}
	server, outcome, err := launch.RunScript(running, on.Deployment, j.nodes, j.options(), logs)
	if err != nil {
		return err
	}
	defer server.Stop()
	point, t := j.Points[j.next], &target{hardware: j.Hardware}
	var raw *result.Bench
	if j.follow != nil {
		t.noteCommands(server)
		raw, err = j.awaitSubmitted(ctx, outcome, point)
	} else if err = t.describe(on, server); err == nil {
		raw, err = j.scriptResult(outcome, logs, point)
	}
	if err != nil {
		return err
	}
	point.Labels.Hardware = cmp.Or(t.hardware, point.Labels.Hardware)
	r, err := result.New(point.Labels, raw)
	if err != nil {
		return err
	}
	t.annotate(&r, result.Command{})
	markForeign(&r, raw, "InferenceX's client, run by "+on.Deployment.Script.Path)
	r.Took = time.Since(began).Seconds()
	if traces := filepath.Join(logs, deploy.TraceFolder); point.Load.Profile {
		if len(launch.Stamp(traces)) == 0 {
			return outcome.Fault("left no trace in " + traces)
		}
		markProfiled(&r, traces)
	}
	j.trace(&r, point)
	if err := result.WritePoint(j.PointDir(point), r, raw); err != nil {
		return err
	}
	j.emit(Event{Kind: Committed, Point: j.next})
	j.next++
	return nil
}

func (j *job) scriptResult(outcome launch.Outcome, logs string, point Point) (*result.Bench, error) {
	pattern, workspace := j.current().Deployment.Script.Result, filepath.Join(logs, launch.Workspace)
	files := slices.DeleteFunc(outcome.Files(), func(file string) bool {
		matched, _ := path.Match(pattern, strings.TrimPrefix(file, workspace+"/")) // the pattern is valid
		return !matched
	})
	raw, err := pickResult(files, point.Labels.Conc)
	if err == nil {
		return raw, nil
	}
	fault := outcome.Fault(err.Error())
	if tail := launch.Tail(filepath.Join(workspace, "server.log")); tail != "" {
		return nil, fmt.Errorf("%w\nThe server's own log is %s", fault, filepath.Join(workspace, "server.log"))
	}
	return nil, fault
}

func (j *job) awaitSubmitted(ctx context.Context, outcome launch.Outcome, point Point) (*result.Bench, error) {
	lines := strings.Split(launch.Tail(outcome.Log), "\n")
	slices.Reverse(lines)
	last := slices.IndexFunc(lines, func(line string) bool {
		_, err := strconv.ParseUint(line, 10, 32)
		return err == nil
	})
	if last < 0 {
		return nil, outcome.Fault("printed no job id")
	}
	ended := j.follow(ctx, lines[last])
	// A shared disk may take some seconds to show another node's file.
	const patience, interval = 10 * time.Second, 250 * time.Millisecond
	for deadline := time.Now().Add(patience); ; time.Sleep(interval) {
		raw, err := pickResult(outcome.Files(), point.Labels.Conc)
		switch {
		case err == nil:
			return raw, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case time.Now().After(deadline):
			return nil, errors.Join(ended, fmt.Errorf("job %s %w; its logs are below %s", lines[last], err, filepath.Dir(outcome.Log)))
		}
	}
}

// runCommand measures a point with the recipe's own benchmark command.
func (t *target) runCommand(ctx context.Context, p Point) (*result.Bench, result.Command, error) {
	client, l := result.Command{Name: "client", Line: "bash -lc " + deploy.Quote(p.Load.Command)}, p.Labels
	outcome, err := t.launched.RunClient(ctx, "client-"+p.Name, deploy.Benchmark{Command: p.Load.Command, Env: p.CommandEnv}, map[string]string{
		"MODEL": l.Model, "SERVED_MODEL_NAME": t.model, "ISL": strconv.Itoa(l.ISL), "OSL": strconv.Itoa(l.OSL),
		"CONC": strconv.Itoa(l.Conc), "CONC_LIST": strconv.Itoa(l.Conc), "RANDOM_RANGE_RATIO": fmt.Sprint(p.Load.RangeRatio), "RESULT_FILENAME": p.Name,
	})
	if err != nil {
		return nil, client, err
	}
	raw, err := pickResult(outcome.Files(), l.Conc)
	if err != nil {
		return nil, client, outcome.Fault(err.Error())
	}
	return raw, client, nil
}

// pickResult reads the first of files that is a load client's result at a concurrency.
func pickResult(files []string, conc int) (*result.Bench, error) {
	var others []string
	for _, file := range files {
		if filepath.Ext(file) != ".json" {
			continue
		}
		var raw result.Bench
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &raw)
		}
		switch {
		case err != nil:
			others = append(others, fmt.Sprintf("%s: %v", filepath.Base(file), err))
		case raw.NumPrompts == 0:
			others = append(others, filepath.Base(file)+" counts no prompts")
		case raw.MaxConcurrency == nil || *raw.MaxConcurrency != conc:
			others = append(others, filepath.Base(file)+" is of another concurrency")
		default:
			return &raw, nil
		}
	}
	if others == nil {
		return nil, errors.New("left no result file")
	}
	return nil, fmt.Errorf("left no result at concurrency %d (%s)", conc, strings.Join(others[:min(len(others), 3)], "; "))
}

// markForeign names the client of a result, unless that was infersweep's own after all.
func markForeign(r *result.Result, raw *result.Bench, client string) {
	if raw == nil || raw.Extra != nil {
		return
	}
	r.Client = client
	r.Marks.Add(result.MarkImported, "measured by "+client)
	if r.End.IsZero() {
		r.End = time.Now().UTC()
	}
}
