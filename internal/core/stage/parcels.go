package stage

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	trimInterval = 5 * time.Second
	// backlogParcels is how many may lie unread before the routers are asked to wait.
	backlogParcels = 4096
)

// parcelSource reads what the routers send to one shard. An input's number is that of its router.
// Routers state their watermark and have dealt with idleness, so probes only measure the lag.
type parcelSource struct {
	*run
	trimmed period

	// A bounded run has no stops until all routers have reached some ticket, routedTicket.
	// The first probe after that names the stops, and stopsTicket is the ticket that they go with.
	routedTicket, stopsTicket int64
	stops                     []int64
}

func newParcelSource(r *run) *parcelSource {
	return &parcelSource{run: r, trimmed: period{interval: trimInterval, doneAt: r.now.Elapsed}}
}

func (s *parcelSource) approachEnd() {
	finished := 0
	for i, stop := range s.stops {
		in := s.inputs[i]
		in.finished = in.at.Offset >= stop
		if in.finished {
			finished++
		}
	}
	if finished == len(s.inputs) {
		s.bounded.read = s.stopsTicket
		s.bounded.goal = s.stopsTicket
	}
	if routed := Reached(s.posts.Routers); len(s.posts.Routers) > 0 && routed > s.routedTicket {
		s.routedTicket = routed
		s.prober.urgent = true
	}
	for _, post := range s.posts.Routers {
		if post.hasRead() {
			s.stage.reported.interval = endingInterval
		}
	}
}

func (s *parcelSource) learnEnds() {
	// While urgent is set, the answer is to a question from before the routers were done.
	if s.stopsTicket == s.routedTicket || s.prober.urgent {
		return
	}
	s.stopsTicket = s.routedTicket
	s.stops = s.stops[:0]
	for _, in := range s.inputs {
		s.stops = append(s.stops, in.latest.offset)
	}
}

// mayAlign is false while the watermark waits for a router that has read all it will in this run.
// Like a finished partition it must pause nobody, least of all the routers that it waits for.
func (s *parcelSource) mayAlign() bool {
	router := s.tracker.Holder()
	if s.spec.StopAt == spec.Never || router < 0 || router >= len(s.posts.Routers) {
		return true
	}
	in := s.inputs[router]
	allParcelsRead := !in.at.Waiting && in.at.Offset >= in.latest.offset
	return !s.posts.Routers[router].hasRead() || !allParcelsRead
}

func (s *parcelSource) trims(concluded bool) bool { return s.trimmed.due(s.now.Elapsed) || concluded }

// addToPost asks routers to wait. That cannot go round in a circle: a router's parcels lie
// unread only while this stage is stopped, or awaits a router with a lesser watermark and more to read.
func (s *parcelSource) addToPost(post *Post) {
	post.NearLimit = s.memory.near
	s.postAggregates(post)
	for router, in := range s.inputs {
		unread := in.latest.offset - in.at.Offset
		if in.lacksRoom || unread > int64(backlogParcels/len(s.inputs)) {
			post.Backlogged |= 1 << router
		}
	}
}

func (s *parcelSource) describe(_ int, p *status.Partition) { p.Internal = true }

func (s *parcelSource) stopOf(state.Input) int64        { return NoStop }
func (s *parcelSource) storedStop(*input) int64         { return -1 }
func (s *parcelSource) forker() func() pipeline.Decoder { return nil }
func (s *parcelSource) beginProbe() watermark.Probe     { return watermark.Probe{} }
func (s *parcelSource) awaitsProbe() bool               { return false }
func (s *parcelSource) readTo(int, watermark.Probe)     {}
func (s *parcelSource) learnPosts()                     {}
