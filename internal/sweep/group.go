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

	var jobs []*job.Spec
	byServer := map[string]*job.Spec{}
	planned := map[result.Labels]bool{}
	for _, row := range slices.DeleteFunc(rows, p.skip) {
		for _, conc := range row.Conc {
			d, err := p.deployment(row, conc)
			if err = cmp.Or(err, load.CheckOpenFiles(conc)); err != nil {
				p.refuse(row, err)
				continue
			}
			if d.Benchmark.Replays() {
				p.report(row, diag.Warning, RuleSkipped, "its benchmark command replays agent traces, which are not measured")
				continue
			}
			point := p.point(row, conc, d)
			if planned[point.Labels] {
				continue
			}
			planned[point.Labels] = true
			spec := byServer[d.Identity()]
			if spec == nil || p.FreshServer {
				spec = &job.Spec{Name: jobName(len(jobs)+1, cmp.Or(row.Key, row.ExpName)), Deployment: d, Row: row}
				byServer[d.Identity()], jobs = spec, append(jobs, spec)
			}
			addPoint(spec, point)
		}
	}
	for _, spec := range jobs {
		if err := p.Site.Admit(ctx, spec); err != nil {
			p.refuse(spec.Row, err)
		}
		for _, note := range spec.Deployment.Notes {
			p.report(spec.Row, diag.Note, "deployment", note)
		}
	}
	return jobs, p.findings
}

// skip notes and reports the rows that measure something other than fixed-length throughput.
func (p *Planner) skip(row plan.Row) bool {
	if row.Agentic() {
		p.report(row, diag.Warning, RuleSkipped, "agentic points are not measured")
	} else if row.EvalOnly || row.RunEval {
		p.report(row, diag.Warning, RuleSkipped, "evals are not run")
	}
	return row.Agentic() || row.EvalOnly
}

func (p *Planner) deployment(row plan.Row, conc int) (*deploy.Deployment, error) {
	row.RunEval = false // or a script would run one
	return deploy.ForPoint(p.Tree, row, conc, p.Site.DeployOptions(p.Deploy.On(&p.Catalog.Runners, row.Runner)))
}

func (p *Planner) point(row plan.Row, conc int, d *deploy.Deployment) job.Point {
	labels := result.Labels{
		Config: row.Key, Variant: d.Recipe, Model: row.Model, ModelPrefix: row.ModelPrefix,
		Framework: row.Framework, Precision: row.Precision, SpecDecoding: row.SpecDecoding,
		Image: d.Image, Fingerprint: row.Fingerprint, KVTransfer: row.KVP2PTransfer,
		ISL: row.ISL, OSL: row.OSL, Conc: conc, Topology: topology(row, d),
	}
	if row.Router != nil {
		labels.Router = result.Router{Name: row.Router.Name, Version: row.Router.Version}
	}
	b := d.Benchmark
	sent := p.Load.apply(loadShape{b.PromptsMult, b.WarmupMult, b.RangeRatio}, &labels)
	sent.Rate, sent.ChatTemplate = b.Rate, b.ChatTemplate
	sent.DeepSeekV4 = b.TokenizerMode == "deepseek_v4" || strings.Contains(strings.ToLower(b.Tokenizer), "deepseekv4")
	if !p.FreshServer {
		sent.Seed = ownSeed(sent.Seed, labels)
	}
	if b.Type == "custom" {
		sent.Command = b.Command
	}
	return job.Point{Labels: labels, Lineup: p.lineup(row), Load: sent, CommandEnv: b.Env}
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
func (p *Planner) lineup(row plan.Row) []string {
	key := row.Key + " " + row.Bucket()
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
			if d, err := p.deployment(sibling, conc); err == nil {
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
