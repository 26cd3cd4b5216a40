package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
)

// ownOptions are sbatch's that a recipe may not set, as they decide what is followed and how.
var ownOptions = []string{"array", "clusters", "error", "export", "job-name", "nodes", "output", "requeue", "wait", "wrap"}

// NewRequest says what a deployment needs of the cluster that a record describes,
// to do work of that length. It names partitions only if the recipe does.
func NewRequest(record *catalog.Slurm, d *deploy.Deployment, work time.Duration) (Request, error) {
	r := Request{Nodes: d.Nodes, GPUs: gpusPerNode(d), Exclude: slices.Clone(record.Exclude)}
	directives := map[string]string{}
	for name, value := range d.Slurm.Directives {
		directives[strings.TrimLeft(name, "-")] = value
	}
	for _, name := range ownOptions {
		if _, set := directives[name]; set {
			return r, fmt.Errorf("sbatch_directives sets %s, which infersweep decides; remove it", name)
		}
	}
	if names := cmp.Or(directives["partition"], d.Slurm.Partition); names != "" {
		r.Partitions = strings.Split(names, ",")
	}
	if nodes := directives["exclude"]; nodes != "" {
		r.Exclude = append(r.Exclude, nodes)
	}
	srt := cmp.Or(record.SRT, &catalog.SRTSlurm{})
	stated := srt.DefaultTimeLimit
	if d.Nodes == 1 {
		stated = cmp.Or(srt.SingleNodeTimeLimit, stated)
	}
	var err error
	r.Longest, err = ParseDuration(cmp.Or(directives["time"], d.Slurm.TimeLimit, string(stated)))
	r.Limit = Shorter(work.Truncate(time.Minute)+time.Minute, r.Longest)

	maps.DeleteFunc(directives, func(name, _ string) bool { return name == "partition" || name == "exclude" || name == "time" })
	r.Options = slices.Concat(r.resources(record, d, directives), record.SallocArgs, Options(directives))
	return r, err
}

// gpusPerNode is all of them where a deployment spans nodes, and else as many as it uses.
func gpusPerNode(d *deploy.Deployment) int {
	if d.Nodes > 1 {
		return d.GPUsPerNode
	}
	count := d.GPUs()
	for _, p := range d.Processes {
		for _, index := range p.GPUs {
			count = max(count, index+1)
		}
	}
	return count
}

func (r Request) resources(record *catalog.Slurm, d *deploy.Deployment, directives map[string]string) []string {
	srt, tasks := cmp.Or(record.SRT, &catalog.SRTSlurm{}), 1
	if slices.ContainsFunc(d.Processes, func(p deploy.Process) bool { return p.MPI != "" }) {
		tasks = r.GPUs
	}
	options := []string{fmt.Sprintf("--ntasks=%d", r.Nodes*tasks), fmt.Sprintf("--ntasks-per-node=%d", tasks)}
	add := func(wanted bool, option string, value any) {
		if wanted {
			options = append(options, fmt.Sprint(option, value))
		}
	}
	unlessOff := func(setting *bool) bool { return setting == nil || *setting }
	account, ownCPUs := cmp.Or(d.Slurm.Account, record.Account), directives["cpus-per-task"]+directives["cpus-per-gpu"] != ""
	add(record.GRES != "", "--gres=", strings.ReplaceAll(record.GRES, "{gpus}", strconv.Itoa(r.GPUs)))
	add(record.GRES == "" && unlessOff(srt.GPUsPerNodeDirective), "--gpus-per-node=", r.GPUs)
	add(record.SRT != nil && r.Nodes > 1 && unlessOff(srt.SegmentDirective), "--segment=", r.Nodes)
	add(record.Exclusive || r.Nodes == 1 && srt.SingleNodeExclusive, "--exclusive", "")
	// The record counts the CPUs of a node's one task.
	add(record.CPUsPerTask > 0 && !ownCPUs, "--cpus-per-task=", max(1, record.CPUsPerTask/tasks))
	add(record.CPUsPerGPU > 0 && !ownCPUs, "--cpus-per-gpu=", record.CPUsPerGPU)
	add(account != "", "--account=", account)
	return options
}
