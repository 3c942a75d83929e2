package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
)

// noteShownMs is how long a note stays on show after it was last so.
const noteShownMs = status.RecentMs + 10_000

// Report is the answer of /status. Its progress is that of the replica's
// slowest windows stage, except for the system lag, which any stage can raise.
type Report struct {
	AppID      string         `json:"app_id"`
	Version    string         `json:"version"`
	Replica    string         `json:"replica"`
	Now        *Time          `json:"now"`
	Job        Job            `json:"job"`
	Verdict    status.Verdict `json:"verdict"`
	LastResult *Time          `json:"last_result"`
	Role       status.Role    `json:"role"`
	Ready      bool           `json:"ready"`
	Waiting    string         `json:"waiting,omitempty"`
	Warnings   []string       `json:"warnings"`
	Shards     int            `json:"shards"`
	Progress
	StateBytes      int64       `json:"state_bytes"`
	StateLimitBytes int64       `json:"state_limit_bytes,omitempty"`
	Records         Records     `json:"records"`
	Recent          Recent      `json:"recent"`
	Gaps            []Gap       `json:"missing_fields"`
	Firings         Firings     `json:"firings"`
	Recoveries      int64       `json:"recoveries"`
	Partitions      []Partition `json:"partitions"`
	Stages          []Stage     `json:"stages"`
	Members         []Member    `json:"all_stages"`
	Copies          []Copy      `json:"copies"`
	Tables          []Table     `json:"lookup_tables"`
	Results         *Results    `json:"results,omitempty"`
}

// Progress is how far a stage has come. What is not known yet is nil.
type Progress struct {
	Watermark           *Time    `json:"watermark"`
	HeldBy              *Hold    `json:"held_by"`
	OutputWatermark     *Time    `json:"output_watermark"`
	WatermarkDelay      *Seconds `json:"watermark_delay_seconds"`
	DataLag             *Seconds `json:"data_lag_seconds"`
	ProcessingWatermark *Time    `json:"processing_watermark"`
	SystemLag           *Seconds `json:"system_lag_seconds"`
	NextWindows         []Window `json:"next_windows"`
}

// Hold is the partition that holds a watermark.
type Hold struct {
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	Cause     status.Cause `json:"cause"`
	Reason    string       `json:"reason"`
	Advice    string       `json:"advice"`
	Behind    Seconds      `json:"behind_seconds"`
}

// Window is one that has yet to fire.
type Window struct {
	Start *Time `json:"start"`
	End   *Time `json:"end"`
}

// Stage is a stage of this replica.
type Stage struct {
	Kind  status.StageKind `json:"kind"`
	Shard int              `json:"shard"`
	Role  status.Role      `json:"role"`
	Progress
	OpenWindows      int64       `json:"open_windows"`
	RememberedIDs    int64       `json:"remembered_ids"`
	WatchedKeys      int64       `json:"watched_keys"`
	RememberedSeries int64       `json:"remembered_series,omitempty"`
	StateBytes       int64       `json:"state_bytes"`
	Partitions       []Partition `json:"partitions"`
}

// Member is a stage of the job, whichever replica has it.
type Member struct {
	Kind       status.StageKind `json:"kind"`
	Shard      int              `json:"shard"`
	Replica    string           `json:"replica"`
	Here       bool             `json:"here"`
	Silent     bool             `json:"silent"`
	Watermark  *Time            `json:"watermark"`
	LastResult *Time            `json:"last_result"`
	Partitions int              `json:"input_partitions"`
	Lag        int64            `json:"lag"`
	StateBytes int64            `json:"state_bytes"`
	Verdict    status.Verdict   `json:"verdict"`
}

// Copy is one that this replica keeps of another replica's stage.
type Copy struct {
	Kind          status.StageKind `json:"kind"`
	Shard         int              `json:"shard"`
	State         status.CopyState `json:"state"`
	BehindRecords int64            `json:"behind_records"`
	Behind        Seconds          `json:"behind_seconds"`
	StateBytes    int64            `json:"state_bytes"`
	Watermark     *Time            `json:"watermark"`
}

