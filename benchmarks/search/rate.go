package main

import (
	"errors"
	"fmt"
	"io"

	"infersweep/internal/curve"
	"infersweep/internal/search"
	"infersweep/internal/sim"
)

// rate prints how the error falls as a tool's points come in. Tools count
// throughput in different ways, so each point is put on the true curve at its
// speed, and only the choice of points is judged.
func rate(in io.Reader) error {
	const cacheTokens = 18432
	load := sim.Load{Input: 256, Output: 32, RangeRatio: 0.8}
	truth := profile{{load: load, cliff: cacheTokens / (load.Input + load.Output), exact: map[int]search.Sample{}, config: sim.Config{
		Profile:     sim.Profile{Chip: sim.Chips[0], TensorParallel: 1, Parameters: 20e9},
		CacheTokens: cacheTokens, MaxSequences: 1024, MaxBatchedTokens: 8192,
	}}}.truth()
	frontier := truth.Frontier()
	var points []curve.Point
	for total := 0.0; ; {
		var speed, seconds float64
		if _, err := fmt.Fscanln(in, &speed, &seconds); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("line %d: %w", len(points)+1, err)
		}
		x := min(max(speed, frontier[0].X), frontier[len(frontier)-1].X)
		y, _ := truth.At(x)
		points, total = append(points, curve.Point{X: x, Y: y}), total+seconds
		fmt.Printf("%d points, %.1f s: %.1f%%\n", len(points), total, 100*curveError(curve.Of(points, curve.DefaultAxes()), truth))
	}
}
