package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTargetsShowMissesAndGaps(t *testing.T) {
	rates := func(values ...float64) (o outcome) {
		for _, value := range values {
			o.Runs = append(o.Runs, figures{perCPUSecond: value})
		}
		return o
	}
	table := results{
		"tumbling/tidemark": rates(9000, 1000, 1200), "tumbling/bare": rates(1200), "tumbling/flink": rates(500),
		"tumbling/released": rates(1000), "avro/tidemark": rates(900), "avro/released": rates(1000),
		"avro/bare":        outcome{Measured: time.Unix(1, 0), Runs: rates(1000).Runs},
		"sliding/tidemark": rates(1000), "sliding/streams": rates(1),
	}.targetTable()
	for _, want := range []string{
		"bare loop | 1 × | ≥ 0.9 | met |",
		"`avro` / bare loop | 0.9 × | ≥ 0.9 | met, not in turns |",
		"`avro` / the release | 0.9 × | ≥ 1 | **missed** |",
		"Flink | 2.4 × | ≥ 3.8 | **missed** |",
		"`sliding` / faster peer | – | ≥ 3 | not measured |",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
}

func TestReportMatchesResults(t *testing.T) {
	t.Chdir("..")
	all, err := readResults(resultsPath)
	if err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(reportPath)
	chart, _ := os.ReadFile(chartPath)
	if want, err := all.fill(string(page)); err != nil || want != string(page) || all.chart() != string(chart) {
		t.Errorf("the report is out of date (error: %v): run go run ./bench -report", err)
	}
}

func TestStretchLeavesOutWarmUpAndTheLastCommit(t *testing.T) {
	var samples []sample
	for second := range int64(11) {
		samples = append(samples, sample{position: position{events: 10 * second}, cpu: time.Duration(second) * time.Second})
	}
	for _, c := range []struct {
		stretch  stretch
		seen     int
		from, to int64 // zero while not covered
	}{
		{stretch{warmUp: 2 * time.Second, length: 3 * time.Second}, 5, 0, 0},
		{stretch{warmUp: 2 * time.Second, length: 3 * time.Second}, 6, 20, 50},
		{stretch{skipEvents: 35, length: time.Second}, 6, 40, 50},
		{stretch{warmUp: time.Minute, length: time.Minute}, 11, 50, 90},
		{stretch{skipEvents: 95}, 11, 0, 0},
	} {
		from, to, covered := c.stretch.of(samples[:c.seen], 100)
		if covered != (c.to > 0) || covered && (from.events != c.from || to.events != c.to) {
			t.Errorf("%+v: got %d to %d, covered %t", c, from.events, to.events, covered)
		}
	}
}

func TestFewerRunsAreSpreadOverTheRounds(t *testing.T) {
	for _, c := range []struct {
		runs, of int
		want     []int
	}{{5, 5, []int{0, 1, 2, 3, 4}}, {3, 5, []int{0, 2, 4}}, {2, 5, []int{1, 3}}, {1, 5, []int{2}}, {3, 1, []int{0}}} {
		var got []int
		for round := range c.of {
			if (trial{runs: c.runs}).runsIn(round, c.of) {
				got = append(got, round)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d runs in %d rounds: got rounds %v, want %v", c.runs, c.of, got, c.want)
		}
	}
}
