package watermark

import "math/bits"

// front is the greatest event time that is not an outlier. It takes an advance
// like recent ones at once, and a greater one when enough events confirm it.
type front struct {
	ms       int64
	strideMs int64 // the greatest recent advance
	run      int64 // events in a row that were too far ahead
	runMs    int64 // the least of their times
}

const confirmations = 8

func (f *front) observe(ms, delayMs int64, behind, trusting bool) {
	f.strideMs -= (f.strideMs + 127) / 128
	switch {
	case f.ms == None:
		f.ms = ms
		return
	case behind:
		return // A straggler says nothing about where the front is.
	case !trusting && (ms-f.ms)/4 > max(f.strideMs, delayMs/16):
		f.run++
		if f.run == 1 || ms < f.runMs {
			f.runMs = ms
		}
		if f.run < confirmations {
			return
		}
		ms = f.runMs
	}
	f.run, f.runMs = 0, 0
	f.strideMs = max(f.strideMs, ms-f.ms)
	f.ms = max(f.ms, ms)
}

// lagHistogram weighs how far events were behind the front. It has a bucket for
// each millisecond below 16, then eight for each doubling.
type lagHistogram struct {
	weights [lagBuckets]uint32
	total   int64
}

const (
	lagBits    = 36 // about two years
	lagBuckets = (lagBits - 2) * 8
	// An event weighs enough to outlast a few halvings.
	eventWeight = 8
)

func (h *lagHistogram) add(lagMs int64) {
	lag := uint64(min(max(lagMs, 0), 1<<lagBits-1))
	shift := max(bits.Len64(lag)-4, 0)
	h.weights[shift*8+int(lag>>shift)] += eventWeight
	h.total += eventWeight
}

func (h *lagHistogram) halve() {
	h.total = 0
	for i := range h.weights {
		h.weights[i] /= 2
		h.total += int64(h.weights[i])
	}
}

// exceededBy returns the lag that so many millionths of events exceed.
func (h *lagHistogram) exceededBy(millionths int64) int64 {
	above := h.total * millionths / million
	for i := lagBuckets - 1; i > 0; i-- {
		weight := int64(h.weights[i])
		if weight > above {
			shift := max(i/8-1, 0)
			low := int64(i-shift*8) << shift
			width := int64(1) << shift
			return low + int64(float64(width-1)*float64(weight-above)/float64(weight))
		}
		above -= weight
	}
	return 0
}
