package status

import "time"

// Totals counts what this process has committed since it started.
type Totals struct {
	Counts
	Recoveries int64 // times that a stage dropped its memory and restored
	Commit     Timing
	Restore    Timing
}

// Counts is what became of records.
type Counts struct {
	Aggregated, Late int64
	Invalid          map[string]int64 // by reason
	// These are skipped. Tombstones include watermark records, and Empty counts records in which UNNEST found nothing.
	Filtered, Tombstones, Duplicates, Empty int64
	LookupMisses                            int64
	// These are those of query.Counts.
	Withheld, Outranked, Retractions, EmptyWindows, Unevaluated int64
	// PartlyLate counts aggregated events that missed some of their windows.
	PartlyLate                               int64
	EarlyFirings, OnTimeFirings, LateFirings int64
	// Oversized counts results that went to the invalid topic, since their own cannot hold them. They are no firings.
	Oversized int64
	Forwarded int64 // by routers
	Disorder  Disorder
}

// Disorder is a histogram of how far events were behind the newest event of
// their partition. Bucket i counts distances d with bits.Len64(d) == i, in
// milliseconds; the last one also takes all that is greater.
type Disorder struct {
	Buckets [28]int64
	SumMs   int64
}

// TimingBounds are the upper bounds of a Timing's buckets.
var TimingBounds = [...]time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second,
	2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second, 2 * time.Minute,
}

// Timing is a histogram of durations. Its buckets are not cumulative, and the
// last one has no upper bound.
type Timing struct {
	Buckets [len(TimingBounds) + 1]int64
	Sum     time.Duration
}