// Partition is one that this replica reads.
type Partition struct {
	Topic     string                `json:"topic"`
	Partition int32                 `json:"partition"`
	State     status.PartitionState `json:"state"`
	Watermark *Time                 `json:"watermark"`
	Lag       int64                 `json:"lag"`
	Recent    Recent                `json:"recent,omitzero"`
}

// Table is a table of LOOKUP, as this replica holds it.
type Table struct {
	Name       string `json:"name"`
	Source     string `json:"source"`
	Loaded     bool   `json:"loaded"`
	Rows       int64  `json:"rows"`
	Bytes      int64  `json:"bytes"`
	Unreadable int64  `json:"unreadable"`
}

// Recent counts the records of about the last minute: those of the whole job, or those that this replica saw of a partition.
type Recent struct {
	Records int64 `json:"records"`
	Late    int64 `json:"late"`
	// LateOf is set where Late is not among Records, but only among those that were routed to this replica.
	LateOf  int64 `json:"late_of,omitempty"`
	Invalid int64 `json:"invalid"`
}

// Gap is a field that a setting names and that events have lacked of late. Its shares are of the events that have it.
type Gap struct {
	Topic   string  `json:"topic"`
	Field   string  `json:"field"`
	Setting string  `json:"setting"`
	Usual   float64 `json:"usual_share"`
	Today   float64 `json:"share"`
	Fallen  bool    `json:"fallen"`
}

// Records counts what this process has committed.
type Records struct {
	Aggregated      int64            `json:"aggregated"`
	Late            int64            `json:"late"`
	Invalid         int64            `json:"invalid"`
	Skipped         int64            `json:"skipped"`
	InvalidByReason map[string]int64 `json:"invalid_by_reason,omitempty"`
	SkippedByReason map[string]int64 `json:"skipped_by_reason"`
	PartlyLate      int64            `json:"partly_late"`
	Forwarded       int64            `json:"forwarded"`
	LookupMisses    int64            `json:"lookup_misses"`
}

// Firings counts the results that this process has committed, or kept back.
type Firings struct {
	Early       int64 `json:"early"`
	OnTime      int64 `json:"on_time"`
	Late        int64 `json:"late"`
	Withheld    int64 `json:"withheld,omitempty"`
	Outranked   int64 `json:"outranked,omitempty"`
	Retractions int64 `json:"retractions,omitempty"`
	Empty       int64 `json:"empty,omitempty"`
	Unevaluated int64 `json:"unevaluated,omitempty"`
	Oversized   int64 `json:"oversized,omitempty"`
}

func (m *Monitor) report(s status.Snapshot, j verdict.Judgement) Report {
	t := s.Totals
	r := Report{
		AppID: m.options.Job.AppID, Version: m.options.Version, Replica: m.options.Replica, Now: timeAt(s.AtMs),
		Job: m.job, Verdict: j.Verdict, Role: s.Role, Ready: ready(s.Role, j), Waiting: cmp.Or(j.Waiting, j.Copying),
		Shards: m.options.Job.Shards, StateLimitBytes: s.StateLimitBytes,
		Records: newRecords(t.Counts), Recoveries: t.Recoveries,
		Firings: Firings{t.EarlyFirings, t.OnTimeFirings, t.LateFirings, t.Withheld, t.Outranked, t.Retractions, t.EmptyWindows, t.Unevaluated, t.Oversized},
		Recent:  Recent{Records: j.Recent.Events(), Late: j.Recent.Late, Invalid: j.Recent.Invalid}, Gaps: newGaps(s.Stages),
		// Lists are never null, so that scripts can range over them.
		Warnings: warnings(s, j), Partitions: []Partition{}, Stages: []Stage{}, Members: []Member{}, Copies: []Copy{}, Tables: []Table{},
		Progress: Progress{NextWindows: []Window{}},
	}
	if m.options.Job.ShowResults {
		r.Results = newResults(m.options.Job, s.Stages)
	}
	r.addStages(s, j, recentBySource(m.options.Job, s.Stages))
	r.addCopies(s.Copies)
	for _, t := range s.Tables {
		r.Tables = append(r.Tables, Table{t.Name, t.Source, t.Loaded, t.Rows, t.Bytes, t.Unreadable})
		r.StateBytes += t.Bytes
	}
	var lastResultMs int64
	for _, member := range j.Job {
		if member.Here {
			member.Replica = r.Replica
		}
		lastResultMs = max(lastResultMs, member.LastResultMs)
		r.Members = append(r.Members, Member{
			member.Kind, member.Shard, member.Replica, member.Here, member.Silent, timeAt(member.WatermarkMs),
			wallTime(member.LastResultMs), member.Partitions, member.Lag, member.StateBytes, member.Verdict,
		})
	}
	r.LastResult = wallTime(lastResultMs)
	slices.SortFunc(r.Members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Kind, b.Kind)) })
	return r
}

