package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/job"
	"infersweep/internal/load"
	"infersweep/internal/plan"
	"infersweep/internal/result"
)

// The rules of this package's findings.
const (
	RuleCannotRun = "cannot-run"
	RuleSkipped   = "skipped"
)

// Planner turns rows of a catalog into jobs for one site.
type Planner struct {
	Catalog *catalog.Catalog
	Tree    fs.FS // the catalog's
	Site    Site
	Deploy  deploy.Options
	Load    LoadOptions
	// FreshServer gives each point a server of its own and the same seed, as InferenceX does.
	FreshServer bool
	Experiment  Experiment
	// Canary puts the point first that is likeliest to fail cheaply.
	Canary bool

	findings diag.List
	lineups  map[string][]string
}

// Jobs returns one job for each distinct deployment among the rows, highest
// priority first, each admitted by the site. It reports every fault that can be
// known before anything starts; the jobs are usable unless one is an error.
func (p *Planner) Jobs(ctx context.Context, rows []plan.Row) ([]*job.Spec, diag.List) {
	policy, findings := plan.ReadPolicy(p.Tree)
	if findings.Err() != nil {
		return nil, findings
	}
	p.findings, p.lineups = findings, map[string][]string{}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b plan.Row) int {
		return cmp.Compare(policy.Score(b, plan.Occasion{}), policy.Score(a, plan.Occasion{}))
	})

	rows = slices.DeleteFunc(rows, p.skip)
	if i := plan.Canary(rows, p.Catalog.Stage); p.Canary && i > 0 {
		rows = slices.Concat(rows[i:i+1], rows[:i], rows[i+1:])
	}
	p.checkTokenizer(ctx)
	jobs := p.group(rows)
	p.checkTraces(ctx, jobs)
	for _, spec := range jobs {
		p.admit(ctx, spec)
	}
	return jobs, p.findings
}

// group gives each point to the job of its deployment, lightest load first, so
// that a server that is overloaded has measured all that it can.
func (p *Planner) group(rows []plan.Row) (jobs []*job.Spec) {
	byServer := map[string]*job.Spec{}
	points := map[*job.Spec][]job.Point{}
	planned := map[result.Labels]bool{}
	for _, row := range rows {
		for _, conc := range row.Conc {
			spec, own, err := p.alone(row, conc)
			if err != nil {
				p.refuse(row, err)
				continue
			}
			if planned[own[0].Labels] {
				continue
			}
			planned[own[0].Labels] = true
			server := spec.Deployment.Identity()
			if spec.Baseline != nil {
				server += spec.Baseline.Deployment.Identity()
			}
			if own[0].Labels.Agentic() {
				server += fmt.Sprint(own[0].Labels) // no other point may warm its cache
			}
			if byServer[server] == nil || p.FreshServer {
				spec.Name = jobName(len(jobs)+1, cmp.Or(row.Key, row.ExpName))
				byServer[server], jobs = spec, append(jobs, spec)
			}
			points[byServer[server]] = append(points[byServer[server]], own...)
		}
	}
	for _, spec := range jobs {
		slices.SortStableFunc(points[spec], func(a, b job.Point) int {
			x, y := a.Labels, b.Labels // a baseline has the shorter label, and goes first
			return cmp.Or(len(x.Experiment)-len(y.Experiment), x.ISL-y.ISL, x.OSL-y.OSL, x.Conc-y.Conc)
		})
		for _, point := range points[spec] {
			p.Load.addRepeats(spec, point, !p.FreshServer)
		}
	}
	return jobs
}

// alone returns the job that one point would have to itself, and the point with that of its baseline, if any.
func (p *Planner) alone(row plan.Row, conc int) (*job.Spec, []job.Point, error) {
	d, err := p.deployment(row, conc, p.Experiment)
	if err = cmp.Or(err, load.CheckOpenFiles(conc)); err != nil {
		return nil, nil, err
	}
	spec, points := &job.Spec{Deployment: d, Row: p.Experiment.row(row)}, []job.Point{p.point(row, conc, d, p.Experiment)}
	if !p.Experiment.Baseline {
		return spec, points, nil
	}
	unchanged := Experiment{Rehearse: p.Experiment.Rehearse}
	if d, err = p.deployment(row, conc, unchanged); err != nil {
		return nil, nil, err
	}
	spec.Baseline = &job.Spec{Deployment: d, Row: row}
	baseline := p.point(row, conc, d, unchanged)
	baseline.OnBaseline = true
	return spec, append(points, baseline), nil
}

func (p *Planner) admit(ctx context.Context, spec *job.Spec) {
	spec.FreshServer = p.FreshServer
	for _, part := range []*job.Spec{spec.Baseline, spec} {
		if part == nil {
			continue
		}
		// A site sizes a job by its points, and a baseline has none of its own.
		own := part.Points
		part.Name, part.Points = spec.Name, spec.Points
		if err := p.Site.Admit(ctx, part); err != nil {
			p.refuse(part.Row, err)
		}
		if part == spec && p.Experiment.Image != "" && spec.Points[0].Labels.Image == "" {
			p.refuse(part.Row, errors.New("--image would change nothing, as the engine here runs in no container; add --container or --cluster"))
		}
		part.Points = own
		part.Seal(machine(p.Site, part))
		for _, note := range part.Deployment.Notes {
			p.report(part.Row, diag.Note, "deployment", note)
		}
	}
}

