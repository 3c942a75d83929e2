package monitor

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

func TestProbes(t *testing.T) {
	for _, c := range []struct {
		snapshot status.Snapshot
		code     int
		body     string
	}{
		{status.Snapshot{Role: status.Starting}, 503, "not ready: starting\n"},
		{status.Snapshot{Role: status.Restoring}, 503, "not ready: restoring\n"},
		{status.Snapshot{Role: status.Active, Trouble: "no broker answers"}, 503, "not ready: no broker answers\n"},
		{status.Snapshot{Role: status.Active, Failure: "the state is damaged"}, 503, "not ready: failed: the state is damaged\n"},
		{status.Snapshot{Role: status.Active}, 200, "ready: active\n"},
		{status.Snapshot{Role: status.Standby}, 200, "ready: standby\n"},
		{copying(), 503, "not ready: the copy of shard 1 is catching up, and has 1500 records of state left to read\n"},
		{status.Snapshot{Role: status.Standby, Copies: []status.Copy{{State: status.CopyCatchingUp, HasCaughtUp: true}}}, 200, "ready: standby\n"},
		{status.Snapshot{Role: status.Active, Copies: []status.Copy{{State: status.CopyDropped}, {State: status.CopyCaughtUp}}}, 200, "ready: active\n"},
	} {
		m := monitorOf(c.snapshot)
		if w := request(m, http.MethodGet, "/readyz"); w.Code != c.code || w.Body.String() != c.body {
			t.Errorf("/readyz = %d %q, want %d %q", w.Code, w.Body, c.code, c.body)
		}
		get(t, m, "/healthz")
	}
}

func TestEndpointsOnlyRead(t *testing.T) {
	m := monitorOf(held(2, 0))
	m.options.Job.Pprof = true
	for _, path := range []string{"/", "/page/main.js", "/healthz", "/readyz", "/status", "/metrics", "/debug/pprof/", "/debug/pprof/symbol"} {
		for method, want := range map[string]int{"GET": 200, "HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
			w := request(m, method, path)
			if w.Code != want || w.Header().Get("Content-Security-Policy") != contentPolicy {
				t.Errorf("%s %s = %d with headers %v, want %d and the content policy", method, path, w.Code, w.Header(), want)
			}
		}
	}
}

func TestProfilesAreOffByDefault(t *testing.T) {
	if w := request(monitorOf(held(1, 0)), http.MethodGet, "/debug/pprof/heap"); w.Code != http.StatusNotFound {
		t.Errorf("got %d, want 404", w.Code)
	}
}

