package query

import "github.com/tidemark-stream/tidemark/watermark"

// FirstSessionMs returns the start of the earliest session that is not closed, or watermark.End.
func (q *Query) FirstSessionMs() int64 {
	firstMs := watermark.End
	for _, startMs := range q.levels[0].engine.Sessions() {
		firstMs = min(firstMs, startMs)
	}
	return firstMs
}

// HasSessionSince reports whether a session that had begun by ms is still open. It may look at them all.
func (q *Query) HasSessionSince(ms int64) bool {
	for _, startMs := range q.levels[0].engine.Sessions() {
		if startMs <= ms {
			return true
		}
	}
	return false
}
