//go:build unix

package e2e

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

const (
	apicurioAPI  = "/apis/registry/v2"
	confluentAPI = "/apis/ccompat/v6"
	quickJava    = "-XX:TieredStopAtLevel=1"
)

// An apicurio is a real registry, with the records that its serializers have written.
type apicurio struct {
	url   string
	kafka *kafkatest.Cluster
	// written has the records by the name of their way of writing, as testdata/Apicurio.java gives it.
	written map[string][]kgo.Record
}

func startApicurio(t *testing.T) *apicurio {
	dir := os.Getenv("APICURIO_TEST_DIR")
	if dir == "" {
		t.Skip("needs Apicurio Registry: set APICURIO_TEST_DIR=$(scripts/apicurio)")
	}
	address := kafkatest.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := exec.CommandContext(t.Context(), "java", quickJava, "-Xmx512m",
		"-Dquarkus.http.host="+host, "-Dquarkus.http.port="+port, "-jar", filepath.Join(dir, "registry.jar"))
	server.Dir = t.TempDir()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The context has killed it.
	a := &apicurio{url: "http://" + address, kafka: kafkatest.Start(t), written: map[string][]kgo.Record{}}
	kafkatest.Eventually(t, func() error {
		answer, err := http.Get(a.url + apicurioAPI + "/search/artifacts")
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		return equal("the status", answer.StatusCode, http.StatusOK)
	})

	var log bytes.Buffer
	producer := exec.CommandContext(t.Context(), "java", quickJava, "-cp", filepath.Join(dir, "serializers", "*"), "testdata/Apicurio.java", a.url+apicurioAPI)
	producer.Stderr = &log
	lines, err := producer.Output()
	if err != nil {
		t.Fatalf("the serializers: %v\n%s", err, &log)
	}
	for line := range bytes.Lines(lines) {
		var r kgo.Record
		must(t, json.Unmarshal(line, &r))
		a.written[r.Topic] = append(a.written[r.Topic], r)
	}
	return a
}

// register adds an Avro schema, and returns its globalId.
func (a *apicurio) register(artifact, schema string, references []map[string]string) (uint64, error) {
	body, _ := json.Marshal(map[string]any{"content": schema, "references": references})
	request, _ := http.NewRequest(http.MethodPost, a.url+apicurioAPI+"/groups/shop/artifacts?ifExists=RETURN", bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/create.extended+json")
	request.Header.Set("X-Registry-ArtifactId", artifact)
	request.Header.Set("X-Registry-ArtifactType", "AVRO")
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the registry answers %s", answer.Status)
	}
	var created struct{ GlobalID uint64 }
	err = json.NewDecoder(answer.Body).Decode(&created)
	return created.GlobalID, err
}

// job sums the amounts in a new topic, which has the records of one way of writing.
func (a *apicurio) job(t *testing.T, way string, settings ...string) *job {
	kafka := a.kafka.For(t)
	topic := kafka.Topic(strings.ReplaceAll(t.Name(), "/", "."), 1)
	for _, r := range a.written[way] {
		r.Topic = topic
		kafka.Produce(&r)
	}
	format, _, _ := strings.Cut(way, "-")
	return jobOn(t, kafka, topic, append(settings, "FORMAT="+format, "AGGREGATES=sum(amount)")...)
}

func wantSales(j *job) {
	j.t.Helper()
	j.run("STOP_AT=end")
	results := j.read(j.resultsTopic())
	must(j.t, equal("the number of results", len(results), 1))
	must(j.t, mentions(string(results[0].Value), `"key":"north"`, `"sum_amount":100}`))
}

func TestApicurio(t *testing.T) {
	a := startApicurio(t)
	own := "SCHEMA_REGISTRY_URL=" + a.url + apicurioAPI
	compatible := "SCHEMA_REGISTRY_URL=" + a.url + confluentAPI
	run := func(name string, test func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}

	must(t, equal("the ways of writing", len(a.written), 18))
	for way := range a.written {
		ids := "SCHEMA_REGISTRY_IDS=globalId"
		if strings.Contains(way, "headers") {
			ids = "SCHEMA_REGISTRY_IDS=auto"
		} else if strings.HasSuffix(way, "content") {
			ids = "SCHEMA_REGISTRY_IDS=contentId"
		}
		run(way, func(t *testing.T) { wantSales(a.job(t, way, own, ids)) })
	}
	for _, way := range []string{"avro-headers", "protobuf-headers", "avro-short-content"} {
		run("by-confluents-api-"+way, func(t *testing.T) { wantSales(a.job(t, way, compatible)) })
	}
	run("an-id-of-one-meaning", func(t *testing.T) {
		j := a.job(t, "protobuf-long", own)
		must(t, mentions(j.command(0, "check").Stdout(), "the schema registry answers", "4 counted"))
	})
	run("an-id-of-two-meanings", func(t *testing.T) {
		j := a.job(t, "protobuf-long-content", own)
		j.start().awaitLog("SCHEMA_REGISTRY_IDS")
		must(t, j.noResults(), equal("the number of invalid records", len(j.read(j.invalidTopic())), 0))
	})
	run("a-file-for-two-versions", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "sale.avsc")
		must(t, os.WriteFile(path, []byte(`{"type":"record","name":"Sale","fields":[
			{"name":"ts","type":"long"},{"name":"amount","type":"long"},{"name":"units","type":"long"}]}`), 0o600))
		must(t, mentions(a.job(t, "avro-headers", "SCHEMA_FILE="+path).command(0, "check").Stdout(), "a second schema id"))
	})
	run("references-and-an-unknown-id", func(t *testing.T) {
		_, err := a.register("till", `{"type":"record","name":"Till","fields":[{"name":"shop","type":"string"}]}`, []map[string]string{})
		must(t, err)
		id, err := a.register("sale", `{"type":"record","name":"Sale","fields":[{"name":"ts","type":"long"},{"name":"amount","type":"long"},{"name":"till","type":"Till"}]}`,
			[]map[string]string{{"groupId": "shop", "artifactId": "till", "version": "1", "name": "Till"}})
		must(t, err)
		j := a.job(t, "avro-none", own, "SCHEMA_REGISTRY_IDS=globalId", "KEY_FIELDS=till.shop")
		for _, id := range []uint64{id, 99999} {
			value := binary.BigEndian.AppendUint64([]byte{0}, id)
			value = binary.AppendVarint(binary.AppendVarint(value, at(0).UnixMilli()), 100)
			j.kafka.Produce(&kgo.Record{Topic: j.input, Value: append(value, "\x0anorth"...)})
		}
		wantSales(j)
		invalid := j.read(j.invalidTopic())
		must(t, equal("the number of invalid records", len(invalid), 1))
		must(t, mentions(kafkatest.Header(invalid[0], "tidemark.error"), "99999, which the registry does not have"))
	})
}
