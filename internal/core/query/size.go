package query

// Size is how much a query holds.
type Size struct {
	// OpenWindows counts accumulators, and Bytes is about the memory of all that is held, and of what firing it will take.
	OpenWindows, Bytes int64
	// IDs counts those that DEDUP_BY remembers, and SilentKeys the keys that EMPTY_WINDOWS watches.
	IDs, SilentKeys int64
	// Series counts those that are remembered.
	Series int64
}

// Size is cheap enough to call every few hundred events.
func (q *Query) Size() (size Size) {
	if q.ids != nil {
		size.IDs, size.Bytes = q.ids.Size()
	}
	for _, l := range q.levels {
		open, bytes := l.engine.Size()
		size.OpenWindows += open
		size.Bytes += bytes
		size.Bytes += l.stepBytes()
		if l.roster != nil {
			size.SilentKeys = max(size.SilentKeys, int64(l.roster.live))
		}
	}
	if q.ordering != nil {
		var bytes int64
		size.Series, bytes = q.ordering.Size()
		size.Bytes += bytes
		if _, filling := q.ordering.NextMs(); filling {
			size.OpenWindows = max(size.OpenWindows, 1)
		}
	}
	return size
}

// Fit says how much memory the query may hold. Caches are dropped, and built only within it.
func (q *Query) Fit(roomBytes int64) {
	share := (roomBytes - q.Size().Bytes) / int64(max(len(q.levels), 1))
	for _, l := range q.levels {
		_, bytes := l.engine.Size()
		l.engine.Fit(bytes + share)
	}
}
