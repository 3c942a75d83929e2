package reads

import (
	"math"
	"slices"
	"sort"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// Never is the as_of of state that has passed no listing.
const Never int64 = math.MinInt64

// A Listing says where some topics ended.
type Listing struct {
	// WallMs is a time before Kafka was asked, so every record that was committed
	// by then lies before the ends.
	WallMs int64
	// Topics are the input topics in the spec's order, or the repartition topic alone.
	Topics []TopicEnds
}

// TopicEnds is one topic of a listing.
type TopicEnds struct {
	Name string
	// ID is zero on brokers that have no topic ids.
	ID [16]byte
	// Ends has the high watermark of every partition. The last stable offset would
	// not do, since an open transaction hides committed records that follow it.
	Ends []int64
}

// Freshness works out as_of: the time of the newest listing that some state has passed.
//
// With routed shards that is a chain of two listings. Once the commits of all
// routers have passed the input's ends of time T, every event from before T is in
// a committed parcel. The parcels' ends are listed after that, and a shard's
// windows are as of T when they have passed those.
//
//	input listed at T ─▶ routers commit past it ─▶ parcels listed ─▶ windows pass them
//
// Each question is answered from the offsets that come with it, so the answer
// is true for a stage that has gone back to its last commit too.
type Freshness struct {
	job     *spec.Spec
	input   history
	parcels history
}

// NewFreshness returns a Freshness without any listing.
func NewFreshness(job *spec.Spec) *Freshness {
	shardOfParcels := func(_ int, partition int32) int { return int(partition) % job.Shards }
	return &Freshness{
		job:     job,
		input:   newHistory(job.Shards, job.ShardOfInput),
		parcels: newHistory(job.Shards, shardOfParcels),
	}
}

// NoteInput takes a listing of the input topics, and keeps its slices.
func (f *Freshness) NoteInput(listing Listing) { f.input.add(listing) }

// RoutedMs returns the time up to which a router has sent on all its input, given
// the offsets that it has committed.
func (f *Freshness) RoutedMs(router int, committed []state.Input) int64 {
	return f.input.newestPassedMs(router, committed)
}

// NoteParcels takes a listing of the repartition topic. Its WallMs is the least
// RoutedMs of all routers, found before Kafka was asked.
func (f *Freshness) NoteParcels(listing Listing) { f.parcels.add(listing) }

// AsOfMs returns the as_of of a shard's windows, given the offsets that they have passed.
func (f *Freshness) AsOfMs(shard int, passed []state.Input) int64 {
	if f.job.Routed() {
		return f.parcels.newestPassedMs(shard, passed)
	}
	return f.input.newestPassedMs(shard, passed)
}

// mostListings bounds a history, apart from one more for each shard.
const mostListings = 64

// A history is some listings of the same topics, oldest first. Neither their
// times nor their ends ever fall, so whoever has passed one has passed those before.
type history struct {
	shardOf  func(topic int, partition int32) int
	listings []*keptListing
	// newestPassed is by shard. Those listings are kept, or the as_of of a shard
	// that stands still would fall back.
	newestPassed []*keptListing
}

type keptListing struct {
	Listing
	// filled counts, by shard, the partitions that had ever held a record.
	filled []int
}

func newHistory(shards int, shardOf func(topic int, partition int32) int) history {
	return history{shardOf: shardOf, newestPassed: make([]*keptListing, shards)}
}

func (h *history) add(listing Listing) {
	if len(h.listings) > 0 {
		last := h.listings[len(h.listings)-1]
		switch {
		case listing.WallMs <= last.WallMs:
			return
		case !slices.EqualFunc(listing.Topics, last.Topics, sameTopic):
			// The offsets of a topic that was created again say nothing about the old one's.
			h.listings = nil
		case !listing.continues(&last.Listing):
			return
		case slices.EqualFunc(listing.Topics, last.Topics, sameEnds):
			last.WallMs = listing.WallMs
			return
		}
	}

	kept := &keptListing{Listing: listing, filled: make([]int, len(h.newestPassed))}
	for t, topic := range listing.Topics {
		for partition, end := range topic.Ends {
			if end > 0 {
				kept.filled[h.shardOf(t, int32(partition))]++
			}
		}
	}
	h.listings = append(h.listings, kept)
	if len(h.listings) > mostListings {
		h.thin()
	}
}

func sameTopic(a, b TopicEnds) bool { return a.ID == b.ID }
func sameEnds(a, b TopicEnds) bool  { return slices.Equal(a.Ends, b.Ends) }

// continues reports whether a listing has all that an earlier one had. A broker
// that is behind the others may name fewer partitions or a lesser end.
func (l *Listing) continues(earlier *Listing) bool {
	for t, was := range earlier.Topics {
		ends := l.Topics[t].Ends
		if len(ends) < len(was.Ends) {
			return false
		}
		for partition, end := range was.Ends {
			if ends[partition] < end {
				return false
			}
		}
	}
	return true
}

// thin drops the listing that leaves the least gap for its age. So recent
// listings stay close together, and a long backlog still finds one to pass.
func (h *history) thin() {
	nowMs := h.listings[len(h.listings)-1].WallMs
	spare := -1
	leastGap := math.Inf(1)
	for i := 1; i < len(h.listings)-1; i++ {
		gapMs := h.listings[i+1].WallMs - h.listings[i-1].WallMs
		gap := float64(gapMs) / float64(nowMs-h.listings[i].WallMs)
		if gap < leastGap && !slices.Contains(h.newestPassed, h.listings[i]) {
			spare, leastGap = i, gap
		}
	}
	if spare >= 0 {
		h.listings = slices.Delete(h.listings, spare, spare+1)
	}
}

func (h *history) newestPassedMs(shard int, inputs []state.Input) int64 {
	passed := sort.Search(len(h.listings), func(i int) bool { return !h.listings[i].isPassed(shard, inputs) })
	if passed == 0 {
		return Never
	}
	h.newestPassed[shard] = h.listings[passed-1]
	return h.listings[passed-1].WallMs
}

// isPassed reports whether a shard's inputs have reached the ends of all its partitions.
func (l *keptListing) isPassed(shard int, inputs []state.Input) bool {
	filled := 0
	for i := range inputs {
		in := &inputs[i]
		t := slices.IndexFunc(l.Topics, func(topic TopicEnds) bool { return topic.Name == in.Topic })
		if t < 0 {
			return false
		}
		topic := &l.Topics[t]
		if in.TopicID != topic.ID && in.TopicID != [16]byte{} {
			return false
		}
		if int(in.Partition) >= len(topic.Ends) {
			// The partition was added after the listing.
			continue
		}
		end := topic.Ends[in.Partition]
		if in.Offset < end {
			return false
		}
		if end > 0 {
			filled++
		}
	}
	// A new partition that the stage has not found yet is not among its inputs.
	return filled == l.filled[shard]
}
