package stage

import (
	"errors"

	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const windowsShown = 64

// Report returns a running stage as the status shows it, but for what only its caller knows.
func (s *Stage) Report() status.Stage { return s.run.report() }

// Commits returns how many transactions the stage has committed since it took over.
func (s *Stage) Commits() int {
	if s.run == nil {
		return 0
	}
	return s.run.last.count
}

// Size returns how much state a running stage held when it was last measured.
func (s *Stage) Size() query.Size { return s.run.memory.size }

// StateOffset returns the offset after a running stage's last checkpoint.
func (s *Stage) StateOffset() int64 { return s.run.last.stateOffset }

// CommittedOffset returns how far a running stage has committed an input.
func (s *Stage) CommittedOffset(input int) int64 { return s.run.inputs[input].Offset }

func (r *run) report() status.Stage {
	size, watch := r.memory.size, r.pipeline.Watch()
	shown := status.Stage{
		Place: r.stage.options.Place, Role: status.Active, AtMs: r.now.WallMs,
		WatermarkMs: r.last.watermarkMs, OutputWatermarkMs: r.last.outputMs, LastResultMs: r.last.resultWallMs,
		Partitions: make([]status.Partition, len(r.inputs)), Holder: r.tracker.Holder(),
		Tallies: r.pipeline.Tallies(), Gaps: watch.Gaps(r.now.WallMs), Hints: watch.Hints(r.now.WallMs),
		Size:      status.Size{OpenWindows: size.OpenWindows, IDs: size.IDs, SilentKeys: size.SilentKeys, Series: size.Series, Bytes: size.Bytes},
		NearLimit: r.memory.near, OverLimit: r.memory.over,
	}
	oldestMs := r.open.movedWallMs
	for i, in := range r.inputs {
		shown.Partitions[i] = r.describe(i, in)
		if len(in.known) > 0 && in.known[0].offset > in.Offset && (oldestMs == 0 || in.known[0].wallMs < oldestMs) {
			oldestMs = in.known[0].wallMs
		}
	}
	shown.ProcessingWatermarkMs = oldestMs
	shown.StateLimitBytes = r.target.stateLimit()
	for _, span := range r.pipeline.Query.Upcoming(windowsShown) {
		shown.NextWindows = append(shown.NextWindows, status.Window(span))
	}
	return shown
}

func (r *run) describe(i int, in *input) status.Partition {
	p := status.Partition{
		Source: status.Source{Topic: in.Topic, Partition: in.Partition}, State: status.PartitionActive,
		WatermarkMs: r.tracker.Own(i), NewestMs: r.tracker.Newest(i), ReadAtMs: in.readAt.WallMs,
		Committed: in.Offset, Offset: in.at.Offset, Lag: max(in.latest.offset, in.at.Offset) - in.Offset,
		Stalled: in.stalled, Finished: in.finished, Unreached: in.trouble,
	}
	r.source.describe(i, &p)
	if in.blocked != nil && !lookup.IsRoutine(in.blocked) {
		_, byTable := errors.AsType[*lookup.NotLoaded](in.blocked)
		p.Blocked = in.blocked.Error()
		p.BlockedBySchema = !byTable
	}
	tracked := r.tracker.Input(i)
	if upstream, ok := tracked.Generator.(interface{ Slowest() (writer, writers int) }); ok {
		p.Writer, p.Writers = upstream.Slowest()
	}
	switch {
	case tracked.Idle && !in.stalled:
		p.State = status.PartitionIdle
	case tracked.Paused && !in.finished, in.lacksRoom, r.target.askedToWait():
		p.State = status.PartitionPaused
	}
	return p
}
