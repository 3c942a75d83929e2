package stage

import (
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A source is what a run reads: partitions of the input, or the routers' parcels.
type source interface {
	// stopOf returns the offset before which an input ends, and storedStop what the checkpoint says of that.
	stopOf(in state.Input) int64
	storedStop(in *input) int64
	forker() func() pipeline.Decoder

	// beginProbe marks the moment at which the leaders are asked for the ends.
	beginProbe() watermark.Probe
	// awaitsProbe reports whether the answer to a probe would let a window fire.
	awaitsProbe() bool
	// readTo hears that an input has been read to an end that was named after a probe.
	readTo(i int, probe watermark.Probe)
	// learnEnds follows an answer that named every end, and learnPosts new posts.
	learnEnds()
	learnPosts()

	// approachEnd takes a bounded run a step towards its end.
	approachEnd()
	// mayAlign reports whether inputs may be paused for the one that holds the watermark.
	mayAlign() bool
	// trims reports whether it is time to let go of what has been committed.
	trims(concluded bool) bool

	addToPost(*Post)
	describe(i int, p *status.Partition)
}

// inputSource reads partitions of the input topics.
type inputSource struct{ *run }

func (s inputSource) stopOf(in state.Input) int64 {
	bounds := &s.stage.options.Bounds
	switch {
	case s.spec.StopAt == spec.Never:
		return NoStop
	case s.spec.StopAt == spec.End && in.StopOffset >= 0 && !bounds.Finished:
		// This process has joined a run that has begun, and so takes its ends.
		return in.StopOffset
	}
	return bounds.Ends[in.Topic][in.Partition]
}

func (s inputSource) storedStop(in *input) int64 {
	if s.spec.StopAt == spec.End {
		return in.stop
	}
	return -1
}

func (s inputSource) forker() func() pipeline.Decoder { return s.pipeline.Fork }

func (s inputSource) beginProbe() watermark.Probe {
	probe := s.takeProbe()
	s.prober.releasedMs = s.tracker.Releasable()
	return probe
}

func (s inputSource) takeProbe() watermark.Probe {
	return s.tracker.Probe(s.now.Elapsed.Milliseconds(), s.now.WallMs)
}

func (s inputSource) awaitsProbe() bool {
	dueMs := s.pipeline.DueMs()
	return !s.prober.anyStalled && s.prober.releasedMs < dueMs && dueMs <= s.tracker.Releasable()
}

func (s inputSource) readTo(i int, probe watermark.Probe) {
	s.tracker.ReadTo(i, probe, s.inputs[i].at.Offset)
}

// learnPosts lets this stage's idle partitions follow those of the other shards.
func (s inputSource) learnPosts() {
	if s.spec.Shards == 1 {
		return
	}
	all := watermark.Progress{SlowestMs: watermark.End, LeaderMs: watermark.None, Complete: true}
	for post := range s.peers {
		all = all.Merge(post.Progress)
	}
	s.tracker.SetPeers(all)
}

// peers yields the posts of the other stages that read the input.
func (s inputSource) peers(yield func(Post) bool) {
	posts := s.target.postsOfItsKind()
	for shard := range s.spec.Shards {
		post := Post{Progress: watermark.Progress{SlowestMs: watermark.None, LeaderMs: watermark.None}}
		if shard < len(posts) {
			post = posts[shard]
		}
		if shard != s.stage.options.Shard && !yield(post) {
			return
		}
	}
}

func (s inputSource) describe(i int, p *status.Partition) {
	p.StampedMs = s.pipeline.Watch().StampedMs(i)
}

func (s inputSource) learnEnds()      {}
func (s inputSource) mayAlign() bool  { return true }
func (s inputSource) trims(bool) bool { return false }
func (s inputSource) addToPost(*Post) {}
