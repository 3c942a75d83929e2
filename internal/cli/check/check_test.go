package check_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/check"
	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/replica"
)

func load(t *testing.T, envs ...kafkatest.Env) config.Config {
	t.Helper()
	var environ []string
	for _, env := range envs {
		for name, value := range env {
			environ = append(environ, config.Prefix+name+"="+value)
		}
	}
	cfg, err := config.Load(environ, true)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// expect runs the check, and looks for its verdict and for phrases in its output.
func expect(t *testing.T, cfg config.Config, passes bool, phrases ...string) string {
	t.Helper()
	var out strings.Builder
	if err := check.Run(t.Context(), cfg, nil, &out); (err == nil) != passes {
		t.Errorf("got error %v, want passing = %v", err, passes)
	}
	for _, phrase := range phrases {
		if !strings.Contains(out.String(), phrase) {
			t.Errorf("the output lacks %q", phrase)
		}
	}
	if t.Failed() || testing.Verbose() {
		t.Log(out.String())
	}
	return out.String()
}

func records(topic string, values ...string) (all []*kgo.Record) {
	for _, value := range values {
		record := &kgo.Record{Topic: topic, Key: []byte("a")}
		if value != "" {
			record.Value = []byte(value)
		}
		all = append(all, record)
	}
	return all
}

func TestSample(t *testing.T) {
	t.Parallel()
	const order = `{"id":7,"created_at":"2024-05-01T10:00:00Z","amount":2.5}`
	tomorrow := fmt.Sprintf(`{"ts":%d}`, time.Now().Add(24*time.Hour).UnixMilli())
	for name, test := range map[string]struct {
		env     kafkatest.Env
		values  []string
		fails   bool
		phrases []string
	}{
		"empty":          {phrases: []string{"no committed record"}},
		"time suggested": {values: []string{order}, phrases: []string{"TIDEMARK_TIME_FIELD=created_at", "passed with 0 warnings"}},
		"read as a run would": {
			env: kafkatest.Env{"TIME_FIELD": "created_at", "AGGREGATES": "count, sum(amount)", "KEY_FIELDS": "id"}, values: []string{order},
			phrases: []string{`/0@0 counted time=2024-05-01T10:00:00.000Z key="7" sum_amount←2.5`},
		},
		"only the newest": {values: slices.Repeat([]string{order}, 70), phrases: []string{"of 50 records: 50 counted"}},
		"some invalid":    {values: []string{order, "not json"}, phrases: []string{"@1 invalid (decode)", "warn  of 2 records: 1 counted, 1 invalid"}},
		"wrong time field": {
			env: kafkatest.Env{"TIME_FIELD": "ts"}, values: []string{order}, fails: true,
			phrases: []string{"invalid (time)", "FAIL  of 1 record", "TIDEMARK_TIME_FIELD=created_at"},
		},
		"fast clock":   {env: kafkatest.Env{"TIME_FIELD": "ts"}, values: []string{tomorrow}, fails: true, phrases: []string{"(future)", "MAX_FUTURE"}},
		"all filtered": {env: kafkatest.Env{"FILTER": "amount > 100"}, values: []string{order}, phrases: []string{"warn  of 1 record: 1 filtered out"}},
		"changelog": {
			values:  []string{`{"op":"u","before":{"v":1},"after":{"v":2}}`, ""},
			phrases: []string{"looks like a changelog (1 tombstone)", `op == "c"`},
		},
		"results": {
			env:     kafkatest.Env{"KEY_FIELDS": "k", "TIME_FIELD": "ts", "HAVING": "count > 1", "TOP": "1 by count"},
			values:  []string{`{"ts":1e9,"k":1}`, `{"ts":1e9,"k":2}`, `{"ts":1e9,"k":2}`, `{"ts":1e9,"k":3}`, `{"ts":1e9,"k":3}`, `{"ts":1e9,"k":3}`},
			phrases: []string{`{"key":"3",`, "gives 1 result, 1 withheld by HAVING, 1 outside the TOP"},
		},
		"batches with duplicates": {
			env:     kafkatest.Env{"UNNEST": "$ as e", "DEDUP_BY": "e.id"},
			values:  []string{`[{"id":1},{"id":2}]`, `[{"id":1}]`, `[]`, `[{"id":2},{"id":3}]`},
			phrases: []string{"@0[1] counted", "@1[0] duplicate", "of 4 records: 3 counted, 2 duplicate, 1 without an event"},
		},
		"misspelt aggregate": {env: kafkatest.Env{"AGGREGATES": "sum(amonut)"}, values: []string{order}, phrases: []string{"the nearest field seen is amount"}},
		"disorder is not judged": {
			env: kafkatest.Env{"TIME_FIELD": "ts"}, values: []string{`{"ts":1.1e9}`, `{"ts":1e9}`}, phrases: []string{"2 counted", "passed with 0 warnings"},
		},
		"escape codes": {values: []string{`{"\u001b[2Jtime":"2024-05-01T10:00:00Z"}`}, phrases: []string{"TIME_FIELD=\ufffd[2Jtime"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := kafkatest.Start(t)
			input := cluster.Topic("orders", 2)
			cluster.Produce(records(input, test.values...)...)
			expect(t, load(t, kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input}, test.env), !test.fails, test.phrases...)
		})
	}
}

