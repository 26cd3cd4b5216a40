// Package node is what a job runs first on each of its machines. It describes
// the machine, and holds ports and a scratch folder there until it is stopped.
package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
)

const loopback = "127.0.0.1"

// Request says what to hold and what to look for.
type Request struct {
	Ports []int `json:"ports,omitempty"`
	// Scratch is a folder to make, and to remove at the end.
	Scratch string `json:"scratch"`
	// Reachable asks for an address that other nodes can use: that of Interface, if one is named.
	Reachable bool   `json:"reachable,omitempty"`
	Interface string `json:"interface,omitempty"`
	// GPUVariable asks for the GPUs, and names the variable that masks them.
	GPUVariable string `json:"gpu_variable,omitempty"`
	// Weights is a file or folder that must hold a model.
	Weights string `json:"weights,omitempty"`
	// Fabric is what the node must have.
	Fabric Fabric `json:"fabric,omitzero"`
	// Folders are made if they are not there, since a container cannot mount what is missing.
	Folders []string `json:"folders,omitempty"`
}

// Report is the one line that Hold prints.
type Report struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Devices are the GPUs that the mask admits; empty where there is no mask.
	Devices []string `json:"devices,omitempty"`
	// GPUs are the names of the GPUs in reach; empty where no vendor's tool lists any.
	GPUs   []string `json:"gpus,omitempty"`
	Fabric Fabric   `json:"fabric,omitzero"`
	// BusyPort is a port that was asked for and is taken; 0 if all are held.
	BusyPort int    `json:"busy_port,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Hold carries out a Request given as JSON, prints its Report and waits for ctx to end.
func Hold(ctx context.Context, request string, out io.Writer) error {
	var req Request
	if err := json.Unmarshal([]byte(request), &req); err != nil {
		return err
	}
	report, err := describe(ctx, req)
	if err == nil {
		err = os.MkdirAll(req.Scratch, 0o700)
		defer os.RemoveAll(req.Scratch)
	}
	if err != nil {
		report.Error = err.Error()
	}
	for _, port := range req.Ports {
		hold, err := reserve(port, req.Reachable)
		if err != nil {
			report.BusyPort = port
			break
		}
		defer hold.Close()
	}
	if err := json.NewEncoder(out).Encode(report); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func describe(ctx context.Context, req Request) (Report, error) {
	report := Report{Address: loopback, Fabric: findFabric(os.DirFS("/"))}
	var err error
	if report.Name, err = os.Hostname(); err != nil {
		return report, err
	}
	if req.GPUVariable != "" {
		report.Devices = strings.FieldsFunc(os.Getenv(req.GPUVariable), func(r rune) bool { return r == ',' || r == ' ' })
		report.GPUs = listGPUs(ctx, report.Devices)
	}
	if req.Reachable {
		report.Address, err = address(req.Interface)
	}
	for _, dir := range req.Folders {
		err = errors.Join(err, os.MkdirAll(dir, 0o777))
	}
	return report, errors.Join(err, checkWeights(req.Weights), report.Fabric.Lacks(req.Fabric))
}

// reserve proves a TCP port free and then holds the UDP port of that number.
// The engine, which may take minutes to bind, is not hindered, while another
// job on this machine sees that the port is spoken for.
func reserve(port int, everyInterface bool) (io.Closer, error) {
	local := net.JoinHostPort(loopback, strconv.Itoa(port))
	listen := local
	if everyInterface {
		listen = ":" + strconv.Itoa(port)
	}
	tcp, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, err
	}
	defer tcp.Close()
	return net.ListenPacket("udp", local)
}

// address is the named interface's, else the default route's, else the first private one.
func address(name string) (string, error) {
	list := net.InterfaceAddrs
	if name != "" {
		iface, err := net.InterfaceByName(name)
		if err != nil {
			return "", fmt.Errorf("network interface %s: %w", name, err)
		}
		list = iface.Addrs
	} else if route, err := net.Dial("udp4", "192.0.2.1:9"); err == nil {
		// Connecting a UDP socket picks a route and sends nothing.
		defer route.Close()
		return route.LocalAddr().(*net.UDPAddr).IP.String(), nil
	}
	addrs, err := list()
	for _, addr := range addrs {
		if a, ok := addr.(*net.IPNet); ok && a.IP.To4() != nil && (name != "" || a.IP.IsPrivate()) {
			return a.IP.String(), nil
		}
	}
	return "", errors.Join(err, errors.New("found no IPv4 address for other nodes to use; name the network interface in the cluster's record"))
}
