package status

import "slices"

// "About the last minute" is the step under way and the five before it.
const (
	stepMs = 10_000
	steps  = 6
	// RecentMs is how far back a verdict looks.
	RecentMs = steps * stepMs
	// staleAfterMs is the age at which an active stage's facts mean that its loop is held up.
	staleAfterMs = 5000
)

// Past is what a History knows of a stage. It outlasts recoveries.
type Past struct {
	// Recent has the stage's tallies of about the last minute, for the partitions that gave records.
	Recent []Tally
	// Total sums its tallies since this replica took the stage.
	Total Tally
	// EventsSinceMs is when the first of those came.
	EventsSinceMs int64
	// Partitions follows Stage.Partitions.
	Partitions []PartitionPast
	// WatermarkSinceMs is when the committed watermark took its value, and
	// AdvancedAtMs when an offset or a result was last committed.
	WatermarkSinceMs, AdvancedAtMs int64
	// RecoveringSinceMs is the first recovery since then.
	RecoveringSinceMs int64
	// Over the last SpanMs, the lag grew by LagGrowth and the loop was busy for BusyMs.
	SpanMs, LagGrowth, BusyMs int64
}

// PartitionPast says since when a partition has been as it is, or 0 where it is not so.
type PartitionPast struct {
	// WaitingSinceMs: it has had readable records, and none was committed.
	WaitingSinceMs int64
	// HinderedSinceMs: it has been unreached, blocked or hidden.
	HinderedSinceMs int64
	// CurrentSinceMs: its records have been read as they arrived.
	CurrentSinceMs int64
}

// Stale reports whether the stage's loop has not come round for a while.
func (s *Stage) Stale(nowMs int64) bool { return s.Role == Active && nowMs-s.AtMs > staleAfterMs }

// IsHeld reports whether Holder names a partition.
func (s *Stage) IsHeld() bool { return s.Holder >= 0 && s.Holder < len(s.Partitions) }

// Lag sums the offsets that are not committed yet.
func (s *Stage) Lag() (lag int64) {
	for i := range s.Partitions {
		lag += s.Partitions[i].Lag
	}
	return lag
}

// Sum adds tallies up. Its source and examples are those of the last that has any.
func Sum(tallies ...Tally) (sum Tally) {
	for _, t := range tallies {
		sum.Outcomes = sum.Plus(t.Outcomes)
		if t.Late > 0 {
			sum.Source, sum.LateByMs = t.Source, t.LateByMs
		}
		if t.Invalid > 0 {
			sum.Source = t.Source
			sum.LastInvalid = t.LastInvalid
		}
	}
	return sum
}

// A History remembers enough of earlier snapshots to tell what is recent and
// what has lasted. It wants one every second or so. The zero value is empty.
type History struct {
	stages                          map[Place]*stageHistory
	troubleSinceMs, startingSinceMs int64
	oversized, oversizedAtMs        int64
}

type stageHistory struct {
	past                      Past
	startedAtMs, step         int64
	watermarkMs, lastResultMs int64
	lastBusyMs, busyMs        int64
	tallies                   map[Source]*tallyHistory
	partitions                map[Source]*partitionHistory
	loads                     []load // one a step
}

type tallyHistory struct {
	last  Outcomes
	steps [steps]Outcomes
	shown Tally
}

type partitionHistory struct {
	PartitionPast
	committed int64
}

type load struct{ atMs, lag, busyMs int64 }

// Add takes the next snapshot, and returns it with its past filled in.
func (h *History) Add(s Snapshot) Snapshot {
	s.TroubleSinceMs = since(&h.troubleSinceMs, s.Trouble != "", s.AtMs)
	s.StartingSinceMs = since(&h.startingSinceMs, s.Role == Starting, s.AtMs)
	if s.Totals.Oversized > h.oversized {
		h.oversized = s.Totals.Oversized
		h.oversizedAtMs = s.AtMs
	}
	s.OversizedAtMs = h.oversizedAtMs
	s.Stages = slices.Clone(s.Stages)
	kept := make(map[Place]*stageHistory, len(s.Stages))
	for i := range s.Stages {
		stage := &s.Stages[i]
		history := h.stages[stage.Place]
		if history == nil {
			history = &stageHistory{
				past: Past{WatermarkSinceMs: s.AtMs, AdvancedAtMs: s.AtMs}, watermarkMs: stage.WatermarkMs,
				tallies: map[Source]*tallyHistory{}, partitions: map[Source]*partitionHistory{},
			}
		}
		kept[stage.Place] = history
		history.add(stage, s.AtMs, s.Trouble != "")
	}
	h.stages = kept
	return s
}

// since keeps in *atMs when a condition began, and returns that.
func since(atMs *int64, holds bool, nowMs int64) int64 {
	if !holds {
		*atMs = 0
	} else if *atMs == 0 || *atMs > nowMs { // the clock may be set back
		*atMs = nowMs
	}
	return *atMs
}

