package node

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Fabric is what joins a node to others, beyond TCP.
type Fabric struct {
	RDMA    bool     `json:"rdma,omitempty"`
	Devices []string `json:"devices,omitempty"` // RDMA devices with an active port
	NVLink  bool     `json:"nvlink,omitempty"`  // across nodes
}

// findFabric reads a machine's files. NVLink between nodes needs a channel of NVIDIA's IMEX service.
func findFabric(root fs.FS) Fabric {
	var found Fabric
	states, _ := fs.Glob(root, "sys/class/infiniband/*/ports/*/state") // the patterns are valid
	for _, name := range states {
		if state, _ := fs.ReadFile(root, name); strings.HasSuffix(strings.TrimSpace(string(state)), ": ACTIVE") {
			found.Devices = append(found.Devices, strings.Split(name, "/")[3])
		}
	}
	// A pod sees the host's devices listed even where it was given none to open.
	verbs, _ := fs.Glob(root, "dev/infiniband/uverbs*")
	if found.Devices = slices.Compact(found.Devices); len(verbs) == 0 {
		found.Devices = nil
	}
	channels, _ := fs.Glob(root, "dev/nvidia-caps-imex-channels/channel*")
	found.RDMA, found.NVLink = len(found.Devices) > 0, len(channels) > 0
	return found
}

// Lacks says what of a promised fabric is not in f.
func (f Fabric) Lacks(promised Fabric) error {
	var lacking []string
	if down := slices.DeleteFunc(slices.Clone(promised.Devices), func(d string) bool { return slices.Contains(f.Devices, d) }); len(down) > 0 {
		lacking = append(lacking, fmt.Sprintf("the RDMA devices %v (active here: %v)", down, f.Devices))
	} else if promised.RDMA && !f.RDMA {
		lacking = append(lacking, "an active RDMA device")
	}
	if promised.NVLink && !f.NVLink {
		lacking = append(lacking, "an IMEX channel for NVLink between nodes")
	}
	if lacking == nil {
		return nil
	}
	return errors.New("it lacks " + strings.Join(lacking, " and ") + ", which the cluster's record promises")
}

// CommonFabric names what joins all the nodes: "tcp", "rdma", "nvlink" or "nvlink+rdma", or else "one-node".
func CommonFabric(nodes []Report) string {
	var kinds []string
	if !slices.ContainsFunc(nodes, func(r Report) bool { return !r.Fabric.NVLink }) {
		kinds = append(kinds, "nvlink")
	}
	if !slices.ContainsFunc(nodes, func(r Report) bool { return !r.Fabric.RDMA }) {
		kinds = append(kinds, "rdma")
	}
	switch {
	case len(nodes) < 2:
		return "one-node"
	case kinds == nil:
		return "tcp"
	}
	return strings.Join(kinds, "+")
}
