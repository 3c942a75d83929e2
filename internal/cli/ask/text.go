package ask

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/monitor"
)

// listedPartitions keeps the answer on one screen. --json has them all.
const listedPartitions = 12

// writeText writes a report for people: the diagnosis first, then the detail.
func writeText(out io.Writer, r monitor.Report) error {
	t := table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	t.row("application", r.AppID)
	if r.Verdict.Level != "" { // an older sidecar gives none
		t.row("job", describeJob(r.Job))
		t.row("verdict", fmt.Sprintf("%s (%s): %s", r.Verdict.Level, r.Verdict.Cause, r.Verdict.Reason))
		t.row("advice", r.Verdict.Advice)
		t.row("last result", lastResultText(r.LastResult))
		if r.Recent.Records > 0 {
			t.row("last minute", describeRecent(r.Recent)+" in the whole job")
		}
	}
	t.row("role", r.Role)
	if r.Waiting != "" && r.Waiting != r.Verdict.Reason {
		t.row("waiting", r.Waiting)
	}
	for _, warning := range r.Warnings {
		t.row("warning", warning)
	}
	if len(r.Stages) > 0 {
		t.progress(r.Progress, r.Verdict)
	}
	if r.StateLimitBytes > 0 {
		t.row("state", bytesText(r.StateBytes)+" of "+bytesText(r.StateLimitBytes))
	}
	var ids, keys int64
	for _, s := range r.Stages {
		ids += s.RememberedIDs
		keys += s.WatchedKeys
	}
	if ids+keys > 0 {
		t.row("remembered", fmt.Sprintf("%s for DEDUP_BY, %s for EMPTY_WINDOWS", plural.Of(ids, "id"), plural.Of(keys, "key")))
	}
	for _, table := range r.Tables {
		rows := "not loaded"
		if table.Loaded {
			rows = fmt.Sprintf("%s in %s", plural.Of(table.Rows, "row"), bytesText(table.Bytes))
		}
		t.row("lookup", fmt.Sprintf("%s from %s: %s%s", table.Name, table.Source, rows, details(map[string]int64{"unreadable": table.Unreadable})))
	}
	for _, gap := range r.Gaps {
		share := fmt.Sprintf("%s is in %.1f%% of the latest events of %s", gap.Field, 100*gap.Today, gap.Topic)
		if gap.Usual != gap.Today {
			share += fmt.Sprintf(", and usually in %.1f%%", 100*gap.Usual)
		}
		t.row("field", share)
	}
	t.row("records", describeRecords(r.Records))
	t.row("results", describeFirings(r.Firings))
	t.members(r.Members)
	t.stages(r.Stages)
	t.copies(r.Copies)
	t.partitions(r.Partitions, r.HeldBy)
	return t.Flush()
}

type table struct{ *tabwriter.Writer }

// row drops control characters, which would break the columns or drive the terminal.
func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

func printable(s string) string {
	return strings.Join(strings.FieldsFunc(s, unicode.IsControl), " ")
}

func (t table) progress(p monitor.Progress, v status.Verdict) {
	t.row("watermark", timeText(p.Watermark))
	if h := p.HeldBy; h != nil {
		holder := fmt.Sprintf("%s/%d (%s)", h.Topic, h.Partition, h.Cause)
		if h.Behind > 0 {
			holder += ", " + durationText(&h.Behind) + " behind the leading partition"
		}
		t.row("held by", holder)
		if !strings.Contains(v.Reason, h.Reason) {
			t.row("", h.Reason+"; "+h.Advice)
		}
	}
	if len(p.NextWindows) > 0 {
		w := p.NextWindows[0]
		t.row("next window", timeText(w.Start)+" to "+timeText(w.End))
	}
	t.row("data lag", durationText(p.DataLag))
	t.row("system lag", durationText(p.SystemLag)+" (processing-time watermark "+timeText(p.ProcessingWatermark)+")")
	t.row("output watermark", timeText(p.OutputWatermark)+" (delay "+durationText(p.WatermarkDelay)+")")
}

// members lists the whole job, unless it is one stage that this replica has.
func (t table) members(members []monitor.Member) {
	if len(members) == 0 || len(members) == 1 && members[0].Here {
		return
	}
	t.row()
	t.row("SHARD", "STAGE", "REPLICA", "WATERMARK", "LAG", "VERDICT")
	for _, m := range members {
		replica := cmp.Or(m.Replica, "unknown")
		switch {
		case m.Here:
			replica += " (this one)"
		case m.Silent:
			replica += " (silent)"
		}
		why := string(m.Verdict.Cause)
		if m.Verdict.Level == status.Unknown {
			why = strings.ToLower(m.Verdict.Headline)
		}
		t.row(m.Shard, m.Kind, replica, timeText(m.Watermark), m.Lag, fmt.Sprintf("%s (%s)", m.Verdict.Level, why))
	}
}

