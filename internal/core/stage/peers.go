package stage

import (
	"github.com/tidemark-stream/tidemark/watermark"
)

// Post is what a stage tells the stages of other shards. Posts let an idle
// partition follow the rest, make routers wait, and end a bounded run. One that
// is stale or missing delays, and never changes what a crashed shard holds.
// Its JSON is a stored format.
type Post struct {
	Progress watermark.Progress
	// NewestMs is the greatest event time that the stage has read.
	NewestMs int64 `json:",omitempty"`
	// Backlogged has a bit for each router that should wait for this windows stage.
	Backlogged uint64 `json:",omitempty"`
	// NearLimit asks routers to read only what holds their watermark, since a parcel is taken whole.
	NearLimit bool `json:",omitempty"`
	// Aggregates is a hash of those in a windows stage's settings, and Kept has a bit for
	// each removed one that it keeps up. Routers send the values of those for as long.
	Aggregates, Kept uint32 `json:",omitempty"`

	// Replicas of a bounded run start at different moments, and so find
	// different ends. Each takes a ticket, such that the ends of a greater or
	// equal one cover all the input that there was at its start. Read is the
	// ticket whose ends the stage has read to, and Reached the one whose outputs
	// it has committed too. No clock is involved, whatever their stored names say.
	Read    int64 `json:"ReadMs"`
	Reached int64 `json:"ReachedMs"`
	// Fresh is set by the reader if the post was written since its own start.
	// An older one speaks of an earlier run.
	Fresh bool `json:"-"`
}

// Posts holds the latest posts, by shard. Without routers, that list is empty.
type Posts struct{ Windows, Routers []Post }

// Reached returns the ticket up to which all of some stages have committed this run, or 0.
func Reached(posts []Post) int64 {
	reached := everyTicket
	for _, post := range posts {
		reached = min(reached, post.Reached)
		if !post.Fresh {
			return 0
		}
	}
	return reached
}

// hasRead reports whether the stage has read all that it will in this bounded run.
func (p Post) hasRead() bool { return p.Fresh && p.Read != 0 }

// Post returns what a running stage has to tell.
func (s *Stage) Post() Post {
	r := s.run
	post := Post{Progress: r.tracker.Progress(), Read: r.bounded.read, Reached: r.bounded.reached}
	if r.bounded.read != 0 {
		post.NewestMs = r.pipeline.NewestMs()
	}
	r.source.addToPost(&post)
	return post
}
