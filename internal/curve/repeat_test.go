package curve

import (
	"math"
	"testing"
	"time"

	"infersweep/internal/result"
)

func repeatOf(run string, at int64, repeat int, throughput float64) result.Result {
	return result.Result{
		Labels: result.Labels{ISL: 8, OSL: 8, Conc: 4, Repeat: repeat}, Provenance: result.Provenance{End: time.Unix(at, 0)}, Status: result.OK, Run: run,
		Metrics: result.Metrics{result.MedianIntvty: 50, result.TputPerGPU: throughput},
	}
}

func TestRepeatsBecomeOnePointWithAnInterval(t *testing.T) {
	repeats := []result.Result{repeatOf("a", 1, 0, 90), repeatOf("a", 2, 1, 100), repeatOf("a", 3, 2, 110)}
	repeats[1].Marks = result.Marks{{Kind: result.MarkClientLimited}}
	points := Build(repeats, DefaultAxes())[0].Points
	// Student's t for two degrees of freedom is 4.303, and the standard error 10 / √3.
	if p := points[0]; len(points) != 1 || p.Y != 100 || math.Abs(p.YError-24.84) > 0.01 || p.XError != 0 || len(p.Result.Marks) != 1 {
		t.Errorf("got %+v", points)
	}
}

func TestANewerRunReplacesAllOlderRepeats(t *testing.T) {
	points := Build([]result.Result{repeatOf("a", 2, 1, 100), repeatOf("b", 9, 0, 200)}, DefaultAxes())[0].Points
	if len(points) != 1 || points[0].Y != 200 || points[0].Repeats != 1 {
		t.Errorf("got %+v", points)
	}
}
