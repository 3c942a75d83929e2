//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
)

// plot is what SHOW_RESULTS shows.
type plot struct {
	Latest         []map[string]any
	Column, Window string
	Series         []struct {
		Key    string
		Points []struct {
			Start, End time.Time
			Value      float64
			Follows    bool
		}
	}
}

// String gives "a 60=2 120=3, b 60=1 | 180=4", with a bar where the line is broken.
func (p plot) String() string {
	var lines []string
	for _, s := range p.Series {
		line := s.Key
		for i, point := range s.Points {
			if i > 0 && !point.Follows {
				line += " |"
			}
			line += fmt.Sprintf(" %g=%g", secondOf(point.End), point.Value)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

type keyedWindow struct {
	key            string
	startMs, endMs int64
}

// currentValues reads the results topic as its reader would, and returns a column of the windows of one size.
func (j *job) currentValues(column, size string) map[keyedWindow]float64 {
	j.t.Helper()
	toMs := func(v any) int64 {
		if ms, isNumber := v.(float64); isNumber {
			return int64(ms)
		}
		parsed, err := time.Parse(time.RFC3339, v.(string))
		must(j.t, err)
		return parsed.UnixMilli()
	}
	current := map[keyedWindow]float64{}
	for _, record := range j.read(j.resultsTopic()) {
		var r map[string]any
		must(j.t, json.Unmarshal(record.Value, &r))
		if payload, isEnvelope := r["payload"].(map[string]any); isEnvelope {
			r = payload
		}
		windowOf := func(bounds map[string]any) keyedWindow {
			return keyedWindow{r["key"].(string), toMs(bounds["window_start"]), toMs(bounds["window_end"])}
		}
		replaced, _ := r["replaces"].([]any)
		for _, bounds := range replaced {
			delete(current, windowOf(bounds.(map[string]any)))
		}
		if size != "" && r["window"] != size {
			continue
		}
		value, _ := r[column].(float64)
		if encoded, isDecimal := r[column].(string); isDecimal {
			unscaled, err := base64.StdEncoding.DecodeString(encoded)
			must(j.t, err)
			value = float64(new(big.Int).SetBytes(unscaled).Int64()) / 1e9
		}
		current[windowOf(r)] = value
		if r["retracted"] == true {
			delete(current, windowOf(r))
		}
	}
	return current
}

// awaitPlot waits for a plot, which must then have exactly the topic's current results of its keys.
func (r *replica) awaitPlot(column, want string) (p plot) {
	j := r.job
	j.t.Helper()
	j.await(func() error {
		var s struct{ Results plot }
		body, err := r.get("/status")
		if err != nil {
			return err
		}
		must(j.t, json.Unmarshal(body, &s))
		p = s.Results
		return errors.Join(equal("the column", p.Column, column), equal("the plot", p.String(), want))
	})
	plotted := map[keyedWindow]float64{}
	keys := map[string]bool{}
	for _, s := range p.Series {
		keys[s.Key] = true
		for _, point := range s.Points {
			plotted[keyedWindow{s.Key, point.Start.UnixMilli(), point.End.UnixMilli()}] = point.Value
		}
	}
	j.await(func() error {
		written := j.currentValues(column, p.Window)
		maps.DeleteFunc(written, func(w keyedWindow, _ float64) bool { return !keys[w.key] })
		return equal("the plot", fmt.Sprint(plotted), fmt.Sprint(written))
	})
	return p
}

func TestThePlotHasNoSessionThatWasReplaced(t *testing.T) {
	j := newJob(t, 1, "SHOW_RESULTS=true", "WINDOW=session", "WINDOW_GAP=10s", "ALLOWED_LATENESS=10m")
	j.send(0, 0, 20, 100, 200)
	r := j.start()
	r.awaitPlot("count", "a 10=1 | 30=1 | 110=1")
	j.send(0, 10, 105, 112)
	must(t, equal("the results listed", len(r.awaitPlot("count", "a 30=3 | 122=3").Latest), 2))
}

func TestThePlotFollowsTOP(t *testing.T) {
	// Of 30 keys, key n has n events, which add up to 100 - n. The third minute is an outage.
	var events []event
	for _, minute := range []int64{0, 1, 3} {
		for n := int64(1); n <= 30; n++ {
			e := event{key: fmt.Sprint("k", n), ms: minute * 60_000}
			events = append(events, slices.Repeat([]event{e}, int(n-1))...)
			e.v = 100 - n
			events = append(events, e)
		}
	}
	events = append(events, event{key: "end", ms: 300_000})
	for _, c := range []struct {
		top, column string
		// The best keys, and their values.
		keys, values []int
	}{
		{"3 by revenue", "revenue", []int{1, 2, 3}, []int{99, 98, 97}},
		{"10 by count asc", "count", []int{1, 2, 3, 4, 5}, []int{1, 2, 3, 4, 5}},
		{"25 by count", "count", []int{30, 29, 28, 27, 26}, []int{30, 29, 28, 27, 26}},
		{"2 by mean", "mean", []int{1, 2}, []int{99, 49}},
		{"2 by max(v)", "rank", []int{1, 2}, []int{1, 2}},
	} {
		t.Run(c.top, func(t *testing.T) {
			j := newJob(t, 1, "SHOW_RESULTS=true", "AGGREGATES=count, sum(v) as revenue, revenue / count as mean", "TOP="+c.top)
			j.sendEvents(events...)
			var lines []string
			for i, key := range c.keys {
				lines = append(lines, fmt.Sprintf("k%d 60=%d 120=%[2]d | 240=%[2]d", key, c.values[i]))
			}
			first := j.start().awaitPlot(c.column, strings.Join(lines, ", ")).Latest[0]
			must(t, equal("the first that is listed", fmt.Sprint(first["key"], " ", first["rank"]), fmt.Sprintf("k%d 1", c.keys[0])))
		})
	}
}

func TestThePlotNamesItsSize(t *testing.T) {
	j := newJob(t, 1, "SHOW_RESULTS=true", "WINDOW_SIZE=1m,2m")
	j.send(0, 10, 70, 71, 130, 250)
	p := j.start().awaitPlot("count", "a 60=1 120=2 180=1")
	must(t, equal("the size", p.Window, "1m"), equal("the results listed", len(p.Latest), 5))
}

func TestThePlotOfResultsForConnect(t *testing.T) {
	j := newJob(t, 1, "SHOW_RESULTS=true", "RESULT_FORMAT=connect", "AGGREGATES=sum(v) as total", "HAVING=total < 10", "ALLOWED_LATENESS=10m")
	j.sendEvents(event{key: "a", v: 7}, event{key: "b", v: 3}, event{key: "a", v: 1, ms: 70_000})
	r := j.start()
	must(t, equal("the sum that is listed", r.awaitPlot("total", "a 60=7, b 60=3").Latest[0]["total"], any(7.0)))
	j.sendEvents(event{key: "a", v: 5}, event{key: "b", v: 1})
	r.awaitPlot("total", "b 60=4")
}
