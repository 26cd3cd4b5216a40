package trace

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"infersweep/internal/testenv"
)

func TestReferenceFigures(t *testing.T) {
	data, err := os.ReadFile(testenv.Reference(t, "cases/agentic/expected.json"))
	if err != nil {
		t.Fatal(err)
	}
	var want struct {
		Files    map[string]map[string]any
		Total    map[string]float64 `json:"real_total"`
		Rejected map[string]string
		Draws    []struct {
			Seed uint32
			ID   string `json:"trace_id"`
			Lane int
			U    float64
		} `json:"start_draws"`
	}
	if err := json.Unmarshal(data, &want); err != nil || len(want.Files) == 0 {
		t.Fatal(err)
	}
	corpus := testenv.Reference(t, "corpus/agentic-traces")
	total := map[string]float64{}
	for file, figures := range want.Files {
		set, err := Read(t.Context(), []string{filepath.Join(corpus, file)}, Filter{})
		if err != nil {
			t.Fatal(err)
		}
		profile, recorded := set.Traces[0].Profile(42, Window{0.25, 0.75}), filepath.Dir(file) == "real"
		for i := range profile.Streams {
			if recorded {
				profile.Streams[i].TurnDetails = nil
			}
		}
		var got map[string]any
		if data, _ := json.Marshal(profile); json.Unmarshal(data, &got) != nil {
			t.Fatal("the profile is not JSON")
		}
		for key, value := range figures {
			if !reflect.DeepEqual(got[key], value) {
				t.Errorf("%s: %s is %v, want %v", file, key, got[key], value)
			}
			if n, ok := got[key].(float64); ok && recorded {
				total[key] += n
			}
		}
	}
	total["theoretical_cache_hit_rate"] = rounded(total["hit_blocks"]/total["total_blocks"], 6)
	for key, value := range want.Total {
		if total[key] != value {
			t.Errorf("in all, %s is %v, want %v", key, total[key], value)
		}
	}
	for file := range want.Rejected {
		if _, err := Read(t.Context(), []string{filepath.Join(corpus, file)}, Filter{}); err == nil {
			t.Errorf("%s was accepted", file)
		}
	}
	for _, d := range want.Draws {
		if got := draw(d.Seed, d.ID, d.Lane); got != d.U {
			t.Errorf("%+v: drew %v", d, got)
		}
	}
}