func TestStatusJSON(t *testing.T) {
	caughtUp := held(1, 0)
	caughtUp.Stages[0].ProcessingWatermarkMs = 0
	restoring := sharded()
	restoring.Stages[3] = status.Stage{Place: status.Place{Kind: status.Windows}, Holder: -1, Role: status.Restoring, WatermarkMs: watermark.None, OutputWatermarkMs: watermark.None}

	for name, c := range map[string]struct {
		snapshot status.Snapshot
		want     map[string]string // path to JSON
	}{
		"held": {held(500, 317), map[string]string{
			"role": `"active"`, "watermark": `"2026-01-01T10:00:55.000Z"`,
			"held_by.topic": `"events"`, "held_by.partition": "317", "held_by.cause": `"old_timestamps"`, "held_by.behind_seconds": "600",
			"verdict.cause": `"old_timestamps"`, "last_result": `"2026-01-01T10:10:56.000Z"`, "results": "absent",
			"job":              `{"aggregates":"count, sum(amount) as revenue","input":["events"],"key":"shop","results_topic":"events.results","steps":[],"time":"ts","window":"tumbling 1m"}`,
			"data_lag_seconds": "605", "system_lag_seconds": "0.25", "processing_watermark": `"2026-01-01T10:10:59.750Z"`,
			"output_watermark": `"2026-01-01T10:00:00.000Z"`, "watermark_delay_seconds": "55",
			"partitions.317":  `{"lag":80,"partition":317,"state":"active","topic":"events","watermark":"2026-01-01T10:00:55.000Z"}`,
			"records.invalid": "3", "records.skipped": "34",
		}},
		"a note says when, and goes": {flowing(func(s *status.Snapshot, _ *status.Stage) {
			s.Notes = []status.Note{{Text: "long ago", AtMs: ago(2 * time.Minute)}, {Text: "just now", AtMs: ago(time.Second)}}
		}), map[string]string{"warnings": `["just now (at 10:10:59 UTC)"]`, "verdict.level": `"ok"`}},
		"no key without SHOW_RESULTS": {flowing(withResults), map[string]string{"results": "absent"}},
		"standby": {status.Snapshot{Role: status.Standby, Peers: peers()}, map[string]string{
			"all_stages.5.shard": "2", "all_stages.5.replica": `"orders-7d9f6c5b8-1/1"`, "all_stages.5.watermark": `"2026-01-01T10:10:30.000Z"`,
			"all_stages.7.silent": "true", "verdict.cause": `"stuck"`, "last_result": `"2026-01-01T10:10:00.000Z"`,
			"watermark": "null", "held_by": "null", "system_lag_seconds": "null", "partitions": "[]", "stages": "[]", "warnings": "[]",
		}},
		"copies": {copying(), map[string]string{
			"copies.0":       `{"behind_records":0,"behind_seconds":0.15,"kind":"windows","shard":0,"state":"caught_up","state_bytes":3145728,"watermark":"2026-01-01T10:10:30.000Z"}`,
			"copies.2.state": `"dropped"`, "state_bytes": "4194304", "state_limit_bytes": "100663296", "ready": "false", "warnings.1": "absent",
		}},
		"no watermark yet": {watermarkAt(watermark.None), map[string]string{
			"watermark": "null", "data_lag_seconds": "null", "partitions.0.watermark": "null", "held_by.cause": `"no_event_yet"`,
		}},
		"ended": {watermarkAt(watermark.End), map[string]string{
			"watermark": `"9999-12-31T23:59:59.999Z"`, "data_lag_seconds": "0", "held_by": "null",
		}},
		"before 1970": {watermarkAt(-1), map[string]string{"watermark": `"1969-12-31T23:59:59.999Z"`}},
		"caught up":   {caughtUp, map[string]string{"system_lag_seconds": "0", "processing_watermark": `"2026-01-01T10:11:00.000Z"`}},
		"the slowest windows stage speaks, but any stage raises the system lag": {sharded(), map[string]string{
			"watermark": `"2026-01-01T10:10:40.000Z"`, "held_by.partition": "1", "system_lag_seconds": "9",
			"partitions.0.partition": "0", "partitions.1.topic": `"events"`, "partitions.2": "absent",
			"state_bytes": "4000", "state_limit_bytes": "9000",
			"stages.3.shard": "1", "stages.3.partitions.0.topic": `"orders.keyed"`,
		}},
		"a restoring shard makes the least watermark unknown": {restoring, map[string]string{"watermark": "null"}},
	} {
		t.Run(name, func(t *testing.T) {
			body := get(t, monitorOf(c.snapshot), "/status")
			for path, want := range c.want {
				if got := jsonAt(t, body, path); got != want {
					t.Errorf("%s = %s, want %s", path, got, want)
				}
			}
		})
	}
}

func TestShownResults(t *testing.T) {
	body := get(t, monitorOf(flowing(withResults), "SHOW_RESULTS=true"), "/status")
	for path, want := range map[string]string{
		"column": `"count"`, "latest.0.key": `"north"`, "latest.20": "absent",
		"series.0.key": `"north"`, "series.5": "absent",
		"series.0.points.0": `{"end":"2026-01-01T09:41:00.000Z","follows":false,"start":"2026-01-01T09:40:00.000Z","value":600}`,
	} {
		if got := jsonAt(t, body, "results."+path); got != want {
			t.Errorf("%s = %s, want %s", path, got, want)
		}
	}
}

func jsonAt(t *testing.T, body, path string) string {
	t.Helper()
	var v any
	if err := json.Unmarshal([]byte(body), &v); err != nil {
		t.Fatal(err)
	}
	for step := range strings.SplitSeq(path, ".") {
		found := false
		switch parent := v.(type) {
		case map[string]any:
			v, found = parent[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(parent) {
				v, found = parent[i], true
			}
		}
		if !found {
			return "absent"
		}
	}
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestServeStopsDespiteAnOpenRequest(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	m := monitorOf(status.Snapshot{})
	m.options.Snapshot = func() status.Snapshot {
		stop()
		<-t.Context().Done()
		return status.Snapshot{}
	}
	go func() {
		if response, err := http.Get("http://" + l.Addr().String() + "/status"); err == nil {
			response.Body.Close()
		}
	}()
	if err := m.Serve(ctx, l); err != nil {
		t.Errorf("a clean stop gave %v", err)
	}
	if err := m.Serve(t.Context(), l); err == nil {
		t.Error("serving on the closed listener gave no error")
	}
}
