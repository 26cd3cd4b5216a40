package sweep

import (
	"cmp"
	"fmt"
	"strings"

	"infersweep/internal/job"
	"infersweep/internal/result"
)

// LoadOptions are the user's choices for every point's load. What is left at
// zero comes from the recipe, or is InferenceX's.
type LoadOptions struct {
	Chat        bool
	Tokenizer   string
	PromptsMult int  // measured requests per unit of concurrency
	WarmupMult  *int // likewise
	RangeRatio  float64
	Seed        uint32
	FreshSeed   bool // Seed was drawn for this run
	Agentic     AgenticOptions
	Repeat      int // measurements of each point; 0 is 1
}

// loadShape is the part of a load that a recipe decides.
type loadShape struct {
	promptsMult, warmupMult int
	rangeRatio              float64
}

// standardShape is InferenceX's.
var standardShape = loadShape{promptsMult: 10, warmupMult: 2, rangeRatio: 0.8}

// apply returns the load at the labels' concurrency. A load other than the recipe's
// makes the point an experiment, so that a quick look never replaces a full measurement.
func (o LoadOptions) apply(shape loadShape, labels *result.Labels) job.Load {
	chosen := loadShape{cmp.Or(o.PromptsMult, shape.promptsMult), *cmp.Or(o.WarmupMult, &shape.warmupMult), cmp.Or(o.RangeRatio, shape.rangeRatio)}
	departs := func(differs bool, format string, args ...any) {
		if differs {
			labels.Experiment = strings.TrimPrefix(labels.Experiment+", "+fmt.Sprintf(format, args...), ", ")
		}
	}
	departs(o.Chat, "chat")
	departs(chosen.promptsMult != shape.promptsMult, "%d×C requests", chosen.promptsMult)
	departs(chosen.warmupMult != shape.warmupMult, "%d×C warm-ups", chosen.warmupMult)
	departs(chosen.rangeRatio != shape.rangeRatio, "range ratio %g", chosen.rangeRatio)
	return job.Load{
		Chat: o.Chat, Tokenizer: o.Tokenizer, RangeRatio: chosen.rangeRatio, Seed: o.Seed, FreshSeed: o.FreshSeed,
		Prompts: chosen.promptsMult * labels.Conc, Warmups: chosen.warmupMult * labels.Conc,
	}
}

// addRepeats appends each measurement of a point. With ownSeeds, which points
// need that share a server, each has prompts of its own.
func (o LoadOptions) addRepeats(spec *job.Spec, point job.Point, ownSeeds bool) {
	point.Load.Distinct = ownSeeds && point.Load.Agentic == nil
	for point.Labels.Repeat = 0; point.Labels.Repeat < max(o.Repeat, 1); point.Labels.Repeat++ {
		if point.Load.Agentic == nil && (ownSeeds || point.Labels.Repeat > 0) {
			point.Load.Seed = spec.OwnSeed(o.Seed, point)
		}
		addPoint(spec, point)
	}
}

// addPoint names a point within its job and appends it.
func addPoint(spec *job.Spec, point job.Point) {
	l := point.Labels
	point.Name = fmt.Sprintf("%02d-isl%d-osl%d-conc%d", len(spec.Points)+1, l.ISL, l.OSL, l.Conc)
	if l.Agentic() {
		point.Name = fmt.Sprintf("%02d-agentic-conc%d", len(spec.Points)+1, l.Conc)
	}
	spec.Points = append(spec.Points, point)
}
