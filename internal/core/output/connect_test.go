package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/windows"
)

var typed = Options{
	Names:     []string{"count", "sum", "max", "avg", "last"},
	Types:     []Type{Int64, Decimal, Double, Double, String},
	KeyFields: []string{"order.region", "count"},
	Connect:   true, KeyByWindow: true,
}

func typedResult(tb testing.TB, numbers ...string) *Result {
	tb.Helper()
	return resultOf(typed, keyOf(tb, event.Record{Value: []byte(`{"order":{"region":"zürich"}}`)}, typed.KeyFields...), numbers...)
}

func TestConnectPayloadMatchesItsSchema(t *testing.T) {
	m := NewEncoder(typed).Result(typedResult(t, "0.1", "0.2"))
	const identity = `{"order_region":"zürich","key_count":null,"window_start":0,"window_end":5000`
	for want, data := range map[string][]byte{
		identity + "}": m.Key,
		identity + `,"firing":"on_time","revision":0,"count":2,"sum":"EeGjAA==","max":0.2,"avg":0.15,"last":"0.2","key_encoding":null,"replaces":null}`: m.Value,
	} {
		var envelope struct {
			Schema  struct{ Fields []struct{ Field string } }
			Payload json.RawMessage
		}
		var payload map[string]any
		if err := errors.Join(json.Unmarshal(data, &envelope), json.Unmarshal(envelope.Payload, &payload)); err != nil {
			t.Fatal(err)
		}
		expect(t, "payload", string(envelope.Payload), want)
		for _, f := range envelope.Schema.Fields {
			if _, ok := payload[f.Field]; !ok || len(payload) != len(envelope.Schema.Fields) {
				t.Errorf("at %s, the schema differs from the payload: %s", f.Field, data)
			}
		}
	}
}

func TestConnectDecimals(t *testing.T) {
	c := new(connect)
	for decimal, want := range map[string]string{
		"0": "0", "1": "1000000000", "-129.95": "-129950000000",
		"0.000000127": "127", "0.000000128": "128", "-0.000000128": "-128", "-0.000000129": "-129", "-0.000000001": "-1",
		"0.0000000005": "1", "-0.0000000015": "-2", "-0.0000000004": "0", "0.9999999999": "1000000000",
		"18446744073709551614": "18446744073709551614000000000",
	} {
		b := c.unscaled([]byte(decimal))
		n := new(big.Int).SetBytes(b)
		if b[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(bigOne, uint(8*len(b))))
		}
		expect(t, decimal, n.String(), want)
	}
}

func TestKafkasJSONConverterReadsResults(t *testing.T) {
	if _, err := exec.LookPath("java"); err != nil || os.Getenv("KAFKA_TEST_BROKERS") == "" {
		t.Skip("needs Java and Kafka's jars; set KAFKA_TEST_BROKERS to run the tests that use real Kafka")
	}
	classpath, err := exec.CommandContext(t.Context(), "../../../scripts/kafka", "classpath").Output()
	if err != nil {
		t.Fatal(err)
	}

	var input []byte
	var want []string
	add := func(data []byte, read string) {
		input = append(append(input, data...), '\n')
		want = append(want, read)
	}
	const (
		window   = "window_start=Date(1970-01-01T00:00:00Z) window_end=Date(1970-01-01T00:00:05Z)"
		identity = "order_region=String(zürich) key_count=null " + window
		firing   = " firing=String(on_time) revision=Integer(0) "
	)
	e := NewEncoder(typed)
	m := e.Result(typedResult(t, "-0.1", "-0.2"))
	add(m.Key, identity)
	add(m.Value, identity+" key_encoding=null"+firing+"count=Long(2) sum=BigDecimal(-0.300000000) max=Double(-0.1) avg=Double(-0.15) last=String(-0.1) replaces=null")
	add(e.Result(typedResult(t)).Value, identity+" key_encoding=null"+firing+"count=Long(0) sum=null max=null avg=null last=null replaces=null")
	add(e.Watermark(0, 1, 1).Key, "String(tidemark.watermark 1/1)")

	o := countAndSum
	o.Connect = true
	r := resultOf(o, keyOf(t, event.Record{Key: []byte{0xff, 1}}), "9223372036854775807", "9223372036854775807")
	r.Replaces = []windows.Span{{EndMs: 5000}}
	add(NewEncoder(o).Result(r).Value, "key=String(/wE=) "+window+" key_encoding=String(base64)"+firing+
		"count=Long(2) sum_v=BigDecimal(18446744073709551614.000000000) replaces=String([{"+firstWindow+"}])")

	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", strings.TrimSpace(string(classpath)), "testdata/ReadConnect.java")
	var stderr bytes.Buffer
	java.Stdin = bytes.NewReader(input)
	java.Stderr = &stderr
	got, err := java.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	expect(t, "what the converter read", string(got), strings.Join(want, "\n")+"\n")
}