func (t table) stages(stages []monitor.Stage) {
	if len(stages) == 0 {
		return
	}
	t.row()
	t.row("SHARD", "STAGE", "ROLE", "WATERMARK", "SYSTEM LAG", "OPEN WINDOWS", "STATE")
	for _, s := range stages {
		t.row(s.Shard, s.Kind, s.Role, timeText(s.Watermark), durationText(s.SystemLag), s.OpenWindows, bytesText(s.StateBytes))
	}
}

func (t table) copies(copies []monitor.Copy) {
	if len(copies) == 0 {
		return
	}
	t.row()
	t.row("SHARD", "STAGE", "COPY", "WATERMARK", "BEHIND", "STATE")
	for _, c := range copies {
		if c.State == status.CopyDropped {
			t.row(c.Shard, c.Kind, c.State, "-", "-", "-")
			continue
		}
		behind := fmt.Sprintf("%s, %s", plural.Of(c.BehindRecords, "record"), durationText(&c.Behind))
		t.row(c.Shard, c.Kind, c.State, timeText(c.Watermark), behind, bytesText(c.StateBytes))
	}
}

// partitions lists the holder, then the slowest of those that count.
func (t table) partitions(all []monitor.Partition, h *monitor.Hold) {
	if len(all) == 0 {
		return
	}
	holds := func(p monitor.Partition) bool { return h != nil && p.Topic == h.Topic && p.Partition == h.Partition }
	order := func(p monitor.Partition) (rank int, at monitor.Time) {
		switch {
		case holds(p):
			rank = -1
		case p.State == status.PartitionIdle:
			rank = 1
		}
		return rank, *cmp.Or(p.Watermark, new(monitor.FirstTime))
	}
	sorted := slices.SortedStableFunc(slices.Values(all), func(a, b monitor.Partition) int {
		rankA, atA := order(a)
		rankB, atB := order(b)
		return cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(atA, atB))
	})
	t.row()
	t.row("PARTITION", "STATE", "WATERMARK", "LAG", "LAST MINUTE")
	for _, p := range sorted[:min(len(sorted), listedPartitions)] {
		cells := []any{fmt.Sprintf("%s/%d", p.Topic, p.Partition), p.State, timeText(p.Watermark), p.Lag, describeRecent(p.Recent)}
		if holds(p) {
			cells = append(cells, "<- holds the watermark")
		}
		t.row(cells...)
	}
	if more := len(sorted) - listedPartitions; more > 0 {
		t.row(fmt.Sprintf("and %d more; --json lists them all", more))
	}
}

func describeJob(j monitor.Job) string {
	return fmt.Sprintf("%s by %s in %s windows, from %s to %s", j.Aggregates, j.Key, j.Window, strings.Join(j.Input, ", "), j.ResultsTopic)
}

func describeRecent(r monitor.Recent) string {
	late := "late"
	if r.LateOf > 0 {
		late = fmt.Sprintf("late, of the %d routed here", r.LateOf)
	}
	return plural.Of(r.Records, "record") + details(map[string]int64{late: r.Late, "invalid": r.Invalid})
}

func lastResultText(t *monitor.Time) string {
	if t == nil {
		return "none that this replica knows of"
	}
	return t.String()
}

func describeRecords(r monitor.Records) string {
	text := fmt.Sprintf("%d aggregated, %d late, %d skipped%s, %d invalid%s", r.Aggregated, r.Late, r.Skipped, details(r.SkippedByReason), r.Invalid, details(r.InvalidByReason))
	if r.LookupMisses > 0 {
		text += fmt.Sprintf("; %d found no row", r.LookupMisses)
	}
	return text
}

func describeFirings(f monitor.Firings) string {
	return fmt.Sprintf("%d on time, %d early, %d late", f.OnTime, f.Early, f.Late) + details(map[string]int64{
		"withheld by HAVING": f.Withheld, "outranked": f.Outranked, "retractions": f.Retractions, "empty": f.Empty, "unevaluated": f.Unevaluated,
		"too large for their topic": f.Oversized,
	})
}

// details lists the counts that are not 0, in brackets.
func details(counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if n := counts[name]; n > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", name, n))
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func bytesText(n int64) string {
	if n < 1<<20 {
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}

func timeText(t *monitor.Time) string {
	switch {
	case t == nil:
		return "none yet"
	case *t == monitor.EndOfInput:
		return "end of input"
	}
	return t.String()
}

func durationText(s *monitor.Seconds) string {
	const day = 24 * 60 * 60
	switch {
	case s == nil:
		return "unknown"
	case *s >= 2*day:
		return fmt.Sprintf("%.1f days", *s/day)
	case *s >= 60:
		return (time.Duration(*s) * time.Second).String()
	}
	return time.Duration(float64(*s) * float64(time.Second)).Round(time.Millisecond).String()
}
