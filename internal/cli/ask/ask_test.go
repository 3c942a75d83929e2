package ask

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/monitor"
)

// sidecar serves a replica.
func sidecar(t *testing.T, s status.Snapshot) *httptest.Server {
	cfg, err := config.Load([]string{"TIDEMARK_BROKERS=127.0.0.1:1", "TIDEMARK_INPUT_TOPIC=events"}, true)
	if err != nil {
		t.Fatal(err)
	}
	m, err := monitor.New(monitor.Options{Job: &cfg.Spec, Snapshot: func() status.Snapshot { return s }, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(m.Handler())
	t.Cleanup(server.Close)
	return server
}

// slowClock has 500 partitions, of which 317 runs ten minutes behind, and 3 gives late events.
func slowClock() status.Snapshot {
	nowMs := time.Now().UnixMilli()
	stage := status.Stage{Place: status.Place{Kind: status.Windows}, Role: status.Active, AtMs: nowMs + 3_600_000, Holder: 317, WatermarkMs: nowMs - 600_000}
	for i := range int32(500) {
		stage.Partitions = append(stage.Partitions, status.Partition{
			Source: status.Source{Topic: "events", Partition: i}, State: status.PartitionActive, WatermarkMs: nowMs, NewestMs: nowMs, StampedMs: nowMs,
		})
	}
	stage.Partitions[317].WatermarkMs, stage.Partitions[317].NewestMs = stage.WatermarkMs, stage.WatermarkMs
	stage.Tallies = []status.Tally{{Source: stage.Partitions[3].Source, Outcomes: status.Outcomes{Aggregated: 6, Late: 3}}}
	s := status.Snapshot{Role: status.Active, Stages: []status.Stage{stage}, Peers: []status.Peer{{Place: stage.Place}}}
	s.Totals.Counts = status.Counts{Aggregated: 9000, Late: 12, Filtered: 30, Duplicates: 4, Invalid: map[string]int64{"decode": 2, "time": 1}}
	return s
}

// expect runs the command, and looks for lines that begin so, however they are spaced.
func expect(t *testing.T, s status.Snapshot, args []string, lines ...string) string {
	t.Helper()
	var out strings.Builder
	if err := Status(t.Context(), sidecar(t, s).Listener.Addr().String(), args, &out); err != nil {
		t.Fatal(err)
	}
	text := regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
	for _, line := range lines {
		if !strings.Contains("\n"+text, "\n"+line) {
			t.Errorf("no line begins with %q in\n%.3000s", line, out.String())
		}
	}
	return text
}

func TestStatusGivesTheVerdictAndTheHolderOnOneScreen(t *testing.T) {
	text := expect(t, slowClock(), nil,
		"job count by kafka:key in tumbling 1m windows, from events to events.results",
		"verdict warning (late_events): 3 of 9 events (33%) of events/3 in the last minute were late",
		"held by events/317 (old_timestamps), 10m0s behind the leading partition",
		"records 9000 aggregated, 12 late, 34 skipped (duplicate: 4, filtered: 30), 3 invalid (decode: 2, time: 1)",
		"events/317 active",
		"and 488 more; --json lists them all",
	)
	if lines := strings.Count(text, "\n"); lines > 36 {
		t.Errorf("%d lines", lines)
	}
}

func TestStatusOfAStandbyPointsToTheActiveReplica(t *testing.T) {
	summary := status.Summary{Replica: "orders-1/7", WatermarkMs: 5000, Verdict: status.Verdict{Level: status.Failing, Cause: status.Stuck, Reason: "why"}}
	expect(t, status.Snapshot{Role: status.Standby, Peers: []status.Peer{{Place: status.Place{Kind: status.Windows}, Account: status.Account{Summary: &summary}}}}, nil,
		"verdict failing (stuck): why", "0 windows orders-1/7 1970-01-01T00:00:05.000Z 0 failing (stuck)")
}

func TestStatusOfAWaitingReplica(t *testing.T) {
	expect(t, status.Snapshot{Role: status.Starting, Trouble: "no broker\nanswers\x1b"}, nil, "role starting", "verdict warning (leader_unreachable): no broker answers\n")
}

func TestStatusAsJSON(t *testing.T) {
	expect(t, slowClock(), []string{"--json"}, ` "partition": 499,`)
}

func TestHealth(t *testing.T) {
	server := sidecar(t, status.Snapshot{Role: status.Starting, Trouble: "no broker answers"})
	if err := Health(t.Context(), "", []string{server.URL}, io.Discard); err != nil {
		t.Errorf("a sidecar that waits for Kafka is alive, but: %v", err)
	}
	wantError(t, Health(t.Context(), "", []string{server.URL, "--ready"}, io.Discard), "not ready: no broker answers")
	server.Close()
	wantError(t, Health(t.Context(), "", []string{server.URL}, io.Discard), "no sidecar answers")
}

func TestStatusOfAnotherServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer server.Close()
	wantError(t, Status(t.Context(), "", []string{server.URL}, io.Discard), "not a tidemark sidecar")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		":9310":                        "http://127.0.0.1:9310",
		" 9310 ":                       "http://127.0.0.1:9310",
		"0.0.0.0:80":                   "http://127.0.0.1:80",
		"[::]:80":                      "http://127.0.0.1:80",
		"[::1]:80":                     "http://[::1]:80",
		"http://localhost:9310/status": "http://localhost:9310",
		"https://localhost/orders/":    "https://localhost/orders/",
	} {
		if got, ok := baseURL(address); !ok || got.String() != want {
			t.Errorf("%q is %v, want %s", address, got, want)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	for _, args := range [][]string{{}, {"--json"}, {"--yaml"}, {":1", ":2"}, {""}, {"localhost:port"}, {"ftp://localhost"}} {
		_, _, err := parseArgs("status", "json", "", args)
		if _, ok := errors.AsType[usage.Error](err); !ok {
			t.Errorf("%q gave %v, want a usage error", args, err)
		}
	}
}

func TestStatusListsTheCopies(t *testing.T) {
	s := status.Snapshot{Role: status.Standby, StateLimitBytes: 8 << 20, Copies: []status.Copy{
		{Place: status.Place{Kind: status.Windows}, State: status.CopyCatchingUp, BehindRecords: 12, BehindMs: 1500, Bytes: 2 << 20},
		{Place: status.Place{Kind: status.Windows, Shard: 1}, State: status.CopyDropped},
	}}
	expect(t, s, nil,
		"waiting the copy of shard 0 is catching up",
		"warning this replica has no room for its copy of shard 1",
		"state 2.0 MiB of 8.0 MiB",
		"0 windows catching_up 1970-01-01T00:00:00.000Z 12 records, 1.5s 2.0 MiB",
		"1 windows dropped")
}
