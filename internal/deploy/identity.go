package deploy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// identityVersion changes whenever equal deployments would hash differently.
const identityVersion = "d1"

// Identity is equal for two deployments exactly when one's server can stand in
// for the other's. It covers what runs, the text of its scripts included, and
// leaves out names, load, time limits, port numbers, GPU indices and secrets.
func (d *Deployment) Identity() string {
	same := *d
	same.Name, same.Recipe, same.GPUType, same.Notes = "", "", "", nil
	same.Benchmark, same.Ports, same.Gate.Budget, same.Configs = Benchmark{}, nil, 0, Folder{}
	same.Slurm = Slurm{Directives: maps.Clone(d.Slurm.Directives), Srun: d.Slurm.Srun}
	for _, label := range []string{"comment", "job-name", "time"} {
		delete(same.Slurm.Directives, label)
	}
	same.Processes = slices.Clone(d.Processes)
	for i := range same.Processes {
		p := &same.Processes[i]
		p.GPUs, p.Probes, p.Env = make([]int, len(p.GPUs)), nil, maps.Clone(p.Env)
		maps.DeleteFunc(p.Env, func(name string, _ Text) bool { return IsSecret(name) })
	}
	if d.Script != nil && d.Script.Submits {
		// One run of it takes any number of concurrencies.
		same.Script = &Script{Path: d.Script.Path, Submits: true}
		delete(same.Processes[0].Env, "CONC_LIST")
		delete(same.Processes[0].Env, "RESULT_FILENAME")
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(same); err != nil {
		panic(err) // plain data with finite numbers always encodes
	}
	return fmt.Sprintf("%s-%x", identityVersion, hash.Sum(nil)[:16])
}
