package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
)

func TestEventSettingsAsStateSpellsThem(t *testing.T) {
	for settings, want := range map[string]string{
		`UNNEST=$[*] AS e , e.items[] as "item",`:                         `UNNEST=$ as e,e.items as item`,
		`KEY_FIELDS=split_part(path, " #", 1) as page, shop # by page`:    `KEY_FIELDS=split_part(path, " #", 1) as page,shop`,
		`KEY_FIELDS=Gross - Net, length (cm), labels[app]`:                `KEY_FIELDS=Gross - Net,length (cm),labels.app`,
		`KEY_FIELDS=["a", "b"]`:                                           `KEY_FIELDS=a,b`,
		`KEY_FORMAT=Long`:                                                 `KEY_FORMAT=long`,
		`KEY_FORMAT=long|KEY_FIELDS=a`:                                    `KEY_FORMAT=`,
		`TIME_FIELD=Kafka:Timestamp`:                                      `TIME_FORMAT=`,
		`TIME_FIELD=ts|INPUT_TIME_ZONE=asia/tokyo`:                        `INPUT_TIME_ZONE=Asia/Tokyo`,
		`TIME_FIELD=ts|INPUT_TIME_ZONE=Asia/Tokyo|TIME_ZONE=Europe/Paris`: `TIME_ZONE=UTC`,
	} {
		name, value, _ := strings.Cut(want, "=")
		equal(t, settings, mustLoad(t, settings).Meaning()[Prefix+name], value)
	}
}

func TestEventSettingsThatAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		`UNNEST=items`:                              "UNNEST: \"items\": an array needs a name",
		`UNNEST=a as x, b as x`:                     "UNNEST: two elements are called x",
		`UNNEST=a as x, a as y`:                     "UNNEST: a is listed twice",
		`UNNEST=a as x|FORMAT=raw`:                  "FORMAT: FORMAT=raw does not read payloads",
		`KEY_FIELDS=a, lower(b)`:                    `KEY_FIELDS: a computed item among several needs a name: write "lower(b) as NAME"`,
		`KEY_FIELDS=a, b as a`:                      "KEY_FIELDS: a is listed twice",
		`TIME_FIELD=to_timestamp(ts)`:               "TIME_FIELD: to_timestamp is an unknown function",
		`DEDUP_BY=md5(id)`:                          "DEDUP_BY: \"md5(id)\": md5 is an unknown function",
		`INPUT_TIME_ZONE=Mars`:                      "INPUT_TIME_ZONE:",
		`FRAMING=single_object`:                     "FRAMING: single_object is Avro's",
		`FORMAT=csv`:                                `FORMAT: "csv" is not one of`,
		`WATERMARK=punctuated|WATERMARK_FIELD=f(x)`: "WATERMARK_FIELD: f is an unknown function",
	} {
		if _, err := Load(environ(settings), true); !strings.Contains(fmt.Sprint(err), Prefix+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\n got %v\nwant only %s", settings, err, want)
		}
	}
}

func TestExtensionsBelongToOneJob(t *testing.T) {
	with := Extensions{
		Functions: map[string]*expr.Function{"country": {Least: 1, Most: 1, Gives: field.Text, Call: func(*expr.Call) error { return nil }}},
		Decode:    func([]byte) (any, error) { return struct{}{}, nil },
	}
	const settings = `KEY_FIELDS=country(ip)|FILTER=country(ip) != "x"|AGGREGATES=distinct(country(to)) as n|HAVING=country(key) == "y"`
	if _, err := LoadWith(environ(settings), true, with); err != nil {
		t.Error(err)
	}
	if _, err := Load(environ(settings), true); err == nil {
		t.Error("another job knows the function")
	}
	if _, err := LoadWith(environ("FORMAT=avro"), true, with); !strings.Contains(fmt.Sprint(err), "the program's own decoder") {
		t.Errorf("two decoders give %v", err)
	}
}

func TestTimeFormatHasAnEffectWhereAnExpressionReadsATime(t *testing.T) {
	for column, warnings := range map[string]int{"count": 1, "max(time(began)) as began": 0} {
		c, err := Load([]string{Prefix + "TIME_FORMAT=%d/%m/%Y", Prefix + "AGGREGATES=" + column}, false)
		if err != nil || len(c.Warnings) != warnings {
			t.Errorf("%s: %v, %q", column, err, c.Warnings)
		}
	}
}
