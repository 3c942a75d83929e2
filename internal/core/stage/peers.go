package stage

import (
	"github.com/tidemark-stream/tidemark/internal/core/status"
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

// Post returns what the stage has to tell.
func (s *Stage) Post() Post {
	post := Post{Progress: s.tracker.Progress(), Read: s.bounded.read, Reached: s.bounded.reached}
	post.NearLimit = s.readsParcels && s.memory.near
	if s.bounded.read != 0 {
		post.NewestMs = s.pipeline.NewestMs()
	}
	// Waiting cannot go round in a circle: a router's parcels lie unread only
	// while the stage is stopped, or awaits a router with a lesser watermark and more to read.
	const backlogParcels = 4096
	for router := 0; s.readsParcels && router < len(s.inputs); router++ {
		if in := s.inputs[router]; s.memory.over || in.latest.offset-in.at.Offset > int64(backlogParcels/len(s.inputs)) {
			post.Backlogged |= 1 << router
		}
	}
	return post
}

func (s *Stage) routes() bool { return s.options.Kind == status.Router }

// backlogged reports whether this router should wait, so that the repartition topic stays bounded.
func (s *Stage) backlogged() bool {
	for i := 0; s.routes() && i < len(s.posts.Windows); i++ {
		if s.posts.Windows[i].Backlogged&(1<<s.options.Shard) != 0 {
			return true
		}
	}
	return false
}

// peers yields the posts of the other stages that read the input.
func (s *Stage) peers(yield func(Post) bool) {
	posts := s.posts.Windows
	if s.routes() {
		posts = s.posts.Routers
	}
	for shard := range s.spec.Shards {
		post := Post{Progress: watermark.Progress{SlowestMs: watermark.None, LeaderMs: watermark.None}}
		if shard < len(posts) {
			post = posts[shard]
		}
		if shard != s.options.Shard && !yield(post) {
			return
		}
	}
}

// followPeers lets this stage's idle partitions follow those of the other shards.
func (s *Stage) followPeers() {
	if s.spec.Shards == 1 || s.readsParcels {
		return
	}
	all := watermark.Progress{SlowestMs: watermark.End, LeaderMs: watermark.None, Complete: true}
	for post := range s.peers {
		all = all.Merge(post.Progress)
	}
	s.tracker.SetPeers(all)
}
