package job

import (
	"errors"
	"fmt"

	"infersweep/internal/launch"
	"infersweep/internal/result"
)

// ErrInfrastructure marks an error of a scheduler or its machines that is no launch.Fault.
var ErrInfrastructure = errors.New("infrastructure")

// Blame says whose fault a job's error is. Running out of memory counts against
// the recipe here, since a server that does so under load ends no job.
func Blame(err error) result.Blame {
	if fault, ok := errors.AsType[*launch.Fault](err); ok && fault.Infrastructure || errors.Is(err, ErrInfrastructure) {
		return result.BlameInfrastructure
	}
	return result.BlameRecipe
}

// Overloading says why a point is sure to run its server out of memory, going
// by earlier results, or is empty if it is not.
func (s *Spec) Overloading(earlier []result.Result, p Point) string {
	l, d := p.Labels, s.For(p).Deployment
	for _, r := range earlier {
		if r.Blame == result.BlameOverload && d != nil && r.Deployment == d.Identity() && l.Conc >= r.Conc && l.ISL >= r.ISL && l.OSL >= r.OSL {
			return fmt.Sprintf("its server ran out of memory at concurrency %d", r.Conc)
		}
	}
	return ""
}
