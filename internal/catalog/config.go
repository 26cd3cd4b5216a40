package catalog

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// The scenarios that can be planned, as files and flags spell them.
const (
	FixedSeqLen   = "fixed-seq-len"
	AgenticCoding = "agentic-coding"
)

// Config is one entry of a master file.
type Config struct {
	yamldoc.Source
	Key    string
	KeyPos diag.Pos

	Image         string     `yaml:"image,required"`
	Model         string     `yaml:"model,required"`
	ModelPrefix   string     `yaml:"model-prefix,required"`
	Precision     string     `yaml:"precision,required"`
	Framework     string     `yaml:"framework,required"`
	Runner        string     `yaml:"runner,required"`
	Multinode     bool       `yaml:"multinode,required"`
	Disagg        bool       `yaml:"disagg,notnull"`
	Router        *Component `yaml:"router"`
	KVP2PTransfer string     `yaml:"kv-p2p-transfer,nonempty"`
	RecipeDir     string     `yaml:"srt-recipe-dir,nonempty"`
	Scenarios     Scenarios  `yaml:"scenarios,required"`
}

// Scenarios holds a config's blocks by the kind of load.
type Scenarios struct {
	Fixed   []*Block `yaml:"fixed-seq-len,notnull"`
	Agentic []*Block `yaml:"agentic-coding,notnull"`
	// Video is accepted so that the rest of such a catalog can be used.
	Video []*yamldoc.Node `yaml:"video-generation,notnull"`
}

// Block is a load and the points that run under it.
type Block struct {
	yamldoc.Source
	Scenario string // FixedSeqLen or AgenticCoding

	ISL             int      `yaml:"isl,min=1,max=1000000000"`
	OSL             int      `yaml:"osl,min=1,max=1000000000"`
	RequirePower    bool     `yaml:"require-power,notnull"`
	DRAMUtilization *float64 `yaml:"dram-utilization"`
	Points          []*Point `yaml:"search-space,required"`
}

// Point is one item of a search space: a server and its concurrencies. The
// server is Parallelism on a single node, and else Prefill and Decode.
type Point struct {
	yamldoc.Source
	Parallelism `yaml:",inline"`

	Prefill *Worker `yaml:"prefill"`
	Decode  *Worker `yaml:"decode"`
	// Worker is the newer spelling of an aggregated server. Loading also gives
	// it as Prefill, beside a Decode of no workers.
	Worker   *Worker `yaml:"worker"`
	NumNodes int     `yaml:"num-nodes,min=1"`

	ConcList  []int `yaml:"conc-list,nonempty,min=1"`
	ConcStart int   `yaml:"conc-start,min=1"`
	ConcEnd   int   `yaml:"conc-end,min=1"`

	SpecDecoding     string     `yaml:"spec-decoding,notnull,enum=none|mtp|draft_model,default=none"`
	KVOffloading     string     `yaml:"kv-offloading,enum=none|dram,default=none"`
	KVOffloadBackend *Component `yaml:"kv-offload-backend"`
	// Loading copies these two from the config where that sets them.
	Router        *Component `yaml:"router"`
	KVP2PTransfer string     `yaml:"kv-p2p-transfer,nonempty"`

	// Loading makes these two FILE[:selector] with FILE relative to the root.
	SRTRecipe     string `yaml:"srt-recipe,nonempty"`
	EvalSRTRecipe string `yaml:"eval-srt-recipe,nonempty"`
	Power         bool   `yaml:"power,notnull"`
	CPUPower      bool   `yaml:"cpu-power,notnull"`
}

// Parallelism is how one server spreads over its GPUs. The upper bounds keep
// every product of sizes within an int.
type Parallelism struct {
	TP            int  `yaml:"tp,min=1,max=32768" json:"tp,omitzero"`
	PP            int  `yaml:"pp,notnull,min=1,max=32768,default=1" json:"pp,omitzero"`
	DCPSize       int  `yaml:"dcp-size,notnull,min=1,default=1" json:"dcp-size,omitzero"`
	PCPSize       int  `yaml:"pcp-size,notnull,min=1,max=32768,default=1" json:"pcp-size,omitzero"`
	EP            int  `yaml:"ep,min=1,max=32768,default=1" json:"ep,omitzero"`
	DPAttn        bool `yaml:"dp-attn" json:"dp-attn"`
	GPUsPerWorker int  `yaml:"gpus-per-worker,min=1" json:"gpus-per-worker,omitzero"` // 0 unless written
}

// GPUs is how many GPUs one such server takes. EP and DCPSize add none.
func (p Parallelism) GPUs() int { return p.TP * p.PP * p.PCPSize }

