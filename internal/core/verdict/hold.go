package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/watermark"
)

// settledMs is how long after a start or an outage the records that arrive may still have been kept waiting by it.
const settledMs = 5000

// watched reports whether a partition's latest record was read as it arrived.
func watched(s *status.Stage, i int) bool {
	sinceMs := s.Past.Partitions[i].CurrentSinceMs
	return sinceMs != 0 && s.Partitions[i].ReadAtMs-sinceMs > settledMs
}

// delayMs is how old a partition's events are when they reach Kafka. That tells
// a slow clock from a partition that has merely stopped, or that we read late.
func (j *judge) delayMs(s *status.Stage, i int) (ms int64, known bool) {
	p := &s.Partitions[i]
	arrivedMs := p.StampedMs
	if watched(s, i) {
		arrivedMs = p.ReadAtMs
	}
	return max(arrivedMs-p.NewestMs, 0), arrivedMs > 0 && p.NewestMs != watermark.None
}

// reachMs is about where a partition's watermark would be had alignment not paused it.
func (j *judge) reachMs(s *status.Stage, i int) int64 {
	p := &s.Partitions[i]
	delayMs, known := j.delayMs(s, i)
	if p.State != status.PartitionPaused || p.Lag == 0 || !known || p.WatermarkMs == watermark.None {
		return p.WatermarkMs
	}
	return p.WatermarkMs + max(j.AtMs-delayMs-p.NewestMs, 0)
}

// farBehind reports whether a partition lags by more than healthy ones do. The
// threshold stays within the drift, which is as far as the others are read.
func (j *judge) farBehind(byMs int64) bool {
	w := j.job.Watermark
	threshold := max(2*w.Bound, 5*time.Second)
	if w.MaxDrift > 0 {
		threshold = min(threshold, w.MaxDrift/2)
	}
	return byMs > threshold.Milliseconds()
}

// holder judges the partition that holds a stage's watermark.
type holder struct {
	*judge
	stage *status.Stage
	*status.Partition
	past     status.PartitionPast
	behindMs int64
}

// hold says which of a stage's own partitions holds the watermark, and why. It
// returns nil if the stage has none, or they have all ended.
func (j *judge) hold(s *status.Stage) *status.Hold {
	if !s.IsHeld() || s.WatermarkMs == watermark.End {
		return nil
	}
	h := holder{judge: j, stage: s, Partition: &s.Partitions[s.Holder], past: s.Past.Partitions[s.Holder]}
	if h.WatermarkMs != watermark.None {
		h.behindMs = max(h.leaderMs()-h.WatermarkMs, 0)
	}
	hold := h.unread()
	if hold == nil {
		hold = h.fullyRead()
	}
	return hold
}

// leaderMs is the greatest watermark of any input partition, whichever shard reads it.
func (h *holder) leaderMs() int64 {
	leaderMs := watermark.None
	for i := range h.stage.Partitions {
		if ms := h.stage.Partitions[i].WatermarkMs; ms != watermark.End {
			leaderMs = max(leaderMs, ms)
		}
	}
	if h.Internal {
		return leaderMs
	}
	for _, peer := range h.Peers {
		if peer.Kind == h.stage.Kind && peer.Shard != h.stage.Shard {
			leaderMs = max(leaderMs, peer.Progress.LeaderMs)
		}
	}
	// In a backlog, a paused partition's next records are old too.
	for _, summary := range h.summaries {
		if !h.Stalled {
			leaderMs = max(leaderMs, summary.FrontMs)
		}
	}
	return leaderMs
}

func (h *holder) say(level status.Level, cause status.Cause, reason, advice string) *status.Hold {
	return &status.Hold{Topic: h.Topic, Partition: h.Source.Partition, Level: level, Cause: cause, Reason: reason, Advice: advice, BehindMs: h.behindMs}
}

