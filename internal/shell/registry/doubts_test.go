package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

func TestADenialIsDoubtedForABoundedTime(t *testing.T) {
	var lagging atomic.Bool
	c := patient(Options{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lagging.Load() {
			recording{}.ServeHTTP(w, r)
		} else {
			fixtures.ServeHTTP(w, r)
		}
	}))})
	clear(c.absences[:])
	var elapsed atomic.Int64
	c.now = func() time.Time { return time.Unix(0, elapsed.Load()) }
	// waitFor returns how long an id keeps its record waiting. The registry lags for the first second of that.
	waitFor := func(number int) (waited time.Duration, err error) {
		for ; waited < time.Minute; waited += firstBackOff {
			lagging.Store(waited < time.Second)
			_, err = c.Schema(format.SchemaID{Number: number})
			if err == nil || errors.Is(err, format.ErrNoSchema) {
				break
			}
			elapsed.Add(int64(firstBackOff))
		}
		return waited, err
	}
	if waited, err := waitFor(1); err != nil || waited > 2*time.Second {
		t.Errorf("a schema that came late gives %v after %v", err, waited)
	}
	var total time.Duration
	for number := 1000; number < 1020; number++ {
		waited, err := waitFor(number)
		total += waited
		if !errors.Is(err, format.ErrNoSchema) {
			t.Fatalf("an unknown id gives %v", err)
		}
	}
	if total != doubtsPerMinute*doubtFor {
		t.Errorf("garbage took %v", total)
	}
	elapsed.Add(int64(time.Minute))
	if _, err := waitFor(2); err != nil {
		t.Errorf("a minute after the garbage, a late schema gives %v", err)
	}
}

func TestEncryptedFieldsAreFoundByTheirTags(t *testing.T) {
	const (
		rule = `"ruleSet":{"domainRules":[{"name":"r","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","tags":["PII"]}]}`
		avro = `{"type":"record","name":"E","fields":[{"name":"id","type":"string","confluent:tags":["ID"]},
			{"name":"user","type":["null",{"type":"record","name":"U","fields":[{"name":"email","type":"string","confluent:tags":["PII"]}]}]}]}`
		proto = `syntax = "proto3"; message E { string id = 1 [json_name = "PII"]; string email = 2 [(confluent.field_meta).tags = "PII"];
			string card = 3 [(confluent.field_meta) = { tags: ["PCI", "PII"] }]; }`
	)
	for _, c := range []struct{ text, rest, want string }{
		{avro, rule, "email"},
		{proto, rule + `,"schemaType":"PROTOBUF"`, "card email"},
		{avro, rule + `,"metadata":{"tags":{"**.phone":["PII"],"E.id":["ID"]}}`, "email phone"},
		{avro, strings.Replace(rule, `["PII"]`, "[]", 1), "*"},
		{avro, strings.Replace(rule, `"name"`, `"disabled":true,"name"`, 1), ""},
		{avro, strings.Replace(rule, "ENCRYPT", "CEL_FIELD", 1), ""},
	} {
		answer := fmt.Appendf(nil, `{"schema":%s,%s}`, must(json.Marshal(c.text)), c.rest)
		registry := recording{Answers: map[string]json.RawMessage{"/schemas/ids/1": answer}}
		names := must(patient(Options{URL: serve(t, registry)}).Schema(first)).Encrypted
		if got := strings.Join(slices.Sorted(slices.Values(names)), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.rest, got, c.want)
		}
	}
}

func TestAnIDOfApicurioIsNeverGuessed(t *testing.T) {
	schemas := map[string]string{"globalIds/1": `"int"`, "contentIds/1": `"int"`, "globalIds/2": `"int"`, "contentIds/2": `"long"`, "globalIds/3": `"long"`}
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := strings.TrimPrefix(r.URL.Path, "/apis/registry/v2/ids/"); {
		case strings.HasSuffix(path, "/references"):
			fmt.Fprint(w, "[]")
		case path == "globalIds/4":
			fmt.Fprint(w, "<html>Please log in")
		case path == "globalIds/5":
			http.NotFound(w, r)
		case schemas[path] == "":
			http.Error(w, `{"error_code":404,"name":"ContentNotFoundException"}`, http.StatusNotFound)
		default:
			fmt.Fprint(w, schemas[path])
		}
	}))
	const either, unset = format.GlobalOrContentID, format.ConfluentID
	for _, c := range []struct {
		number          int
		record, setting format.Numbering
		want            string
	}{
		{1, either, unset, `"int"`},
		{3, either, unset, `"long"`},
		{2, either, unset, "set SCHEMA_REGISTRY_IDS"},
		{2, either, format.ContentID, `"long"`},
		{2, format.ConfluentID, format.GlobalID, `"int"`},
		{2, format.GlobalID, format.ContentID, `"int"`},
		{4, either, unset, "not a schema registry's"},
		{5, either, unset, "check SCHEMA_REGISTRY_URL"},
		{6, either, unset, "no such schema"},
	} {
		schema, err := patient(Options{URL: url + "/apis/ccompat/v7/", Numbering: c.setting}).Schema(format.SchemaID{Number: c.number, Numbering: c.record})
		if got := fmt.Sprint(schema.Text, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
