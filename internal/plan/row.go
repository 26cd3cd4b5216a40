// Package plan turns a catalog and filters, or a changelog's new entries, into
// the rows to run. The rows print as InferenceX's planner prints them.
package plan

import (
	"cmp"
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
)

// Row is one job of a plan: a server and the concurrencies to load it at. Rows
// share their workers, components and slices, so replace those, never edit them.
type Row struct {
	// Where the row comes from, which is not printed. A row from ReadRows has
	// these only once Identify has found them.
	Key   string         `json:"-"`
	Pos   diag.Pos       `json:"-"`
	Point *catalog.Point `json:"-"`

	Image         string             `json:"image"`
	Model         string             `json:"model"`
	ModelPrefix   string             `json:"model-prefix"`
	Precision     string             `json:"precision"`
	Framework     string             `json:"framework"`
	Runner        string             `json:"runner"`
	SpecDecoding  string             `json:"spec-decoding"`
	Router        *catalog.Component `json:"router,omitzero"`
	KVP2PTransfer string             `json:"kv-p2p-transfer,omitzero"`
	SRTRecipe     string             `json:"srt-recipe,omitzero"` // see Recipe
	EvalSRTRecipe string             `json:"eval-srt-recipe,omitzero"`

	// A single-node row has Parallelism, and a multi-node row the rest.
	catalog.Parallelism
	Prefill   *catalog.Worker `json:"prefill,omitzero"`
	Decode    *catalog.Worker `json:"decode,omitzero"`
	Disagg    bool            `json:"disagg"`
	NodeCount int             `json:"node-count,omitzero"` // 0 in a catalog of the classic stage

	// Conc holds one value, except in multi-node rows of fixed length or merged evals.
	Conc    []int  `json:"conc"`
	ExpName string `json:"exp-name,omitzero"`

	// Of a fixed-length row.
	ISL         int `json:"isl,omitzero"`
	OSL         int `json:"osl,omitzero"`
	MaxModelLen int `json:"max-model-len,omitzero"`

	// Of an agentic row.
	ScenarioType     string             `json:"scenario-type,omitzero"`
	Duration         int                `json:"duration,omitzero"` // seconds
	KVOffloading     string             `json:"kv-offloading,omitzero"`
	KVOffloadBackend *catalog.Component `json:"kv-offload-backend,omitzero"`
	TotalCPUDRAMGB   *int               `json:"total-cpu-dram-gb,omitzero"` // nil where the catalog gives no share

	Power        bool `json:"power,omitzero"`
	CPUPower     bool `json:"cpu-power,omitzero"`
	RequirePower bool `json:"require-power,omitzero"`

	Eval

	Fingerprint string `json:"recipe-fingerprint,omitzero"`
	Priority    string `json:"priority,omitzero"`
	SkipQueuePR int    `json:"skip-queue-pr,omitzero"`
}

// Eval is whether and how a row measures accuracy.
type Eval struct {
	RunEval       bool   `json:"run-eval"`
	EvalOnly      bool   `json:"eval-only"`
	EvalConc      int    `json:"eval-conc,omitzero"`
	EvalAllConcs  bool   `json:"eval-all-concs"`
	EvalFramework string `json:"eval-framework,omitzero"`
	EvalSuite     string `json:"eval-suite"`

	considered bool // the selection has seen the row, so an agentic one prints run-eval: false
}

// Multinode reports whether the row has workers in place of Parallelism.
func (r Row) Multinode() bool { return r.Prefill != nil }

// Agentic reports whether the row replays agent traces.
func (r Row) Agentic() bool { return r.ScenarioType == catalog.AgenticCoding }

// Bucket is "agentic", or the name of the row's lengths, such as "8k1k".
func (r Row) Bucket() string {
	if r.Agentic() {
		return "agentic"
	}
	return catalog.SeqName(r.ISL, r.OSL)
}

// GPUs is how many GPUs the row's labels claim. What a recipe really takes can differ.
func (r Row) GPUs() int {
	if !r.Multinode() {
		return r.Parallelism.GPUs()
	}
	return r.Prefill.NumWorker*r.Prefill.GPUs() + r.Decode.NumWorker*r.Decode.GPUs()
}

// Setting finds NAME=value among the additional settings of the row's workers.
func (r Row) Setting(name string) string {
	prefill, _, _ := r.Prefill.Setting(name)
	decode, _, _ := r.Decode.Setting(name)
	return cmp.Or(decode, prefill)
}

// Recipe is the FILE[:selector] that the row runs, or "" if it runs a script.
// An srt-recipe is relative to the root; a CONFIG_FILE setting is as written.
func (r Row) Recipe() string {
	ref := cmp.Or(r.SRTRecipe, r.Setting("CONFIG_FILE"))
	if r.EvalOnly {
		return cmp.Or(r.EvalSRTRecipe, r.Setting("EVAL_CONFIG_FILE"), ref)
	}
	return ref
}

// Curve is equal for rows that differ only in concurrency, name, evals and scheduling.
func (r Row) Curve() string { return string(marshal(r.curve().wire(asGenerated))) }

func (r Row) curve() *Row {
	r.Conc, r.ExpName, r.Eval, r.Fingerprint, r.Priority, r.SkipQueuePR = nil, "", Eval{}, "", "", 0
	return &r
}

func (r Row) lowest() int  { return slices.Min(r.Conc) }
func (r Row) highest() int { return slices.Max(r.Conc) }

// curves remembers Curve among rows of one expansion, where a point's rows
// follow each other and so would repeat the work.
type curves map[curveOrigin]string

type curveOrigin struct {
	point        *catalog.Point
	runner       string
	requirePower bool
}

func (c curves) of(r *Row) string {
	origin := curveOrigin{r.Point, r.Runner, r.RequirePower}
	if _, known := c[origin]; !known {
		c[origin] = r.Curve()
	}
	return c[origin]
}
