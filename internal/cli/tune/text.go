package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

const (
	shownPartitions = 24
	barWidth        = 40
	lineWidth       = 100
)

// text is the report for a terminal.
func (r *report) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d records over %s of event time: %d events, %d skipped, %d invalid\n", r.Records, short(r.SpanMs), r.Events, r.Skipped, r.Invalid)
	section := func(title string, rows [][]string) {
		fmt.Fprintf(&b, "\n%s\n", title)
		var table strings.Builder
		w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', tabwriter.AlignRight)
		for _, row := range rows {
			// The last cell is not aligned.
			last := len(row) - 1
			_, _ = fmt.Fprintf(w, "%s\t  %s\n", strings.Join(row[:last], "\t"), row[last])
		}
		_ = w.Flush() // A Builder cannot fail.
		for line := range strings.Lines(table.String()) {
			b.WriteString(strings.TrimRight(line, " \n") + "\n")
		}
	}
	first, last := usedRange(r.Histogram)
	section("Disorder: how far events are behind the newest one before them in their partition", r.histogramRows(first, last))

	shown, more := r.Partitions, ""
	if len(shown) > shownPartitions {
		shown = slices.SortedStableFunc(slices.Values(shown), func(a, b *partition) int {
			return cmp.Compare(b.Disorder.P99Ms+b.Skew.P50Ms, a.Disorder.P99Ms+a.Skew.P50Ms)
		})[:shownPartitions]
		more = fmt.Sprintf(" (the %d worst of %d; --json has all)", len(shown), len(r.Partitions))
	}
	disorder := [][]string{{"partition", "events", "p50", "p90", "p99", "p99.9", "max", "histogram"}}
	skew := [][]string{{"partition", "skew p50", "skew max", "longest silence", "events ahead", "by up to", ""}}
	for _, p := range shown {
		d := p.Disorder
		disorder = append(disorder, []string{p.name(), count(p.Events), short(d.P50Ms), short(d.P90Ms), short(d.P99Ms), short(d.P999Ms), short(d.MaxMs),
			sparkline(p.Histogram[first : last+1])})
		skew = append(skew, []string{p.name(), short(p.Skew.P50Ms), short(p.Skew.MaxMs), short(p.SilenceMs), count(p.Ahead), short(p.MaxAheadMs), ""})
	}
	section("Disorder by partition"+more, disorder)
	section("Skew behind the leading partition, silences, and clocks ahead of Kafka's timestamp or ours", skew)
	section("Bound against share late and result delay, with the present window settings", r.trialRows())

	if len(r.Notes) > 0 {
		b.WriteString("\nNotes\n")
	}
	for _, note := range r.Notes {
		b.WriteString(bullet(note))
	}
	fmt.Fprintf(&b, "\n# Recommended: %s late, for a target of %s (--late)\n", percent(r.Recommended.WorstShare), percent(r.TargetLateShare))
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.Settings))) {
		fmt.Fprintf(&b, "%s=%s\n", name, r.Settings[name])
	}
	return b.String()
}

func usedRange(histogram []int64) (first, last int) {
	first = slices.IndexFunc(histogram, func(n int64) bool { return n > 0 })
	for last = len(histogram) - 1; histogram[last] == 0; {
		last--
	}
	return first, last
}

func (r *report) histogramRows(first, last int) (rows [][]string) {
	var total int64
	for _, n := range r.Histogram {
		total += n
	}
	most := slices.Max(r.Histogram)
	for i := first; i <= last; i++ {
		label := "in order"
		if i == len(histogramEdges) {
			label = "over " + setting(histogramEdges[i-1])
		} else if i > 0 {
			label = "up to " + setting(histogramEdges[i])
		}
		n := r.Histogram[i]
		rows = append(rows, []string{label, count(n), percent(float64(n) / float64(total)), strings.Repeat("█", scale(n, most, barWidth))})
	}
	return rows
}

func (r *report) trialRows() [][]string {
	rows := [][]string{{"watermark", "bound", "late", "share late", "share behind", "delay p50", "delay p99", ""}}
	differs := slices.ContainsFunc(r.Trials, func(t *trial) bool { return t.Worst != t.Late })
	if differs {
		rows[0] = slices.Insert(rows[0], 4, "at worst")
	} else if slices.ContainsFunc(r.Trials, func(t *trial) bool { return t.Worst != t.inOrder }) {
		rows[0][2] = "late at worst"
	}
	for _, t := range r.Trials {
		kind := string(t.Watermark)
		if t.Percentile > 0 {
			kind += fmt.Sprint(" ", t.Percentile)
		}
		var marks []string
		if t.Current {
			marks = append(marks, "← current")
		}
		if t.Recommended {
			marks = append(marks, "← recommended")
		}
		row := []string{kind, t.Bound, count(t.Late), percent(t.LateShare), percent(t.BehindShare), short(t.Delay.P50Ms), short(t.Delay.P99Ms), strings.Join(marks, " ")}
		if differs {
			row = slices.Insert(row, 4, percent(t.WorstShare))
		}
		rows = append(rows, row)
	}
	return rows
}

func (p *partition) name() string {
	if p.Topic == "" {
		return fmt.Sprint(p.Partition)
	}
	// A file can name any topic, and a terminal obeys control characters.
	return fmt.Sprintf("%s/%d", strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, p.Topic), p.Partition)
}

// scale rounds up, so that a single event shows.
func scale(n, most, steps int64) int { return int((n*steps + most - 1) / max(most, 1)) }

func sparkline(counts []int64) string {
	levels := []rune("·▁▂▃▄▅▆▇█")
	most := max(slices.Max(counts), 1)
	var line []rune
	for _, n := range counts {
		line = append(line, levels[scale(n, most, 8)])
	}
	return string(line)
}

func bullet(text string) string {
	var b strings.Builder
	line := "  -"
	for word := range strings.FieldsSeq(text) {
		if len(line)+len(word) >= lineWidth {
			b.WriteString(line + "\n")
			line = "   "
		}
		line += " " + word
	}
	return b.String() + line + "\n"
}

func count(n int64) string { return strconv.FormatInt(n, 10) }

func percent(share float64) string { return threeDigits(100*share) + "%" }

// short is a duration to read, and not to paste.
func short(ms int64) string {
	for _, unit := range []struct {
		ms   int64
		name string
	}{{day, "d"}, {hour, "h"}, {minute, "m"}, {second, "s"}} {
		if ms >= unit.ms {
			return threeDigits(float64(ms)/float64(unit.ms)) + unit.name
		}
	}
	if ms == 0 {
		return "0"
	}
	return count(ms) + "ms"
}

func threeDigits(f float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'e', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