// warnings has what the verdict leaves unsaid, and is still so.
func warnings(s status.Snapshot, j verdict.Judgement) []string {
	sentences := []string{}
	for _, f := range j.Findings {
		// A field that may be missing by design is for the log alone.
		if f.Verdict != j.Verdict && (f.Level != status.OK || f.Cause != status.FieldMissing) {
			sentences = append(sentences, f.String())
		}
	}
	for _, note := range s.Notes {
		if s.AtMs-note.AtMs < noteShownMs {
			sentences = append(sentences, fmt.Sprintf("%s (at %s UTC)", note.Text, time.UnixMilli(note.AtMs).UTC().Format(time.TimeOnly)))
		}
	}
	return sentences
}

func (r *Report) addStages(s status.Snapshot, j verdict.Judgement, recent map[status.Source]Recent) {
	var slowest *Stage
	var slowestMs int64
	for i := range s.Stages {
		st := &s.Stages[i]
		view := Stage{
			Kind: st.Kind, Shard: st.Shard, Role: st.Role, Progress: newProgress(st, j.Stages[i].HeldBy, s.AtMs),
			OpenWindows: st.Size.OpenWindows, RememberedIDs: st.Size.IDs, WatchedKeys: st.Size.SilentKeys, StateBytes: st.Size.Bytes,
			RememberedSeries: st.Size.Series, Partitions: make([]Partition, len(st.Partitions)),
		}
		for k := range st.Partitions {
			p := &st.Partitions[k]
			view.Partitions[k] = Partition{p.Topic, p.Source.Partition, p.State, timeAt(p.WatermarkMs), p.Lag, recent[p.Source]}
			if !p.Internal {
				r.Partitions = append(r.Partitions, view.Partitions[k])
			}
		}
		r.Stages = append(r.Stages, view)
		r.StateBytes += st.Size.Bytes
		r.StateLimitBytes = max(r.StateLimitBytes, st.StateLimitBytes) // one limit, shared by all stages
		// Of two stages with one watermark, the one that can say why speaks.
		if st.Kind == status.Windows && (slowest == nil || st.WatermarkMs < slowestMs || st.WatermarkMs == slowestMs && slowest.HeldBy == nil) {
			slowest = &view
			slowestMs = st.WatermarkMs
			r.Progress = view.Progress
		}
	}
	for _, st := range r.Stages {
		if st.SystemLag != nil && (r.SystemLag == nil || *st.SystemLag > *r.SystemLag) {
			r.SystemLag = st.SystemLag
			r.ProcessingWatermark = st.ProcessingWatermark
		}
	}
	slices.SortFunc(r.Partitions, func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	slices.SortFunc(r.Stages, func(a, b Stage) int {
		return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Kind, b.Kind))
	})
}

