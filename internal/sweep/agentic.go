package sweep

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/job"
	"infersweep/internal/plan"
	"infersweep/internal/replay"
	"infersweep/internal/result"
	"infersweep/internal/trace"
)

// AgenticOptions are the user's choices for the points that replay agent traces.
type AgenticOptions struct {
	Traces   string
	Duration time.Duration
	Fast     bool
	// Unfetched leaves data sets on the hub, for a run that starts nothing.
	Unfetched bool
}

// apply changes the settings, and says how.
func (o AgenticOptions) apply(s *replay.Settings) (changes []string) {
	if o.Traces != "" {
		s.Traces, changes = []string{o.Traces}, append(changes, "traces "+filepath.Base(o.Traces))
		if _, err := os.Stat(o.Traces); err == nil && o.Traces != trace.Builtin {
			s.Traces[0], _ = filepath.Abs(o.Traces) // a job runs in another folder
		}
	}
	if o.Fast {
		s.Fast()
		changes = append(changes, "fast")
	}
	if o.Duration != 0 {
		s.Duration, changes = o.Duration, append(changes, "for "+o.Duration.String())
	}
	return changes
}

// makeAgentic turns a point's load into a replay.
func (p *Planner) makeAgentic(point *job.Point, d *deploy.Deployment, e Experiment) {
	row, l := point.Row, &point.Labels
	a := &job.Agentic{Settings: replay.Defaults(), Offload: offloadOf(row)}
	a.Traces = []string{trace.StandardLoader(row.ModelPrefix, p.Catalog.Stage == catalog.StageClassic)}
	a.Duration, a.Seed = cmp.Or(time.Duration(row.Duration)*time.Second, a.Duration), cmp.Or(p.Load.Seed, a.Seed)
	a.Filter.First = replay.StandardTraces
	ignored, err := a.ApplyEnv(agenticEnv(d), row.Framework)
	changes := p.Load.Agentic.apply(&a.Settings)
	if e.Rehearse {
		a.RequiredMetric = "" // the simulator has only vLLM's names
	}
	if err = cmp.Or(err, a.Validate()); err != nil {
		p.refuse(row, err)
	}

	command := point.Load.Command
	if d.Benchmark.Replays() {
		command = ""
	}
	switch own := command == "" && d.Script == nil; {
	case own && ignored != nil:
		p.report(row, diag.Warning, RuleIgnoredSetting, "the replay has no use for "+strings.Join(ignored, ", "))
	case !own && changes != nil:
		p.report(row, diag.Error, RuleCannotRun, "it runs a load client of its own, which --traces, --duration and --fast do not reach")
	}
	point.Load = job.Load{Chat: true, Tokenizer: point.Load.Tokenizer, Command: command, Agentic: a}
	l.ISL, l.OSL, l.Load = 0, 0, ""
	if backend := a.Offload.Backend; backend != nil {
		l.Load = fmt.Sprintf("KV offload to %s by %s", a.Offload.Tier, backend.Name)
	}
	l.Experiment = strings.TrimPrefix(strings.Join(append([]string{l.Experiment}, changes...), ", "), ", ")
}

// RuleIgnoredSetting names a variable of InferenceX's client that has no effect on a replay.
const RuleIgnoredSetting = "ignored-setting"

func offloadOf(row plan.Row) result.KVOffload {
	offload := result.KVOffload{Tier: row.KVOffloading, DRAM: row.TotalCPUDRAMGB}
	if backend := row.KVOffloadBackend; backend != nil {
		offload.Backend = &result.Backend{Name: backend.Name, Version: backend.Version}
	}
	return offload
}

// agenticEnv is the variables that InferenceX's client would see.
func agenticEnv(d *deploy.Deployment) map[string]string {
	env := map[string]string{}
	for name, value := range d.Benchmark.Env {
		env[name] = strings.ReplaceAll(string(value), "<<", "<")
	}
	return env
}

// checkTraces reads each set of traces once, so that a fault in it costs no GPU
// time, and a job that shares this home finds a data set fetched.
func (p *Planner) checkTraces(ctx context.Context, jobs []*job.Spec) {
	_, elsewhere := p.Site.(*Kubernetes)
	checksums := map[string]string{}
	for _, spec := range jobs {
		for _, point := range spec.Points {
			if !spec.Replays(point) {
				continue
			}
			a := point.Load.Agentic
			_, fetched := trace.FindDataset(a.Traces[0])
			if elsewhere || fetched && p.Load.Agentic.Unfetched {
				continue
			}
			key := fmt.Sprint(a.Traces, a.Filter)
			if _, read := checksums[key]; !read {
				checksums[key] = ""
				if data, err := a.Read(ctx); err != nil {
					p.refuse(point.Row, err)
				} else if !fetched {
					checksums[key] = data.Source.Checksum
				}
			}
			a.Checksum = checksums[key]
		}
	}
}