// unread explains a holder that has, or may have, records that were not read.
// Where that is a fault, progress has found it, so the level here is mostly OK.
func (h *holder) unread() *status.Hold {
	hiddenLevel := levelIf(h.age(h.past.HinderedSinceMs) > patienceMs, status.Warning, status.OK)
	cutOff := h.stage.Role != status.Active && h.Trouble != ""
	switch {
	case h.stage.OverLimit:
		return h.say(status.Failing, status.StateLimit, h.overLimit(h.stage), h.limitAdvice())
	case h.lacksTopic():
		return h.say(status.OK, status.NoEventYet, h.Trouble, "create the topic, or correct TIDEMARK_INPUT_TOPIC")
	case h.throttled() && (h.Stalled || h.stage.Stale(h.AtMs)):
		return h.say(status.OK, status.Backlog, "it has a backlog of "+plural.Of(h.Lag, "record"), h.quota("").Advice)
	case h.stage.Stale(h.AtMs):
		return h.say(status.OK, status.LeaderUnreachable, h.unwritten(h.stage), checkBrokers)
	case cutOff, h.Unreached != "" && h.age(h.stage.StartedAtMs) > 1000:
		return h.say(status.Warning, status.LeaderUnreachable, "its leader is unreachable: "+cmp.Or(h.Unreached, h.Trouble), checkBrokers)
	case h.Blocked != "":
		return h.say(status.OK, status.Backlog, fmt.Sprintf("its backlog waits at offset %d: %s", h.Offset, h.Blocked),
			"its record is tried again until it can be read; nothing is lost meanwhile")
	case h.Hidden && (h.Internal || h.job.Watermark.Kind == spec.Upstream):
		return h.say(hiddenLevel, status.UpstreamWriter,
			fmt.Sprintf("it is waiting for an upstream writer, whose open transaction at offset %d hides its records from there on", h.Offset),
			"check that the upstream tidemark runs; the replica that takes its work over ends the transaction")
	case h.Hidden:
		return h.say(hiddenLevel, status.OpenTransaction, fmt.Sprintf("an open transaction at offset %d hides its records from there on", h.Offset),
			"the producer must commit or abort, or its transaction.timeout.ms pass; kafka-transactions.sh finds it")
	case h.Stalled:
		return h.backlog()
	}
	return nil
}

func (h *holder) backlog() *status.Hold {
	past := h.stage.Past
	reason := "it has a backlog of " + plural.Of(h.Lag, "record")
	if past.SpanMs < 2*patienceMs || past.LagGrowth <= h.stage.Lag()/10 {
		return h.say(status.OK, status.Backlog, reason, "wait while the lag falls")
	}
	reason += fmt.Sprintf(", and the lag grew by %d in the last %s", past.LagGrowth, span(past.SpanMs))
	// A router is as slow as the windows that it waits for.
	waits := h.State == status.PartitionPaused
	busy := func(s status.Stage) bool { return s.Past.SpanMs > 0 && 100*s.Past.BusyMs >= 80*s.Past.SpanMs }
	switch {
	case busy(*h.stage), waits && slices.ContainsFunc(h.Stages, busy):
		return h.say(status.Warning, status.Backlog, reason+" while the job worked without a pause", "give the process more CPU, or raise TIDEMARK_SHARDS")
	case waits:
		return h.say(status.Warning, status.Backlog, reason+" while its router waited for the windows of some shard", "look at the replica whose windows have the greatest lag")
	}
	return h.say(status.Warning, status.Backlog, reason+" while the job mostly waited for Kafka", "look at the brokers, and at the network to them")
}

