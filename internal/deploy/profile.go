package deploy

import (
	"fmt"
	"maps"
	"slices"

	"infersweep/internal/recipe"
)

// TraceFolder is where, in the log folder, a profiled deployment's workers write.
const TraceFolder = "traces"

// WithProfiler returns a deployment whose workers run PyTorch's profiler when told to.
func (d *Deployment) WithProfiler() (*Deployment, error) {
	if !slices.Contains([]string{recipe.VLLM, recipe.SGLang, recipe.Command}, d.Engine) {
		return nil, fmt.Errorf("the engine %s cannot be profiled; vllm and sglang can", d.Engine)
	}
	if d.Script != nil && d.Script.Submits {
		return nil, fmt.Errorf("%s submits a job of its own, which cannot be profiled", d.Script.Path)
	}
	profiled := *d
	profiled.Processes = slices.Clone(d.Processes)
	for i, p := range profiled.Processes {
		dir := logFolder + "/" + TraceFolder + "/" + Literal(p.Name)
		env := map[string]Text{"SGLANG_TORCH_PROFILER_DIR": dir, "VLLM_TORCH_PROFILER_DIR": dir}
		switch {
		case p.Role == BashScript:
			env["PROFILE"] = "1" // its client starts and stops the profiler
		case !p.Role.IsWorker():
			continue
		case d.Engine == recipe.VLLM:
			// The flag has replaced the variable since v0.13. Of two such flags the later wins.
			p.Argv = append(slices.Clone(p.Argv), "--profiler-config", `{"profiler":"torch","torch_profiler_dir":`+quoteJSON(dir)+"}")
			delete(env, "VLLM_TORCH_PROFILER_DIR")
		}
		own := map[string]Text{}
		maps.Copy(own, p.Env)
		maps.Copy(own, env)
		p.Env = own
		profiled.Processes[i] = p
	}
	return &profiled, nil
}

// ControlPath is what comes before an action, such as start_profile, in the URLs of the Metrics ports.
func (d *Deployment) ControlPath() string {
	if d.Frontend == dynamo {
		return "/engine/"
	}
	return "/"
}
