package node

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestANodesFabricIsHeldAgainstThePromise(t *testing.T) {
	machine := fstest.MapFS{
		"sys/class/infiniband/mlx5_0/ports/1/state": {Data: []byte("4: ACTIVE\n")},
		"sys/class/infiniband/mlx5_1/ports/1/state": {Data: []byte("1: DOWN\n")},
	}
	if err := findFabric(machine).Lacks(Fabric{RDMA: true}); err == nil {
		t.Error("devices that cannot be opened were counted")
	}
	machine["dev/infiniband/uverbs0"] = &fstest.MapFile{}
	rdma := findFabric(machine)
	if err := rdma.Lacks(Fabric{RDMA: true, Devices: []string{"mlx5_0"}}); err != nil {
		t.Error(err)
	}
	if err := rdma.Lacks(Fabric{Devices: []string{"mlx5_0", "mlx5_1"}, NVLink: true}); err == nil || !strings.Contains(err.Error(), "[mlx5_1]") || !strings.Contains(err.Error(), "IMEX") {
		t.Errorf("error %v", err)
	}
	machine["dev/nvidia-caps-imex-channels/channel0"] = &fstest.MapFile{}
	both := Report{Fabric: findFabric(machine)}
	for want, nodes := range map[string][]Report{"one-node": {both}, "nvlink+rdma": {both, both}, "rdma": {both, {Fabric: rdma}}, "tcp": {both, {}}} {
		if got := CommonFabric(nodes); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
