package config

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/windows"
)

// environ turns "A=1|B=2" into variables, after the two that are required.
func environ(settings string) (all []string) {
	for setting := range strings.SplitSeq("BROKERS=kafka:9092|INPUT_TOPIC=events|"+settings, "|") {
		all = append(all, Prefix+setting)
	}
	return all
}

func mustLoad(t *testing.T, settings string) Config {
	t.Helper()
	c, err := Load(environ(settings), true)
	if err != nil {
		t.Fatalf("%s: %v", settings, err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, "INPUT_TOPIC=events,clicks")
	equal(t, "inputs", c.InputTopics, []string{"clicks", "events"})
	equal(t, "names",
		[]string{c.ResultsTopic, c.LateTopic, c.InvalidTopic, c.AppID, c.StateTopic, c.ReplicaGroup(), c.TransactionalID("window", 3)},
		[]string{"events.results", "events.late", "events.invalid", "tidemark.events.results", "tidemark.events.results.state",
			"tidemark.events.results.replicas", "tidemark.events.results.window.3"})
	equal(t, "watermark", c.Watermark, spec.Watermark{Kind: spec.Bounded, Bound: 5 * time.Second, Percentile: 99,
		IdleTimeout: 10 * time.Second, MaxHold: spec.Off, MaxDrift: time.Minute, MaxFuture: 10 * time.Minute})
	equal(t, "running",
		[]any{c.CreateTopics, c.StartAt, c.StopAt, c.StartupTimeout, c.EarlyInterval, c.CommitInterval, c.ReplicaTimeout, c.MaxStateBytes,
			c.Shards, c.HTTPAddr, c.LogLevel, c.LogFormat, c.Kafka.Compression, c.Kafka.TLS.Enabled, len(c.Warnings)},
		[]any{true, spec.StartAt{}, spec.Never, 2 * time.Minute, spec.Off, time.Second, 10 * time.Second, int64(0),
			1, ":9310", slog.LevelInfo, LogAuto, kafka.Snappy, false, 0})
}

func TestValues(t *testing.T) {
	drift := func(c Config) any { return c.Watermark.MaxDrift }
	brokers := func(c Config) any { return fmt.Sprint(c.Kafka.Brokers, c.Kafka.TLS.Enabled) }
	zone := func(c Config) any { return c.Event.Zone.String() }
	state := func(c Config) any { return c.MaxStateBytes }
	address := func(c Config) any { return c.HTTPAddr }
	for _, test := range []struct {
		settings string
		get      func(Config) any
		want     any
	}{
		{"WINDOW_SIZE=1s", drift, 10 * time.Second},
		{"WINDOW=session|WINDOW_GAP=5m", drift, 5 * time.Minute},
		{"MAX_OUT_OF_ORDERNESS=1h", drift, time.Hour},
		{"MAX_HOLD=1h", drift, 2 * time.Hour},
		{"MAX_DRIFT=off|MAX_HOLD=1h", drift, spec.Off},
		{"", func(c Config) any { return []any{c.CheckTimeout, c.ExitOnFailure} }, []any{10 * time.Second, true}},
		{"STARTUP_TIMEOUT=off", func(c Config) any { return c.CheckTimeout }, spec.Off},
		{"MAX_FUTURE=0", func(c Config) any { return c.Watermark.MaxFuture }, time.Duration(0)},
		{"WATERMARK=ascending", func(c Config) any { return c.Watermark.Bound }, time.Duration(0)},
		{"WATERMARK=upstream", func(c Config) any {
			return []any{c.Event.TimeField.String(), c.Event.Upstream, c.Watermark.IdleTimeout, c.Watermark.MaxFuture}
		}, []any{"header:tidemark.event_time", true, spec.Off, spec.Off}},
		{"WINDOW_SIZE=1d", func(c Config) any { return c.Windows.Size }, windows.Length{N: 1, Unit: windows.Days}},
		{"WINDOW_OFFSET=-8h", func(c Config) any { return c.Windows.OffsetMs }, int64(-8 * 3600 * 1000)},
		{"START_AT=2026-01-02 03:04:05+01:00", func(c Config) any { return c.StartAt.Time.Format(time.RFC3339) }, "2026-01-02T02:04:05Z"},
		{"START_AT=Latest", func(c Config) any { return c.StartAt }, spec.StartAt{Latest: true}},
		{"STOP_AT=Caught-Up", func(c Config) any { return c.StopAt }, spec.CaughtUp},
		{"LOG_LEVEL=WARNING", func(c Config) any { return c.LogLevel }, slog.LevelWarn},
		{"BROKERS=PLAINTEXT://a:1, b ;[::1]:3,", brokers, "[a:1 b:9092 [::1]:3] false"},
		{`BROKERS=["a:1", "b:2"]`, brokers, "[a:1 b:2] false"},
		{"BROKERS=[::1]", brokers, "[[::1]:9092] false"},
		{"BROKERS=SASL_SSL://a:1", brokers, "[a:1] true"},
		{"BROKERS=SSL://a:1|TLS=false", brokers, "[a:1] false"},
		{"SASL_MECHANISM=aws-msk-iam", brokers, "[kafka:9092] true"},
		{"TIME_ZONE=america/new york", zone, "America/New_York"},
		{"TIME_ZONE=UTC+5:30", zone, "+05:30"},
		{"TIME_ZONE=-08", zone, "-08:00"},
		{"MAX_STATE=512MiB", state, int64(512 << 20)},
		{"MAX_STATE=1.5 Gi", state, int64(3 << 29)},
		{"MAX_STATE=2gb", state, int64(2e9)},
		{"MAX_STATE=off", state, int64(-1)},
		{"HTTP_ADDR=8080", address, ":8080"},
		{"HTTP_ADDR=false", address, ""},
		{`SASL_MECHANISM=scram_sha_512|SASL_USERNAME=u|SASL_PASSWORD=a #b=`, func(c Config) any {
			password, _ := c.Kafka.SASL.Password.Read()
			return password
		}, "a #b="},
	} {
		equal(t, test.settings, test.get(mustLoad(t, test.settings)), test.want)
	}
}

func TestSpellingsGiveTheSameJob(t *testing.T) {
	for _, spellings := range [][]string{
		{"", "WINDOW=", `WINDOW=""`, "WINDOW= Tumbling \r", "WINDOW='tumbling'\r", "WINDOW=“tumbling”", "WINDOW = tumbling # the default",
			"WINDOW_SIZE=60s", "WINDOW_SIZE=PT1M", "WINDOW_SLIDE=1m", "WINDOW=tumbling|WINDOW_SLIDE=5s|WINDOW_GAP=1s", "TIME_ZONE=Asia/Tokyo",
			"PORT=tcp://10.0.0.1:9310|SERVICE_HOST=10.0.0.1|SERVICE_PORT_HTTP=9310|PORT_9310_TCP_ADDR=10.0.0.1|JOBS_SERVICE_PORT=1|JOBS_PORT=x"},
		{"WINDOW_SIZE=1d", "WINDOW_SIZE=24h", "WINDOW_SIZE=P1D|TIME_ZONE=Etc/UTC"},
		{"WINDOW=session|WINDOW_GAP=90s", "WINDOW=SESSION|WINDOW_GAP=1m30s|WINDOW_SIZE=1h|WINDOW_CUT=OFF"},
		{"INPUT_TOPIC=events,a,b", "INPUT_TOPIC= events , b,a,a,"},
		{"KEY_FIELDS=a,b c", "KEY_FIELDS= a , b c ,", `KEY_FIELDS="a,b c"`, `KEY_FIELDS="a", "b c"`, `KEY_FIELDS=["a","b c"]`},
		{`FILTER=a == "x"`, `FILTER='a == "x"'`, `FILTER="a == \"x\""`, `FILTER="a == "x""`},
		{`FILTER=("x" == a && b == "y")`, `FILTER="x" == a && b == "y"`},
		{"AGGREGATES=count,p50(v),avg(v),distinct(u)", `AGGREGATES="COUNT(*), median ( v ), mean(v), count(DISTINCT u),"`},
		{"AGGREGATES=count where v>1 as n", "AGGREGATES=count AS n WHERE v > 1"},
	} {
		for _, spelling := range spellings[1:] {
			equal(t, spelling, mustLoad(t, spelling).Job(), mustLoad(t, spellings[0]).Job())
		}
	}
}

func TestNamesAsEditorsSaveThem(t *testing.T) {
	c, err := Load([]string{"\ufeffTIDEMARK_BROKERS=a:1\r", " export TIDEMARK_INPUT_TOPIC =in", "tidemark_shards=2", "\r", "OTHER=1"}, true)
	equal(t, "result", []any{err, c.Kafka.Brokers, c.InputTopics, c.Shards}, []any{nil, []string{"a:1"}, []string{"in"}, 2})

	c, err = Load([]string{"TIDEMARK_BROKERS=a:1\r# the input\rTIDEMARK_INPUT_TOPIC=in\r"}, true)
	equal(t, "with CR alone", []any{err, c.Kafka.Brokers, c.InputTopics}, []any{nil, []string{"a:1"}, []string{"in"}})
}

func TestProcessEnvironmentIsNotRead(t *testing.T) {
	t.Setenv("SHARDS", "5")
	t.Setenv("TIDEMARK_SHARDS", "5")
	c, err := Load(nil, false)
	equal(t, "result", []any{err, c.Shards}, []any{nil, 1})
}

func TestRefusals(t *testing.T) {
	for settings, want := range map[string]string{
		"BROKERS=":                           "BROKERS: required",
		"BROKERS=kafka:abc":                  "BROKERS: \"kafka:abc\" is not",
		"BROKERS=9092":                       "BROKERS: \"9092\" is not",
		"INPUT_TOPIC= ":                      "INPUT_TOPIC: required",
		"INPUT_TOPIC=a/b":                    "INPUT_TOPIC: \"a/b\" is not a topic's name",
		"RESULTS_TOPIC=events":               "RESULTS_TOPIC: events is an input",
		"INPUT_TOPIC=a,a.late":               "LATE_TOPIC: a.late is an input",
		"STATE_TOPIC=events.results":         "STATE_TOPIC: events.results is TIDEMARK_RESULTS_TOPIC too",
		"APP_ID=my app":                      "APP_ID: ",
		"APP_ID=" + strings.Repeat("a", 245): "STATE_TOPIC: the topic",
		"WINDOW_SIZ=1m":                      "WINDOW_SIZ: no such setting; did you mean TIDEMARK_WINDOW_SIZE?",
		"LATENESS=1m":                        "LATENESS: no such setting; did you mean TIDEMARK_ALLOWED_LATENESS?",
		"BOOTSTRAP_SERVERS=a":                "BOOTSTRAP_SERVERS: no such setting; did you mean TIDEMARK_BROKERS?",
		"WINDOW=slidng|WINDOW_SLIDE=1s":      "WINDOW: \"slidng\" is not one of tumbling, sliding",
		"WINDOW_SIZE=60":                     "WINDOW_SIZE: \"60\" has no unit",
		"WINDOW_SIZE=0":                      "WINDOW_SIZE: must be above 0",
		"WINDOW_SLIDE=10s":                   "WINDOW_SLIDE: has no effect on the default",
		"WINDOW_GAP=10s":                     "WINDOW_GAP: has no effect on the default",
		"WINDOW=session":                     "WINDOW_GAP: sessions need",
		"WINDOW=cumulative":                  "WINDOW_SLIDE: cumulative windows need",
		"WINDOW=sliding|WINDOW_SLIDE=2m":     "WINDOW_SLIDE: 2m is more than TIDEMARK_WINDOW_SIZE (1m)",
		"WINDOW=sliding|WINDOW_SLIDE=1ms|WINDOW_SIZE=1h":                     "WINDOW_SLIDE: TIDEMARK_WINDOW_SIZE spans 3600000 slides",
		"WINDOW=sliding|WINDOW_SLIDE=1d|WINDOW_SIZE=1mo":                     "WINDOW_SLIDE: a TIDEMARK_WINDOW_SIZE in months",
		"WINDOW=cumulative|WINDOW_SLIDE=1mo|WINDOW_SIZE=90d":                 "WINDOW_SLIDE: a slide in months",
		"ALLOWED_LATENESS=1mo":                                               "ALLOWED_LATENESS: \"1mo\" has no fixed length",
		"WATERMARK=punctuated":                                               "WATERMARK_FIELD: required",
		"WATERMARK_FIELD=done":                                               "WATERMARK_FIELD: has no effect on the default",
		"WATERMARK=upstream|TIME_FIELD=clock":                                "TIME_FIELD: clock is when",
		"WATERMARK_PERCENTILE=0.99":                                          "WATERMARK_PERCENTILE: \"0.99\" would make",
		"WATERMARK_PERCENTILE=NaN":                                           "WATERMARK_PERCENTILE: ",
		"IDLE_ADVANCE=true|IDLE_TIMEOUT=off":                                 "IDLE_ADVANCE: nothing is ever idle",
		"IDLE_ADVANCE=maybe":                                                 "IDLE_ADVANCE: \"maybe\" is neither",
		"MAX_HOLD=0":                                                         "MAX_HOLD: 0 could mean",
		"MAX_HOLD=1m|MAX_DRIFT=1m":                                           "MAX_DRIFT: must exceed TIDEMARK_MAX_HOLD",
		"PUBLISH_WATERMARKS=true|ALLOWED_LATENESS=1s":                        "ALLOWED_LATENESS: cannot go with TIDEMARK_PUBLISH_WATERMARKS",
		"PUBLISH_WATERMARKS=true|EARLY_INTERVAL=1s":                          "EARLY_INTERVAL: cannot go with TIDEMARK_PUBLISH_WATERMARKS",
		"PUBLISH_WATERMARKS=true|OUTPUT_FROM=2026-01-01T00:00:00Z":           "OUTPUT_FROM: cannot go with",
		"OUTPUT_FROM=2026-01-01T00:00:00Z|OUTPUT_UNTIL=2026-01-01T00:00:00Z": "OUTPUT_UNTIL: must be after",
		"START_AT=2026-01-01T00:00:00":                                       "START_AT: ",
		"TIME_ZONE=Mars/Olympus":                                             "TIME_ZONE: ",
		"TIME_FORMAT=yyyy-MM-dd":                                             "TIME_FORMAT: ",
		"KEY_FIELDS=a,a":                                                     "KEY_FIELDS: a is listed twice",
		"FILTER=a >":                                                         "FILTER: ",
		"AGGREGATES=sum":                                                     "AGGREGATES: \"sum\": sum needs a field",
		"AGGREGATES=total(v)":                                                "AGGREGATES: \"total(v)\": total is unknown",
		"AGGREGATES=p999(v)":                                                 "AGGREGATES: \"p999(v)\": a quantile is at most p100",
		"AGGREGATES=count sum(v)":                                            "AGGREGATES: \"count sum(v)\": expected a comma",
		"AGGREGATES=sum(a.b),sum(a_b)":                                       "AGGREGATES: a result would have two fields named \"sum_a_b\"",
		"AGGREGATES=count,count where v > 1":                                 "AGGREGATES: a result would have two fields named \"count\"",
		"AGGREGATES=count as key":                                            "AGGREGATES: a result would have two fields named \"key\"",
		"FORMAT=avro":                                                        "FORMAT: avro needs TIDEMARK_SCHEMA_REGISTRY_URL",
		"FORMAT=avro|SCHEMA_FILE=absent.avsc":                                "SCHEMA_FILE: ",
		"FORMAT=raw|TIME_FIELD=ts":                                           "FORMAT: ",
		"SCHEMA_REGISTRY_URL=ftp://r":                                        "SCHEMA_REGISTRY_URL: ",
		"EXIT_ON_FAILURE=false|STOP_AT=end":                                  "EXIT_ON_FAILURE: a run with TIDEMARK_STOP_AT=end must end",
		"SHARDS=0":                                                           "SHARDS: ",
		"SHARDS=65":                                                          "SHARDS: 65 shards would route through 4225 partitions",
		"SHARDS=1025|KEYS_ARE_PARTITIONED=true":                              "SHARDS: 1025 is more than",
		"SHARDS=2|KEYS_ARE_PARTITIONED=true|KEY_FIELDS=none":                 "KEYS_ARE_PARTITIONED: ",
		"MAX_STATE=512":                                                      "MAX_STATE: ",
		"COMMIT_INTERVAL=0":                                                  "COMMIT_INTERVAL: ",
		"REPLICA_TIMEOUT=off":                                                "REPLICA_TIMEOUT: this cannot be off",
		"HTTP_ADDR=localhost":                                                "HTTP_ADDR: ",
		"TLS_CA_FILE=absent.pem":                                             "TLS_CA_FILE: open absent.pem",
		"TLS_CA_FILE=load.go":                                                "TLS_CA_FILE: load.go is not PEM",
		"TLS_KEY_FILE=key.pem":                                               "TLS_CERT_FILE: required",
		"SASL_USERNAME=u|SASL_PASSWORD=p":                                    "SASL_MECHANISM: required",
		"SASL_MECHANISM=plain|SASL_USERNAME=u":                               "SASL_PASSWORD: set it or TIDEMARK_SASL_PASSWORD_FILE",
		"SASL_MECHANISM=plain|SASL_USERNAME=u|SASL_PASSWORD_FILE=absent":     "SASL_PASSWORD_FILE: open absent",
		"SASL_MECHANISM=plain|SASL_USERNAME=u|SASL_PASSWORD_FILE=a|SASL_PASSWORD=p":      "SASL_PASSWORD: set this or",
		"SASL_MECHANISM=oauthbearer|SASL_OAUTH_CLIENT_ID=i|SASL_OAUTH_CLIENT_SECRET=s":   "SASL_OAUTH_TOKEN_URL: ",
		"SASL_MECHANISM=oauthbearer|SASL_OAUTH_TOKEN=t|SASL_OAUTH_EXTENSIONS=cluster-id": "SASL_OAUTH_EXTENSIONS: ",
	} {
		_, err := Load(environ(settings), true)
		if problems, _ := errors.AsType[usage.Error](err); len(problems) != 1 || !strings.HasPrefix(problems[0], Prefix+want) {
			t.Errorf("%s:\n got %v\nwant only %s%s", settings, err, Prefix, want)
		}
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	_, err := Load([]string{"TIDEMARK_WINDOW=round", "TIDEMARK_MAX_HOLD=5", "TIDEMARK_SHARD=2", "TIDEMARK_AGGREGATES=sum"}, true)
	problems, _ := errors.AsType[usage.Error](err)
	var names []string
	for _, problem := range problems {
		name, _, _ := strings.Cut(strings.TrimPrefix(problem, Prefix), ":")
		names = append(names, name)
	}
	equal(t, "variables", slices.Sorted(slices.Values(names)), []string{"AGGREGATES", "BROKERS", "INPUT_TOPIC", "MAX_HOLD", "SHARD", "WINDOW"})
}

func TestLeftoversOnlyWarn(t *testing.T) {
	equal(t, "warnings", mustLoad(t, "WINDOW=session|WINDOW_GAP=1s|WINDOW_SIZE=1m|WATERMARK=ascending|MAX_OUT_OF_ORDERNESS=1s").Warnings, []string{
		"TIDEMARK_WINDOW_SIZE has no effect with TIDEMARK_WINDOW=session",
		"TIDEMARK_MAX_OUT_OF_ORDERNESS has no effect with TIDEMARK_WATERMARK=ascending",
	})
	if _, err := Load(environ("BROKERS=|TLS_CA_FILE=absent|SASL_MECHANISM=plain|SASL_PASSWORD_FILE=absent"), false); err != nil {
		t.Errorf("a deployment's settings should serve for replay: %v", err)
	}
}

func TestSecretsAppearNowhere(t *testing.T) {
	c := mustLoad(t, "SASL_MECHANISM=plain|SASL_USERNAME=u|SASL_PASSWORD=hunter2|SCHEMA_REGISTRY_URL=https://u:hunter2@registry")
	shown := fmt.Sprintf("%+v %#v %v", c, c.Kafka, c.Job())
	for _, settings := range []string{
		"SASL_PASWORD=hunter2", "BROKERS=u:hunter2@kafka:9092", "SCHEMA_REGISTRY_URL=ftp://u:hunter2@r",
		"TLS_CERT_FILE=-----BEGIN PRIVATE KEY-----hunter2", "SCHEMA_REGISTRY_URL=r|SCHEMA_REGISTRY_CA_FILE=-----BEGIN hunter2",
		"SASL_MECHANISM=oauthbearer|SASL_OAUTH_TOKEN_URL=u:hunter2@login",
	} {
		_, err := Load(environ(settings), true)
		if err == nil {
			t.Fatalf("%s was accepted", settings)
		}
		shown += err.Error()
	}
	if strings.Contains(shown, "hunter2") {
		t.Errorf("a secret shows in %s", shown)
	}
}

func TestAggregates(t *testing.T) {
	c := mustLoad(t, `OUTPUT_TIMESTAMP=earliest|AGGREGATES=count, count(user), sum(order.total), p99.90(latency), max(@timestamp), p99(latency) as slow, `+
		`count where note == "a, as b" as noted, last(header:trace-id)`)
	equal(t, "names", c.Output.Names,
		[]string{"count", "count_user", "sum_order_total", "p99_9_latency", "max_timestamp", "slow", "noted", "last_header_trace_id"})
	// Checkpoints hold these, so they must never change.
	equal(t, "columns", c.Columns, []string{"count", "count(user)", "sum(order.total)", "p99.9(latency)", "max(@timestamp)", "p99(latency)",
		`count where note == "a, as b"`, "last(header:trace-id)", "earliest"})
	equal(t, "sizes", []int{len(c.Windows.Aggregates), len(c.Event.Values)}, []int{9, 8})
	equal(t, "quantile", c.Windows.Aggregates[3].Quantile, 0.999)
}

// Checkpoints hold these values: a change here refuses the state of users.
func TestMeaningIsPinned(t *testing.T) {
	for settings, want := range map[string]string{
		"": "INPUT_TOPIC=events KEY_FIELDS=kafka:key LATE_SCOPE=merged SHARDS=1 TIME_FIELD=kafka:timestamp TIME_ZONE=UTC WINDOW=tumbling WINDOW_SIZE=1m",
		"INPUT_TOPIC=b,a|TIME_FIELD=ts|TIME_ZONE=Europe/Berlin|KEY_FIELDS=x,header:y|WINDOW=sliding|WINDOW_SIZE=1w|WINDOW_SLIDE=1d|WINDOW_OFFSET=-90m|SHARDS=4": "" +
			"INPUT_TOPIC=a,b KEYS_ARE_PARTITIONED=false KEY_FIELDS=x,header:y LATE_SCOPE=merged SHARDS=4 TIME_FIELD=ts TIME_FORMAT=auto " +
			"TIME_ZONE=Europe/Berlin WINDOW=sliding WINDOW_OFFSET=-90m WINDOW_SIZE=1w WINDOW_SLIDE=1d",
		"TIME_FIELD=ts|TIME_FORMAT=unix_s|KEY_FIELDS=none|WINDOW=session|WINDOW_GAP=1.25s|WINDOW_CUT=1mo|LATE_SCOPE=partition": "" +
			"INPUT_TOPIC=events KEY_FIELDS=none LATE_SCOPE=partition SHARDS=1 TIME_FIELD=ts TIME_FORMAT=unix_s TIME_ZONE=UTC " +
			"WINDOW=session WINDOW_CUT=1mo WINDOW_GAP=1250ms",
	} {
		meaning := mustLoad(t, settings).Meaning()
		var got []string
		for _, name := range slices.Sorted(maps.Keys(meaning)) {
			got = append(got, strings.TrimPrefix(name, Prefix)+"="+meaning[name])
		}
		equal(t, settings, strings.Join(got, " "), want)
	}
}

func TestTuningChangesTheJobButNotItsMeaning(t *testing.T) {
	base := mustLoad(t, "")
	for _, settings := range []string{"AGGREGATES=sum(v)", "AGGREGATES=count as n", "FILTER=v > 1", "MAX_OUT_OF_ORDERNESS=1s", "ALLOWED_LATENESS=1m",
		"WATERMARK=percentile", "LATE_TOPIC=other", "OUTPUT_TIMESTAMP=latest", "RESULT_FORMAT=connect"} {
		c := mustLoad(t, settings)
		equal(t, settings, c.Meaning(), base.Meaning())
		if maps.Equal(c.Job(), base.Job()) {
			t.Errorf("%s does not show in Job", settings)
		}
	}
}

func TestTopics(t *testing.T) {
	routed := mustLoad(t, "APP_ID=app|SHARDS=4")
	topics := kafka.Plan(&routed.Spec, map[string]kafka.TopicInfo{"events": {Partitions: 100, MaxMessageBytes: 4 << 20}})
	equal(t, "topics", fmt.Sprint(topics), "[events.results (partitions=12) events.late (partitions=3) events.invalid (partitions=3) "+
		"app.state (partitions=4, cleanup.policy=compact) app.state.routers (partitions=4, cleanup.policy=compact) "+
		"app.repartition (partitions=16, cleanup.policy=delete, retention.bytes=-1, retention.ms=-1)]")
	equal(t, "late records", topics[1].Preferred[kafka.MaxMessageBytes], "4259840")

	shared := mustLoad(t, "APP_ID=app|SHARDS=4|KEYS_ARE_PARTITIONED=true|LATE_TOPIC=dead|INVALID_TOPIC=dead")
	equal(t, "names", kafka.Names(kafka.Plan(&shared.Spec, nil)), []string{"events.results", "dead", "app.state"})
}

func TestSchemaFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "order.avsc")
	for text, valid := range map[string]bool{`{"type":"record","name":"Order","fields":[{"name":"v","type":"long"}]}`: true, `{"type":"nonsense"}`: false} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(environ("FORMAT=avro|SCHEMA_FILE="+path), true); (err == nil) != valid {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// FuzzLoad holds that every problem names its variable, that what is accepted
// can be run, and that a job's own spelling of itself is the same job.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		`AGGREGATES=count, p99.9(a.b) as x, sum(v) where s == "a,b" as y`, "WINDOW=sliding|WINDOW_SIZE=1w|WINDOW_SLIDE=PT1H|TIME_ZONE=+02:00",
		`KEY_FIELDS=["a", "header:b"]|FILTER='a > 1'`, "BROKERS=SSL://[::1]:1,b|MAX_STATE=1.5GiB|HTTP_ADDR=:1", "WINDOW=session|WINDOW_GAP=1 hour|WINDOW_CUT=1mo",
		"WATERMARK=percentile|WATERMARK_PERCENTILE=99.5%|START_AT=2026-01-01T00:00Z|SHARDS=2",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, settings string) {
		if strings.Contains(strings.ToUpper(settings), "FILE") {
			t.Skip("would open an arbitrary path")
		}
		c, err := Load(environ(settings), true)
		if problems, refused := errors.AsType[usage.Error](err); refused {
			for _, problem := range problems {
				if !strings.HasPrefix(problem, Prefix) {
					t.Fatalf("%q names no variable", problem)
				}
			}
			return
		}
		if _, err := windows.New(c.Windows); err != nil {
			t.Fatal(err)
		}
		again := environ("")
		for name, value := range c.Meaning() {
			if strings.HasPrefix(name, Prefix+"WINDOW") || name == Prefix+"TIME_ZONE" {
				again = append(again, name+"="+value)
			}
		}
		respelt, err := Load(again, true)
		if err != nil {
			t.Fatalf("%v: %v", again, err)
		}
		equal(t, "size", respelt.Windows.Size.NominalMs(), c.Windows.Size.NominalMs())
	})
}

func TestHTTPAddrIgnoresOtherProblems(t *testing.T) {
	for settings, want := range map[string]string{"WINDOW=round|MAX_HOLD=5": ":9310", "SHARD=2|HTTP_ADDR='127.0.0.1:1'\r": "127.0.0.1:1", "HTTP_ADDR=here": ""} {
		got, err := HTTPAddr(environ(settings))
		equal(t, settings, got, want)
		equal(t, "whether it is refused", err != nil, want == "")
	}
}
