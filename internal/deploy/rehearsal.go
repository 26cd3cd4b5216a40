package deploy

import (
	"maps"
	"slices"
	"strings"
	"time"

	"infersweep/internal/plan"
	"infersweep/internal/recipe"
)

// Labelled is all that can be known of a row's deployment without its recipe: enough for a Rehearsal.
func Labelled(row plan.Row) *Deployment {
	return &Deployment{
		Name: row.ExpName, Recipe: row.Recipe(), Workers: labelledWorkers(row), ServedModel: row.Model,
		Benchmark: Benchmark{RangeRatio: 0.8}, Sources: map[string]string{"row": row.Curve()},
	}
}

// Rehearsal returns a stand-in for the deployment that needs no GPU, image or
// weights: one simulated server of a tiny model, counted as the same workers.
// Equal deployments have equal stand-ins and others do not, so a sweep of
// stand-ins starts as many servers as the real one would.
func (d *Deployment) Rehearsal() *Deployment {
	const api PortID = 0
	stand := &Deployment{
		Name: d.Name, Recipe: d.Recipe, Engine: recipe.Sim, Frontend: recipe.Sim,
		Nodes: 1, Workers: d.Workers, Image: recipe.Sim,
		Model: Model{Source: NoWeights, ID: d.Model.ID}, ServedModel: d.ServedModel,
		Ports:     []Port{{Purpose: "API", Nodes: []int{0}, Count: 1, Preferred: scriptPort}},
		Gate:      Gate{Rule: GateModels, Budget: time.Minute},
		Benchmark: Benchmark{PromptsMult: 2, RangeRatio: d.Benchmark.RangeRatio, ChatTemplate: d.Benchmark.ChatTemplate, Env: d.Benchmark.replayEnv()},
		Sources:   map[string]string{"rehearses": d.Identity()},
	}
	if d.Benchmark.Replays() {
		stand.Benchmark.Command = d.Benchmark.Command
	}
	stand.Processes = []Process{{
		Name: recipe.Sim, Role: Aggregated, Stage: StageWorkers, Nodes: []int{0}, Tasks: 1,
		Argv: []Text{ownPath, "sim", "--addr", listenAddress + ":" + api.text(), "--model", Literal(d.ServedModel),
			"--parameters", "1", "--tensor-parallel-size", number(d.GPUs())},
	}}
	return stand
}

// replayEnv is the variables that steer a replay, less the metrics pages, which a stand-in lacks.
func (b Benchmark) replayEnv() map[string]Text {
	env := maps.Clone(b.Env)
	maps.DeleteFunc(env, func(name string, _ Text) bool {
		steers := strings.HasPrefix(name, "AIPERF_") || slices.Contains([]string{"DURATION", "WEKA_LOADER_OVERRIDE", "AGENTIC_WARMUP_GRACE_PERIOD"}, name)
		return !steers || name == "AIPERF_SERVER_METRICS_URLS"
	})
	return env
}
