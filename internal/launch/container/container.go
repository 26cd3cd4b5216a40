// Package container says how each runtime starts "infersweep step" inside an
// image, and brings images to where a runtime can use them.
package container

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/recipe"
)

// Runtime is a way to run a program inside an image. The zero value is None.
type Runtime string

// The runtimes. Under Kubernetes the pod is the container already.
const (
	None       Runtime = "none"
	Docker     Runtime = "docker"
	Podman     Runtime = "podman"
	Pyxis      Runtime = "pyxis"
	Apptainer  Runtime = "apptainer"
	Kubernetes Runtime = "kubernetes"
)

// The makers of GPUs. A machine without GPUs has neither.
const (
	NVIDIA = "nvidia"
	AMD    = "amd"
)

// Label marks every container that infersweep starts; its value names the server.
const Label = "infersweep.server"

// Settings are the same for all of a cluster's containers.
type Settings struct {
	Runtime Runtime  `json:"runtime,omitempty"`
	Vendor  string   `json:"vendor,omitempty"`
	Devices []string `json:"devices,omitempty"` // beyond the GPUs
	// SharedMemory is the size of a /dev/shm of the container's own, in bytes; 0: the host's is shared.
	SharedMemory int64    `json:"shared_memory,omitempty"`
	LockedMemory int64    `json:"locked_memory,omitempty"` // in bytes; 0: as much as is allowed
	Privileged   bool     `json:"privileged,omitempty"`
	Args         []string `json:"args,omitempty"` // further options of the runtime
}

// Container is where one task runs. Without an Image that is the host itself.
type Container struct {
	Settings
	Image  string  `json:"image,omitempty"` // a registry's name for it, or an absolute path
	Mounts []Mount `json:"mounts,omitempty"`
	Root   bool    `json:"root,omitempty"`   // the task installs software
	Server string  `json:"server,omitempty"` // the value of Label
	Home   string  `json:"home,omitempty"`   // a writable folder, for a runtime whose images are not
}

// runtimes is all that differs between runtimes.
var runtimes = map[Runtime]struct {
	command func(c Container, gpus []string, self string) []string // what leads to the program self
	srun    func(c Container) []string
	gpus    map[string][]string // by vendor
	// isolated says that a container inherits no variables, and so none of MPI's.
	isolated bool
}{
	Docker: {command: ociCommand, isolated: true, gpus: map[string][]string{
		NVIDIA: {"--gpus=all"},
		AMD:    {"--device=/dev/kfd", "--device=/dev/dri", "--group-add=video"},
	}},
	Podman: {command: ociCommand, isolated: true, gpus: map[string][]string{
		NVIDIA: {"--device=nvidia.com/gpu=all", "--security-opt=label=disable"},
		AMD:    {"--device=/dev/kfd", "--device=/dev/dri", "--group-add=keep-groups", "--security-opt=label=disable"},
	}},
	Apptainer: {command: apptainerCommand, gpus: map[string][]string{NVIDIA: {"--nv"}, AMD: {"--rocm"}}},
	Pyxis:     {srun: pyxisOptions},
}

// Wraps reports whether the runtime starts a container for each task.
func (r Runtime) Wraps() bool {
	_, found := runtimes[r]
	return found
}

// Isolated reports whether the runtime's containers inherit no variables.
func (r Runtime) Isolated() bool { return runtimes[r].isolated }

// HasImage reports whether programs come from an image rather than from the host.
func (r Runtime) HasImage() bool { return cmp.Or(r, None) != None }

// Step returns the words that run "infersweep step" in the container, given the binary's path.
func (c Container) Step(self string) []string {
	if r := runtimes[c.Runtime]; r.command != nil && c.Image != "" {
		return append(r.command(c, r.gpus[c.Vendor], self), "step")
	}
	return []string{self, "step"}
}

// SrunOptions returns what srun needs before the words of Step.
func (c Container) SrunOptions() []string {
	if options := runtimes[c.Runtime].srun; options != nil && c.Image != "" {
		return options(c)
	}
	return nil
}

