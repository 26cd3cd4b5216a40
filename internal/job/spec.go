// Package job is the part of a sweep that runs where the GPUs are. From one
// Spec it starts a deployment, loads it point by point, and writes each
// finished point as files. It never opens the store.
package job

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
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

	Points []Point `json:"points"`
}

// Point is one load to measure.
type Point struct {
	Name   string        `json:"name"` // unique in its job, and fit for a file name
	Labels result.Labels `json:"labels"`
	Lineup []string      `json:"lineup,omitempty"` // see result.Provenance
	Load   Load          `json:"load"`
	// CommandEnv is the environment of Load.Command.
	CommandEnv map[string]deploy.Text `json:"command_env,omitempty"`
}

// Load is what is sent, beyond the lengths and concurrency in the point's labels.
type Load struct {
	Chat         bool    `json:"chat,omitempty"`      // through the chat endpoint
	Tokenizer    string  `json:"tokenizer,omitempty"` // as in bench.Config; empty: the best at hand
	ChatTemplate bool    `json:"chat_template,omitempty"`
	DeepSeekV4   bool    `json:"deepseek_v4,omitempty"`
	Prompts      int     `json:"prompts"`
	Warmups      int     `json:"warmups"`
	RangeRatio   float64 `json:"range_ratio"`
	Rate         float64 `json:"rate,omitempty"` // requests per second; 0: the closed loop
	Seed         uint32  `json:"seed"`
	// Command is a recipe's own benchmark, which sends the load in place of the built-in client.
	Command string `json:"command,omitempty"`
	Profile bool   `json:"profile,omitempty"`
}

// PointDir is the folder of one of the job's points.
func (s *Spec) PointDir(p Point) string { return filepath.Join(s.Dir, p.Name) }

// GPUs counts the GPUs that the job holds.
func (s *Spec) GPUs() int { return s.Points[0].Labels.Topology.GPUs() }

// Failed is the result of a point that could not be measured.
func (s *Spec) Failed(p Point, reason string) result.Result {
	r := result.NewFailed(p.Labels, reason)
	s.trace(&r, p)
	return r
}

// trace records what a result was measured on.
func (s *Spec) trace(r *result.Result, p Point) {
	r.Lineup = p.Lineup
	if s.Deployment == nil {
		return
	}
	r.Deployment = s.Deployment.Identity()
	r.Container, r.ImageDigest, r.ModelRevision = string(s.Launch.Container.Runtime), s.ImageDigest, s.ModelRevision
	r.DPLaunchMode, r.ForcedAcceptance = s.Deployment.DPLaunchMode, s.Deployment.AcceptanceLength
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(struct { // plain data always encodes
		Deployment, Cluster, Hardware string
		ISL, OSL, Conc                int
		Load                          Load
		CommandEnv                    map[string]deploy.Text `json:",omitempty"`
	}{r.Deployment, r.Cluster, r.Hardware, r.ISL, r.OSL, r.Conc, p.Load, p.CommandEnv})
	r.Point = fmt.Sprintf("p1-%x", hash.Sum(nil)[:16])
}
