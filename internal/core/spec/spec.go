// Package spec is a job as plain data, with the names and fingerprints that follow from it.
package spec

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Prefix begins the name of every variable.
const Prefix = "TIDEMARK_"

// Off is a timeout or limit that is switched off.
const Off time.Duration = -1

// Spec is a job, validated and ready for use.
type Spec struct {
	// InputTopics is sorted, so a topic's index does not depend on how the list
	// was typed. Without Kafka it and the names derived from it may be empty.
	InputTopics                           []string
	ResultsTopic, LateTopic, InvalidTopic string
	AppID, StateTopic                     string
	CreateTopics                          bool
	// ReplicationFactor is 0 for the broker's default.
	ReplicationFactor int16
	StartAt           StartAt
	StopAt            StopAt
	AcceptLostInput   bool
	// StartupTimeout may be Off.
	StartupTimeout time.Duration
	// ExitOnFailure is false for a sidecar that must stay up after it has failed.
	ExitOnFailure bool

	Event     event.Options
	Watermark Watermark
	Windows   windows.Config
	// Columns defines each of Windows.Aggregates without its alias, and so
	// identifies its state over restarts. Two aliases may share a definition.
	Columns []string
	// EarlyInterval is positive or Off.
	EarlyInterval time.Duration

	Query Query

	Output            output.Options
	PublishWatermarks bool
	// Only windows that end after OutputFrom and up to OutputUntil are written.
	// A zero time sets no limit.
	OutputFrom, OutputUntil time.Time

	CommitInterval, ReplicaTimeout time.Duration
	// MaxStateBytes is 0 to follow the container's limit, and -1 for off.
	MaxStateBytes      int64
	Shards             int
	KeysArePartitioned bool
	// Standbys is how many replicas besides its owner keep a copy of each shard, and is assign.All for all.
	Standbys int
	// HTTPAddr is empty for off.
	HTTPAddr string
	Pprof    bool
	// ShowResults lets the page show recent results, and so keys.
	ShowResults bool
	// ReadAddr is where reads of open windows are answered, and is empty for off.
	ReadAddr string
}

// WritesWindow reports whether OutputFrom and OutputUntil let a window with this end through.
func (c *Spec) WritesWindow(endMs int64) bool {
	return (c.OutputFrom.IsZero() || endMs > c.OutputFrom.UnixMilli()) && (c.OutputUntil.IsZero() || endMs <= c.OutputUntil.UnixMilli())
}

// StartAt is where a job without state begins. The zero value is the earliest
// record.
type StartAt struct {
	Latest bool
	Time   time.Time
}

// StartNote returns what a user should know about START_AT when a run begins, or "".
func (c *Spec) StartNote(hasState bool) string {
	const wayOut = "; `tidemark reprocess` recomputes whole windows of the past"
	at, w := c.StartAt, c.Windows
	onEdge := w.Kind == windows.Tumbling && !at.Latest && w.NextEnd(at.Time.UnixMilli()-1) == at.Time.UnixMilli()
	switch {
	case hasState && !at.Time.IsZero():
		return "TIDEMARK_START_AT is ignored, since the job has state and goes on from there. TIDEMARK_OUTPUT_FROM limits what is written" + wayOut
	case hasState, at == StartAt{}, onEdge, !c.OutputFrom.IsZero():
		return ""
	}
	return "TIDEMARK_START_AT lies in the middle of a window, so the first results count only a part of their events. " +
		"Set TIDEMARK_OUTPUT_FROM to the end of the last such window to leave them out" + wayOut
}

// StopAt says whether a run is bounded, and how.
type StopAt string

// The values of StopAt.
const (
	Never    StopAt = "never"
	End      StopAt = "end"
	CaughtUp StopAt = "caught_up"
)

// WatermarkKind names a watermark generator.
type WatermarkKind string

// The kinds of watermark.
const (
	Bounded    WatermarkKind = "bounded"
	Ascending  WatermarkKind = "ascending"
	Percentile WatermarkKind = "percentile"
	Punctuated WatermarkKind = "punctuated"
	Upstream   WatermarkKind = "upstream"
)

// Watermark holds the rules by which event time advances.
type Watermark struct {
	Kind WatermarkKind
	// NewGenerator, if a Go program sets it, takes the place of the kind's generator.
	NewGenerator func() watermark.Generator
	// Bound is 0 unless the kind is Bounded or Percentile.
	Bound time.Duration
	// Interval is 0 for a watermark after every event.
	Interval time.Duration
	// These are positive or Off.
	IdleTimeout, MaxHold, MaxDrift time.Duration
	// MaxFuture may be Off or 0, which allows no time ahead at all.
	MaxFuture time.Duration
	// Percentile is above 0 and below 100.
	Percentile  float64
	IdleAdvance bool
}
