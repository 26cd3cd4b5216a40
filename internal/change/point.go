package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
	"infersweep/internal/reach"
	"infersweep/internal/yamldoc"
)

// Point is one server at one concurrency that a change adds, removes or alters.
type Point struct {
	Status   Status `json:"status"`
	Scenario string `json:"scenario"` // "agentic", or lengths such as "8k1k"
	Server   string `json:"server"`   // its layout, in words
	Conc     int    `json:"conc"`
	// Of an altered point: the fields of its row, and the files, that differ.
	Fields []Setting `json:"fields,omitempty"`
	Files  []string  `json:"files,omitempty"`
	// Flags holds what differs in its rendered commands. Only a Report has it.
	Flags []Setting `json:"flags,omitempty"`

	// Before and After are its rows, cut to the one concurrency; nil where it has none.
	Before *plan.Row `json:"-"`
	After  *plan.Row `json:"-"`
}

func (p Point) String() string {
	return fmt.Sprintf("%s, %s, concurrency %d", p.Scenario, p.Server, p.Conc)
}

// unit is a point of one revision.
type unit struct {
	row    *reach.Row
	job    plan.Row
	curve  string
	server string
	twin   *unit // the same point in the other revision
}

func (u *unit) conc() int { return u.job.Conc[0] }

func unitsOf(c *reach.Config) (units []*unit) {
	for _, row := range c.Rows {
		if len(row.Jobs) == 0 {
			continue
		}
		curve, server := row.Jobs[0].Curve(), describe(row.Jobs[0])
		for _, job := range row.Jobs {
			for _, conc := range job.Conc {
				u := &unit{row: row, job: job, curve: curve, server: server}
				u.job.Conc = []int{conc}
				units = append(units, u)
			}
		}
	}
	return units
}

// describe names what makes a server another one, rather than the same one altered.
func describe(job plan.Row) string {
	text := layout(job.Parallelism)
	if job.Multinode() {
		text = fmt.Sprintf("%d x %s", job.Prefill.NumWorker, layout(job.Prefill.Parallelism))
	}
	if job.Multinode() && job.Decode.NumWorker > 0 {
		text = fmt.Sprintf("prefill %s, decode %d x %s", text, job.Decode.NumWorker, layout(job.Decode.Parallelism))
	}
	if job.SpecDecoding != "none" {
		text += ", " + job.SpecDecoding
	}
	if job.KVOffloadBackend != nil {
		text += ", offload " + job.KVOffloadBackend.Name
	}
	return text
}

func layout(p catalog.Parallelism) string {
	words := []string{fmt.Sprint("tp", p.TP)}
	for i, size := range []int{p.PP, p.EP, p.DCPSize, p.PCPSize} {
		if size > 1 {
			words = append(words, fmt.Sprint([]string{"pp", "ep", "dcp", "pcp"}[i], size))
		}
	}
	if p.DPAttn {
		words = append(words, "dp-attn")
	}
	return strings.Join(words, " ")
}

func (u *unit) point(status Status) Point {
	p := Point{Status: status, Scenario: u.job.Bucket(), Server: u.server, Conc: u.conc(), After: &u.job}
	if status == Removed {
		p.Before, p.After = &u.job, nil
	}
	return p
}

func allPoints(c *reach.Config, status Status) []Point {
	points := []Point{}
	for _, u := range unitsOf(c) {
		points = append(points, u.point(status))
	}
	return points
}

// pair makes twins, in order, of the unpaired units that have equal keys.
func pair(base, head []*unit, key func(*unit) string) {
	type slot struct {
		key  string
		conc int
	}
	free := map[slot][]*unit{}
	for _, u := range base {
		if s := (slot{key(u), u.conc()}); u.twin == nil {
			free[s] = append(free[s], u)
		}
	}
	for _, u := range head {
		if s := (slot{key(u), u.conc()}); u.twin == nil && len(free[s]) > 0 {
			u.twin, free[s] = free[s][0], free[s][1:]
			u.twin.twin = u
		}
	}
}

func (c *Config) comparePoints() {
	base, head := unitsOf(c.Base), unitsOf(c.Head)
	pair(base, head, func(u *unit) string { return u.curve })
	pair(base, head, func(u *unit) string { return u.job.Bucket() + " " + u.server })
	pair(base, head, func(u *unit) string { return u.job.Bucket() + " " + cmp.Or(u.job.Recipe(), u.server) }) // relabelled
	for _, u := range head {
		if u.twin == nil {
			c.Points = append(c.Points, u.point(Added))
			// An old file that changes is news even if only new points run it.
			if i := slices.IndexFunc(c.Base.Rows, func(old *reach.Row) bool { return sameSource(old, u.row) }); i >= 0 {
				c.note(compareFiles(c.Base.Rows[i], u.row, u.conc()))
			}
			continue
		}
		p := u.point(Altered)
		p.Before, p.Fields = &u.twin.job, compareCurves(u.twin.curve, u.curve)
		files := compareFiles(u.twin.row, u.row, u.conc())
		for _, file := range files {
			if file.altersServer() {
				p.Files = append(p.Files, file.Path)
			}
		}
		if c.note(files); len(p.Fields)+len(p.Files) > 0 {
			c.Points = append(c.Points, p)
		}
	}
	for _, u := range base {
		if u.twin == nil {
			c.Points = append(c.Points, u.point(Removed))
		}
	}
}

func compareCurves(before, after string) []Setting {
	if before == after {
		return nil
	}
	a, _ := yamldoc.Parse("", []byte(before), diag.Error) // JSON is YAML
	b, _ := yamldoc.Parse("", []byte(after), diag.Error)
	return compareNodes(nil, "", a, b)
}
