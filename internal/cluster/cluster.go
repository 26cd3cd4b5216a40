// Package cluster turns a cluster's record into plain settings, and those into
// what one deployment needs to run there, whatever the scheduler.
package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
	"infersweep/internal/launch/node"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// The schedulers.
const (
	Local      = "local"
	Slurm      = "slurm"
	Kubernetes = "kubernetes"
)

// Cluster is a record with every default filled in and every reference resolved.
type Cluster struct {
	ID       string
	Record   *catalog.Cluster
	Hardware string // empty: what the GPUs call themselves
	Width    int    // how many jobs run side by side

	Container   container.Settings
	GPUVariable string
	Interface   string
	Fabric      node.Fabric
	// FabricResources are what a pod asks for to get the fabric, by name.
	FabricResources map[string]string
	Env             map[string]string
	Volumes         map[string]catalog.Volume // with ~ spelt out

	srt       catalog.SRTSlurm
	hostSetup *launch.HostSetup
	values    map[string]string // of "@fabric.NAME"
	findings  diag.List
}

// ThisMachine is the cluster of a run that names none.
func ThisMachine() *Cluster {
	c, _ := Resolve(Local, &catalog.Cluster{Scheduler: Local}) // such a record holds nothing that can be wrong
	return c
}

// Find resolves the record of a cluster, named with or without its label's prefix.
func Find(runners *catalog.Runners, id string) (*Cluster, error) {
	id = strings.TrimPrefix(id, catalog.ClusterPrefix)
	record, found := runners.Clusters.Get(id)
	switch {
	case len(runners.Clusters) == 0:
		return nil, fmt.Errorf("there is no cluster %q: %s has no records under clusters", id, catalog.RunnersFile)
	case !found:
		return nil, fmt.Errorf("there is no cluster %q in %s; %s", id, catalog.RunnersFile, diag.Suggest(id, runners.Clusters.Keys()))
	}
	return Resolve(id, record)
}

// Resolve reads a record. Its faults come back as a diag.List.
func Resolve(id string, record *catalog.Cluster) (*Cluster, error) {
	c := &Cluster{ID: id, Record: record, Hardware: strings.ToLower(record.Hardware), Volumes: map[string]catalog.Volume{}}
	if chip, known := node.Chip(id); known {
		c.Hardware = cmp.Or(c.Hardware, chip)
	}
	volumes := record.Volumes
	if record.Slurm != nil {
		volumes = slices.Concat(record.Slurm.Volumes, volumes)
		c.srt = *cmp.Or(record.Slurm.SRT, &c.srt)
	}
	for _, v := range volumes {
		c.Volumes[v.Key] = catalog.Volume{Path: Home(v.Value.Path), Visibility: v.Value.Visibility}
	}
	c.readFabric()
	c.readContainer()
	c.Env = c.env(slices.Concat(record.Env, c.srt.Env))
	if setup := cmp.Or(record.HostSetup, c.srt.HostSetup); setup != nil {
		const usual = 300
		c.hostSetup = &launch.HostSetup{Script: setup.Script, Env: c.env(setup.Env), Workers: setup.Nodes == "workers",
			Timeout: time.Duration(cmp.Or(setup.TimeoutS, usual)) * time.Second}
	}
	const usualWidth = 4
	if c.Width = cmp.Or(record.MaxJobs, usualWidth); record.Scheduler == Local {
		if c.Width = 1; record.MaxJobs > 1 {
			c.fail(record.At("max-jobs"), "remove it", "jobs on one machine would share its GPUs, so they run one at a time")
		}
	}
	return c, c.findings.Err()
}

func (c *Cluster) fail(pos diag.Pos, hint, format string, args ...any) {
	c.findings = append(c.findings, yamldoc.Invalid(pos, hint, "cluster %s: %s", c.ID, fmt.Sprintf(format, args...)))
}