func TestTopics(t *testing.T) {
	t.Parallel()
	const compact = "cleanup.policy=compact"
	for name, test := range map[string]struct {
		env kafkatest.Env
		// topics maps suffixes of the input's name to a configuration.
		topics map[string]string
		fails  bool
		phrase string
	}{
		"routed":                {env: kafkatest.Env{"SHARDS": "3"}, phrase: ".repartition (partitions=9, "},
		"creation off":          {env: kafkatest.Env{"CREATE_TOPICS": "false"}, fails: true, phrase: ".state (partitions=1, cleanup.policy=compact)"},
		"too many replicas":     {env: kafkatest.Env{"REPLICATION_FACTOR": "9"}, fails: true, phrase: "TIDEMARK_REPLICATION_FACTOR"},
		"state not compacted":   {topics: map[string]string{".state": "cleanup.policy=delete"}, fails: true, phrase: "set cleanup.policy=compact"},
		"state of fewer shards": {env: kafkatest.Env{"SHARDS": "2"}, topics: map[string]string{".state": compact}, fails: true, phrase: "TIDEMARK_SHARDS needs 2"},
		"late compacted":        {topics: map[string]string{".late": compact}, fails: true, phrase: "refuses records without a key"},
		"results compacted":     {topics: map[string]string{".results": compact}, phrase: "TIDEMARK_RESULT_KEY=window"},
		"idle shards":           {env: kafkatest.Env{"SHARDS": "4", "KEYS_ARE_PARTITIONED": "true"}, phrase: "some shards have nothing to read"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := kafkatest.Start(t)
			input := cluster.Topic("orders", 2)
			for suffix, setting := range test.topics {
				cluster.CreateTopic(input+suffix, 1, setting)
			}
			expect(t, load(t, kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input, "APP_ID": input}, test.env), !test.fails, test.phrase)
		})
	}
}

func TestStoredState(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	input := cluster.Topic("orders", 1)
	cluster.Produce(records(input, `{"v":1}`)...)
	env := kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input, "WINDOW_SIZE": "1d", "FILTER": "v > 0"}
	expect(t, load(t, env), true, "a run starts afresh")
	sidecar, err := replica.Listen(load(t, env, kafkatest.Env{"STOP_AT": "caught_up", "HTTP_ADDR": "off"}).Setup, "test")
	if err != nil {
		t.Fatal(err)
	}
	if err := sidecar.Run(t.Context()); err != nil {
		t.Fatal(err)
	}

	expect(t, load(t, env), true, "a run goes on from the state", "passed with 0 warnings")
	expect(t, load(t, env, kafkatest.Env{"FILTER": "v > -1"}), true, "warn  TIDEMARK_FILTER is")
	expect(t, load(t, env, kafkatest.Env{"STATE_TOPIC": cluster.Name("elsewhere")}), false, "the state is missing")
	out := expect(t, load(t, env, kafkatest.Env{"TIME_ZONE": "Europe/Paris"}), false, "TIDEMARK_TIME_ZONE is Europe/Paris but was UTC. ")
	if strings.Contains(out, "WINDOW_SIZE is") {
		t.Errorf("a setting that did not change is blamed:\n%s", out)
	}
}