func (h *stageHistory) add(s *Stage, nowMs int64, troubled bool) {
	restarted := s.StartedAtMs != h.startedAtMs
	h.startedAtMs = s.StartedAtMs
	if s.WatermarkMs != h.watermarkMs {
		h.watermarkMs = s.WatermarkMs
		h.past.WatermarkSinceMs = nowMs
	}
	if s.LastResultMs > h.lastResultMs {
		h.lastResultMs = s.LastResultMs
		h.advanced(nowMs)
	}
	s.LastResultMs = h.lastResultMs
	h.addPartitions(s, nowMs, restarted || troubled || s.Role != Active || s.Stale(nowMs))
	if s.Trouble != "" {
		since(&h.past.RecoveringSinceMs, true, nowMs)
	} else if s.Role == Active && !s.Stale(nowMs) && s.AtMs-s.StartedAtMs > staleAfterMs && s.Lag() == 0 {
		h.past.RecoveringSinceMs = 0
	}
	h.addTallies(s, nowMs, restarted)
	since(&h.past.EventsSinceMs, h.past.Total.Events() > 0, nowMs)
	h.addLoad(s, nowMs, restarted)
	s.Past = h.past
}

func (h *stageHistory) advanced(nowMs int64) {
	h.past.AdvancedAtMs = nowMs
	h.past.RecoveringSinceMs = 0
}

func (h *stageHistory) addPartitions(s *Stage, nowMs int64, interrupted bool) {
	h.past.Partitions = make([]PartitionPast, len(s.Partitions))
	for i := range s.Partitions {
		p := &s.Partitions[i]
		history := h.partitions[p.Source]
		if history == nil {
			history = &partitionHistory{committed: p.Committed}
			h.partitions[p.Source] = history
		}
		if p.Committed != history.committed {
			history.committed = p.Committed
			history.WaitingSinceMs = 0
			h.advanced(nowMs)
		}
		hindered := p.Unreached != "" || p.Blocked != "" || p.Hidden
		paused := p.State == PartitionPaused
		since(&history.HinderedSinceMs, hindered, nowMs)
		since(&history.WaitingSinceMs, p.Lag > 0 && !hindered && !paused && !p.Finished, nowMs)
		since(&history.CurrentSinceMs, !interrupted && !hindered && !paused && !p.Stalled, nowMs)
		h.past.Partitions[i] = history.PartitionPast
	}
}

func (h *stageHistory) addTallies(s *Stage, nowMs int64, restarted bool) {
	step := nowMs / stepMs
	passed := step - h.step
	h.step = step
	if passed < 0 || passed > steps {
		passed = steps
	}
	for _, history := range h.tallies {
		copy(history.steps[passed:], history.steps[:])
		clear(history.steps[:passed])
		if restarted {
			history.last = Outcomes{}
		}
	}

	h.past.Recent = nil
	for _, t := range s.Tallies {
		history := h.tallies[t.Source]
		if history == nil {
			history = &tallyHistory{}
			h.tallies[t.Source] = history
		}
		t.Outcomes, history.last = t.Minus(history.last), t.Outcomes
		history.steps[0] = history.steps[0].Plus(t.Outcomes)
		history.shown, h.past.Total = Sum(history.shown, t), Sum(h.past.Total, t)
		recent := Tally{Source: t.Source, LateByMs: history.shown.LateByMs, LastInvalid: history.shown.LastInvalid}
		for _, outcomes := range history.steps {
			recent.Outcomes = recent.Plus(outcomes)
		}
		if recent.Events()+recent.Tombstones > 0 {
			h.past.Recent = append(h.past.Recent, recent)
		}
	}
}

func (h *stageHistory) addLoad(s *Stage, nowMs int64, restarted bool) {
	if restarted {
		h.lastBusyMs, h.loads = 0, nil
	}
	h.busyMs = h.busyMs + s.BusyMs - h.lastBusyMs
	h.lastBusyMs = s.BusyMs
	now := load{nowMs, s.Lag(), h.busyMs}
	// A backlog that is only found after the start has not grown.
	if len(h.loads) == 0 || h.loads[len(h.loads)-1].atMs/stepMs != nowMs/stepMs || nowMs-s.StartedAtMs < staleAfterMs {
		h.loads = slices.DeleteFunc(h.loads, func(l load) bool {
			return nowMs-l.atMs > RecentMs/2 || l.atMs > nowMs || l.atMs-s.StartedAtMs < staleAfterMs/2
		})
		h.loads = append(h.loads, now)
	}
	first := h.loads[0]
	h.past.SpanMs = nowMs - first.atMs
	h.past.LagGrowth = now.lag - first.lag
	h.past.BusyMs = now.busyMs - first.busyMs
}
