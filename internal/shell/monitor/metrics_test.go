package monitor

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains("\n"+text, "\n"+line+"\n") {
			t.Errorf("missing line: %s", line)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}

func TestMetrics(t *testing.T) {
	s := held(6, 3)
	s.Totals.Disorder = status.Disorder{Buckets: [28]int64{0: 5, 2: 1, 27: 1}, SumMs: 1500}
	s.Totals.Commit = status.Timing{Buckets: [14]int64{1: 2, 13: 1}, Sum: 3 * time.Minute}
	wantLines(t, get(t, monitorOf(s), "/metrics"),
		`tidemark_records_total{outcome="aggregated"} 9000`,
		`tidemark_records_total{outcome="late"} 12`,
		`tidemark_records_total{outcome="invalid"} 3`,
		`tidemark_records_total{outcome="skipped"} 34`,
		`tidemark_invalid_records_total{reason="decode"} 2`,
		`tidemark_verdict{app_id="tidemark.events.results",cause="old_timestamps",level="ok"} 1`,
		`tidemark_verdict_level{app_id="tidemark.events.results",level="failing"} 0`,
		`tidemark_skipped_records_total{reason="duplicate"} 0`,
		`tidemark_role{role="active"} 1`,
		`tidemark_role{role="standby"} 0`,
		`tidemark_active_shards{app_id="tidemark.events.results"} 1`,
		`tidemark_watermark_timestamp_seconds{shard="0",stage="windows"} 1.767261655e+09`,
		`tidemark_data_lag_seconds{shard="0",stage="windows"} 605`,
		`tidemark_watermark_hold{cause="old_timestamps",shard="0",stage="windows"} 1`,
		`tidemark_watermark_holder_behind_seconds{partition="3",shard="0",stage="windows",topic="events"} 600`,
		`tidemark_partition_state{partition="4",state="idle",topic="events"} 1`,
		`tidemark_partition_lag_records{partition="3",topic="events"} 120`,
		`tidemark_event_disorder_seconds_bucket{le="0"} 5`,
		`tidemark_event_disorder_seconds_bucket{le="0.001"} 5`,
		`tidemark_event_disorder_seconds_bucket{le="0.003"} 6`,
		`tidemark_event_disorder_seconds_bucket{le="67108.863"} 6`,
		`tidemark_event_disorder_seconds_count 7`,
		`tidemark_commit_duration_seconds_bucket{le="0.005"} 0`,
		`tidemark_commit_duration_seconds_bucket{le="120"} 2`,
		`tidemark_commit_duration_seconds_bucket{le="+Inf"} 3`,
	)
}

func TestCountersExistFromTheStart(t *testing.T) {
	wantLines(t, get(t, monitorOf(status.Snapshot{Role: status.Starting}), "/metrics"),
		`tidemark_records_total{outcome="invalid"} 0`,
		`tidemark_invalid_records_total{reason="too_large"} 0`,
		`tidemark_firings_total{firing="late"} 0`,
		`tidemark_restore_duration_seconds_count 0`,
		`tidemark_kafka_connect_errors_total 0`,
		`tidemark_active_shards{app_id="tidemark.events.results"} 0`,
	)
}

func TestUnknownWatermarksHaveNoSeries(t *testing.T) {
	text := get(t, monitorOf(watermarkAt(watermark.None)), "/metrics")
	for _, name := range []string{"tidemark_watermark_timestamp", "tidemark_partition_watermark", "tidemark_data_lag"} {
		if strings.Contains(text, name) {
			t.Errorf("%s is there", name)
		}
	}
}

func TestMetricsFollowTheConventions(t *testing.T) {
	for _, s := range []status.Snapshot{held(3, 1), sharded()} {
		if problems, err := testutil.GatherAndLint(monitorOf(s).registry); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
	}
}

func TestARegistryTakesOneMonitorAtATime(t *testing.T) {
	options := monitorOf(held(1, 0)).options
	registry := prometheus.NewPedanticRegistry()
	options.Registerer = registry
	first, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	if n, err := testutil.GatherAndCount(registry, "tidemark_verdict", "go_goroutines"); n != 1 || err != nil {
		t.Errorf("the registry has %d series, want only the verdict: %v", n, err)
	}
	if _, err := New(options); err == nil {
		t.Error("two monitors gave the same series to one registry")
	}
	first.Close()
	if _, err := New(options); err != nil {
		t.Error(err)
	}
}

func TestClientMetricsOutliveTheirClients(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	m := monitorOf(status.Snapshot{})
	connect := func() *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.WithHooks(m.ClientHooks()...))
		if err != nil {
			t.Fatal(err)
		}
		if err := client.Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
		return client
	}
	first, second := connect(), connect()
	first.Close()
	second.Close()
	connect().Close()
	for _, name := range []string{"connects", "requests", "sent_bytes", "received_bytes"} {
		name = "tidemark_kafka_" + name + "_total"
		if n := families(t, m)[name].GetMetric()[0].GetCounter().GetValue(); n < 3 {
			t.Errorf("%s = %v after three clients", name, n)
		}
	}
}
