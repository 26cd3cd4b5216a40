package sweep

import (
	"context"
	"fmt"

	"infersweep/internal/job"
	"infersweep/internal/result"
)

// retrying runs a job through once, and again with the points that are left for
// as long as the infrastructure is what fails, up to mostSetbacks times in all.
func retrying(ctx context.Context, spec *job.Spec, emit func(job.Event), once func(*job.Spec, func(job.Event)) error) error {
	ended := 0
	for try := 1; ; try++ {
		offset := ended
		err := once(spec.With(spec.Points[offset:]), func(e job.Event) {
			if e.Point += offset; e.Kind == job.Committed || e.Kind == job.Skipped {
				ended = e.Point + 1
			}
			emit(e)
		})
		if err == nil || ctx.Err() != nil || job.Blame(err) != result.BlameInfrastructure || try == mostSetbacks || ended >= len(spec.Points) {
			return err
		}
		emit(job.Event{Kind: job.Retrying, Text: fmt.Sprintf("%s: %v\nThat is a fault of the infrastructure; trying again (%d of %d)", spec.Name, err, try+1, mostSetbacks)})
	}
}
