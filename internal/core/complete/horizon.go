package complete

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Late is what the late topic says of a partition's first remaining records.
type Late struct {
	// Offsets are those of the records that the job found late.
	Offsets map[int64]bool
	// Whole is set if the late topic was read and has lost nothing, so that no other record was late.
	Whole bool
}

// A Horizon judges how new the events may have been that retention has removed
// from a partition.
//
// Producers set both an event's time and its record's timestamp, so a record says
// nothing of those before it unless it came in order. The witnesses are therefore
// the first remaining records that the job did not find late. Without enough of
// them, all that is known is the newest event that the job has read.
type Horizon struct {
	decoder *event.Decoder
	nowMs   int64
	late    Late
	// marginMs is how far behind the newest event another can be without being late.
	marginMs int64

	records, timed, witnesses int
	// leadingMs is the greatest event time in the records seen.
	leadingMs int64
}

const (
	// HorizonOffsets is how far into a partition witnesses are sought.
	HorizonOffsets = 20_000

	// A partition may run ahead of the watermark, so that a straggler is not late. One witness is too few.
	vouchedWitnesses = 5
	// unvouchedWitnesses are needed where any of them may have been late.
	unvouchedWitnesses = 1000
)

// NewHorizon returns a horizon that has seen no record.
func NewHorizon(job *spec.Spec, decoder *event.Decoder, late Late, nowMs int64) *Horizon {
	marginMs := job.Watermark.Bound.Milliseconds() + job.Windows.LatenessMs
	switch w := job.Windows; w.Kind {
	case windows.Sliding:
		marginMs += w.Size.NominalMs() - w.Slide.NominalMs()
	case windows.Session:
		marginMs += w.GapMs
	}
	return &Horizon{decoder: decoder, nowMs: nowMs, late: late, marginMs: marginMs, leadingMs: watermark.None}
}

func (h *Horizon) hasWitnesses() bool {
	return h.late.Whole && h.witnesses >= vouchedWitnesses || h.timed >= unvouchedWitnesses
}

// Sure reports whether more records would tell no more.
func (h *Horizon) Sure() bool { return h.hasWitnesses() || h.records >= HorizonOffsets }

// See takes the next record. An error is why it cannot be decoded yet.
func (h *Horizon) See(r *event.Record) error {
	var batch event.Batch
	h.decoder.DecodeBatch([]event.Record{*r}, h.nowMs, &batch)
	if batch.Blocked != nil {
		return batch.Blocked
	}
	h.records++
	timed, placed := false, false
	for _, e := range batch.Events {
		if e.Kind == event.Data || e.Kind == event.Filtered {
			h.leadingMs = max(h.leadingMs, e.TimeMs)
			timed = true
		}
		// A filtered event never reaches the late topic, so nothing vouches for it.
		placed = placed || e.Kind == event.Data
	}
	if !timed || h.late.Offsets[r.Offset] {
		return nil
	}
	h.timed++
	if placed {
		h.witnesses++
	}
	return nil
}

// A Loss is what retention has removed from the beginning of a partition.
type Loss struct {
	Topic     string
	Partition int32
	// Offset is that of the first record left.
	Offset int64
	// WholeFromMs is a time that every removed event is before: watermark.None if
	// nothing is gone, and watermark.End if nothing tells.
	WholeFromMs int64
}

// NoLoss is the loss of an input that has all of its records.
var NoLoss = Loss{WholeFromMs: watermark.None}

// Loss judges a partition whose first record left has this offset. read is what
// the job has stored of the partition.
func (h *Horizon) Loss(topic string, partition int32, offset int64, read state.Input) Loss {
	if offset == 0 {
		return NoLoss
	}
	loss := Loss{Topic: topic, Partition: partition, Offset: offset, WholeFromMs: watermark.End}
	if h.hasWitnesses() {
		loss.WholeFromMs = h.leadingMs + h.marginMs + 1
	}
	if read.Offset >= offset {
		loss.WholeFromMs = min(loss.WholeFromMs, newestOf(read)+1)
	}
	return loss
}

// Touches reports whether an event at or after ms may be gone.
func (l Loss) Touches(ms int64) bool { return l.WholeFromMs > ms }

// Known reports whether anything tells which times the removed events had.
func (l Loss) Known() bool { return l.WholeFromMs < watermark.End }

func (l Loss) String() string {
	gone := fmt.Sprintf("retention has removed the records before offset %d of %s partition %d", l.Offset, l.Topic, l.Partition)
	if !l.Known() {
		return gone + ", and nothing tells which times they had"
	}
	return fmt.Sprintf("%s, which may have held events up to %s", gone, output.Time(l.WholeFromMs))
}

// newestOf returns the time of the newest event that the job has read of a partition.
func newestOf(in state.Input) int64 {
	tracker := watermark.NewTracker(watermark.Config{NewGenerator: watermark.Punctuated})
	if tracker.RestoreInput(tracker.Add(), in.Watermark, false) != nil || tracker.Newest(0) == watermark.None {
		return watermark.End
	}
	return tracker.Newest(0)
}
