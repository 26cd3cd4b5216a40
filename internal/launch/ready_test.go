package launch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/deploy"
)

func TestGates(t *testing.T) {
	const instances = `{"instances":[{"component":"prefill","endpoint":"generate"},{"component":"backend","endpoint":"generate"},
		{"component":"backend","endpoint":"load_metrics"}]}`
	const workers = `{"stats":{"prefill_count":0,"decode_count":1,"regular_count":1}}`
	for _, c := range []struct {
		gate       deploy.Gate
		page, want string
	}{
		{deploy.Gate{Rule: deploy.GateInstances, Prefill: 1, Decode: 1}, instances, "<nil>"},
		{deploy.Gate{Rule: deploy.GateInstances, Prefill: 1, Decode: 2}, instances, "1 of 2 decode"},
		{deploy.Gate{Rule: deploy.GateWorkers, Decode: 2}, workers, "<nil>"},
		{deploy.Gate{Rule: deploy.GateWorkers, Prefill: 1, Decode: 1}, workers, "0 of 1 prefill"},
		{deploy.Gate{Rule: deploy.GateModels}, `{"data":[{"id":"m"}]}`, "<nil>"},
		{deploy.Gate{Rule: deploy.GateModels}, `{"data":[]}`, "lists no model"},
		{deploy.Gate{Rule: deploy.GateHealth}, "fine", "<nil>"},
		{deploy.Gate{Rule: deploy.GateHealth}, "", "503"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if c.page == "" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, c.page)
		}))
		if got := fmt.Sprint(checkGate(t.Context(), c.gate, server.URL)); !strings.Contains(got, c.want) {
			t.Errorf("%+v on %s: %s, want %s", c.gate, c.page, got, c.want)
		}
		server.Close()
	}
}

func TestPortsNeverCollideOnANode(t *testing.T) {
	d := &deploy.Deployment{Nodes: 2, Ports: []deploy.Port{
		{Nodes: []int{0}, Count: 3}, {Nodes: []int{1}, Count: 1}, {Nodes: []int{1, 0}, Count: 2}, {Nodes: []int{1}, Count: 1},
	}}
	first, byNode := drawPorts(d)
	for n, want := range []int{5, 4} {
		if distinct := slices.Compact(slices.Sorted(slices.Values(byNode[n]))); len(distinct) != want || !slices.Contains(distinct, first[2]+1) {
			t.Errorf("node %d holds %v, want %d distinct ports with %d", n, byNode[n], want, first[2]+1)
		}
	}
}
