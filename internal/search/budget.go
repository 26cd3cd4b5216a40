package search

import (
	"math"
	"slices"
)

// Budget is what added points may cost. Both limits apply.
type Budget struct {
	Points     int     `json:"points"` // the repeats of one count as one
	GPUSeconds float64 `json:"gpu_seconds"`
}

// Unlimited stands for no limit on GPU time. It is finite so that a budget can be divided, and written as JSON.
const Unlimited = 1e15

// Take removes the share part/whole from the budget, and returns it.
func (b *Budget) Take(part, whole int) Budget {
	share := Budget{max(0, b.Points) * part / whole, max(0, b.GPUSeconds) * float64(part) / float64(whole)}
	b.Spend(share)
	return share
}

// Turn takes the share of a topology whose server is about to start, when
// waiting of its curve's have not been measured, itself included. Part is held
// back from all but the last, as the gaps that it sees may prove to be dominated.
func (b *Budget) Turn(waiting int) Budget {
	if waiting > 1 {
		return b.Take(1, waiting+1)
	}
	return b.Take(1, 1)
}

// Spend lowers the budget.
func (b *Budget) Spend(cost Budget) {
	b.Points, b.GPUSeconds = b.Points-cost.Points, b.GPUSeconds-cost.GPUSeconds
}

// Add raises the budget.
func (b *Budget) Add(more Budget) { b.Spend(Budget{-more.Points, -more.GPUSeconds}) }

// Within is Next for a budget: it also returns false if the point is expected to cost too much.
func (g Goal) Within(budget Budget, lines []Line) (Step, bool) {
	var costs []float64
	for _, l := range lines {
		for _, s := range l.Samples {
			costs = append(costs, s.Seconds*l.Weight)
		}
	}
	left := budget.Points
	if slices.Sort(costs); len(costs) > 0 && costs[len(costs)/2] > 0 {
		left = int(min(float64(left), math.Ceil(budget.GPUSeconds/costs[len(costs)/2])))
	}
	step, wanted := g.Next(lines, left)
	return step, wanted && left > 0 && lines[step.Line].Seconds(step.Conc)*lines[step.Line].Weight < budget.GPUSeconds
}