func TestLookup(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	input := cluster.Topic("clicks", 1)
	table := cluster.Topic("ads", 1, "cleanup.policy=compact")
	cluster.Produce(slices.Concat(records(input, `{"id":"a"}`, `{"id":"b"}`), records(table, `{"name":"spring"}`))...)
	env := kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input, "LOOKUP": table + " on id as ad", "KEY_FIELDS": "ad.name"}
	expect(t, load(t, env), true, "has 1 row", `key="spring"`, "key=null (no row found)", "2 counted, 1 found no row", "passed with 0 warnings",
		"topic "+input+", "+table+": Read, Describe")
	expect(t, load(t, env, kafkatest.Env{"LOOKUP": cluster.Name("absent") + " on id as ad", "STARTUP_TIMEOUT": "1s"}), false, "the LOOKUP table ad is not loaded")
}

func TestInputs(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	plain := cluster.Topic("plain", 2)
	changelog := cluster.Topic("changelog", 3, "cleanup.policy=compact")
	env := kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": plain + "," + changelog}
	expect(t, load(t, env), true, changelog+" is compacted, so it is probably a changelog")
	expect(t, load(t, env, kafkatest.Env{"SHARDS": "2", "KEYS_ARE_PARTITIONED": "true"}), false, "not co-partitioned")
	expect(t, load(t, env, kafkatest.Env{"INPUT_TOPIC": cluster.Name("absent"), "STARTUP_TIMEOUT": "2s"}), false, "does not exist")
}

func TestUnreachableClusterStillGivesACLs(t *testing.T) {
	t.Parallel()
	cfg := load(t, kafkatest.Env{"BROKERS": kafkatest.FreeAddress(t), "INPUT_TOPIC": "orders", "STARTUP_TIMEOUT": "500ms",
		"SASL_MECHANISM": "plain", "SASL_USERNAME": "o'brien", "SASL_PASSWORD": "hunter2"})
	out := expect(t, cfg, false, "TIDEMARK_BROKERS", `--allow-principal 'User:o'\''brien' --operation Read --operation Describe --operation DescribeConfigs --topic orders`)
	if strings.Contains(out, "hunter2") {
		t.Error("the output shows the password")
	}
}

func TestRegistry(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "app" || password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.Contains(r.URL.Path, "/ids/7") {
			_, _ = fmt.Fprintf(w, `{"schema":%q}`, `{"type":"record","name":"Order","fields":[{"name":"v","type":"long"}]}`)
		} else {
			_, _ = fmt.Fprint(w, `["AVRO"]`)
		}
	}))
	defer registry.Close()
	cluster := kafkatest.Start(t)
	input := cluster.Topic("orders", 1)
	env := kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input, "FORMAT": "avro", "AGGREGATES": "sum(v)",
		"SCHEMA_REGISTRY_URL": registry.URL, "SCHEMA_REGISTRY_USERNAME": "app", "SCHEMA_REGISTRY_PASSWORD": "hunter2"}
	expect(t, load(t, env, kafkatest.Env{"SCHEMA_REGISTRY_PASSWORD": "wrong"}), false, "refused the credentials")
	cluster.Produce(records(input, "\x00\x00\x00\x00\x07\x54")...) // schema 7, and 42 in zigzag
	expect(t, load(t, env), true, "the schema registry answers", "sum_v←42")
}

func TestWritesNothing(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	input := cluster.Topic("orders", 2)
	cluster.Produce(records(input, "{}")...)
	expect(t, load(t, kafkatest.Env{"BROKERS": cluster.BrokerList(), "INPUT_TOPIC": input, "SHARDS": "2"}), true)

	topics, topicsErr := cluster.Admin.ListTopics(t.Context())
	groups, groupsErr := cluster.Admin.ListGroups(t.Context())
	transactions, transactionsErr := cluster.Admin.ListTransactions(t.Context(), nil, nil)
	if err := errors.Join(topicsErr, groupsErr, transactionsErr); err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Concat(topics.Names(), groups.Groups(), transactions.TransactionalIDs()) {
		if name != input && strings.Contains(name, input) {
			t.Errorf("the check left %s behind", name)
		}
	}
	if ends := cluster.EndOffsets(input); !slices.Equal(ends, []int64{1, 0}) {
		t.Errorf("the input ends at %v", ends)
	}
}

func TestArgumentsAreWrongUsage(t *testing.T) {
	err := check.Run(t.Context(), config.Config{}, []string{"file"}, nil)
	if _, ok := errors.AsType[usage.Error](err); !ok {
		t.Errorf("got %v", err)
	}
}
