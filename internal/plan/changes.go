package plan

import (
	"maps"
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/changelog"
)

// Changes is the plan for a changelog's new entries, laid out as upstream's
// workflow takes it.
type Changes layout[Row]

type layout[R any] struct {
	// Throughput rows, by Row.Bucket.
	SingleNode map[string][]R `json:"single_node"`
	MultiNode  map[string][]R `json:"multi_node"`

	Evals                 []R `json:"evals"`
	AgenticEvals          []R `json:"agentic_evals"`
	MultinodeEvals        []R `json:"multinode_evals"`
	MultinodeAgenticEvals []R `json:"multinode_agentic_evals"`

	Metadata Metadata `json:"changelog_metadata"`

	// Only a plan for a given Occasion has these.
	Mode   *Mode `json:"sweep,omitzero"`
	Canary []R   `json:"canary,omitzero"` // at most one row, taken out of its bucket
}

// Metadata says what a Changes was planned from.
type Metadata struct {
	BaseRef string             `json:"base_ref"`
	HeadRef string             `json:"head_ref"`
	Entries []*changelog.Entry `json:"entries"`
}

// Arrange sorts rows into their buckets, keeping their order. If mode, which
// may be nil, wants a canary, that row is set apart.
func Arrange(rows []Row, from Metadata, mode *Mode, stage catalog.Stage) *Changes {
	c := &Changes{SingleNode: map[string][]Row{}, MultiNode: map[string][]Row{}, Metadata: from, Mode: mode}
	canary := -1
	if mode != nil && mode.Canary {
		canary = Canary(rows, stage)
	}
	for i, r := range rows {
		switch {
		case i == canary:
			c.Canary = []Row{r}
		case !r.EvalOnly && r.Multinode():
			c.MultiNode[r.Bucket()] = append(c.MultiNode[r.Bucket()], r)
		case !r.EvalOnly:
			c.SingleNode[r.Bucket()] = append(c.SingleNode[r.Bucket()], r)
		case r.Multinode() && r.Agentic():
			c.MultinodeAgenticEvals = append(c.MultinodeAgenticEvals, r)
		case r.Multinode():
			c.MultinodeEvals = append(c.MultinodeEvals, r)
		case r.Agentic():
			c.AgenticEvals = append(c.AgenticEvals, r)
		default:
			c.Evals = append(c.Evals, r)
		}
	}
	return c
}

// Rows lists the canary, then every bucket of throughput rows, then the evals.
func (c *Changes) Rows() []Row {
	rows := slices.Clone(c.Canary)
	for _, buckets := range []map[string][]Row{c.SingleNode, c.MultiNode} {
		for _, name := range slices.Sorted(maps.Keys(buckets)) {
			rows = append(rows, buckets[name]...)
		}
	}
	return slices.Concat(rows, c.Evals, c.AgenticEvals, c.MultinodeEvals, c.MultinodeAgenticEvals)
}

// Printable is a value that encodes as upstream's changelog planner prints.
func (c *Changes) Printable() any {
	list := func(rows []Row) []wireRow { return wireRows(rows, asValidated) }
	buckets := func(in map[string][]Row) map[string][]wireRow {
		out := map[string][]wireRow{}
		for name, rows := range in {
			out[name] = list(rows)
		}
		return out
	}
	out := layout[wireRow]{
		SingleNode: buckets(c.SingleNode), MultiNode: buckets(c.MultiNode),
		Evals: list(c.Evals), AgenticEvals: list(c.AgenticEvals),
		MultinodeEvals: list(c.MultinodeEvals), MultinodeAgenticEvals: list(c.MultinodeAgenticEvals),
		Metadata: c.Metadata, Mode: c.Mode,
	}
	if c.Mode != nil {
		out.Canary = list(c.Canary)
	}
	return out
}
