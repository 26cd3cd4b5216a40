package trace

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
)

// Window is the part of a trace's time in which a lane may join it, as shares from 0 to 1.
type Window struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

// StartPoint is the time, in seconds, at which a lane joins the trace. It is
// the one that AgentX's client draws: with few lanes, the start points decide
// which requests are measured.
func (t *Trace) StartPoint(seed uint32, lane int, w Window) float64 {
	first, last := math.Inf(1), math.Inf(-1)
	for turn := range t.turns() {
		first, last = min(first, turn.Start), max(last, turn.Start)
	}
	from, to := first+w.From*(last-first), first+w.To*(last-first)
	return min(from+(to-from)*draw(seed, t.ID, lane), last)
}

// Start is the time of the trace's first request.
func (t *Trace) Start() float64 { return t.StartPoint(0, 0, Window{}) }

func draw(seed uint32, id string, lane int) float64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s:%d", seed, id, lane))
	return firstUniform(binary.BigEndian.Uint64(sum[:]))
}

// firstUniform is numpy.random.default_rng(seed).random(): one output of PCG64.
func firstUniform(seed uint64) float64 {
	const multiplierHigh, multiplierLow = 0x2360ED051FC65DA4, 0x4385DF649FCCF645
	words := seedSequence(seed)
	stepHigh, stepLow := words[2]<<1|words[3]>>63, words[3]<<1|1
	step := func(high, low uint64) (uint64, uint64) {
		low, carry := bits.Add64(low, stepLow, 0)
		return high + stepHigh + carry, low
	}
	high, low := step(words[0], words[1])
	for range 2 {
		over, product := bits.Mul64(low, multiplierLow)
		high, low = step(over+high*multiplierLow+low*multiplierHigh, product)
	}
	return float64(bits.RotateLeft64(high^low, -int(high>>58))>>11) / (1 << 53)
}

// seedSequence spreads a seed over a generator's state, as NumPy does.
func seedSequence(seed uint64) (words [4]uint64) {
	constant, multiplier := uint32(0x43b0d7e5), uint32(0x931e8875)
	hash := func(v uint32) uint32 {
		v ^= constant
		constant *= multiplier
		v *= constant
		return v ^ v>>16
	}
	pool := [4]uint32{hash(uint32(seed)), hash(uint32(seed >> 32)), hash(0), hash(0)}
	for from := range pool {
		for to := range pool {
			if to != from {
				mixed := 0xca01f9dd*pool[to] - 0x4973f715*hash(pool[from])
				pool[to] = mixed ^ mixed>>16
			}
		}
	}
	constant, multiplier = 0x8b51f9dd, 0x58f38ded
	for i := range 2 * len(words) {
		words[i/2] |= uint64(hash(pool[i%len(pool)])) << (i % 2 * 32)
	}
	return words
}
