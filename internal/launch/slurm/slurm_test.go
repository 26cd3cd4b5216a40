package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"500": "8:20:00", "90:01": "1:31:00", "04:00:00": "4:00:00", "1-2": "26:00:00", "1-2:30": "26:30:00", "2-00:00:59": "48:01:00", "UNLIMITED": "0:00:00",
		"2h": "", "-5": "", "1:2:3:4": "", "1.5": "",
	} {
		d, err := ParseDuration(text)
		if got := FormatDuration(d); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: %s, %v; want %q", text, got, err, want)
		}
	}
}

func TestOnlyTheWayToTheControllerIsInherited(t *testing.T) {
	got := cleanEnviron([]string{"SBATCH_PARTITION=x", "SLURM_CONF=c", "SALLOC_ACCOUNT=x", "SRUN_DEBUG=1", "SLURM_JOB_ID=1", "SCANCEL_INTERACTIVE=1", "HF_TOKEN=t"})
	if !slices.Equal(got, []string{"SLURM_CONF=c", "HF_TOKEN=t"}) {
		t.Error(got)
	}
}

func TestRequests(t *testing.T) {
	small := deploy.Deployment{Nodes: 1, GPUsPerNode: 8, Processes: []deploy.Process{{GPUs: []int{0, 1}}}}
	wide := deploy.Deployment{Nodes: 3, GPUsPerNode: 4, Processes: []deploy.Process{{MPI: "pmix"}}}
	with := func(d deploy.Deployment, s deploy.Slurm) deploy.Deployment {
		d.Slurm = s
		return d
	}
	for _, c := range []struct {
		record    catalog.Slurm
		d         deploy.Deployment
		want, not string
	}{
		{catalog.Slurm{Account: "lab", CPUsPerGPU: 4}, small, "--gpus-per-node=2 --cpus-per-gpu=4 --account=lab --time=3:01:00", "--exclusive"},
		{catalog.Slurm{GRES: "gpu:x:{gpus}", SRT: &catalog.SRTSlurm{SingleNodeExclusive: true, SingleNodeTimeLimit: "90"}}, small,
			"--gres=gpu:x:2 --exclusive --time=1:30:00", "--gpus-per-node=2 --segment=1"},
		{catalog.Slurm{CPUsPerTask: 128, SRT: &catalog.SRTSlurm{GPUsPerNodeDirective: new(false)}}, wide,
			"--nodes=3 --ntasks=12 --ntasks-per-node=4 --segment=3 --cpus-per-task=32", "--gpus-per-node=4"},
		{catalog.Slurm{Account: "lab", CPUsPerGPU: 4, Exclude: []string{"a"}},
			with(wide, deploy.Slurm{Account: "own", TimeLimit: "8:00:00", Directives: map[string]string{"cpus-per-task": "2", "contiguous": "", "exclude": "b"}}),
			"--account=own --cpus-per-task=2 --contiguous --exclude=a,b --time=3:01:00", "--account=lab --cpus-per-gpu=4"},
	} {
		r, err := NewRequest(&c.record, &c.d, 3*time.Hour)
		args := Batch{Request: r}.Args()
		has := func(option string) bool { return slices.Contains(args, option) }
		if want := strings.Fields(c.want); err != nil || len(slices.DeleteFunc(want, has)) > 0 || slices.ContainsFunc(strings.Fields(c.not), has) {
			t.Errorf("%s, %v; want %s and not %s", args, err, c.want, c.not)
		}
	}
	array := with(small, deploy.Slurm{Directives: map[string]string{"array": "0-9"}})
	if _, err := NewRequest(&catalog.Slurm{}, &array, time.Hour); err == nil {
		t.Error("a job array was let through")
	}
}

func TestFit(t *testing.T) {
	var rows [][]string
	for _, line := range []string{
		"big*|up|2-00:00:00|1-2|a|idle|gpu:h200:8(S:0-1),shard:64|2000|none",
		"big*|up|2-00:00:00|1-2|b|drained*|gpu:h200:8(S:0-1)|2000|Xid 79|again",
		"big*|up|2-00:00:00|1-2|c|idle~|gpu:8|2000|none",
		"small|up|30:00|1-infinite|d|mixed|gpu:4|1000|none",
		"off|down|infinite|1-infinite|a|idle|(null)|2000|none",
	} {
		rows = append(rows, strings.SplitN(line, "|", 9))
	}
	for _, c := range []struct {
		Request
		want string
	}{
		{Request{Partitions: []string{"small", "big", "off"}, Nodes: 1, GPUs: 8}, "[big] 1h0m0s <nil>"},
		{Request{Partitions: []string{"small", "big"}, Nodes: 1, GPUs: 4}, "[small big] 30m0s <nil>"},
		{Request{Partitions: []string{"big"}, Nodes: 3, GPUs: 8}, "gives a job at most 2"},
		{Request{Partitions: []string{"big"}, Nodes: 2, GPUs: 8, Exclude: []string{"a"}}, "has 1; a is excluded; b is drained* (Xid 79|again)"},
	} {
		c.Limit = time.Hour
		r, err := parseInventory(rows).Fit(c.Request)
		if got := fmt.Sprintln(r.Partitions, r.Limit, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s, want %s", c.Request, got, c.want)
		}
	}
}

func TestStepsKeepTheirNodesInOrder(t *testing.T) {
	opts := launch.Options{Self: "/self", SrunArgs: []string{"--container-writable", "--mem=0"}}
	task := launch.Task{Name: "w", Nodes: []int{2, 1}, Copies: 4, MPI: "pmix"}
	got := strings.Join(StepArgs(task, []string{"a", "b", "c"}, opts), " ")
	if !strings.Contains(got, "--nodelist=c,c,b,b --distribution=arbitrary") || !strings.HasSuffix(got, "--mem=0 /self step") || strings.Contains(got, "container") {
		t.Error(got)
	}
	task.Container = container.Container{Settings: container.Settings{Runtime: container.Pyxis}, Image: "/x.sqsh"}
	if args := StepArgs(task, []string{"a", "b", "c"}, opts); !slices.Contains(args, "--container-image=/x.sqsh") {
		t.Error(args)
	}
}
