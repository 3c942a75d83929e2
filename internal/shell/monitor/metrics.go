package monitor

import (
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// Every value of these labels has a series from the start, so that rate() sees
// the first record of its kind and a rule need not allow for absence.
var (
	roles           = []status.Role{status.Starting, status.Restoring, status.Active, status.Standby}
	partitionStates = []status.PartitionState{status.PartitionActive, status.PartitionIdle, status.PartitionPaused}
	invalidReasons  = []string{
		event.ReasonDecode, event.ReasonTime, event.ReasonFuture, event.ReasonKey,
		event.ReasonValue, event.ReasonFilter, event.ReasonLookup, event.ReasonTooLarge,
	}
	holdCauses = []status.Cause{
		status.Flowing, status.NoEventYet, status.Backlog, status.OldTimestamps, status.OpenTransaction,
		status.LeaderUnreachable, status.AllQuiet, status.StateLimit, status.UpstreamWriter,
	}
	copyStates = []status.CopyState{status.CopyCatchingUp, status.CopyCaughtUp, status.CopyDropped}
	levels     = []status.Level{status.OK, status.Warning, status.Failing}
)

var (
	buildInfo    = describe("build_info", "Always 1; the labels give the versions.", "version", "goversion")
	role         = describe("role", "1 for the role that the replica has.", "role")
	isReady      = describe("ready", "1 while the replica is running or standing by.")
	shards       = describe("shards", "Shards of the application.", "app_id")
	activeShards = describe("active_shards", "Shards that this replica works on.", "app_id")
	verdictOf    = describe("verdict", "1 for the level and cause of the verdict on the whole job.", "app_id", "level", "cause")
	verdictLevel = describe("verdict_level", "1 for the level of the verdict on the whole job.", "app_id", "level")
	lastResult   = describe("last_result_timestamp_seconds", "When any shard last committed a result.")

	recordsTotal      = describe("records_total", "Committed input records.", "outcome")
	invalidTotal      = describe("invalid_records_total", "Committed invalid records.", "reason")
	skippedTotal      = describe("skipped_records_total", "Committed records that were left out on purpose.", "reason")
	partlyLateTotal   = describe("partly_late_records_total", "Aggregated events that missed some of their windows.")
	forwardedTotal    = describe("forwarded_records_total", "Records that routers forwarded by key.")
	firingsTotal      = describe("firings_total", "Committed results.", "firing")
	withheldTotal     = describe("withheld_results_total", "Results that a setting kept from being written.", "reason")
	retractionsTotal  = describe("retractions_total", "Results that took an earlier one back.")
	emptyWindowsTotal = describe("empty_windows_total", "Results for windows without an event.")
	unevaluatedTotal  = describe("unevaluated_results_total", "Results in which an expression met a value of the wrong type.")
	oversizedTotal    = describe("oversized_results_total", "Results that their topic could not hold, and that went to the invalid topic.")
	lookupMissesTotal = describe("lookup_misses_total", "Events for which a lookup found no row.")
	recoveriesTotal   = describe("recoveries_total", "Times that a stage dropped its memory and restored.")
	disorder          = describe("event_disorder_seconds", "How far events were behind the newest event of their partition.")
	commitDuration    = describe("commit_duration_seconds", "Time that a commit took.")
	restoreDuration   = describe("restore_duration_seconds", "Time that a restore took.")

	inputWatermark      = describe("watermark_timestamp_seconds", "The committed watermark.", "stage", "shard")
	outputWatermark     = describe("output_watermark_timestamp_seconds", "No output with an earlier event time is to come.", "stage", "shard")
	processingWatermark = describe("processing_watermark_timestamp_seconds", "When the oldest uncommitted work became known.", "stage", "shard")
	dataLag             = describe("data_lag_seconds", "The wall clock less the watermark.", "stage", "shard")
	systemLag           = describe("system_lag_seconds", "The wall clock less the processing-time watermark.", "stage", "shard")
	watermarkDelay      = describe("watermark_delay_seconds", "The watermark less the output watermark.", "stage", "shard")
	holdCause           = describe("watermark_hold", "1 for the cause that holds the watermark.", "stage", "shard", "cause")
	holderBehind        = describe("watermark_holder_behind_seconds", "How far the partition that holds the watermark is behind the leading one.", "stage", "shard", "topic", "partition")
	openWindows         = describe("open_windows", "Open cells (key and slice) or sessions.", "stage", "shard")
	stateBytes          = describe("state_bytes", "Memory that the state takes.", "stage", "shard")
	rememberedIDs       = describe("remembered_ids", "Ids that DEDUP_BY remembers.", "stage", "shard")
	silentKeys          = describe("watched_keys", "Keys for which EMPTY_WINDOWS may yet write a result.", "stage", "shard")
	rememberedSeries    = describe("remembered_series", "Series whose earlier values are remembered.", "stage", "shard")
	stateLimitBytes     = describe("state_limit_bytes", "MAX_STATE, which the replica's stages share.")

	copyState         = describe("copy_state", "1 for the state that a copy of another replica's stage is in.", "stage", "shard", "state")
	copyBehindRecords = describe("copy_behind_records", "Offsets of the state log that a copy has yet to read.", "stage", "shard")
	copyBehindSeconds = describe("copy_behind_seconds", "Time since a copy was last level with the state log.", "stage", "shard")
	copyBytes         = describe("copy_bytes", "Memory that a copy takes.", "stage", "shard")
	copyWatermark     = describe("copy_watermark_timestamp_seconds", "The watermark of the last commit that a copy has read.", "stage", "shard")

	lookupRows  = describe("lookup_rows", "Rows of a LOOKUP table.", "table")
	lookupBytes = describe("lookup_bytes", "Memory that a LOOKUP table takes.", "table")

	partitionWatermark = describe("partition_watermark_timestamp_seconds", "The partition's watermark.", "topic", "partition")
	partitionLag       = describe("partition_lag_records", "Offsets that are not committed yet.", "topic", "partition")
	partitionState     = describe("partition_state", "1 for the state that the partition is in.", "topic", "partition", "state")
)

// described lists the metrics above, and does not change once they are initialised.
var described []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	described = append(described, prometheus.NewDesc("tidemark_"+name, help, labels, nil))
	return described[len(described)-1]
}