// fullyRead explains a holder by the events that it gave.
func (h *holder) fullyRead() *status.Hold {
	w, silenceMs := h.job.Watermark, h.age(max(h.ReadAtMs, h.stage.StartedAtMs))
	silent := silenceMs > briefMs
	unknown := h.WatermarkMs == watermark.None
	lasting := levelIf(h.age(h.stage.Past.WatermarkSinceMs) > longMs/2, status.Warning, status.OK)
	// A quiet partition stops holding the watermark by itself, if soon enough.
	unbounded := status.OK
	if (w.IdleTimeout == spec.Off && silenceMs > patienceMs || silenceMs > longMs) && !h.allSilent() {
		unbounded = status.Warning
	}
	switch {
	case h.State == status.PartitionIdle:
		return h.quiet(h.stage, h.say(status.OK, "", "", ""))
	case w.Kind == spec.Upstream && h.Writers == 0:
		return h.say(lasting, status.UpstreamWriter, "it is waiting for an upstream writer, and none has sent a watermark yet",
			"check that the upstream tidemark runs, with TIDEMARK_PUBLISH_WATERMARKS=true")
	case w.Kind == spec.Upstream && (unknown || silent || h.farBehind(h.behindMs)):
		return h.say(levelIf(unknown || !h.allSilent(), lasting, status.OK), status.UpstreamWriter,
			fmt.Sprintf("it is waiting for a later watermark from upstream writer %d/%d", h.Writer, h.Writers), "ask the upstream tidemark's status what holds it")
	case w.Kind == spec.Punctuated && unknown && h.NewestMs != watermark.None:
		return h.say(lasting, status.UpstreamWriter, "it has events, but its writer has stated no watermark yet",
			"have the producer set the field that TIDEMARK_WATERMARK_FIELD names")
	case unknown:
		return h.say(unbounded, status.NoEventYet, "it has given no event yet", h.idleAdvice())
	case w.IdleTimeout == spec.Off && h.allSilent():
		return h.quiet(h.stage, h.say(status.OK, "", "", ""))
	}

	delayMs, known := h.delayMs(h.stage, h.stage.Holder)
	leastDelayMs := delayMs
	for _, summary := range h.summaries {
		leastDelayMs = min(leastDelayMs, summary.LeastDelayMs)
	}
	switch {
	case known && h.farBehind(h.behindMs) && h.farBehind(delayMs-leastDelayMs):
		advice := "correct its producer's clock or delay, or set TIDEMARK_MAX_HOLD so that it holds the watermark no further than that"
		if silent {
			advice = h.idleAdvice() + "; if it goes on with old timestamps, " + advice
		}
		return h.say(levelIf(watched(h.stage, h.stage.Holder), status.Warning, unbounded), status.OldTimestamps,
			"it is fully read, but its timestamps are old: "+span(h.behindMs)+" behind the leading partition", advice)
	case silent && (h.farBehind(h.behindMs) || h.farBehind(silenceMs)):
		return h.say(unbounded, status.NoEventYet, "it is fully read, and has given no event for "+span(silenceMs), h.idleAdvice())
	case known && delayMs > longMs && h.farBehind(delayMs):
		level := levelIf(!silent && h.getsNowhere(delayMs), status.Warning, status.OK)
		return h.say(level, status.OldTimestamps, "it is fully read, but its timestamps are old: its events arrive "+span(delayMs)+" behind the wall clock",
			completed("that is as it should be if history is being replayed; if this is live traffic, "+
				"correct the producers' clocks, TIDEMARK_TIME_FIELD, TIDEMARK_TIME_FORMAT or TIDEMARK_INPUT_TIME_ZONE"))
	}
	return h.say(status.OK, status.Flowing, "it is the slowest partition, and keeping up", nothingToDo+"; for sooner results, lower TIDEMARK_MAX_OUT_OF_ORDERNESS")
}

// getsNowhere tells old times that are wrong from a replay of history, which moves the
// watermark, and from times that are cut to the day or hour of their window.
func (h *holder) getsNowhere(delayMs int64) bool {
	past := h.stage.Past
	stands := h.age(past.WatermarkSinceMs) > longMs/2 && delayMs > 2*h.job.Windows.Size.NominalMs()
	misread := times.Odd(h.NewestMs) && h.age(past.EventsSinceMs) > longMs/2 &&
		!slices.ContainsFunc(h.summaries, func(s status.Summary) bool { return s.LastResultMs != 0 })
	return watched(h.stage, h.stage.Holder) && (stands || misread)
}

func (h *holder) allSilent() bool {
	return !slices.ContainsFunc(h.stage.Partitions, func(p status.Partition) bool {
		return p.Stalled || h.age(max(p.ReadAtMs, h.stage.StartedAtMs)) <= briefMs
	})
}