// Worker is one role of a multi-node point.
type Worker struct {
	yamldoc.Source
	NumWorker   int `yaml:"num-worker,notnull,min=0,max=32768,default=1" json:"num-worker"`
	Parallelism `yaml:",inline"`
	DWDPSize    int      `yaml:"dwdp-size,notnull,min=1,max=32768" json:"dwdp-size,omitzero"` // 0 unless written
	Hardware    string   `yaml:"hardware,nonempty" json:"hardware,omitzero"`
	Settings    []string `yaml:"additional-settings" json:"additional-settings,omitzero"`
}

// GPUs is how many GPUs one worker of the role takes.
func (w *Worker) GPUs() int { return w.Parallelism.GPUs() * max(w.DWDPSize, 1) }

// Setting finds NAME=value among the worker's additional settings; the last
// one stands. The worker may be nil.
func (w *Worker) Setting(name string) (value string, pos diag.Pos, found bool) {
	if w == nil {
		return "", pos, false
	}
	for i, setting := range slices.Backward(w.Settings) {
		if key, value, ok := strings.Cut(setting, "="); ok && key == name {
			if written := w.Node.Get("additional-settings"); written != nil {
				pos = written.Items[i].Pos
			}
			return value, pos, true
		}
	}
	return "", pos, false
}

// Component names a router or an offload backend.
type Component struct {
	yamldoc.Source
	Name    string `yaml:"name,required,nonempty" json:"name"`
	Version string `yaml:"version,nonempty" json:"version,omitzero"`
}

// Blocks yields the fixed-length blocks and then the agentic ones.
func (c *Config) Blocks() iter.Seq[*Block] {
	return slices.Values(slices.Concat(c.Scenarios.Fixed, c.Scenarios.Agentic))
}

// Points yields every point with its block, in the order of Blocks.
func (c *Config) Points() iter.Seq2[*Block, *Point] {
	return func(yield func(*Block, *Point) bool) {
		for block := range c.Blocks() {
			for _, point := range block.Points {
				if !yield(block, point) {
					return
				}
			}
		}
	}
}

// Agentic reports whether the block replays agent traces.
func (b *Block) Agentic() bool { return b.Scenario == AgenticCoding }

// SeqName is the name of a pair of input and output lengths.
func SeqName(isl, osl int) string {
	switch {
	case isl == 1024 && osl == 1024:
		return "1k1k"
	case isl == 8192 && osl == 1024:
		return "8k1k"
	}
	return fmt.Sprintf("%d_%d", isl, osl)
}

// Concurrencies is the point's list, or its range in doublings.
func (p *Point) Concurrencies() []int {
	if p.ConcList != nil {
		return slices.Clone(p.ConcList)
	}
	return Steps(p.ConcStart, p.ConcEnd, 2)
}

// Steps goes from start, which is positive, by a factor above 1, and stops on
// end even where a step would pass it.
func Steps(start, end, factor int) []int {
	var values []int
	for value := start; value < end; value *= factor {
		values = append(values, value)
		if value > end/factor {
			break
		}
	}
	return append(values, end)
}

// RecipeFolder is where a tree keeps the recipes of single- or multi-node configs.
func RecipeFolder(multinode bool) string {
	if multinode {
		return "benchmarks/multi_node/srt-slurm-recipes"
	}
	return "benchmarks/single_node/srt-slurm-recipes"
}

// normalize gives every spelling of a valid config the same form.
func (c *Config) normalize() {
	for _, p := range c.Points() {
		if p.Node.Get("router") == nil { // a null opts the point out
			p.Router = c.Router
		}
		if c.KVP2PTransfer != "" {
			p.KVP2PTransfer = c.KVP2PTransfer
		}
		if c.Multinode {
			p.Parallelism = Parallelism{}
		}
		if p.Worker != nil {
			idle := *p.Worker
			idle.NumWorker, idle.Settings, idle.Node = 0, nil, idle.Node.Without("additional-settings")
			p.Prefill, p.Decode = p.Worker, &idle
		}
		for _, ref := range []*string{&p.SRTRecipe, &p.EvalSRTRecipe} {
			if *ref != "" && c.RecipeDir != "" {
				*ref = path.Join(RecipeFolder(c.Multinode), c.RecipeDir, *ref)
			}
		}
	}
}

// stage is the earliest one that has every field the config uses.
func (c *Config) stage() Stage {
	if c.RecipeDir != "" {
		return StageRecipeDirs
	}
	for b, p := range c.Points() {
		if p.Worker != nil || p.SRTRecipe != "" || b.RequirePower {
			return StageWorkers
		}
	}
	return StageClassic
}
