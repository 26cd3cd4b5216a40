package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Sample binds the deployment for showing: to InferenceX's ports and container
// paths, with "<node0>" and so on for hosts. An empty listen address is a run's
// default. Secrets are hidden.
func (d *Deployment) Sample(listen string) (*Bound, error) {
	site := Site{Listen: listen, Logs: "/logs", Scratch: "/scratch", Root: ".", Configs: "/configs", Self: "infersweep", Job: "<job>"}
	if d.Model.Source == FromAlias {
		site.Model = "/model"
	}
	if d.Script != nil {
		site.Root = "/workspace"
	}
	for i := range d.Nodes {
		name := fmt.Sprintf("<node%d>", i)
		site.Nodes = append(site.Nodes, Node{Name: name, Address: name})
	}
	bound, err := d.Bind(site)
	if err != nil {
		return nil, err
	}
	hide := func(env map[string]string) {
		for name := range env {
			if IsSecret(name) {
				env[name] = "<secret>"
			}
		}
	}
	hide(bound.BenchmarkEnv)
	for _, c := range bound.Commands {
		hide(c.Env)
		for _, flag := range SecretFlags(c.Argv) {
			c.Argv[flag.Word] = strings.TrimSuffix(c.Argv[flag.Word], flag.Value) + "<secret>"
		}
	}
	return bound, nil
}

// View is a deployment as `render --format json` prints it.
type View struct {
	Recipe           string         `json:"recipe"`
	Name             string         `json:"name"`
	Identity         string         `json:"identity"`
	Points           []ViewPoint    `json:"points,omitempty"`
	Engine           string         `json:"engine"`
	Frontend         string         `json:"frontend"`
	Nodes            int            `json:"nodes"`
	GPUsPerNode      int            `json:"gpus_per_node"`
	GPUs             int            `json:"gpus"`
	Workers          []Workers      `json:"workers"`
	Image            string         `json:"image,omitempty"`
	Model            Model          `json:"model"`
	ServedModel      string         `json:"served_model_name"`
	DPLaunchMode     string         `json:"dp_launch_mode,omitempty"`
	AcceptanceLength float64        `json:"acceptance_length,omitempty"`
	APINode          int            `json:"api_node"`
	ClientNode       int            `json:"client_node"`
	Ready            map[Role]int   `json:"ready"`
	Processes        []viewProcess  `json:"processes"`
	Files            map[string]any `json:"files"` // parsed
	Script           *Script        `json:"script,omitempty"`
	Notes            []string       `json:"notes,omitempty"`
}

// ViewPoint names points of a plan that a deployment serves.
type ViewPoint struct {
	Key      string `json:"key"`
	Scenario string `json:"scenario"` // "agentic", or lengths such as "8k1k"
	Conc     []int  `json:"conc"`
}

type viewProcess struct {
	Name          string            `json:"name"`
	Role          Role              `json:"role"`
	Worker        *int              `json:"worker,omitempty"`
	GPUs          []int             `json:"gpus,omitempty"`
	Nodes         []int             `json:"nodes"`
	Tasks         int               `json:"tasks"`
	MPI           *string           `json:"mpi"`
	Image         string            `json:"image,omitempty"`
	Setup         Setup             `json:"setup,omitzero"`
	Argv          []string          `json:"argv"`
	Env           map[string]string `json:"env"`
	UpstreamNodes []int             `json:"upstream_nodes,omitempty"`
	Config        string            `json:"config,omitempty"` // the text of its file that is neither JSON nor YAML
}

// View describes the deployment as a job on a cluster, where srt-slurm's
// engines listen on every interface even on one node.
func (d *Deployment) View(points []ViewPoint) (View, error) {
	listen := everyInterface
	if slices.Contains([]string{recipe.Sim, recipe.LlamaCpp, recipe.Command}, d.Engine) {
		listen = ""
	}
	bound, err := d.Sample(listen)
	if err != nil {
		return View{}, err
	}
	v := View{
		Recipe: d.Recipe, Name: d.Name, Identity: d.Identity(), Points: points, Engine: d.Engine, Frontend: d.Frontend,
		Nodes: d.Nodes, GPUsPerNode: d.GPUsPerNode, GPUs: d.GPUs(), Workers: d.Workers, Image: d.Image, Model: d.Model,
		ServedModel: d.ServedModel, DPLaunchMode: d.DPLaunchMode, AcceptanceLength: d.AcceptanceLength,
		APINode: d.Ports[d.API].Nodes[0], ClientNode: d.ClientNode, Ready: map[Role]int{Prefill: d.Gate.Prefill, Decode: d.Gate.Decode},
		Files: map[string]any{}, Script: d.Script, Notes: d.Notes,
	}
	for _, name := range slices.Sorted(maps.Keys(bound.Files)) {
		if path.Ext(name) == ".conf" {
			continue
		}
		content, findings := yamldoc.Parse(name, []byte(bound.Files[name]), diag.Warning)
		if content == nil {
			return View{}, findings
		}
		if v.Files[name] = bound.Files[name]; json.Valid([]byte(toJSON(content))) { // .inf is YAML only
			v.Files[name] = json.RawMessage(toJSON(content).literal())
		}
	}
	for _, c := range bound.Commands {
		v.Processes = append(v.Processes, d.viewProcess(c, bound.Files[string(c.Role)+".conf"]))
	}
	return v, nil
}

func (d *Deployment) viewProcess(c Command, config string) viewProcess {
	p := viewProcess{Name: c.Name, Role: c.Role, GPUs: c.GPUs, Nodes: c.Nodes, Tasks: c.Tasks,
		Image: cmp.Or(c.Image, d.Image), Setup: c.Setup, Argv: c.Argv, Env: c.Env, Config: config}
	if c.Role.IsWorker() {
		p.Worker = &c.Worker
	}
	if c.MPI != "" {
		p.MPI = &c.MPI
	}
	if c.Role == Nginx {
		for _, other := range d.Processes {
			if other.Role == Frontend {
				p.UpstreamNodes = append(p.UpstreamNodes, other.Nodes...)
			}
		}
	}
	return p
}
