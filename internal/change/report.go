package change

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/reach"
)

// Report is all that a change does to a catalog's points.
type Report struct {
	Base    string    `json:"base"` // the commit
	Points  Counts    `json:"points"`
	Configs []*Config `json:"configs"`
}

// Counts is how many points have each status.
type Counts struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	Altered int `json:"altered"`
}

// Report compares the revisions. It is whole unless there are findings: errors
// for what cannot be read in the head, and warnings for that in the base.
func (r *Revisions) Report() (Report, diag.List) {
	report := Report{Base: r.BaseCommit, Configs: Compare(r.Base, r.Head)}
	findings := slices.Clone(r.Head.Findings)
	for _, name := range r.Base.Unread {
		findings = append(findings, diag.Finding{
			Pos: diag.Pos{File: name}, Rule: "unread-base", Severity: diag.Warning,
			Message: "the base's version cannot be read, so its configs are left out",
		})
	}
	reach.Each(report.Configs, func(_ int, c *Config) { r.addFlags(c) })
	counts := map[Status]int{}
	for _, c := range report.Configs {
		findings = append(findings, r.unreadable(c)...)
		for _, p := range c.Points {
			counts[p.Status]++
		}
	}
	report.Points = Counts{counts[Added], counts[Removed], counts[Altered]}
	return report, findings
}

// unreadable gives the faults of the recipes that an affected config cannot read.
func (r *Revisions) unreadable(c *Config) (findings diag.List) {
	for _, file := range c.Files {
		if _, err := r.Head.Files.Resolve(file.Path); err == nil && reach.IsYAML(file.Path) {
			if parsed, faults := r.Head.ReadRecipe(file.Path); parsed == nil {
				findings = append(findings, faults...)
			}
		}
	}
	return findings
}

// WriteText prints a report for a person. Points that differ only in their
// concurrency share a line.
func WriteText(w io.Writer, r Report) error {
	var lines []string
	for _, c := range r.Configs {
		lines = append(lines, fmt.Sprintf("%s: %s", c.Key, c.Status))
		for _, file := range c.Files {
			lines = append(lines, "  "+file.Path)
			for _, setting := range file.Settings {
				lines = append(lines, "      "+setting.String())
			}
		}
		lines = append(append(lines, pointLines(c.Points)...), "")
	}
	lines = append(lines, fmt.Sprintf("Points: %d added, %d removed, %d altered. Configs affected: %d.",
		r.Points.Added, r.Points.Removed, r.Points.Altered, len(r.Configs)))
	for i, line := range lines {
		lines[i] = diag.Printable(line)
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

// pointLines lists the points that change in the same way together, and then says how.
func pointLines(points []Point) (lines []string) {
	signs := map[Status]string{Added: "+", Removed: "-", Altered: "~"}
	var ways []string
	groups := map[string][]Point{}
	for _, p := range points {
		way := fmt.Sprint(p.Status, p.Fields, p.Flags)
		if groups[way] == nil {
			ways = append(ways, way)
		}
		groups[way] = append(groups[way], p)
	}
	for _, way := range ways {
		group := groups[way]
		for i, p := range group {
			if i > 0 && group[i-1].Server == p.Server && group[i-1].Scenario == p.Scenario {
				lines[len(lines)-1] += ", " + strconv.Itoa(p.Conc)
			} else {
				lines = append(lines, "  "+signs[p.Status]+" "+p.String())
			}
		}
		for _, setting := range group[0].Fields {
			lines = append(lines, "      "+setting.String())
		}
		for _, flag := range group[0].Flags {
			flag.Name = strings.Replace(flag.Name, ".--", " --", 1)
			lines = append(lines, "      rendered "+flag.String())
		}
	}
	return lines
}
