// Package sim is a simulated inference engine. It speaks the OpenAI protocol
// and batches continuously, and each step takes the time that a made-up chip
// would need, so speed per user trades against throughput as on real hardware.
package sim

import (
	"fmt"
	"math"
	"time"

	"infersweep/internal/diag"
)

// Chip is a made-up accelerator.
type Chip struct {
	Name        string
	Memory      float64       // bytes
	Bandwidth   float64       // bytes per second from that memory
	Compute     float64       // operations per second
	Link        float64       // bytes per second to the other chips
	LinkLatency time.Duration // per step, for each doubling of the tensor-parallel size
}

// Chips lists the built-in chips. None is ahead everywhere: aurora computes
// faster, which pays in large batches, and borealis reads its memory faster.
var Chips = []Chip{
	{Name: "aurora", Memory: 96e9, Bandwidth: 3.2e12, Compute: 2.6e15, Link: 450e9, LinkLatency: 400 * time.Microsecond},
	{Name: "borealis", Memory: 144e9, Bandwidth: 5.2e12, Compute: 1.5e15, Link: 300e9, LinkLatency: 300 * time.Microsecond},
	{Name: "cirrus", Memory: 48e9, Bandwidth: 1.6e12, Compute: 0.8e15, Link: 64e9, LinkLatency: 900 * time.Microsecond},
}

// ChipNamed finds a built-in chip.
func ChipNamed(name string) (Chip, error) {
	var names []string
	for _, chip := range Chips {
		if chip.Name == name {
			return chip, nil
		}
		names = append(names, chip.Name)
	}
	return Chip{}, fmt.Errorf("no simulated chip is named %q; %s", name, diag.Suggest(name, names))
}

// The simulated model is dense, with one byte for each parameter.
const (
	kvBytesPerToken   = 64 << 10
	linkBytesPerToken = 512 << 10 // activations exchanged over all layers
	stepOverhead      = 300 * time.Microsecond
	usableMemory      = 0.9
)

// Profile is a model on some chips: all that decides how long a step takes.
type Profile struct {
	Chip           Chip
	TensorParallel int
	Parameters     float64
}

// stepTime is the time to process tokens new tokens while reading context
// tokens of cache. Every step reads all the weights once, which is why a batch
// is cheaper than its members alone.
func (p Profile) stepTime(tokens, context int) time.Duration {
	chips := float64(p.TensorParallel)
	read := (p.Parameters + float64(context)*kvBytesPerToken) / (p.Chip.Bandwidth * chips)
	compute := 2 * p.Parameters * float64(tokens) / (p.Chip.Compute * chips)
	exchange := 2 * (chips - 1) / chips * float64(tokens) * linkBytesPerToken / p.Chip.Link
	latency := p.Chip.LinkLatency.Seconds() * math.Log2(chips)
	return stepOverhead + time.Duration((read+compute+exchange+latency)*float64(time.Second))
}

// cacheTokens is how many tokens of KV cache fit beside the weights.
func (p Profile) cacheTokens() int {
	return int((usableMemory*p.Chip.Memory*float64(p.TensorParallel) - p.Parameters) / kvBytesPerToken)
}
