package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

func TestLookupsAsPeopleTypeThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ads on sale, 2.json")
	if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		" campaigns  ON ad_id AS ad\r":                   "campaigns on ad_id as ad",
		"t on id as p REQUIRED Since p.valid_from":       "t on id as p since valid_from required",
		"t on id as p since Valid From required":         "t on id as p since Valid From required",
		"t on id as p since `a required`":                "t on id as p since a required",
		"t on id as required since kafka:timestamp":      "t on id as required since kafka:timestamp",
		`"campaigns on ad_id as ad"`:                     "campaigns on ad_id as ad",
		`["a on x as one", "b on one.y as two"]`:         "a on x as one,b on one.y as two",
		"a on concat(x, y) as one, on on kafka:key as b": "a on concat(x, y) as one,on on kafka:key as b",
		`file:"` + path + `" on id as ad`:                "file:" + path + " on id as ad",
		`'FILE://` + path + `' on id as ad`:              "file:" + path + " on id as ad",
	} {
		c := mustLoad(t, "LOOKUP="+typed)
		equal(t, typed, c.Job()[Prefix+"LOOKUP"], want)
		equal(t, "the tables", len(c.Tables.Status()), len(c.Event.Lookups))
	}
}

func TestLookupsThatAreRefused(t *testing.T) {
	var many []string
	for i := range 17 {
		many = append(many, fmt.Sprint("t on id as n", i))
	}
	for settings, want := range map[string]string{
		"campaigns on ad_id = ad.id as ad":                    "not a condition",
		"campaigns":                                           "the form is SOURCE on FIELD as NAME",
		"campaigns on ad_id":                                  "the form is",
		"t on id as p since":                                  "the form is",
		"t on id as p since a since b":                        "given twice",
		"t on id as p since header:at":                        "a field of the row",
		"t on id as p since time(at)":                         "a field of the row",
		"file:lookup.go on id as p since kafka:timestamp":     "have no kafka:timestamp",
		"t on id as p since at|TIME_FIELD=p.at":               "TIME_FIELD cannot name p",
		"t on id as p since at, u on id as q|TIME_FIELD=q.at": "list q before p",
		"t on id as p message Row":                            "Avro or Protobuf",
		"campaigns as ad":                                     "the form is",
		"campaigns on ad_id as a.d":                           "has a dot",
		"campaigns on nothing(ad_id) as ad":                   "nothing",
		"tables/ads.json on id as ad":                         "file:PATH",
		"file:absent.json on id as ad":                        "absent.json",
		"a on id as ad, b on id as ad":                        "given twice",
		"a on id as ad|UNNEST=ads as ad":                      "given twice",
		"a on kafka:key as ad|FORMAT=raw":                     "FORMAT=raw",
		strings.Join(many, ","):                               "limit of 16",
	} {
		if _, err := Load(environ("LOOKUP="+settings), true); err == nil || !strings.HasPrefix(err.Error(), Prefix+"LOOKUP") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
	if _, err := Load(environ("LOOKUP=campaigns on ad_id as ad"), false); err == nil || !strings.Contains(err.Error(), "file:PATH") {
		t.Errorf("a topic without Kafka: got %v", err)
	}
}

func TestUndatedTables(t *testing.T) {
	c := mustLoad(t, "LOOKUP=a on x as one, b on x as two since at, c on x as three required")
	equal(t, "the tables", strings.Join(c.UndatedTables(), " "), "one three")
}

func TestATableIsNotReadWithTheSchemaOfTheEvents(t *testing.T) {
	const (
		eventsMessage = "message Event { string id = 1; string region = 2; }"
		rowsMessage   = "message Row { string id = 1; string owner = 2; string region = 3; }"
	)
	write := func(messages string) string {
		path := filepath.Join(t.TempDir(), "my schema.proto")
		if err := os.WriteFile(path, []byte(`syntax = "proto3";`+messages), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	job := "FORMAT=protobuf|KEY_FIELDS=p.region|SCHEMA_FILE=" + write(eventsMessage+rowsMessage) + "|LOOKUP=t on id as p "
	for clause, want := range map[string]string{
		"":                             "would misread the rows of t",
		"message Rwo":                  "the schema of t cannot be used as protobuf: it has no message Rwo",
		"schema absent.proto":          "absent.proto",
		"message Row":                  "eu",
		"schema " + write(rowsMessage): "eu",
		"|SCHEMA_REGISTRY_URL=http://127.0.0.1:1": "no schema registry header",
	} {
		var row []byte
		c, err := Load(environ(job+clause), true)
		if err == nil {
			reader, _ := event.NewRowReader(c.Event, 0)
			_, row, err = reader.Read(&event.Record{Key: []byte("1"), Value: []byte("\x12\x03ann\x1a\x02eu")})
		}
		got := string(row)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", clause, got, want)
		}
	}
}
