package reprocess

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A Horizon judges how new the events may have been that retention has removed
// from a partition, by the first records that it has left.
type Horizon struct {
	// FirstMs is the Kafka timestamp of the first record, if it is positive.
	FirstMs int64

	decoder   *event.Decoder
	boundMs   int64
	nowMs     int64
	leadingMs int64 // the greatest time of the leading events
	records   int
	// timed counts records with an event, and prompt those written about when it happened.
	timed, prompt int
}

const (
	// More than one record leads, since any of them may be a straggler.
	leadingRecords = 5
	horizonRecords = 1000
)

// NewHorizon returns a horizon that has seen no record.
func NewHorizon(job *spec.Spec, decoder *event.Decoder, nowMs int64) *Horizon {
	return &Horizon{decoder: decoder, boundMs: job.Watermark.Bound.Milliseconds(), nowMs: nowMs, leadingMs: watermark.None}
}

// Sure reports whether more records would tell no more.
func (h *Horizon) Sure() bool { return h.records >= horizonRecords }

// See takes the next record. An error is why it cannot be decoded yet.
func (h *Horizon) See(r *event.Record) error {
	var batch event.Batch
	h.decoder.DecodeBatch([]event.Record{*r}, h.nowMs, &batch)
	if batch.Blocked != nil {
		return batch.Blocked
	}
	h.records++
	if h.records == 1 {
		h.FirstMs = r.TimestampMs
	}
	newestMs := watermark.None
	for _, e := range batch.Events {
		if e.Kind == event.Data || e.Kind == event.Filtered {
			newestMs = max(newestMs, e.TimeMs)
		}
	}
	if newestMs == watermark.None {
		return nil
	}
	h.timed++
	if h.timed <= leadingRecords {
		h.leadingMs = max(h.leadingMs, newestMs)
	}
	if r.TimestampMs-newestMs <= h.boundMs+1000 {
		h.prompt++
	}
	return nil
}

// Admit refuses a range from fromMs, which needs the events from neededMs on, if
// some of them may be gone. read is what the job has stored of the partition.
func (h *Horizon) Admit(left Extent, read state.Input, neededMs, fromMs int64) error {
	if left.From == 0 {
		return nil
	}
	wholeFromMs := h.wholeFromMs()
	if read.Offset >= left.From {
		wholeFromMs = min(wholeFromMs, newestOf(read)+1)
	}
	gone := fmt.Sprintf("retention has removed the records before offset %d of %s partition %d", left.From, left.Topic, left.Partition)
	switch {
	case wholeFromMs <= neededMs:
		return nil
	case wholeFromMs >= watermark.End:
		return fmt.Errorf("%s, and nothing tells which times they had, so any window could lose events", gone)
	}
	return fmt.Errorf("%s, which may have held events up to %s, so earlier windows could lose some: use --from %s or later",
		gone, output.Time(wholeFromMs), output.Time(wholeFromMs+max(fromMs-neededMs, 0)))
}

// wholeFromMs returns a time that the removed events are before. Nothing happens
// after it is written, so the first Kafka timestamp is such a time. In a backfill
// it is far too late, and the leading events tell more.
func (h *Horizon) wholeFromMs() int64 {
	ms := watermark.End
	if h.FirstMs > 0 {
		ms = h.FirstMs + 1
	}
	if h.timed > 0 && (h.FirstMs <= 0 || 2*h.prompt <= h.timed) {
		ms = min(ms, h.leadingMs+h.boundMs+1)
	}
	return ms
}

// newestOf returns the time of the newest event that the job has read of a partition.
func newestOf(in state.Input) int64 {
	tracker := watermark.NewTracker(watermark.Config{NewGenerator: watermark.Punctuated})
	if tracker.RestoreInput(tracker.Add(), in.Watermark, false) != nil || tracker.Newest(0) == watermark.None {
		return watermark.End
	}
	return tracker.Newest(0)
}

// Expiry says which results retention may have removed.
type Expiry struct {
	// Expired is set if any record is gone, and those that are left were written from KeptFromMs on.
	Expired    bool
	KeptFromMs int64
}

// Touches reports whether a window that starts at ms may have had results that
// are gone. None is written before its window starts.
func (e Expiry) Touches(ms int64) bool { return e.Expired && ms < e.KeptFromMs }

// firstRevision returns the revision for a window of which no result is found. If
// its results may have expired, a reader may still hold any of them, so it is the
// seconds since 2020: above any count of results, and above what an earlier run chose.
func (e Expiry) firstRevision(window windows.Span, nowMs int64) int {
	const year2020Ms = 1_577_836_800_000
	if e.Touches(window.StartMs) {
		return int(max(nowMs-year2020Ms, 0) / 1000)
	}
	return 0
}
