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
