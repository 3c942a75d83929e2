package stage

import (
	"math"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
)

// everyTicket is reached by a stage that has finished for good.
const everyTicket int64 = math.MaxInt64

// endingInterval paces the posts of a stage that only waits for its peers.
const endingInterval = 25 * time.Millisecond

// boundedRun is a stage's way to the end of a bounded run, in tickets: see [Post].
// It reads to the stops, takes a goal, fires what that allows, and has reached
// the goal with the commit that follows.
type boundedRun struct {
	finishedInputs      int
	read, goal, reached int64

	// A windows stage has no stops until all routers have reached some ticket.
	// A probe made after that names them, and they are then those of stopsOf.
	routed, stopsOf int64
}

func (b *boundedRun) concluding() bool { return b.goal > b.reached }

func (s *Stage) approachEnd() {
	if s.spec.StopAt == spec.Never {
		return
	}
	s.finishInputs()
	b := &s.bounded
	if s.readsParcels {
		s.approachRouters()
		return
	}
	if b.finishedInputs < len(s.inputs) {
		return
	}
	b.read = s.options.Ticket
	s.reported.interval = endingInterval
	peersRead := everyTicket
	for post := range s.peers {
		peersRead = min(peersRead, post.Read)
		if !post.Fresh {
			peersRead = 0
		}
	}
	switch {
	case s.spec.StopAt == spec.CaughtUp && min(b.read, peersRead) > b.goal:
		// How far an idle partition may go is known only when the other shards have read theirs.
		b.goal = min(b.read, peersRead)
		probe := s.takeProbe()
		for i := range s.inputs {
			s.tracker.CaughtUp(i, probe)
		}
		s.tracker.Emit()
	case s.spec.StopAt == spec.End && b.goal == 0 && (peersRead > 0 || !s.needsPeersNewest()):
		for post := range s.peers {
			if post.Fresh && post.NewestMs != 0 {
				s.pipeline.SawTime(post.NewestMs)
			}
		}
		b.goal = everyTicket
		s.log.Checkpoint.FinishedAtMs = s.now.WallMs
		s.tracker.Resume(watermark.End)
	}
}

// needsPeersNewest reports whether the last firing depends on events that other
// shards read: no empty window may start after the newest of them all.
func (s *Stage) needsPeersNewest() bool {
	return s.spec.Shards > 1 && !s.spec.Routed() && s.spec.Query.EmptyWindowsMs > 0
}

func (s *Stage) finishInputs() {
	b := &s.bounded
	for i, in := range s.inputs {
		if in.finished || in.at.Offset < in.stop {
			continue
		}
		in.finished = true
		b.finishedInputs++
		if s.readsParcels {
			// All that a router sends is read, and it states its own end.
			continue
		}
		holdsForPeers := b.finishedInputs == len(s.inputs) && s.needsPeersNewest()
		s.tracker.Finish(i, s.spec.StopAt == spec.End && !holdsForPeers)
	}
}

func (s *Stage) approachRouters() {
	b := &s.bounded
	if b.stopsOf > 0 && b.finishedInputs == len(s.inputs) {
		b.read, b.goal = b.stopsOf, b.stopsOf
	}
	if routed := Reached(s.posts.Routers); len(s.posts.Routers) > 0 && routed > b.routed {
		b.routed, s.prober.urgent = routed, true
	}
	for _, post := range s.posts.Routers {
		if post.Fresh && post.Read != 0 {
			s.reported.interval = endingInterval
		}
	}
}

// heldBySpentRouter reports whether the watermark waits for a router that has read all it
// will in this run. Like a finished partition it must pause nobody, least of all the routers that it waits for.
func (s *Stage) heldBySpentRouter() bool {
	if !s.readsParcels || s.spec.StopAt == spec.Never {
		return false
	}
	router := s.tracker.Holder()
	if router < 0 || router >= len(s.posts.Routers) {
		return false
	}
	post := s.posts.Routers[router]
	in := s.inputs[router]
	return post.Fresh && post.Read != 0 && !in.at.Waiting && in.at.Offset >= in.latest.offset
}

// learnStops follows an answer that named every end.
func (s *Stage) learnStops() {
	b := &s.bounded
	// While urgent is set, the answer is to a question from before the routers were done.
	if b.stopsOf == b.routed || s.prober.urgent {
		return
	}
	b.stopsOf, b.finishedInputs = b.routed, 0
	for _, in := range s.inputs {
		in.stop, in.finished = in.latest.offset, false
	}
}