// Home spells out a leading ~.
func Home(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

func (c *Cluster) readFabric() {
	own := c.Record.Fabric
	c.values, c.FabricResources = c.Record.FabricValues(), plain(own.Resources)
	c.Interface = cmp.Or(c.Record.NetworkInterface, c.srt.NetworkInterface)
	c.Fabric = node.Fabric{RDMA: own.RDMA, NVLink: own.NVLink}
	if devices := c.values["rdma-devices"]; devices != "" {
		c.Fabric.RDMA, c.Fabric.Devices = true, strings.Split(devices, ",")
	}
}

func (c *Cluster) readContainer() {
	own := c.Record.Container
	usual := map[string]container.Runtime{Local: container.None, Slurm: container.Pyxis, Kubernetes: container.Kubernetes}[c.Record.Scheduler]
	c.Container = container.Settings{
		Runtime: usual, Vendor: c.vendor(), Devices: own.Devices, Privileged: own.Privileged, Args: own.Args,
		SharedMemory: c.bytes("shared-memory", own.SharedMemory), LockedMemory: c.bytes("locked-memory", own.LockedMemory),
	}
	if err := c.UseRuntime(container.Runtime(own.Runtime)); err != nil {
		c.fail(c.Record.At("container", "runtime"), "", "%v", err)
	}
	if c.Container.Vendor == container.AMD {
		c.GPUVariable = "ROCR_VISIBLE_DEVICES"
	}
	if name, found := c.srt.Passthrough.Get("visible_devices_env"); found && !name.IsNull() {
		c.GPUVariable = name.Text
	}
}

// UseRuntime replaces the container runtime, unless r is empty.
func (c *Cluster) UseRuntime(r container.Runtime) error {
	switch scheduler := c.Record.Scheduler; {
	case r == "":
	case scheduler == Kubernetes:
		return fmt.Errorf("a pod is a container already, so %s cannot be used", r)
	case r == container.Pyxis && scheduler != Slurm:
		return fmt.Errorf("%s is a plug-in of Slurm, and the scheduler is %s", r, scheduler)
	case r == container.Docker && c.Record.Slurm != nil && !c.Record.Slurm.Exclusive:
		return fmt.Errorf("%s starts containers outside Slurm's limits, on any job's GPUs, so it needs exclusive: true", r)
	default:
		c.Container.Runtime = r
	}
	return nil
}

func (c *Cluster) vendor() string {
	present := func(device string) bool {
		_, err := os.Stat(device)
		return err == nil
	}
	switch stated, here := c.Record.GPUVendor, c.Record.Scheduler == Local; {
	case stated == "none":
		return ""
	case stated != "":
		return stated
	case !here && strings.HasPrefix(c.Hardware, "mi"):
		return container.AMD
	case !here || present("/dev/nvidiactl"):
		return container.NVIDIA
	case present("/dev/kfd"):
		return container.AMD
	}
	return ""
}

func (c *Cluster) bytes(key string, size yamldoc.Scalar) int64 {
	if size == "" {
		return 0
	}
	n, err := humanize.ParseBytes(string(size))
	if err != nil || int64(n) <= 0 {
		c.fail(c.Record.At("container", key), "write a size such as 32GiB", "%s is %q", key, size)
	}
	return int64(n)
}

func (c *Cluster) env(env catalog.Env) map[string]string {
	values := map[string]string{}
	for _, item := range env {
		value := string(item.Value)
		if name, refers := strings.CutPrefix(value, "@fabric."); refers {
			var found bool
			if value, found = c.values[name]; !found {
				c.fail(item.Pos, diag.Suggest(name, slices.Sorted(maps.Keys(c.values))), "%s refers to %s, which the fabric does not name", item.Key, item.Value)
			}
		}
		values[item.Key] = value
	}
	return values
}

func plain(env catalog.Env) map[string]string {
	values := map[string]string{}
	for _, item := range env {
		values[item.Key] = string(item.Value)
	}
	return values
}

// DeployOptions puts the cluster's machines in place of those that a point's runner label stands for.
func (c *Cluster) DeployOptions(o deploy.Options) deploy.Options {
	if c.Record.GPUsPerNode == 0 {
		return o // this machine, of which no record tells
	}
	o.GPUsPerNode, o.Fabric, o.Replace = c.Record.GPUsPerNode, c.values, map[string]string{}
	for _, item := range c.Record.Fabric.Replace {
		o.Replace[recipe.FlagName(item.Key)] = string(item.Value)
	}
	o.Node = catalog.Hardware{DRAMMiB: c.Record.DRAMMiB, GPUsPerNode: c.Record.GPUsPerNode}
	return o
}
