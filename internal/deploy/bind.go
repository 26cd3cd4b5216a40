package deploy

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
)

const loopback, everyInterface = "127.0.0.1", "0.0.0.0"

// Site holds what only the place of a run knows. Paths are as the processes
// see them, so inside the container if there is one. A path may be left empty
// if the deployment does not use it.
type Site struct {
	Nodes []Node // one per node of the deployment; may be empty for one node, on loopback
	Ports []int  // the first number of each of Deployment.Ports; empty: the preferred ones
	// Listen is the address that servers bind. Empty: loopback on one node, and else every interface.
	Listen string
	// GPUVariable is the variable that masks GPUs. Empty: CUDA_VISIBLE_DEVICES.
	GPUVariable string

	Model   string // the weights; empty: the hub id or path that the deployment names
	Logs    string // the folder that holds the generated files
	Scratch string // an existing, fresh folder on each node's local disk
	Root    string // the catalog's tree
	Configs string // the folder of setup scripts
	Wheels  string // Dynamo's wheels, fetched or built; empty: dynamo-wheels in Configs
	Self    string // the infersweep binary
	Job     string // the job's id
}

// Node is one machine of a site.
type Node struct {
	Name    string
	Address string
	// GPUs names the devices that the indices 0, 1, ... stand for. Empty: the indices themselves.
	GPUs []string
}

// Bound is a deployment at one site, with nothing symbolic left.
type Bound struct {
	Commands []Command         // one per process, in order
	Files    map[string]string // name within the log folder, to content
	// Addresses gives "host:port" for each PortID.
	Addresses []string
	// BaseURL is the API, without "/v1".
	BaseURL      string
	BenchmarkEnv map[string]string
}

// Command is a process with its text bound. Its own fields hide those of the Process.
type Command struct {
	Process
	Argv []string
	Env  map[string]string
	Dir  string
	// Prelude holds the shell commands that carry out Setup.
	Prelude []string
}

// Exec returns the words to execute: Argv, behind a shell only if there is a
// prelude. The shell gets Argv as arguments and never reads it as code.
func (c Command) Exec() []string {
	if len(c.Prelude) == 0 {
		return c.Argv
	}
	var script strings.Builder
	for _, step := range c.Prelude {
		fmt.Fprintf(&script, "{\n%s\n} || exit\n", step)
	}
	script.WriteString(`exec "$@"`)
	return append([]string{"bash", "-c", script.String(), c.Name}, c.Argv...)
}

// Bind fills in every placeholder.
func (d *Deployment) Bind(site Site) (*Bound, error) {
	site, err := d.complete(site)
	if err != nil {
		return nil, err
	}
	b := binder{site: site}
	bound := &Bound{Files: map[string]string{}, BenchmarkEnv: b.env(d.Benchmark.Env)}
	for i, port := range d.Ports {
		bound.Addresses = append(bound.Addresses, net.JoinHostPort(site.Nodes[port.Nodes[0]].Address, strconv.Itoa(site.Ports[i])))
	}
	bound.BaseURL = "http://" + bound.Addresses[d.API]
	for _, file := range d.Files {
		bound.Files[file.Name] = b.text(file.Text)
	}
	for _, process := range d.Processes {
		bound.Commands = append(bound.Commands, b.command(process))
	}
	if b.err != nil {
		return nil, fmt.Errorf("deployment %s: %w", d.Name, b.err)
	}
	return bound, nil
}