func (j *judge) idleAdvice() string {
	if timeout := j.job.Watermark.IdleTimeout; timeout > 0 {
		return fmt.Sprintf("it stops holding the watermark after %s of quiet (TIDEMARK_IDLE_TIMEOUT)", spec.FormatDuration(timeout))
	}
	return "set TIDEMARK_IDLE_TIMEOUT so that a quiet partition stops holding the watermark"
}

// quiet gives a hold the words for an input of which no partition moves the watermark.
func (j *judge) quiet(s *status.Stage, hold *status.Hold) *status.Hold {
	hold.Cause = status.AllQuiet
	hold.Reason = "all partitions are quiet"
	if recent := j.recent(); 2*(recent.Late+recent.Invalid) > recent.Events() {
		hold.Reason = "records arrive, but they are late or invalid, so none moves the watermark"
		hold.Advice = "follow the advice of the verdict, which says why they are late or invalid"
		return hold
	} else if recent.Tombstones > 0 && recent.Events() == 0 && j.job.Watermark.Kind != spec.Upstream {
		hold.Reason = "records arrive, but they have no value, so none moves the watermark"
		hold.Advice = "check the producer, and TIDEMARK_INPUT_TOPIC"
		return hold
	}
	switch {
	case len(s.NextWindows) > 0:
		next := s.NextWindows[0]
		hold.Reason += fmt.Sprintf(", so the window [%s, %s) waits for a later event", output.Time(next.StartMs), output.Time(next.EndMs))
	case s.Kind == status.Windows:
		hold.Reason += ", and no window is waiting"
	}
	switch w := j.job.Watermark; {
	case w.IdleAdvance:
		hold.Advice = "wait: TIDEMARK_IDLE_ADVANCE is moving the watermark on by a second a second"
	case w.IdleTimeout == spec.Off:
		hold.Advice = "set TIDEMARK_IDLE_TIMEOUT and TIDEMARK_IDLE_ADVANCE=true to let quiet time close windows"
	default:
		hold.Advice = "set TIDEMARK_IDLE_ADVANCE=true to let quiet time close windows"
	}
	return hold
}

// holdVerdict is the verdict on a stage of which nothing is known but what holds its watermark.
func (j *judge) holdVerdict(s *status.Stage, hold *status.Hold) status.Verdict {
	switch {
	case s.Role == status.Standby:
		return find(status.OK, status.NoEventYet, "Starting", "this replica is joining the others", nothingToDo).Verdict
	case s.Role != status.Active:
		return find(status.OK, status.Backlog, "Restoring", fmt.Sprintf("shard %d is reading its state back from %s", s.Shard, j.job.StateTopic), "wait; the larger the state, the longer this takes, and TIDEMARK_STANDBYS keeps copies that make a takeover short").Verdict
	case s.WatermarkMs == watermark.End:
		return find(status.OK, status.Flowing, "The input has ended", "all input is read, and every window has fired", nothingToDo).Verdict
	case hold == nil:
		return find(status.OK, status.NoEventYet, "Waiting for the first report", "no partition has been heard of yet", nothingToDo).Verdict
	}
	holder := name(status.Source{Topic: hold.Topic, Partition: hold.Partition})
	v := status.Verdict{Level: cmp.Or(hold.Level, status.OK), Cause: hold.Cause, Reason: holder + " holds the watermark: " + hold.Reason, Advice: hold.Advice}
	switch hold.Cause {
	case status.Flowing: // here and in a backlog, the holder changes too often for a headline
		v.Headline = "The watermark is moving"
	case status.Backlog:
		v.Headline = "Working through a backlog"
	case status.NoEventYet:
		v.Headline = "Waiting for an event on " + holder
	case status.OldTimestamps:
		v.Headline = "The timestamps on " + holder + " are old"
	case status.OpenTransaction:
		v.Headline = "An open transaction on " + holder + " holds the watermark"
	case status.UpstreamWriter:
		v.Headline = "Waiting for an upstream writer of " + holder
	case status.LeaderUnreachable:
		v.Headline = "Waiting for Kafka"
	case status.StateLimit:
		v.Headline = "The state is at its limit"
		v.Reason = hold.Reason
	default:
		v.Headline = "The input is quiet"
		v.Reason = hold.Reason
	}
	return v
}