// skip notes and reports the rows that measure accuracy.
func (p *Planner) skip(row plan.Row) bool {
	if row.EvalOnly || row.RunEval {
		p.report(row, diag.Warning, RuleSkipped, "evals are not run")
	}
	return row.EvalOnly
}

func (p *Planner) point(row plan.Row, conc int, d *deploy.Deployment, e Experiment) job.Point {
	labels := result.Labels{
		Config: row.Key, Variant: d.Recipe, Model: row.Model, ModelPrefix: row.ModelPrefix,
		Framework: row.Framework, Precision: row.Precision, SpecDecoding: row.SpecDecoding,
		Image: d.Image, Fingerprint: row.Fingerprint, KVTransfer: row.KVP2PTransfer,
		ISL: row.ISL, OSL: row.OSL, Conc: conc, Topology: topology(row, d), Experiment: e.String(),
	}
	if row.Router != nil {
		labels.Router = result.Router{Name: row.Router.Name, Version: row.Router.Version}
	}
	b := d.Benchmark
	sent := p.Load.apply(loadShape{b.PromptsMult, b.WarmupMult, b.RangeRatio}, &labels)
	sent.Rate, sent.ChatTemplate = b.Rate, b.ChatTemplate
	custom := strings.Contains(strings.ToLower(b.Tokenizer), "deepseekv4")
	sent.DeepSeekV4 = custom || b.TokenizerMode == "deepseek_v4"
	sent.NoThinking = custom // sa-bench's tokenizers do not think unless told to
	if b.Type == "custom" {
		sent.Command = b.Command
	}
	point := job.Point{Labels: labels, Lineup: p.lineup(row, e), Load: sent, CommandEnv: b.Env, Row: row}
	if row.Agentic() || b.Replays() {
		p.makeAgentic(&point, d, e)
	}
	return point
}

// topology counts what the deployment starts, whatever the row claims.
func topology(row plan.Row, d *deploy.Deployment) result.Topology {
	role := func(name deploy.Role) result.Role {
		w := d.WorkersOf(name)
		return result.Role{TP: w.TP, PP: w.PP, EP: w.EP, DCP: w.DCP, PCP: w.PCP, DPAttention: w.DPAttention, Workers: w.Count, GPUs: w.GPUs()}
	}
	t := result.Topology{Prefill: role(deploy.Prefill), Decode: role(deploy.Decode)}
	if t.Disagg = t.Decode.GPUs > 0; !t.Disagg {
		t.Prefill = role(deploy.Aggregated)
	}
	t.Multinode = row.Multinode() || t.Disagg || t.Prefill.Workers > 1
	return t
}

// lineup lists the deployments that the row's config has at its lengths,
// whichever of them this run measures.
func (p *Planner) lineup(row plan.Row, e Experiment) []string {
	key := row.Key + " " + row.Bucket() + " " + e.String()
	if lineup, known := p.lineups[key]; known || row.Key == "" {
		return lineup
	}
	var lineup []string
	siblings, _ := plan.TestConfig(p.Catalog, []string{row.Key}, plan.Filter{}) // its findings came with the row
	for _, sibling := range siblings {
		if sibling.Bucket() != row.Bucket() {
			continue
		}
		for _, conc := range sibling.Conc {
			if d, err := p.deployment(sibling, conc, e); err == nil {
				lineup = append(lineup, d.Identity())
			}
		}
	}
	slices.Sort(lineup)
	p.lineups[key] = slices.Compact(lineup)
	return p.lineups[key]
}

// refuse reports an error at its own place if it has one, and else at the row's.
func (p *Planner) refuse(row plan.Row, err error) {
	findings, placed := errors.AsType[diag.List](err)
	if !placed {
		p.report(row, diag.Error, RuleCannotRun, err.Error())
	}
	for _, finding := range findings {
		p.add(finding)
	}
}

func (p *Planner) report(row plan.Row, severity diag.Severity, rule, message string) {
	p.add(diag.Finding{Pos: row.Pos, Rule: rule, Severity: severity, Message: cmp.Or(row.Key, row.ExpName) + ": " + message})
}

// add keeps each message once for each file, at the first place that gave it.
func (p *Planner) add(finding diag.Finding) {
	if !slices.ContainsFunc(p.findings, func(f diag.Finding) bool { return f.File == finding.File && f.Message == finding.Message }) {
		p.findings = append(p.findings, finding)
	}
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._]+`)

func jobName(number int, title string) string {
	return strings.TrimRight(fmt.Sprintf("%03d-%.80s", number, notInNames.ReplaceAllString(title, "-")), "-.")
}
