package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"infersweep/internal/launch"
)

// The slowest server that a job's time limit allows for.
const (
	slowestDecode  = 10   // tokens per second for one user
	slowestPrefill = 1000 // tokens per second for one GPU
	// setUpTime is for what precedes a server's own start: unpacking an image, installing into it.
	setUpTime = 10 * time.Minute
	// scriptStartTime stands in for the gate's budget, which a bash script does not have.
	scriptStartTime = time.Hour
)

// Until a point has been timed, the server is taken to be this much faster than
// the slowest. After that it is taken to slow down by paceMargin from point to point.
const (
	fastestPace = 0.01
	paceMargin  = 1.5
)

// Estimate is a generous guess at how long the job takes.
func (s *Spec) Estimate() time.Duration {
	start := setUpTime + s.Deployment.Gate.Budget
	total := start
	for i, p := range s.Points {
		switch total += p.estimate(); {
		case s.Deployment.Script != nil:
			total += scriptStartTime
		case i > 0 && s.Starts(i):
			total += start
		}
	}
	return total
}

func (p Point) estimate() time.Duration {
	if a := p.Load.Agentic; a != nil {
		return a.estimate()
	}
	requests, l := float64(p.Load.Prompts+p.Load.Warmups), p.Labels
	seconds := requests/float64(l.Conc)*float64(l.OSL)/slowestDecode + requests*float64(l.ISL)/float64(max(1, l.Topology.GPUs()))/slowestPrefill
	if p.Load.Rate > 0 {
		seconds += requests / p.Load.Rate
	}
	return time.Duration(seconds * float64(time.Second))
}

// ErrOutOfTime ends a job whose next point could not finish within its time limit.
var ErrOutOfTime = errors.New("out of time")

// limited is launch.Nodes that a scheduler takes back after a while.
type limited interface {
	TimeLeft(context.Context) (left time.Duration, limited bool)
}

// pace is the time that the last point took, as a share of its estimate; 0 before the first.
type pace float64

// admit says whether the point can finish in the time that nodes have left.
func (pc pace) admit(ctx context.Context, nodes launch.Nodes, p Point) error {
	clock, ok := nodes.(limited)
	if !ok {
		return nil
	}
	need := time.Duration(float64(p.estimate()) * max(fastestPace, float64(pc)*paceMargin))
	if a := p.Load.Agentic; a != nil {
		need = a.Duration + a.Drain
	}
	if left, ok := clock.TimeLeft(ctx); ok && left < need {
		return fmt.Errorf("%w: the point at concurrency %d needs about %v, and the job has %v left", ErrOutOfTime, p.Labels.Conc, need.Round(time.Second), left)
	}
	return nil
}

func paceOf(p Point, took time.Duration) pace { return pace(took.Seconds() / p.estimate().Seconds()) }
