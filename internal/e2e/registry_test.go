//go:build unix

package e2e

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// A schemaRegistry answers as Confluent's does. Schema 1 is "long", and schema 2 has a time.
// Another context has other schemas of those ids, for subjects that end in orders-value and items-value.
type schemaRegistry struct {
	setting  string
	requests atomic.Int32
	// open is closed when it may answer.
	open chan struct{}
	// login is the headers of the last request.
	login atomic.Value
}

func newSchemaRegistry(t *testing.T) *schemaRegistry {
	s := &schemaRegistry{open: make(chan struct{})}
	schemas := map[string]string{"1": `"long"`, "2": `{"type":"record","name":"E","fields":[{"name":"ts","type":"long"}]}`}
	elsewhere := map[string]string{
		"1 items":  `{"type":"record","name":"I","fields":[{"name":"price","type":"double"},{"name":"brand","type":"string"}]}`,
		"2 orders": `{"type":"record","name":"O","fields":[{"name":"items","type":{"type":"array","items":"long"}},{"name":"ts","type":"long"}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		s.login.Store(r.Header.Get("Authorization") + " " + r.Header.Get("Target-Sr-Cluster") + " " + r.Header.Get("Confluent-Identity-Pool-Id"))
		select {
		case <-s.open:
		case <-r.Context().Done():
			return
		}
		id, byID := strings.CutPrefix(r.URL.Path, "/schemas/ids/")
		status := http.StatusNotFound
		answer := map[string]any{"error_code": 40403}
		found := schemas[id]
		for _, topic := range []string{"orders", "items"} {
			if strings.HasSuffix(r.URL.Query().Get("subject"), topic+"-value") {
				found = elsewhere[id+" "+topic]
			}
		}
		switch _, err := strconv.ParseUint(id, 10, 31); {
		case found != "":
			status = http.StatusOK
			answer = map[string]any{"schema": found}
		case !byID:
			answer["error_code"] = 40401
		case err != nil:
			answer["error_code"] = 404
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer) // The job may have hung up.
	}))
	t.Cleanup(server.Close)
	s.setting = "SCHEMA_REGISTRY_URL=" + server.URL
	return s
}

func TestKeysThatLookFramedAreGroupsOfTheirOwn(t *testing.T) {
	t.Parallel()
	long := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	for name, keyOf := range map[string]func(i uint64) []byte{
		"longs that name a schema": func(i uint64) []byte { return long(0x1808001 + i*3001) },
		"large longs":              func(i uint64) []byte { return long(1<<40 + i<<24) },
		"random": func(i uint64) []byte {
			random := rand.NewPCG(i, 1)
			return append(long(random.Uint64()>>(8*((i+1)%2))), long(random.Uint64())...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1)
			registry := newSchemaRegistry(t)
			close(registry.open)
			records := make([]*kgo.Record, 2000)
			unseen := map[string]bool{}
			for i := range records {
				records[i] = j.recordAt(0, 10)
				records[i].Key = keyOf(uint64(i))
				unseen[string(records[i].Key)] = true
			}
			j.kafka.Produce(records...)
			j.run(registry.setting, "STOP_AT=end")
			results := j.read(j.resultsTopic())
			for _, result := range results {
				delete(unseen, string(result.Key))
			}
			must(t, equal("the number of results", len(results), len(records)), equal("the number of keys that changed", len(unseen), 0))
			// An id that the registry denies is asked for six times, with and without its subject.
			if n := registry.requests.Load(); n > 14 {
				t.Errorf("%d requests to the registry", n)
			}
		})
	}
}

func TestAvroOfAnotherContextIsUnnestedAndLookedUp(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t)
	registry := newSchemaRegistry(t)
	close(registry.open)
	orders := kafka.Topic("orders", 1)
	items := kafka.Topic("items", 1, "cleanup.policy=compact")
	// The keys are framed too, as "long" of the default context.
	item := func(id int64, brand string) *kgo.Record {
		value := append(binary.AppendVarint([]byte{0, 0, 0, 0, 1, 12: 0}, int64(len(brand))), brand...)
		return &kgo.Record{Topic: items, Key: binary.AppendVarint([]byte{0, 0, 0, 0, 1}, id), Value: value}
	}
	order := []byte{0, 0, 0, 0, 2}
	for _, n := range []int64{4, 7, 8, 7, 9, 0, at(10).UnixMilli()} {
		order = binary.AppendVarint(order, n)
	}
	kafka.Produce(item(7, "acme"), item(8, "zenith"), &kgo.Record{Topic: orders, Value: order})
	j := jobOn(t, kafka, orders, "FORMAT=avro", registry.setting, "UNNEST=items as id", "LOOKUP="+items+" on id as item", "KEY_FIELDS=item.brand",
		"SCHEMA_REGISTRY_TOKEN=t", "SCHEMA_REGISTRY_LOGICAL_CLUSTER=lsrc-1", "SCHEMA_REGISTRY_IDENTITY_POOL=pool-2")
	j.run("STOP_AT=end")
	must(t, equal("the results", j.keyedResults(), "[0,60)=1 acme[0,60)=2 zenith[0,60)=1"), equal("the login", registry.login.Load(), "Bearer t lsrc-1 pool-2"))
}

func TestSilentRegistryIsWaitedForAndNamed(t *testing.T) {
	j := newJob(t, 32, "FORMAT=avro", quickTakeover)
	registry := newSchemaRegistry(t)
	var records []*kgo.Record
	for _, second := range []float64{10, 70} {
		for partition := range int32(32) {
			r := j.recordAt(partition, second)
			r.Value = binary.AppendVarint([]byte{0, 0, 0, 0, 2}, at(second).UnixMilli())
			records = append(records, r)
		}
	}
	j.kafka.Produce(records...)
	r := j.start(registry.setting)
	r.awaitLog("schema registry")
	// This is longer than both the replica's timeout and the idle timeout.
	j.throughout(5*time.Second, func() error { return equal("the role", r.status().Role, "active") })
	must(t, j.noResults())
	close(registry.open)
	j.awaitResults("[0,60)=32")
	must(t, equal("the number of recoveries", r.status().Recoveries, 0), equal("whether it stood still", strings.Contains(r.Log(), "stood still"), false))
}
