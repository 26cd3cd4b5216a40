package job

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"infersweep/internal/launch"
	"infersweep/internal/result"
	"infersweep/internal/search"
	"infersweep/internal/sim"
)

// rented is nodes with a fixed time left.
type rented struct {
	launch.Nodes
	left func() time.Duration
}

func (r rented) TimeLeft(context.Context) (time.Duration, bool) { return r.left(), true }

func TestARemoteJobAddsPointsWhileItHasTime(t *testing.T) {
	server := httptest.NewServer(sim.Handler(t.Context(), sim.Config{
		Model: "m", MaxModelLen: 4096, MaxSequences: 64, MaxBatchedTokens: 4096,
		Profile: sim.Profile{Chip: sim.Chips[0], TensorParallel: 1, Parameters: 20e9},
	}))
	defer server.Close()
	labels := result.Labels{Model: "m", ISL: 16, OSL: 8, Conc: 1, Topology: result.Topology{Prefill: result.Role{GPUs: 1}}}
	first, all := Point{Name: "first", Labels: labels, Load: Load{Prompts: 2, RangeRatio: 1}}, search.Span{Min: 1, Max: 64}
	file, _ := json.Marshal(Spec{Dir: t.TempDir(), Points: []Point{first}, Searches: []Search{{
		Goal: search.Goal{Climb: true}, Budget: search.Budget{Points: 9, GPUSeconds: search.Unlimited},
		Template: first, Repeat: 1, Own: search.Line{Span: all, Here: all},
	}}})
	spec := &Spec{BaseURL: server.URL}
	if err := json.Unmarshal(file, spec); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	left := func() time.Duration {
		if strings.Contains(out.String(), `"kind":"added"`) {
			return 0
		}
		return time.Hour
	}
	if err := Serve(t.Context(), spec, rented{left: left}, &out); err != nil {
		t.Fatal(err)
	}
	var added []int
	for line := range strings.Lines(out.String()) {
		if e, ok := ParseEvent(spec, line); !ok {
			t.Errorf("a follower would drop %s", line)
		} else if e.Kind == Added {
			r, _ := result.ReadPoint(spec.PointDir(*e.Extra))
			added = append(added, r.Conc)
		}
	}
	if !slices.Equal(added, []int{4}) {
		t.Errorf("added %v", added)
	}
}
