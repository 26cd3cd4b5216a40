package job

import (
	"cmp"
	"context"
	"os"

	"infersweep/internal/bench"
	"infersweep/internal/deploy"
	"infersweep/internal/recipe"
)

// mostAhead bounds the memory of prompts that wait for their turn.
const mostAhead = 8

// tokenizerOf names the best tokenizer that needs no running server, if there is one.
func tokenizerOf(spec *Spec) string {
	d := spec.Deployment
	weights := spec.Launch.Weights(d)
	switch info, err := os.Stat(weights); {
	case d.Engine == recipe.Sim:
		return bench.TokenizerBuiltin
	case d.Engine == recipe.LlamaCpp:
		return "" // the vocabulary is inside the GGUF file
	case err == nil && info.IsDir():
		return weights
	case d.Model.Source == deploy.FromHub && d.Engine != recipe.Command:
		return d.Model.Ref
	}
	return ""
}

// built is a point's prompts, and the tokenizer that made them.
type built struct {
	*bench.Point
	tokenizer string
}

// buildAhead builds the points' prompts while their server loads and the GPUs
// can do nothing else. finish ends that, so that no building disturbs a
// measurement, and returns what there is by the points' names. A point whose
// prompts could not be built meets the cause again when its turn comes.
func buildAhead(ctx context.Context, spec *Spec, points []Point) (finish func() map[string]built) {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan map[string]built, 1)
	go func() {
		ready := map[string]built{}
		defer func() { done <- ready }()
		t := &target{url: "http://127.0.0.1", model: spec.Deployment.ServedModel, tokenizer: tokenizerOf(spec)}
		for _, p := range points[:min(len(points), mostAhead)] {
			config := t.config(p)
			if cmp.Or(config.Tokenizer, bench.TokenizerServer) == bench.TokenizerServer || p.Load.Agentic != nil || ctx.Err() != nil {
				return
			}
			prepared, err := bench.Prepare(ctx, config)
			if err != nil {
				return
			}
			ready[p.Name] = built{prepared, config.Tokenizer}
		}
	}()
	return func() map[string]built {
		stop()
		return <-done
	}
}