// complete fills in a site's defaults and checks that it fits.
func (d *Deployment) complete(site Site) (Site, error) {
	listen := everyInterface
	if d.Nodes == 1 {
		listen = loopback
		if len(site.Nodes) == 0 {
			site.Nodes = []Node{{Name: "localhost", Address: loopback}}
		}
	}
	site.Listen = cmp.Or(site.Listen, listen)
	if site.Listen == loopback && len(site.Nodes) == 1 {
		// Nothing would answer on the node's outer address.
		site.Nodes = []Node{{Name: site.Nodes[0].Name, Address: loopback, GPUs: site.Nodes[0].GPUs}}
	}
	site.GPUVariable = cmp.Or(site.GPUVariable, "CUDA_VISIBLE_DEVICES")
	if len(site.Ports) == 0 {
		site.Ports = nil
		for _, port := range d.Ports {
			site.Ports = append(site.Ports, port.Preferred)
		}
	}
	switch {
	case site.Model != "" || d.Model.Source == FromAlias:
	case d.Model.Source == FromPath && !path.IsAbs(d.Model.Ref):
		site.Model = path.Join(site.Root, d.Model.Ref)
	default:
		site.Model = d.Model.Ref
	}
	if len(site.Nodes) != d.Nodes || len(site.Ports) != len(d.Ports) {
		return site, fmt.Errorf("deployment %s needs %d nodes and %d ports, and was given %d and %d",
			d.Name, d.Nodes, len(d.Ports), len(site.Nodes), len(site.Ports))
	}
	return site, nil
}

// binder binds texts and keeps the first error.
type binder struct {
	site Site
	err  error
}

func (b *binder) command(p Process) Command {
	c := Command{Process: p, Env: b.env(p.Env), Dir: b.text(p.Dir)}
	words := p.Argv
	if b.site.Listen == loopback {
		words = slices.Concat(words, p.OnLoopback)
	}
	for _, word := range words {
		c.Argv = append(c.Argv, b.text(word))
	}
	if mask := b.mask(p); mask != "" {
		c.Env[b.site.GPUVariable] = mask
	}
	if p.Setup.lacksFolder(b.site) {
		b.err = cmp.Or(b.err, fmt.Errorf("the site gives no folder for the setup of %s", p.Name))
	}
	c.Prelude = p.Setup.prelude(b.site)
	return c
}

// mask lists the devices a process may see, or is empty if it needs no mask.
func (b *binder) mask(p Process) string {
	if len(p.GPUs) == 0 {
		return ""
	}
	node := b.site.Nodes[p.Nodes[0]]
	var devices []string
	for _, index := range p.GPUs {
		switch {
		case len(node.GPUs) == 0:
			devices = append(devices, strconv.Itoa(index))
		case index < len(node.GPUs):
			devices = append(devices, node.GPUs[index])
		default:
			b.err = cmp.Or(b.err, fmt.Errorf("%s needs %d GPUs on %s, which has %d", p.Name, p.GPUs[len(p.GPUs)-1]+1, node.Name, len(node.GPUs)))
		}
	}
	if !p.MaskGPUs {
		devices = node.GPUs
	}
	return strings.Join(devices, ",")
}

func (b *binder) env(env map[string]Text) map[string]string {
	bound := make(map[string]string, len(env))
	for name, value := range env {
		bound[name] = b.text(value)
	}
	return bound
}

func (b *binder) text(t Text) string {
	bound, err := t.expand(b.value)
	b.err = cmp.Or(b.err, err)
	return bound
}

func (b *binder) value(placeholder string) (string, error) {
	kind, digits, _ := strings.Cut(placeholder, " ")
	index, _ := strconv.ParseUint(digits, 10, 16) // 0 where the kind takes none
	var value string
	switch site := &b.site; {
	case kind == "port" && int(index) < len(site.Ports):
		value = strconv.Itoa(site.Ports[index])
	case kind == "host" && int(index) < len(site.Nodes):
		value = site.Nodes[index].Address
	case kind == "hostname" && int(index) < len(site.Nodes):
		value = cmp.Or(site.Nodes[index].Name, site.Nodes[index].Address)
	default:
		value = site.named(Text("<" + placeholder + ">"))
	}
	if value == "" {
		return "", fmt.Errorf("the site gives no value for <%s>", placeholder)
	}
	return value, nil
}

func (s *Site) named(placeholder Text) string {
	return map[Text]string{
		listenAddress: s.Listen, modelPath: s.Model, logFolder: s.Logs, scratchFolder: s.Scratch,
		catalogRoot: s.Root, jobID: s.Job, ownPath: s.Self,
	}[placeholder]
}
