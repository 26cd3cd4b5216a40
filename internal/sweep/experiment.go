package sweep

import (
	"cmp"
	"errors"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
)

// Experiment is how a run departs from its configs. The zero value does not.
type Experiment struct {
	Image string
	Edits []deploy.Edit
	// Baseline measures the config without Image and Edits too, on the same nodes.
	Baseline bool
	// Rehearse puts the simulator in each engine's place.
	Rehearse bool
}

// String is the label of the experiment's curves.
func (e Experiment) String() string {
	var parts []string
	if e.Rehearse {
		parts = append(parts, "rehearsal")
	}
	if e.Image != "" {
		parts = append(parts, "image "+e.Image)
	}
	for _, edit := range e.Edits {
		parts = append(parts, edit.String())
	}
	return strings.Join(parts, ", ")
}

func (e Experiment) row(row plan.Row) plan.Row {
	row.Image = cmp.Or(e.Image, row.Image)
	return row
}

// deployment is what runs for one point under an experiment.
func (p *Planner) deployment(row plan.Row, conc int, e Experiment) (*deploy.Deployment, error) {
	row.RunEval = false // or a script would run one
	options := p.Deploy.On(&p.Catalog.Runners, row.Runner)
	options.Edits, options.Preview = e.Edits, e.Rehearse
	if !e.Rehearse {
		return deploy.ForPoint(p.Tree, e.row(row), conc, p.Site.DeployOptions(options))
	}
	d, err := deploy.ForPoint(p.Tree, e.row(row), conc, options)
	if findings, ok := errors.AsType[diag.List](err); ok && (findings[0].Rule == "recipe-missing" || findings[0].Rule == "script-missing") {
		p.report(row, diag.Warning, findings[0].Rule, "a recipe or script is not at hand, so the rehearsal goes by the entry alone")
		d, err = deploy.Labelled(row), nil
	}
	if err != nil {
		return nil, err
	}
	return d.Rehearsal(), nil
}