// ociCommand keeps standard input open and leaves removal to the runtime, so
// the container goes when its owner does, however that ends.
func ociCommand(c Container, gpus []string, self string) []string {
	words := []string{string(c.Runtime), "run", "--rm", "--interactive", "--label=" + Label + "=" + c.Server, "--network=host", "--pids-limit=-1"}
	if c.SharedMemory > 0 {
		words = append(words, fmt.Sprint("--shm-size=", c.SharedMemory))
	} else {
		words = append(words, "--ipc=host")
	}
	// Podman's containers inherit the user's limit, which it may not raise. Docker's get the daemon's small one.
	if c.LockedMemory > 0 || c.Runtime == Docker {
		words = append(words, fmt.Sprintf("--ulimit=memlock=%[1]d:%[1]d", cmp.Or(c.LockedMemory, -1)))
	}
	words = append(words, gpus...)
	for _, device := range c.Devices {
		words = append(words, "--device="+device)
	}
	if c.Privileged {
		words = append(words, "--privileged")
	}
	if c.Root {
		words = append(words, "--user=0")
	}
	for _, m := range c.Mounts {
		option := "--mount=type=bind,source=" + m.Source + ",target=" + m.Target
		if m.ReadOnly {
			option += ",readonly"
		}
		words = append(words, option)
	}
	return slices.Concat(words, c.Args, []string{"--entrypoint=" + self, recipe.SlashedImage(c.Image)})
}

func apptainerCommand(c Container, gpus []string, self string) []string {
	words := []string{"apptainer", "exec", "--no-eval", "--writable-tmpfs", "--no-mount=cwd", "--pwd=/", "--home=" + c.Home}
	words = append(words, gpus...)
	if c.Root {
		words = append(words, "--fakeroot")
	}
	for _, m := range c.Mounts {
		words = append(words, "--bind="+m.String())
	}
	return slices.Concat(words, c.Args, []string{apptainerImage(c.Image), self})
}

// pyxisOptions leaves NVIDIA's GPUs and the limits on memory to enroot and Slurm.
func pyxisOptions(c Container) []string {
	devices := c.Devices
	if c.Vendor == AMD {
		devices = append([]string{"/dev/kfd", "/dev/dri"}, devices...)
	}
	mounts := slices.Clone(c.Mounts)
	for _, device := range devices {
		mounts = append(mounts, Mount{Source: device, Target: device})
	}
	var list []string
	for _, m := range Arrange(mounts) {
		list = append(list, m.String())
	}
	options := []string{
		"--container-image=" + enrootName(c.Image), "--container-mounts=" + strings.Join(list, ","),
		"--no-container-entrypoint", "--no-container-mount-home", "--container-writable",
	}
	if c.Root {
		options = append(options, "--container-remap-root")
	}
	return append(options, c.Args...)
}

// Mount shows a file or folder of the host inside a container.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

func (m Mount) String() string {
	if m.ReadOnly {
		return m.Source + ":" + m.Target + ":ro"
	}
	return m.Source + ":" + m.Target
}

// Arrange keeps the last mount for each target, and puts folders before what lies in them.
func Arrange(mounts []Mount) []Mount {
	byTarget := map[string]Mount{}
	for _, m := range mounts {
		byTarget[m.Target] = m
	}
	return slices.SortedFunc(maps.Values(byTarget), func(a, b Mount) int { return strings.Compare(a.Target, b.Target) })
}

// CheckMounts refuses a path that the runtime's options cannot spell.
func (r Runtime) CheckMounts(mounts []Mount) error {
	separators := ",:\"\n"
	if r == Pyxis {
		separators += " \t" // enroot reads its mounts as lines of fstab
	}
	for _, m := range mounts {
		for _, path := range []string{m.Source, m.Target} {
			if i := strings.IndexAny(path, separators); i >= 0 {
				return fmt.Errorf("%s cannot mount %q, as the path holds %q", r, path, path[i:i+1])
			}
			if !strings.HasPrefix(path, "/") {
				return fmt.Errorf("the mount %s needs absolute paths", m)
			}
		}
	}
	return nil
}
