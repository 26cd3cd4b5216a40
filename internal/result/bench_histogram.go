package result

import "math"

// A float32's leading bits are its logarithm, nearly. With ten bits of the
// mantissa a bucket is under 0.1% wide, and its middle within 0.05% of all in it.
const (
	bucketShift = 23 - 10
	firstBucket = (127 - 24) << 10 // 2^-24 s, or 60 ns; less counts as none
	buckets     = 40 << 10         // up to 2^16 s
)

// histogram counts the gaps between chunks, which are too many to keep. Their
// mean and standard deviation are exact.
type histogram struct {
	counts       []int64
	n            int64
	sum, squares float64
}

func (h *histogram) add(seconds []float32) {
	if h.counts == nil {
		h.counts = make([]int64, buckets)
	}
	var sum, squares float64
	for _, gap := range seconds {
		h.counts[min(max(int(math.Float32bits(gap)>>bucketShift)-firstBucket, 0), buckets-1)]++
		sum += float64(gap)
		squares += float64(gap) * float64(gap)
	}
	h.n, h.sum, h.squares = h.n+int64(len(seconds)), h.sum+sum, h.squares+squares
}

func (h *histogram) distribution() distribution {
	n := float64(max(h.n, 1))
	mean := h.sum / n
	return distribution{h.n, 1000 * mean, 1000 * math.Sqrt(max(h.squares/n-mean*mean, 0)), h.ranked}
}

func (h *histogram) ranked(rank int64) float64 {
	bucket := 0
	for ; rank >= h.counts[bucket]; bucket++ {
		rank -= h.counts[bucket]
	}
	if bucket == 0 {
		return 0
	}
	return 1000 * float64(math.Float32frombits(uint32(firstBucket+bucket)<<bucketShift|1<<(bucketShift-1)))
}