// collector makes the metrics anew from a snapshot at each scrape, so
// the series of a shard that has moved away go with it.
type collector struct{ m *Monitor }

func (c collector) Describe(ch chan<- *prometheus.Desc) {
	for _, counter := range c.m.clients.all {
		counter.Describe(ch)
	}
	for _, d := range described {
		ch <- d
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	for _, counter := range c.m.clients.all {
		counter.Collect(ch)
	}
	s, judgement := c.m.Look()
	r, out := c.m.report(s, judgement), scrape(ch)
	out.replica(r)
	out.totals(r, s.Totals)
	for _, st := range r.Stages {
		if st.Role != status.Standby {
			out.stage(st)
		}
	}
	for _, kept := range r.Copies {
		out.copy(kept)
	}
}

type scrape chan<- prometheus.Metric

func (out scrape) replica(r Report) {
	out.gauge(buildInfo, 1, r.Version, runtime.Version())
	out.gauge(isReady, oneIf(r.Ready))
	choice(out, role, roles, r.Role)
	if r.StateLimitBytes > 0 {
		out.gauge(stateLimitBytes, float64(r.StateLimitBytes))
	}

	var active float64
	for _, st := range r.Stages {
		active += oneIf(st.Kind == status.Windows && st.Role == status.Active)
	}
	appID := strings.ToValidUTF8(r.AppID, "?")
	out.gauge(shards, float64(r.Shards), appID)
	out.gauge(activeShards, active, appID)
	out.gauge(verdictOf, 1, appID, string(r.Verdict.Level), string(r.Verdict.Cause))
	choice(out, verdictLevel, levels, r.Verdict.Level, appID)
	out.timestamp(lastResult, r.LastResult)
	for _, t := range r.Tables {
		name := strings.ToValidUTF8(t.Name, "?")
		out.gauge(lookupRows, float64(t.Rows), name)
		out.gauge(lookupBytes, float64(t.Bytes), name)
	}
}

func (out scrape) totals(r Report, t status.Totals) {
	out.counter(recordsTotal, r.Records.Aggregated, "aggregated")
	out.counter(recordsTotal, r.Records.Late, "late")
	out.counter(recordsTotal, r.Records.Invalid, "invalid")
	out.counter(recordsTotal, r.Records.Skipped, "skipped")
	for _, reason := range invalidReasons {
		out.counter(invalidTotal, t.Invalid[reason], reason)
	}
	for reason, n := range r.Records.SkippedByReason {
		out.counter(skippedTotal, n, reason)
	}
	out.counter(lookupMissesTotal, t.LookupMisses)
	out.counter(withheldTotal, t.Withheld, "having")
	out.counter(withheldTotal, t.Outranked, "top")
	out.counter(retractionsTotal, t.Retractions)
	out.counter(emptyWindowsTotal, t.EmptyWindows)
	out.counter(unevaluatedTotal, t.Unevaluated)
	out.counter(oversizedTotal, t.Oversized)
	out.counter(partlyLateTotal, t.PartlyLate)
	out.counter(forwardedTotal, t.Forwarded)
	out.counter(firingsTotal, t.EarlyFirings, "early")
	out.counter(firingsTotal, t.OnTimeFirings, "on_time")
	out.counter(firingsTotal, t.LateFirings, "late")
	out.counter(recoveriesTotal, t.Recoveries)

	out.histogram(disorder, t.Disorder.Buckets[:], float64(secondsOf(t.Disorder.SumMs)), func(i int) float64 {
		return float64(secondsOf(1<<i - 1))
	})
	timingBound := func(i int) float64 { return status.TimingBounds[i].Seconds() }
	out.histogram(commitDuration, t.Commit.Buckets[:], t.Commit.Sum.Seconds(), timingBound)
	out.histogram(restoreDuration, t.Restore.Buckets[:], t.Restore.Sum.Seconds(), timingBound)
}

func (out scrape) stage(s Stage) {
	kind := string(s.Kind)
	shard := strconv.Itoa(s.Shard)
	out.timestamp(inputWatermark, s.Watermark, kind, shard)
	out.timestamp(outputWatermark, s.OutputWatermark, kind, shard)
	out.timestamp(processingWatermark, s.ProcessingWatermark, kind, shard)
	out.duration(dataLag, s.DataLag, kind, shard)
	out.duration(systemLag, s.SystemLag, kind, shard)
	out.duration(watermarkDelay, s.WatermarkDelay, kind, shard)
	out.gauge(openWindows, float64(s.OpenWindows), kind, shard)
	out.gauge(stateBytes, float64(s.StateBytes), kind, shard)
	out.gauge(rememberedIDs, float64(s.RememberedIDs), kind, shard)
	out.gauge(rememberedSeries, float64(s.RememberedSeries), kind, shard)
	out.gauge(silentKeys, float64(s.WatchedKeys), kind, shard)

	var cause status.Cause
	if h := s.HeldBy; h != nil {
		cause = h.Cause
		out.duration(holderBehind, &h.Behind, kind, shard, h.Topic, strconv.Itoa(int(h.Partition)))
	}
	choice(out, holdCause, holdCauses, cause, kind, shard)

	for _, p := range s.Partitions {
		number := strconv.Itoa(int(p.Partition))
		out.timestamp(partitionWatermark, p.Watermark, p.Topic, number)
		out.gauge(partitionLag, float64(p.Lag), p.Topic, number)
		choice(out, partitionState, partitionStates, p.State, p.Topic, number)
	}
}

func (out scrape) copy(c Copy) {
	kind := string(c.Kind)
	shard := strconv.Itoa(c.Shard)
	choice(out, copyState, copyStates, c.State, kind, shard)
	out.gauge(copyBytes, float64(c.StateBytes), kind, shard)
	if c.State == status.CopyDropped {
		return // it follows nothing, so it is not behind by any figure
	}
	out.gauge(copyBehindRecords, float64(c.BehindRecords), kind, shard)
	out.duration(copyBehindSeconds, &c.Behind, kind, shard)
	out.timestamp(copyWatermark, c.Watermark, kind, shard)
}

func (out scrape) counter(d *prometheus.Desc, n int64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
}

func (out scrape) gauge(d *prometheus.Desc, v float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, v, labels...)
}

// timestamp gives no series for a time that is not known: any number would be a lie.
func (out scrape) timestamp(d *prometheus.Desc, t *Time, labels ...string) {
	if t != nil {
		out.gauge(d, float64(secondsOf(int64(*t))), labels...)
	}
}

func (out scrape) duration(d *prometheus.Desc, s *Seconds, labels ...string) {
	if s != nil {
		out.gauge(d, float64(*s), labels...)
	}
}

// histogram takes counts that are not cumulative, the last without a bound.
func (out scrape) histogram(d *prometheus.Desc, counts []int64, sum float64, bound func(i int) float64) {
	buckets := make(map[float64]uint64, len(counts))
	var total uint64
	for i, n := range counts {
		total += uint64(n)
		if i < len(counts)-1 {
			buckets[bound(i)] = total
		}
	}
	out <- prometheus.MustNewConstHistogram(d, total, sum, buckets)
}

// choice gives a series for each value, as the last label, and 1 to the chosen.
func choice[T ~string](out scrape, d *prometheus.Desc, values []T, chosen T, labels ...string) {
	for _, v := range values {
		out.gauge(d, oneIf(v == chosen), append(slices.Clip(labels), string(v))...)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
