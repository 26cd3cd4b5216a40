package cli

import "testing"

func TestServerThatStopsAnsweringIsReplaced(t *testing.T) {
	t.Parallel()
	// Request 1 proves readiness, 2 and 3 are the first point, and 4 asks whether the server still answers.
	for every, want := range map[string]int{"2": 2, "3": 1} {
		p := newRunProject(t, "example/tern", "engine: sim\nroles: {agg: {args: {error-every: "+every+"}}}"+quickLoad, "1, 2")
		if got := p.run(exitFindings, nil); got.ServerStarts != want || got.Points.Failed != 2 {
			t.Errorf("with an error every %s requests: %+v, want %d starts", every, got, want)
		}
	}
}
