package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	reportPath = "docs/performance.md"
	chartPath  = "docs/performance.svg"
	missing    = "–"
)

var (
	chartedRows = []string{"tumbling", "avro", "sliding", "sessions", "q5", "q7", "q8", "q11", "yahoo"}
	titles      = map[string]string{
		tidemark: "tidemark", released: "The release", bare: "Bare loop", flink: "Flink", streams: "Kafka Streams",
		"tumbling": "Tumbling, JSON", "avro": "Tumbling, Avro", "sliding": "Sliding", "sessions": "Sessions",
		"q5": "Nexmark q5", "q7": "Nexmark q7", "q8": "Nexmark q8", "q11": "Nexmark q11", "yahoo": "Yahoo",
	}
)

// writeReport replaces the generated parts of the page, and the chart.
func writeReport(r results) error {
	text, err := os.ReadFile(reportPath)
	if err != nil {
		return err
	}
	page, err := r.fill(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", reportPath, err)
	}
	return errors.Join(os.WriteFile(reportPath, []byte(page), 0o600), os.WriteFile(chartPath, []byte(r.chart()), 0o600))
}

// fill puts each table between its <!-- bench:NAME --> and the next <!-- /bench -->.
func (r results) fill(page string) (string, error) {
	const end = "<!-- /bench -->"
	compared, alone := r.runTables()
	for name, table := range map[string]string{
		"compared": compared, "alone": alone, "targets": r.targetTable(), "growth": r.growthTable(), "estimate": r.estimate(), "machine": r.machines(),
	} {
		start := "<!-- bench:" + name + " -->"
		before, rest, _ := strings.Cut(page, start)
		_, after, ok := strings.Cut(rest, end)
		if !ok {
			return "", fmt.Errorf("no %s followed by %s", start, end)
		}
		page = before + start + "\n" + table + end + after
	}
	return page, nil
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// tableHead aligns the columns after the first few to the right.
func tableHead(left int, cells ...string) string {
	return tableRow(cells...) + strings.Repeat("| --- ", left) + strings.Repeat("| ---: ", len(cells)-left) + "|\n"
}

// number keeps three significant digits.
func number(x float64) string {
	if math.IsNaN(x) {
		return missing
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(text) - 3; i > 0 && rounded >= 1000; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// rate is the median of a trial's events per CPU-second in thousands, and the range of its runs.
func (r results) rate(trial string) string {
	rates := r.values(trial, perCPUSecond)
	thousands := func(x float64) string { return number(x / 1000) }
	if len(rates) < 2 {
		return thousands(median(rates))
	}
	return fmt.Sprintf("%s (%s–%s)", thousands(median(rates)), thousands(slices.Min(rates)), thousands(slices.Max(rates)))
}

// runTables returns one table of the rows that other programs run too, and one of the rows with only tidemark and its release.
func (r results) runTables() (compared, alone string) {
	compared = tableHead(1, "Row", titles[tidemark], "Wall clock", "Peak RSS, MiB", titles[released], titles[bare], titles[flink], titles[streams])
	alone = tableHead(1, "Row", titles[tidemark], "Wall clock", "Peak RSS, MiB", titles[released])
	for _, t := range slices.Concat(plan{1}.groups()...) {
		if t.contender != tidemark || strings.HasSuffix(t.row, "x") || math.IsNaN(r.ours(t.row, perCPUSecond)) {
			continue // growth has its own table
		}
		cells := []string{"`" + t.row + "`", r.rate(t.name()), number(r.ours(t.row, perSecond) / 1000), number(r.ours(t.row, peakRSS))}
		cells = append(cells, r.rate(t.row+"/"+released))
		others := []string{r.rate(t.row + "/" + bare), r.rate(t.row + "/" + flink), r.rate(t.row + "/" + streams)}
		if slices.Equal(others, []string{missing, missing, missing}) {
			alone += tableRow(cells...)
		} else {
			compared += tableRow(append(cells, others...)...)
		}
	}
	return compared, alone
}

// estimate scales the cost of four shards linearly to a job far larger than any that was run.
func (r results) estimate() string {
	const eventsPerSecond, utilisation = 50e6, 0.5
	cores := func(path string) string {
		return number(math.Ceil(eventsPerSecond / r.ours(shardRow(path, 4), perCPUSecond) / utilisation))
	}
	return fmt.Sprintf("Scaled linearly, 50 million events a second would need %s half-busy cores with partitioned keys, and %s with routed ones.\n",
		cores("partitioned"), cores("routed"))
}

func (r results) machines() string {
	lines := map[string]bool{}
	for _, o := range r {
		lines[fmt.Sprintf("Measured on %s with %s.\n", o.Measured.Format("2 January 2006"), o.Machine)] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(lines)), "")
}
