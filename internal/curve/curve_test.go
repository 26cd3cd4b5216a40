package curve

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

// point puts x on both the speed and the latency axis. Tests know it by conc.
func point(conc int, x, y float64) result.Result {
	return result.Result{
		Labels: result.Labels{ISL: 8, OSL: 8, Config: "wren-k1", Conc: conc}, Status: result.OK,
		Metrics: result.Metrics{result.MedianIntvty: x, result.MedianE2EL: x, result.TputPerGPU: y},
	}
}

func latencyAxes() Axes {
	x, _ := result.Describe(result.MedianE2EL)
	return Axes{x, DefaultAxes().Y}
}

func expectConcs(t *testing.T, points []Point, want ...int) {
	t.Helper()
	var got []int
	for _, p := range points {
		got = append(got, p.Result.Conc)
	}
	if !slices.Equal(got, want) {
		t.Errorf("points %v, want %v", got, want)
	}
}

func TestFrontierIsWhatNothingDominates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var results []result.Result
		for i := range 12 { // on a small grid, so that ties are common
			results = append(results, point(i, float64(1+random.IntN(5)), float64(1+random.IntN(5))))
		}
		c := Build(results, DefaultAxes())[0]
		for _, p := range c.Points {
			beaten := slices.ContainsFunc(c.Points, func(q Point) bool {
				return q.X >= p.X && q.Y >= p.Y && (q.X > p.X || q.Y > p.Y || q.Result.Conc < p.Result.Conc)
			})
			if p.Frontier == beaten {
				t.Fatalf("%+v among %+v", p, c.Points)
			}
		}
	}
}

func TestThroughputOverLatencyKeepsItsPlateau(t *testing.T) {
	c := Build([]result.Result{point(1, 1, 10), point(2, 2, 30), point(3, 2, 30), point(4, 90, 30), point(5, 99, 20)}, latencyAxes())[0]
	expectConcs(t, c.Frontier(), 1, 2, 4)
	if len(c.Gaps) > 0 {
		t.Errorf("gaps on a latency axis: %v", c.Gaps)
	}
}

func TestDominatedPointClosesNoGap(t *testing.T) {
	c := Build([]result.Result{point(8, 10, 90), point(4, 59, 80), point(3, 80, 1), point(2, 109, 70)}, DefaultAxes())[0]
	if want := []Gap{{From: 59, To: 109}}; !slices.Equal(c.Gaps, want) {
		t.Errorf("gaps %v, want %v", c.Gaps, want)
	}
}

func TestWhatStaysOffACurve(t *testing.T) {
	failed, simulated, speedless := point(2, 99, 99), point(3, 99, 99), point(4, 99, 99)
	failed.Status = result.Failed
	simulated.Marks = result.Marks{{Kind: result.MarkSimulated}}
	delete(speedless.Metrics, result.MedianIntvty)
	curves := Build([]result.Result{simulated, point(1, 5, 5), failed, speedless}, DefaultAxes())
	expectConcs(t, curves[0].Points, 1)
	expectConcs(t, curves[1].Points, 3)
	if o := curves[0].Omitted; len(o) != 1 || o[0].Reason != "no figure for median_intvty" {
		t.Errorf("omitted %+v", o)
	}
}

func TestEditedConfigLosesOnlyItsObsoletePoints(t *testing.T) {
	measured := func(conc int, run, image, deployment string, lineup ...string) result.Result {
		r := point(conc, float64(conc), 1)
		r.Run, r.Image, r.Deployment, r.Lineup = run, image, deployment, lineup
		r.End = time.Unix(int64(run[0]), 0)
		return r
	}
	other := measured(9, "a", "v0", "z", "z")
	other.Config = "another"
	old := []result.Result{measured(1, "a", "v1", "x", "x", "y"), measured(2, "a", "v1", "y", "x", "y"), other}
	for name, c := range map[string]struct {
		newer  result.Result
		kept   []int
		reason string
	}{
		"unchanged":          {measured(3, "b", "v1", "y", "x", "y"), []int{1, 2, 3, 9}, ""},
		"variant added":      {measured(3, "b", "v1", "w", "x", "y", "w"), []int{1, 2, 3, 9}, ""},
		"one variant edited": {measured(3, "b", "v1", "y2", "x", "y2"), []int{1, 3, 9}, "recipe that wren-k1 no longer has"},
		"new image":          {measured(3, "b", "v2", ""), []int{3, 9}, `"v1", which "v2" has replaced`},
	} {
		t.Run(name, func(t *testing.T) {
			got := Build(append([]result.Result{c.newer}, old...), DefaultAxes())[0]
			expectConcs(t, got.Points, c.kept...)
			if len(got.Omitted) != 4-len(c.kept) || c.reason != "" && !strings.Contains(got.Omitted[0].Reason, c.reason) {
				t.Errorf("omitted %+v", got.Omitted)
			}
		})
	}
}

func TestFrontiersOfRealRuns(t *testing.T) {
	var cases []struct {
		Points    []result.Metrics
		BySpeed   []int      `json:"frontier_intvty"`
		ByLatency []int      `json:"frontier_e2el"`
		WidestGap [2]float64 `json:"widest_gap"`
	}
	data, err := os.ReadFile(testenv.Reference(t, "cases", "results", "pareto.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		var results []result.Result
		for _, metrics := range c.Points {
			results = append(results, result.Result{Labels: result.Labels{ISL: 8, OSL: 8, Conc: int(metrics["row"])}, Status: result.OK, Metrics: metrics})
		}
		bySpeed := Build(results, DefaultAxes())[0]
		expectConcs(t, bySpeed.Frontier(), c.BySpeed...)
		expectConcs(t, Build(results, latencyAxes())[0].Frontier(), c.ByLatency...)
		if widest := (Gap{From: c.WidestGap[0], To: c.WidestGap[1]}); slices.Contains(bySpeed.Gaps, widest) != (widest.To-widest.From >= 50) {
			t.Errorf("gaps %v, and the widest step is %v", bySpeed.Gaps, widest)
		}
	}
}
