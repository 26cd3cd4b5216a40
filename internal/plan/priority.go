package plan

import (
	"errors"
	"io/fs"
	"math"
	"math/big"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// PolicyFile is where a tree says which jobs go first.
const PolicyFile = "configs/ci-priority.yaml"

// Policy scores jobs. The zero value gives every job 0.
type Policy struct {
	Version     int    `yaml:"version,required,min=1,max=1"`
	BaseScore   points `yaml:"base-score,required"`
	Adjustments struct {
		Event           pointsBy `yaml:"event"`
		MultiNode       points   `yaml:"multi-node"`
		AdditionalNode  points   `yaml:"additional-node"`
		Agentic         points   `yaml:"agentic"`
		EvalOnly        points   `yaml:"eval-only"`
		Checklist       points   `yaml:"checklist-complete"`
		Precision       pointsBy `yaml:"precision"`
		SpecDecoding    pointsBy `yaml:"spec-decoding"`
		FrameworkPrefix pointsBy `yaml:"framework-prefix"`
		ModelPrefix     pointsBy `yaml:"model-prefix"`
	} `yaml:"adjustments,required"`
	PatchworkScore points `yaml:"patchwork-score"`
	Labels         struct {
		SkipQueue struct {
			Name string `yaml:"name"`
		} `yaml:"skip-queue"`
		Checklist struct {
			Names      []string `yaml:"names"`
			Adjustment points   `yaml:"adjustment"`
		} `yaml:"checklist-complete"`
		Patchwork struct {
			Names    []string `yaml:"names"`
			Score    points   `yaml:"score"`
			WaivedBy []string `yaml:"waived-by"`
		} `yaml:"patchwork"`
	} `yaml:"labels"`
}

// points is a finite number.
type points float64

type pointsBy = yamldoc.Ordered[points]

func (p *points) UnmarshalNode(n *yamldoc.Node) diag.List {
	value, ok := n.Float()
	if !ok || math.IsInf(value, 0) || math.IsNaN(value) {
		return diag.List{yamldoc.Invalid(n.Pos, "", "a score must be a finite number, found %s", n.Describe())}
	}
	*p = points(value)
	return nil
}

// ReadPolicy reads a tree's policy. A tree without one has the zero Policy.
func ReadPolicy(fsys fs.FS) (*Policy, diag.List) {
	policy := new(Policy)
	if _, err := fs.Lstat(fsys, PolicyFile); errors.Is(err, fs.ErrNotExist) {
		return policy, nil
	}
	root, findings := yamldoc.Read(fsys, PolicyFile, diag.Error)
	if root == nil {
		return policy, findings
	}
	return policy, append(findings, yamldoc.Decode(root, policy)...)
}

// Occasion is what set a sweep off. The zero value is a run by hand.
type Occasion struct {
	Event  string // GitHub's name for it, such as push or pull_request
	Labels []string
	PR     int
	// Criteria, unless nil, names the only traits of a row that score.
	Criteria []string
}

func (o Occasion) labelled(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(o.Labels, name) })
}

func (o Occasion) counts(trait string) bool {
	return o.Criteria == nil || slices.Contains(o.Criteria, trait)
}

// countsFamily is counts for a value that a table's key may name by a prefix.
func (o Occasion) countsFamily(value string, table pointsBy) bool {
	return slices.ContainsFunc(table, func(item yamldoc.Item[points]) bool { return o.counts(item.Key) && inFamily(value, item.Key) })
}

func inFamily(value, prefix string) bool {
	return value == prefix || strings.HasPrefix(value, prefix+"-")
}

// Criteria lists the names that an Occasion's criteria may hold.
func (p *Policy) Criteria() []string {
	a := &p.Adjustments
	return slices.Concat([]string{"multi-node", "agentic", "eval-only", "checklist-complete", "patchwork"},
		a.Precision.Keys(), a.SpecDecoding.Keys(), a.FrameworkPrefix.Keys(), a.ModelPrefix.Keys())
}

// terms lists the parts of a row's score.
func (p *Policy) terms(r *Row, o Occasion) []*big.Rat {
	var terms []*big.Rat
	add := func(applies bool, value points) {
		if applies {
			terms = append(terms, decimal(float64(value)))
		}
	}
	lookUp := func(applies bool, table pointsBy, key string) {
		value, _ := table.Get(key)
		add(applies, value)
	}
	// A policy has the patchwork score and the checklist's bonus in one of two places.
	a, patchwork, checklist := &p.Adjustments, p.Labels.Patchwork, p.Labels.Checklist
	if (o.labelled(patchwork.Names...) || slices.Contains(o.Criteria, "patchwork")) && !o.labelled(patchwork.WaivedBy...) {
		add(true, patchwork.Score+p.PatchworkScore)
		return terms
	}
	add(true, p.BaseScore)
	add(o.labelled(checklist.Names...) || slices.Contains(o.Criteria, "checklist-complete"), checklist.Adjustment+a.Checklist)
	add(r.Multinode() && o.counts("multi-node"), a.MultiNode)
	add(r.Agentic() && o.counts("agentic"), a.Agentic)
	add(r.EvalOnly && o.counts("eval-only"), a.EvalOnly)
	lookUp(true, a.Event, o.Event)
	lookUp(o.counts(r.Precision), a.Precision, r.Precision)
	lookUp(o.counts(r.SpecDecoding), a.SpecDecoding, r.SpecDecoding)
	lookUp(o.countsFamily(r.ModelPrefix, a.ModelPrefix), a.ModelPrefix, r.ModelPrefix)
	for _, item := range a.FrameworkPrefix {
		if inFamily(r.Framework, item.Key) {
			add(o.countsFamily(r.Framework, a.FrameworkPrefix), item.Value)
			break
		}
	}
	further := big.NewRat(int64(max(r.NodeCount-1, 0)), 1)
	return append(terms, further.Mul(further, decimal(float64(a.AdditionalNode))))
}

func (p *Policy) total(r *Row, o Occasion) *big.Rat {
	total := new(big.Rat)
	for _, term := range p.terms(r, o) {
		total.Add(total, term)
	}
	return total
}

// Score is a row's priority: the higher, the sooner it runs.
func (p *Policy) Score(r Row, o Occasion) float64 {
	score, _ := p.total(&r, o).Float64()
	return score
}

// Annotate sets each row's Priority, and SkipQueuePR where the label asks for it.
func (p *Policy) Annotate(rows []Row, o Occasion) {
	for i := range rows {
		rows[i].Priority = p.total(&rows[i], o).FloatString(3)
		if o.labelled(p.Labels.SkipQueue.Name) {
			rows[i].SkipQueuePR = o.PR
		}
	}
}
