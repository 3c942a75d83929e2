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

// Bounds say where a bounded run ends.
type Bounds struct {
	// Ends are by topic and partition, and go with the ticket: see [Post].
	Ticket int64
	Ends   map[string]map[int32]int64
	// Finished is set if every shard had finished for good before this process began.
	Finished bool
}

// boundedRun is a stage's way to the end of a bounded run, in tickets: see [Post].
type boundedRun struct {
	// read is the ticket whose ends the stage has read to.
	read int64
	// goal is the ticket for which it may fire, and reached the one for which it has fired and committed.
	goal, reached int64
}

func (b *boundedRun) concluding() bool { return b.goal > b.reached }

func (s inputSource) approachEnd() {
	if !s.finishInputs() {
		return
	}
	b := &s.bounded
	b.read = s.stage.options.Bounds.Ticket
	s.stage.reported.interval = endingInterval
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
// shards read: no empty window may start after the newest of them all, and gauges hold to the end of its window.
func (s inputSource) needsPeersNewest() bool {
	return s.spec.Shards > 1 && !s.spec.Routed() && (s.spec.Query.EmptyWindowsMs > 0 || s.spec.HasSeries())
}

// finishInputs tells the tracker of the inputs that have reached their stop, and reports whether all have.
func (s inputSource) finishInputs() (all bool) {
	unfinished := 0
	for _, in := range s.inputs {
		if !in.finished {
			unfinished++
		}
	}
	for i, in := range s.inputs {
		if in.finished || in.at.Offset < in.stop {
			continue
		}
		in.finished = true
		unfinished--
		holdsForPeers := unfinished == 0 && s.needsPeersNewest()
		s.tracker.Finish(i, s.spec.StopAt == spec.End && !holdsForPeers)
	}
	return unfinished == 0
}
