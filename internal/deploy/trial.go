package deploy

import (
	"embed"
	"fmt"

	"time"

	"infersweep/internal/recipe"
)

// trialPatience is for a cluster that must first pull the image.
const trialPatience = 15 * time.Minute

// Trial returns a deployment that needs of a cluster what d does, on that many
// nodes: its image, weights, mounts, GPUs and options for the scheduler. It runs
// the simulator in place of the engine, and so is up in seconds.
func (d *Deployment) Trial(nodes, gpusPerNode int) (*Deployment, error) {
	file, findings := recipe.Parse("trial", fmt.Appendf(nil, `
schema: 2
engine: sim
resources: {gpus_per_node: %[2]d}
frontend: {enable_multiple_frontends: false}
roles: {agg: {nodes: %[1]d, workers: %[1]d, args: {tensor-parallel-size: %[2]d}}}
`, nodes, gpusPerNode))
	if err := findings.Err(); err != nil {
		return nil, err
	}
	trial, err := FromVariant(embed.FS{}, recipe.Variant{File: file.Name, Node: file.Root}, Options{})
	if err != nil {
		return nil, err
	}
	trial.Engine, trial.Image, trial.Model, trial.Mounts, trial.Slurm = d.Engine, d.Image, d.Model, d.Mounts, d.Slurm
	trial.Gate.Budget = trialPatience
	for i := range trial.Processes {
		trial.Processes[i].Dir = catalogRoot
	}
	return trial, nil
}
