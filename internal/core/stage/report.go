package stage

import (
	"errors"

	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const windowsShown = 64

// Report returns the stage as the status shows it, but for what only its caller knows.
func (s *Stage) Report() status.Stage {
	size, watch := s.memory.size, s.pipeline.Watch()
	shown := status.Stage{
		Place: status.Place{Kind: s.options.Kind, Shard: s.options.Shard}, Role: status.Active, AtMs: s.now.WallMs,
		WatermarkMs: s.last.watermarkMs, OutputWatermarkMs: s.last.outputMs, LastResultMs: s.last.resultWallMs,
		Partitions: make([]status.Partition, len(s.inputs)), Holder: s.tracker.Holder(),
		Tallies: s.pipeline.Tallies(), Gaps: watch.Gaps(s.now.WallMs), Hints: watch.Hints(s.now.WallMs),
		Size:      status.Size{OpenWindows: size.OpenWindows, IDs: size.IDs, SilentKeys: size.SilentKeys, Bytes: size.Bytes},
		NearLimit: s.memory.near, OverLimit: s.memory.over,
	}
	oldestMs := s.open.movedWallMs
	for i, in := range s.inputs {
		shown.Partitions[i] = s.describe(i, in)
		if len(in.known) > 0 && in.known[0].offset > in.Offset && (oldestMs == 0 || in.known[0].wallMs < oldestMs) {
			oldestMs = in.known[0].wallMs
		}
	}
	shown.ProcessingWatermarkMs = oldestMs
	if !s.routes() {
		shown.StateLimitBytes = s.options.StateLimitBytes
	}
	for _, span := range s.pipeline.Upcoming(windowsShown) {
		shown.NextWindows = append(shown.NextWindows, status.Window(span))
	}
	return shown
}

func (s *Stage) describe(i int, in *input) status.Partition {
	p := status.Partition{
		Source: status.Source{Topic: in.Topic, Partition: in.Partition}, Internal: s.readsParcels, State: status.PartitionActive,
		WatermarkMs: s.tracker.Own(i), NewestMs: s.tracker.Newest(i), ReadAtMs: in.readAt.WallMs,
		Committed: in.Offset, Offset: in.at.Offset, Lag: max(in.latest.offset, in.at.Offset) - in.Offset,
		Stalled: in.stalled, Finished: in.finished, Unreached: in.trouble,
	}
	if !s.readsParcels {
		p.StampedMs = s.pipeline.Watch().StampedMs(i)
	}
	if in.blocked != nil && !lookup.IsRoutine(in.blocked) {
		_, byTable := errors.AsType[*lookup.NotLoaded](in.blocked)
		p.Blocked = in.blocked.Error()
		p.BlockedBySchema = !byTable
	}
	tracked := s.tracker.Input(i)
	if upstream, ok := tracked.Generator.(interface{ Slowest() (writer, writers int) }); ok {
		p.Writer, p.Writers = upstream.Slowest()
	}
	switch {
	case tracked.Idle && !in.stalled:
		p.State = status.PartitionIdle
	case tracked.Paused && !in.finished, s.memory.over, s.backlogged():
		p.State = status.PartitionPaused
	}
	return p
}

// Warnings returns the warnings that are new since the last call.
func (s *Stage) Warnings() []string { return s.pipeline.Warnings() }
