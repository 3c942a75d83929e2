package status

import (
	"maps"
	"slices"
	"time"
)

// Add adds other counts. It never changes a map that c had, so copies of c stay as they were.
func (c *Counts) Add(other Counts) {
	c.Aggregated += other.Aggregated
	c.Late += other.Late
	c.Filtered += other.Filtered
	c.Duplicates += other.Duplicates
	c.Empty += other.Empty
	c.Tombstones += other.Tombstones
	c.LookupMisses += other.LookupMisses
	c.Withheld += other.Withheld
	c.Outranked += other.Outranked
	c.Retractions += other.Retractions
	c.EmptyWindows += other.EmptyWindows
	c.Unevaluated += other.Unevaluated
	c.PartlyLate += other.PartlyLate
	c.EarlyFirings += other.EarlyFirings
	c.OnTimeFirings += other.OnTimeFirings
	c.LateFirings += other.LateFirings
	c.Oversized += other.Oversized
	c.Forwarded += other.Forwarded
	c.Disorder.SumMs += other.Disorder.SumMs
	for i, n := range other.Disorder.Buckets {
		c.Disorder.Buckets[i] += n
	}
	if len(other.Invalid) > 0 {
		sum := maps.Clone(other.Invalid)
		for reason, n := range c.Invalid {
			sum[reason] += n
		}
		c.Invalid = sum
	}
}

// Skipped counts the events that are neither aggregated, late nor invalid.
func (c *Counts) Skipped() int64 { return c.Filtered + c.Tombstones + c.Duplicates + c.Empty }

// Observe counts a duration.
func (t *Timing) Observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(TimingBounds[:], d)
	t.Buckets[bucket]++
	t.Sum += d
}
