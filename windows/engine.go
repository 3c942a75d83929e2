package windows

import "iter"

// Engine is an Operator with what a whole job needs: bounded memory, and the
// means to rank a window's results and to report its absent keys. Only this
// package implements it, so it may gain methods.
type Engine interface {
	Operator

	// Fit gives the engine so many bytes, until the next call. Caches are dropped
	// now, and built later, so that Size passes that only through live windows.
	//
	// The on-time firing of overlapping windows takes up to an eighth more, or
	// 1 MiB, and must be allowed to end whatever Size says: it is what frees memory.
	// Early results add to the state, so give none while it is too large.
	Fit(bytes int64)
	// WouldGrow reports whether Add would add state, and whether it would find the event late. It changes nothing.
	WouldGrow(e *Event) (grows, late bool)
	// UnsavedBytes estimates what the next Save writes, apart from what the log
	// asks to have refreshed. Like Size, it costs in proportion to what changed.
	UnsavedBytes() int64
	// AddAll is Add for each of some events in turn, and fills in their placements.
	// It is faster, since it seeks many keys before it waits for the memory of any.
	AddAll(events []Event, placements []Placement, emit Emit)
	// Prefetch does nothing.
	//
	// Deprecated: AddAll does what this was for.
	Prefetch(n int, event func(i int) (key []byte, timeMs int64))
	// Owing reports whether late results were paused, as Config.PauseLate allows.
	// They are saved with the state. Advance goes on with them, whatever its
	// watermark, and an Add that comes first gives them all.
	Owing() bool

	// ClosesAtMs returns the watermark that closes the last window of an event at
	// ms. For sessions that is the one it opens, which others may prolong.
	ClosesAtMs(ms int64) int64
	// Sessions yields each key that has unclosed sessions, with the start of the
	// first. The key is only lent.
	Sessions() iter.Seq2[[]byte, int64]

	// Read shows a key's window that holds a time, and of several the first to end.
	// It changes nothing, and may be called between any two other calls. The result
	// has no firing or revision, and is valid until the engine next changes.
	// A window of several slices is merged only if they hold at most maxMergeBytes.
	Read(key []byte, atMs, maxMergeBytes int64) (Result, Finding)

	// Apply takes the next entry of a log that another engine writes, and Settle the
	// Progress of each Save. Between the two, nothing else may be called. An engine
	// may turn from following a log to writing it after a Settle, and back after a Save.
	Apply(Entry) error
	Settle(Progress) error

	// SetWritten says which results a key's window has had, where those were not this engine's.
	// It must not be called while a firing is unfinished. A window that is closed, or a session that the key lacks, is passed over.
	SetWritten(key []byte, window Span, w Written)

	// The rest is for fixed windows, and does nothing for sessions.

	// WindowAfter returns the first window that ends after ms.
	WindowAfter(ms int64) Span
	// Unseen measures the accumulators whose first window is unfired and ends after
	// ms: how many there are, and the memory of their keys.
	Unseen(ms int64) (cells, keyBytes int64)
	// Peek shows all the on-time results of the window that ends at DueMs, in their
	// order, even if some have been given. They have no revision, and count for nothing.
	Peek(visit func(*Result))
	// FireEmpty gives the on-time result of a key that has no event in the window
	// with this end. It counts as any other does, should an event come late.
	FireEmpty(key []byte, endMs int64, emit Emit) (more bool)

	sealed()
}

// prefetchRun is how many keys wait for memory together.
const prefetchRun = 64
