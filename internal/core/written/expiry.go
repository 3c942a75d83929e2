package written

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/windows"
)

// Expiry says which results retention may have removed.
type Expiry struct {
	// Expired is set if any record is gone, and those that are left were written from KeptFromMs on.
	Expired    bool
	KeptFromMs int64
}

// Touches reports whether a window that starts at ms may have had results that
// are gone. None is written before its window starts.
func (e Expiry) Touches(ms int64) bool { return e.Expired && ms < e.KeptFromMs }

// FirstRevision returns the revision for a window of which no result is found. If
// its results may have expired, a reader may still hold any of them, so it is the
// seconds since 2020: above any count of results, and above what an earlier run chose.
func (e Expiry) FirstRevision(window windows.Span, nowMs int64) int {
	const year2020Ms = 1_577_836_800_000
	if e.Touches(window.StartMs) {
		return int(max(nowMs-year2020Ms, 0) / 1000)
	}
	return 0
}

// Revise makes a result the next revision of its window.
func (e Expiry) Revise(result *output.Result, was *Latest, nowMs int64) {
	result.Firing = windows.LateFiring
	result.Revision = was.Revision + 1
	if !was.Written {
		result.Revision = e.FirstRevision(result.Span, nowMs)
	}
}
