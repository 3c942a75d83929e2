package monitor

import (
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

var now = time.Date(2026, 1, 1, 10, 11, 0, 0, time.UTC)

func ago(d time.Duration) int64 { return now.Add(-d).UnixMilli() }

func source(partition int32) status.Source {
	return status.Source{Topic: "events", Partition: partition}
}

func jobWith(settings ...string) *spec.Spec {
	environ := []string{"TIDEMARK_BROKERS=127.0.0.1:1", "TIDEMARK_INPUT_TOPIC=events", "TIDEMARK_TIME_FIELD=ts", "TIDEMARK_KEY_FIELDS=shop", "TIDEMARK_AGGREGATES=count, sum(amount) as revenue"}
	for _, setting := range settings {
		environ = append(environ, spec.Prefix+setting)
	}
	cfg, err := config.Load(environ, true)
	if err != nil {
		panic(err)
	}
	return &cfg.Spec
}

// live is a partition whose latest event has just come, some time old.
func live(s status.Source, delay time.Duration) status.Partition {
	return status.Partition{Source: s, State: status.PartitionActive, WatermarkMs: ago(delay + 5*time.Second), NewestMs: ago(delay), ReadAtMs: ago(0), StampedMs: ago(0)}
}

// held is a replica whose holder runs ten minutes behind its other partitions.
func held(partitions int, holder int32) status.Snapshot {
	w := ago(10*time.Minute + 5*time.Second)
	stage := status.Stage{
		Place: status.Place{Kind: status.Windows}, Role: status.Active, AtMs: ago(0), StartedAtMs: ago(time.Hour), Holder: int(holder),
		WatermarkMs: w, OutputWatermarkMs: w - 55_000, ProcessingWatermarkMs: ago(250 * time.Millisecond), LastResultMs: ago(4 * time.Second),
		Size: status.Size{OpenWindows: 1200, Bytes: 3 << 20}, StateLimitBytes: 96 << 20,
	}
	for i := range int64(11) {
		start := w - 55_000 + i*60_000
		stage.NextWindows = append(stage.NextWindows, status.Window{StartMs: start, EndMs: start + 60_000})
	}
	for i := range int32(partitions) {
		p := live(source(i), time.Duration(i*7919%300*(i*7919%300))*time.Millisecond)
		switch {
		case i == holder:
			p = live(source(i), 10*time.Minute)
		case i%10 == 4:
			p.State, p.WatermarkMs = status.PartitionIdle, ago(26*time.Hour)
		case i%10 == 5:
			p.State = status.PartitionPaused
		}
		p.Lag = int64(i % 7 * 40)
		stage.Partitions = append(stage.Partitions, p)
	}
	s := status.Snapshot{Role: status.Active, Stages: []status.Stage{stage}, Peers: []status.Peer{{Place: stage.Place}}}
	s.Tables = []status.Table{{Name: "ad", Source: "campaigns", Loaded: true, Rows: 1200}}
	s.Totals.Counts = status.Counts{
		Aggregated: 9000, Late: 12, Filtered: 30, Tombstones: 4, PartlyLate: 5, OnTimeFirings: 70,
		Invalid: map[string]int64{"decode": 2, "time": 1},
	}
	return s
}

// flowing is a healthy replica with three partitions, after some changes.
func flowing(changes ...func(*status.Snapshot, *status.Stage)) status.Snapshot {
	s := held(3, 0)
	stage := &s.Stages[0]
	stage.WatermarkMs, stage.OutputWatermarkMs = ago(7*time.Second), ago(time.Minute)
	stage.NextWindows = []status.Window{{StartMs: ago(time.Minute), EndMs: ago(0)}}
	for i := range stage.Partitions {
		stage.Partitions[i] = live(source(int32(i)), time.Duration(2-i)*time.Second)
		stage.Tallies = append(stage.Tallies, status.Tally{Source: source(int32(i)), Outcomes: status.Outcomes{Aggregated: 3000}})
	}
	for _, change := range changes {
		change(&s, stage)
	}
	return s
}

// columns are a result's values, as JSON.
type columns []string

func (c columns) AppendJSON(dst []byte, column int) []byte { return append(dst, c[column]...) }

// withResults has half an hour of them, but for an outage of three minutes.
func withResults(_ *status.Snapshot, stage *status.Stage) {
	results := status.NewResults(jobWith("SHOW_RESULTS=true"))
	for minute := range 30 {
		if minute >= 10 && minute < 13 {
			continue
		}
		end := ago(time.Duration(30-minute) * time.Minute)
		for i, key := range []string{"north", "south", "east", "west", "<b>web</b>", "outlet"} {
			count := int(float64(600-90*i) + 30*math.Sin(float64(minute+4*i)/3))
			results.Add(&output.Result{
				Key: []byte(key), Span: windows.Span{StartMs: end - 60_000, EndMs: end}, Firing: windows.OnTime,
				Columns: columns{fmt.Sprint(count), "9007199254740993"},
			})
		}
	}
	results.Commit()
	stage.Shown = results.Committed()
}

// sharded has two of four routed shards. Shard 1 has the slower windows, and the
// router of shard 0 is slower still. Shard 2 is elsewhere, and nobody has shard 3.
func sharded() status.Snapshot {
	stage := func(kind status.StageKind, shard int, behind, systemLag time.Duration, from status.Source) status.Stage {
		p := live(from, behind-5*time.Second)
		p.Internal = kind == status.Windows
		p.Stalled = true
		p.Lag = 70
		return status.Stage{
			Place: status.Place{Kind: kind, Shard: shard}, Role: status.Active, AtMs: ago(0), Partitions: []status.Partition{p},
			Size: status.Size{Bytes: 1000}, StateLimitBytes: 9000,
			WatermarkMs: ago(behind), OutputWatermarkMs: ago(behind), ProcessingWatermarkMs: ago(systemLag),
		}
	}
	s := status.Snapshot{Role: status.Active, Peers: peers(), Stages: []status.Stage{
		stage(status.Router, 1, time.Second, 9*time.Second, source(1)),
		stage(status.Windows, 1, 20*time.Second, time.Second, status.Source{Topic: "orders.keyed", Partition: 1}),
		stage(status.Router, 0, time.Minute, time.Second, source(0)),
		stage(status.Windows, 0, 10*time.Second, time.Second, status.Source{Topic: "orders.keyed"}),
	}}
	return s
}

func shardedWithResults() status.Snapshot {
	s := sharded()
	withResults(&s, &s.Stages[1])
	return s
}

// shardedWithLateEvents has routed 100 events of a partition, of which 30 have come back to its windows.
func shardedWithLateEvents() status.Snapshot {
	s := sharded()
	s.Stages[2].Tallies = []status.Tally{{Source: source(0), Outcomes: status.Outcomes{Forwarded: 100}}}
	s.Stages[3].Tallies = []status.Tally{{Source: source(0), Outcomes: status.Outcomes{Aggregated: 20, Late: 10}, LateByMs: 55_000}}
	s.Peers[2].Summary.Recent = status.Outcomes{Aggregated: 47, Late: 23}
	return s
}

func shardedWithoutKafka() status.Snapshot {
	s := sharded()
	s.Trouble = "no broker answers"
	for i := range s.Peers {
		s.Peers[i].StaleMs = 40_000
	}
	return s
}

// copying is a standby with a copy in each state.
func copying() status.Snapshot {
	place := func(shard int) status.Place { return status.Place{Kind: status.Windows, Shard: shard} }
	return status.Snapshot{Role: status.Standby, Peers: peers(), StateLimitBytes: 96 << 20, Copies: []status.Copy{
		{Place: place(2), State: status.CopyDropped, WatermarkMs: watermark.None},
		{Place: place(1), State: status.CopyCatchingUp, BehindRecords: 1500, BehindMs: 4200, Bytes: 1 << 20, WatermarkMs: watermark.None},
		{Place: place(0), State: status.CopyCaughtUp, HasCaughtUp: true, BehindMs: 150, Bytes: 3 << 20, WatermarkMs: ago(30 * time.Second)},
	}}
}

// everything has a series of every metric.
func everything() status.Snapshot {
	s := held(1, 0)
	s.Copies = copying().Copies
	return s
}

func peers() (all []status.Peer) {
	for _, kind := range []status.StageKind{status.Windows, status.Router} {
		for shard := range 4 {
			all = append(all, status.Peer{Place: status.Place{Kind: kind, Shard: shard}, SilentMs: int64(shard / 3 * 9000), Account: status.Account{Summary: &status.Summary{
				Replica: fmt.Sprintf("orders-7d9f6c5b8-%d/1", shard/2), WatermarkMs: ago(30 * time.Second), LastResultMs: ago(time.Minute), Lag: 12, StateBytes: 2000,
				FrontMs: watermark.None, Verdict: status.Verdict{Level: status.OK, Cause: status.Flowing, Headline: "The watermark is moving"},
			}}})
		}
	}
	return all
}

// watermarkAt is one partition whose every watermark is ms.
func watermarkAt(ms int64) status.Snapshot {
	s := held(1, 0)
	st := &s.Stages[0]
	st.WatermarkMs = ms
	st.OutputWatermarkMs = ms
	st.Partitions[0].WatermarkMs = ms
	st.NextWindows = nil
	return s
}

// monitorOf has the settings that the snapshot calls for.
func monitorOf(s status.Snapshot, settings ...string) *Monitor {
	if len(s.Peers) > 1 {
		settings = append(settings, "SHARDS=4")
	}
	m, err := New(Options{
		Job: jobWith(settings...), Version: "1.2.3", Replica: "orders-7d9f6c5b8-0/1", Snapshot: func() status.Snapshot { return s },
		Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		panic(err)
	}
	m.now = func() time.Time { return now }
	return m
}

func request(m *Monitor, method, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequest(method, path, nil))
	return w
}

func get(t *testing.T, m *Monitor, path string) string {
	t.Helper()
	w := request(m, http.MethodGet, path)
	if w.Code != http.StatusOK {
		t.Fatalf("GET %s: %d %s", path, w.Code, w.Body)
	}
	return w.Body.String()
}
