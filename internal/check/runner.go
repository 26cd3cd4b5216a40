package check

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
)

func runnerWithoutCluster(p *pass) {
	runners := &p.Catalog.Runners
	settled := map[string]bool{}
	for _, label := range runners.Labels {
		for _, runner := range label.Value {
			if strings.HasPrefix(label.Key, catalog.ClusterPrefix) {
				settled[reach.Fleet(runner)] = true
			}
		}
	}
	if len(settled) == 0 {
		return
	}
	for _, label := range runners.Labels {
		for _, runner := range label.Value {
			if fleet := reach.Fleet(runner); !settled[fleet] {
				settled[fleet] = true
				p.report("", fleetPos(runners, label.Key, fleet), "list its nodes under the label "+catalog.ClusterPrefix+fleet,
					"no node of the fleet %s is under a cluster label, so its runs are counted for no cluster", fleet)
			}
		}
	}
}

// fleetPos is where a label first lists a node of the fleet.
func fleetPos(runners *catalog.Runners, label, fleet string) diag.Pos {
	for _, node := range runners.Node.Get("labels", label).Items {
		if reach.Fleet(node.Text) == fleet {
			return node.Pos
		}
	}
	return runners.At("labels", label)
}

func launcherMissing(p *pass, c *reach.Config) {
	runners := &p.Catalog.Runners
	if p.Launchers == nil || runners.Clusters != nil { // a cluster's record stands in for a launcher
		return
	}
	for _, fleet := range c.Fleets {
		launcher := reach.LauncherOf(fleet)
		if _, err := p.Files.Resolve(launcher); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
			p.report(c.Key, fleetPos(runners, c.Runner, fleet), "add "+launcher+", which may be a link to another fleet's",
				"the fleet %s of the label %s has no launcher", fleet, c.Runner)
		}
	}
}

func scriptMissing(p *pass) {
	runsSomething := func(c *reach.Config) bool {
		return slices.ContainsFunc(c.Rows, func(row *reach.Row) bool { return row.Recipe != nil || row.Scripts != nil })
	}
	if p.Launchers == nil && !slices.ContainsFunc(p.Configs, runsSomething) {
		return // a bare catalog, kept for planning
	}
	for _, c := range p.configs {
		if c.Fleets == nil && (p.Launchers != nil || p.Catalog.Runners.Labels != nil) {
			continue // which script is meant depends on the runner
		}
		var reported []string
		for _, row := range c.Rows {
			for _, candidates := range row.MissingScripts {
				if !slices.Contains(reported, candidates[0]) {
					reported = append(reported, candidates[0])
					p.report(c.Key, row.Pos(), "add the script, or name a recipe in the row", "there is no script %s", strings.Join(candidates, " or "))
				}
			}
		}
	}
}
