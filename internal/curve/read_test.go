package curve

import (
	"math"
	"testing"
)

func TestReadingFollowsSteffensCubic(t *testing.T) {
	// The slopes are -4.5, -3 and -1.5 by hand; a cubic's middle is the mean plus width × (left slope − right slope) / 8.
	c := Of([]Point{{X: 10, Y: 100}, {X: 20, Y: 60}, {X: 30, Y: 40}, {X: 15, Y: 50}}, DefaultAxes())
	for x, want := range map[float64]float64{10: 100, 15: 80 - 10*1.5/8, 25: 50 - 10*1.5/8, 30: 40, 9: 0, 31: 0} {
		if y, covered := c.At(x); math.Abs(y-want) > 1e-9 || covered != (want > 0) {
			t.Errorf("at %g: %g, %t; want %g", x, y, covered, want)
		}
	}
}
