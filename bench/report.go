package main

import (
	"errors"
	"fmt"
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
		tidemark: "tidemark", released: "Previous release", bare: "Bare loop", flink: "Flink", streams: "Kafka Streams",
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
		"compared": compared, "alone": alone, "pauses": r.pauseTable(), "copy": r.copyTable(), "reads": r.readTable(),
		"resources": r.resourceTable(), "growth": r.growthTable(), "machine": r.machineTable(), "repairs": r.repairTable(),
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
func (r results) rate(trial string) string { return withRange(r.values(trial, perCPUSecond), 1000) }

// runTables returns one table of the rows that other programs run too, and one of the rows with only tidemark and its release.
func (r results) runTables() (compared, alone string) {
	compared = tableHead(1, "Row", "Commit", titles[tidemark], "Wall clock", "Peak RSS, MiB", titles[released], titles[bare], titles[flink], titles[streams])
	alone = tableHead(1, "Row", "Commit", titles[tidemark], "Wall clock", "Peak RSS, MiB", titles[released])
	for _, t := range slices.Concat(plan{1}.groups()...) {
		if t.contender != tidemark || strings.HasSuffix(t.row, "x") || math.IsNaN(r.ours(t.row, perCPUSecond)) {
			continue // growth has its own table
		}
		cells := []string{"`" + t.row + "`", r.commit(t.row), r.rate(t.name()), number(r.ours(t.row, perSecond) / 1000), number(r.ours(t.row, peakRSS))}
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
