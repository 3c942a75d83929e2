package watermark

// Times are Unix milliseconds. The two extremes leave room for arithmetic.
const (
	// None is the watermark of an input that has promised nothing yet.
	None int64 = -1 << 62
	// End is the watermark of an input that is complete.
	End int64 = 1 << 62
)

// Event is what a record says about time.
type Event struct {
	// TimeMs is the event's time, or None for a record that only carries a mark.
	TimeMs int64
	// MarkMs is the watermark that the producer stated, or None.
	MarkMs int64
	// Writer stated the mark, and is one of Writers. Both are 0 unless several
	// writers share the partition.
	Writer, Writers int
}

// A Generator turns the events of one partition into its watermark: the claim
// that no event older than it will come.
type Generator interface {
	// Observe takes the partition's next event and returns the watermark, or
	// None. A value below an earlier one is ignored.
	Observe(e Event) int64
	// AppendState appends what the generator must remember over a restart. The
	// watermark itself is kept for it.
	AppendState(b []byte) []byte
	// RestoreState reads what AppendState wrote. The settings may have been
	// tuned in between.
	RestoreState(b []byte) error
}