func (r *Report) addCopies(copies []status.Copy) {
	for _, c := range copies {
		r.Copies = append(r.Copies, Copy{
			Kind: c.Kind, Shard: c.Shard, State: c.State, BehindRecords: c.BehindRecords, Behind: secondsOf(c.BehindMs),
			StateBytes: c.Bytes, Watermark: timeAt(c.WatermarkMs),
		})
		r.StateBytes += c.Bytes
	}
	slices.SortFunc(r.Copies, func(a, b Copy) int { return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Kind, b.Kind)) })
}

func recentBySource(job *spec.Spec, stages []status.Stage) map[status.Source]Recent {
	read := map[status.Source]status.Outcomes{}
	placed := map[status.Source]status.Outcomes{}
	var shardsHere int
	for i := range stages {
		sums := read
		if stages[i].Kind == status.Windows {
			sums = placed
			shardsHere++
		}
		for _, t := range stages[i].Past.Recent {
			sums[t.Source] = sums[t.Source].Plus(t.Outcomes)
		}
	}
	recent := map[status.Source]Recent{}
	for _, source := range slices.AppendSeq(slices.Collect(maps.Keys(read)), maps.Keys(placed)) {
		// What a router has counted, windows count again, or a part of it.
		routed := read[source]
		here := placed[source]
		r := Recent{Records: max(routed.Events(), here.Events()), Late: here.Late, Invalid: routed.Invalid + here.Invalid}
		if job.Routed() && shardsHere < job.Shards {
			r.LateOf = here.Events()
		}
		recent[source] = r
	}
	return recent
}

// newGaps has each field once, as the stage that misses it most sees it.
func newGaps(stages []status.Stage) []Gap {
	gaps := []Gap{}
	for i := range stages {
		for _, g := range stages[i].Gaps {
			gap := Gap{g.Topic, g.Field, g.Setting, g.Usual.Ratio(), 1 - g.RecentShare, g.Fallen}
			if g.Fallen {
				gap.Today = g.Today.Ratio()
			}
			gaps = append(gaps, gap)
		}
	}
	byField := func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Setting, b.Setting))
	}
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Or(byField(a, b), cmp.Compare(a.Today-a.Usual, b.Today-b.Usual)) })
	return slices.CompactFunc(gaps, func(a, b Gap) bool { return byField(a, b) == 0 })
}

func newProgress(s *status.Stage, h *status.Hold, nowMs int64) Progress {
	p := Progress{
		Watermark:           timeAt(s.WatermarkMs),
		OutputWatermark:     timeAt(s.OutputWatermarkMs),
		ProcessingWatermark: wallTime(s.ProcessingWatermarkMs),
		NextWindows:         make([]Window, len(s.NextWindows)),
	}
	if p.ProcessingWatermark == nil && s.Role == status.Active { // all that it knows of is committed
		p.ProcessingWatermark = timeAt(nowMs)
	}
	p.DataLag = between(p.Watermark, timeAt(nowMs))
	p.SystemLag = between(p.ProcessingWatermark, timeAt(nowMs))
	p.WatermarkDelay = between(p.OutputWatermark, p.Watermark)
	if h != nil {
		p.HeldBy = &Hold{h.Topic, h.Partition, h.Cause, h.Reason, h.Advice, secondsOf(h.BehindMs)}
	}
	for i, w := range s.NextWindows {
		p.NextWindows[i] = Window{timeAt(w.StartMs), timeAt(w.EndMs)}
	}
	return p
}

func newRecords(c status.Counts) Records {
	r := Records{
		Aggregated: c.Aggregated, Late: c.Late, InvalidByReason: c.Invalid, PartlyLate: c.PartlyLate, Forwarded: c.Forwarded, LookupMisses: c.LookupMisses,
		SkippedByReason: map[string]int64{"filtered": c.Filtered, "tombstone": c.Tombstones, "duplicate": c.Duplicates, "empty": c.Empty},
	}
	for _, n := range r.InvalidByReason {
		r.Invalid += n
	}
	for _, n := range r.SkippedByReason {
		r.Skipped += n
	}
	return r
}
