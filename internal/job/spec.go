// Package job is the part of a sweep that runs where the GPUs are. From one
// Spec it starts a deployment, loads it point by point, and writes each
// finished point as files. It never opens the store.
package job

import (
	"path/filepath"

	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/plan"
	"infersweep/internal/result"
)

// Spec is one server and the points to measure on it. It is plain data, so it
// can travel to another machine as a file.
type Spec struct {
	Name string `json:"name"` // unique in its run, and fit for a file name
	Dir  string `json:"dir"`  // absolute; logs and points go below it

	// Deployment is what to start. If it is nil, BaseURL is a server that is already up.
	Deployment *deploy.Deployment `json:"deployment,omitempty"`
	Row        plan.Row           `json:"-"` // the first that asked for it
	BaseURL    string             `json:"-"` // may hold a password
	Launch     launch.Options     `json:"launch"`
	// Hardware is the chip that the user or the cluster's record names. If empty, the GPUs name it.
	Hardware string `json:"hardware,omitempty"`
	// ImageDigest and ModelRevision are set where the job is certain to run just those.
	ImageDigest   string `json:"image_digest,omitempty"`
	ModelRevision string `json:"model_revision,omitempty"`

	// FreshServer starts the server anew for each point.
	FreshServer bool `json:"fresh_server,omitempty"`

	// Basis is the part of its points' identities that they share. Seal sets it.
	Basis string `json:"basis"`
	// Baseline is the unchanged config of an experiment, to start on the same nodes. It has no points of its own.
	Baseline *Spec `json:"baseline,omitempty"`

	Points   []Point  `json:"points"`
	Searches []Search `json:"searches,omitempty"`
}

// Point is one load to measure.
type Point struct {
	Name   string        `json:"name"` // unique in its job, and fit for a file name
	Labels result.Labels `json:"labels"`
	Lineup []string      `json:"lineup,omitempty"` // see result.Provenance
	Load   Load          `json:"load"`
	// OnBaseline says that the point runs on the job's Baseline.
	OnBaseline bool `json:"on_baseline,omitempty"`
	// CommandEnv is the environment of Load.Command.
	CommandEnv map[string]deploy.Text `json:"command_env,omitempty"`
	// Why says what a point that a search added is for.
	Why string   `json:"why,omitempty"`
	Row plan.Row `json:"-"` // that asked for it
}

// Load is what is sent, beyond the lengths and concurrency in the point's labels.
type Load struct {
	Chat         bool    `json:"chat,omitempty"`      // through the chat endpoint
	Tokenizer    string  `json:"tokenizer,omitempty"` // as in bench.Config; empty: the best at hand
	ChatTemplate bool    `json:"chat_template,omitempty"`
	DeepSeekV4   bool    `json:"deepseek_v4,omitempty"`
	NoThinking   bool    `json:"no_thinking,omitempty"` // as in bench.Config
	Prompts      int     `json:"prompts"`
	Warmups      int     `json:"warmups"`
	RangeRatio   float64 `json:"range_ratio"`
	Rate         float64 `json:"rate,omitempty"` // requests per second; 0: the closed loop
	Seed         uint32  `json:"seed"`
	// Distinct keeps the prompts apart from all that the server has seen, which another seed alone does not.
	Distinct bool `json:"distinct,omitempty"`
	// FreshSeed says that the seed was drawn for this run, and any other would do.
	FreshSeed bool `json:"fresh_seed,omitempty"`
	// Command is a recipe's own benchmark, which sends the load in place of the built-in client.
	Command string `json:"command,omitempty"`
	Profile bool   `json:"profile,omitempty"`
	// Agentic is set for a replay of agent traces, to which only Tokenizer and Command above apply.
	Agentic *Agentic `json:"agentic,omitempty"`
}

// PointDir is the folder of one of the job's points.
func (s *Spec) PointDir(p Point) string { return filepath.Join(s.Dir, p.Name) }

// GPUs counts the GPUs that the job holds.
func (s *Spec) GPUs() int { return s.Points[0].Labels.Topology.GPUs() }

// For returns the part of the job that says which server a point runs on.
func (s *Spec) For(p Point) *Spec {
	if p.OnBaseline && s.Baseline != nil {
		return s.Baseline
	}
	return s
}

// Starts reports whether point i needs another server than the point before it.
func (s *Spec) Starts(i int) bool {
	p := s.Points[i]
	d := s.For(p).Deployment
	switch {
	case d == nil:
		return false
	case i > 0 && (p.Load.Agentic != nil || s.Points[i-1].Load.Agentic != nil):
		return true // a replay needs an empty cache, and leaves a full one
	}
	// A recipe's own command takes no seed, so only a new server keeps it from its predecessor's prompts.
	return i == 0 || s.FreshServer || p.Load.Command != "" || d.Script != nil && !d.Script.Submits || p.OnBaseline != s.Points[i-1].OnBaseline
}
