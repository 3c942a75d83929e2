package reprocess

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Live is how far the job itself has come.
type Live struct {
	// ClosedMs is the time up to which no shard writes a result any more.
	ClosedMs int64
	// Finished is set after STOP_AT=end, and NewestMs is then the time of the job's newest event.
	Finished bool
	NewestMs int64
	// Evidence is what each shard has learnt of the input's framing.
	Evidence []map[string]uint16

	// openFromMs has, by the hash of a key, the start of its first open session.
	openFromMs map[uint64]int64
}

// NoteOpen takes a shard's open sessions. One that reaches back into the range will be
// written with the events that it has taken, even if today's settings would split it.
func (l *Live) NoteOpen(sessions iter.Seq2[[]byte, int64], r windows.Span) {
	if l.openFromMs == nil {
		l.openFromMs = map[uint64]int64{}
	}
	for key, startMs := range sessions {
		if startMs < r.EndMs {
			l.openFromMs[xxh3.Hash(key)] = startMs
		}
	}
}

func (l *Live) isOpenBefore(key []byte, ms int64) bool {
	startMs, ok := l.openFromMs[xxh3.Hash(key)]
	return ok && startMs < ms
}

// LiveOf takes the checkpoint of each shard, or nil where it has none.
func LiveOf(job *spec.Spec, checkpoints []*state.Checkpoint) (Live, error) {
	live := Live{ClosedMs: watermark.End, Finished: true, NewestMs: watermark.None}
	for _, c := range checkpoints {
		switch {
		case c == nil:
			return live, fmt.Errorf("the job %s has closed no window yet: %s holds no state of it, or not of every shard. "+
				"Give this command the settings that the job runs with", job.AppID, job.StateTopic)
		case c.AppID != "" && c.AppID != job.AppID:
			return live, fmt.Errorf("%s holds the state of %s, not of %s: give this command the settings that the job runs with", job.StateTopic, c.AppID, job.AppID)
		}
		if changes := job.Changes(c.Meaning); len(changes) > 0 {
			return live, fmt.Errorf("these settings would give other windows than the job's: %s. Change them back, or run `tidemark rebuild` to give the job these", stage.Describe(changes, "the job's is"))
		}
		live.ClosedMs = min(live.ClosedMs, c.ClosedMs())
		live.Finished = live.Finished && c.WatermarkMs == watermark.End
		if c.NewestMs != nil {
			live.NewestMs = max(live.NewestMs, *c.NewestMs)
		}
	}
	return live, nil
}

// Admit refuses a range in which the job may still write, since the two would give the same revisions.
func (l *Live) Admit(r windows.Span) error {
	const orRebuild = "`tidemark rebuild` computes the open ones anew"
	switch {
	case l.ClosedMs <= watermark.None/2:
		return errors.New("the job has closed no window yet; `tidemark status` says what it waits for, and " + orRebuild)
	case l.ClosedMs < r.EndMs:
		return fmt.Errorf("the job has closed windows only up to %s, and may still write later ones: wait, or use --to %[1]s; %s", output.Time(l.ClosedMs), orRebuild)
	}
	return nil
}

// A CutWindow holds events of a range but does not lie within it, so that its corrections do not reach it.
type CutWindow struct {
	windows.Span
	IsOpen bool
}

// LeftOut returns the closed tumbling windows, of every size, that an end of a range cuts.
// If the range reaches into an open window of the largest size, that comes last.
func (l *Live) LeftOut(job *spec.Spec, r windows.Span) (cut []CutWindow) {
	edges, err := job.Edges()
	if err != nil || job.Windows.Kind == windows.Session {
		return nil
	}
	for _, size := range edges {
		for _, ms := range []int64{r.StartMs, r.EndMs - 1} {
			window := CutWindow{Span: size.WindowAfter(ms)}
			isCut := window.StartMs < r.StartMs || window.EndMs > r.EndMs
			isClosed := l.Finished || window.EndMs <= l.ClosedMs
			if job.Windows.Kind == windows.Tumbling && isCut && isClosed && !slices.Contains(cut, window) {
				cut = append(cut, window)
			}
		}
	}
	if open := edges[len(edges)-1].WindowAfter(l.ClosedMs); !l.Finished && open.StartMs < r.EndMs {
		cut = append(cut, CutWindow{open, true})
	}
	return cut
}

// Needs returns the earliest event time that the windows of a range depend on, and
// the times that must be read, which reach further if the events may have copies.
func Needs(job *spec.Spec, r windows.Span) (neededMs int64, read windows.Span, err error) {
	s, err := newShape(job)
	if err != nil {
		return 0, read, err
	}
	needed := s.needs(r, wholePart(r))
	return needed.StartMs, s.withCopies(needed), nil
}

// CopiesMs returns how far around an event DEDUP_BY may find a copy of it.
func CopiesMs(job *spec.Spec) int64 {
	s, _ := newShape(job) // That needs no edges.
	return s.copiesMs
}
