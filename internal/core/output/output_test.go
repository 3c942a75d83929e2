package output

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

var countAndSum = Options{
	Names: []string{"count", "sum_v"},
	Types: []Type{Int64, Decimal},
}

// kinds are those of the columns in these tests, by name.
var kinds = map[string]aggregate.Kind{"count": aggregate.Count, "sum": aggregate.Sum, "min": aggregate.Min, "max": aggregate.Max, "avg": aggregate.Avg, "last": aggregate.Last}

type tableRow struct {
	table *aggregate.Table
	row   aggregate.Row
}

func (r tableRow) AppendJSON(dst []byte, column int) []byte {
	return r.table.AppendResult(dst, r.row, column)
}

// keyOf is the key that the decoder makes of a record, by default its Kafka key.
func keyOf(tb testing.TB, r event.Record, fields ...string) []byte {
	tb.Helper()
	o := event.Options{KeyFields: expr.List{event.KafkaKey}}
	for i, name := range fields {
		field, err := expr.Parser{}.Value(name)
		if err != nil {
			tb.Fatal(err)
		}
		o.KeyFields = append(o.KeyFields[:i], field)
	}
	d, err := event.NewDecoder(o)
	if err != nil {
		tb.Fatal(err)
	}
	r.TimestampMs = 1
	if r.Value == nil {
		r.Value = []byte("{}")
	}
	var b event.Batch
	d.DecodeBatch([]event.Record{r}, 0, &b)
	return b.Events[0].Key
}

// resultOf is the first result of the window [0, 5 s) that holds the numbers.
func resultOf(o Options, key []byte, numbers ...string) *Result {
	var specs []aggregate.Spec
	for _, name := range o.Names {
		specs = append(specs, aggregate.Spec{Kind: kinds[strings.Split(name, "_")[0]]})
	}
	table := aggregate.NewTable(aggregate.NewLayout(specs))
	row := table.New()
	for _, text := range numbers {
		v, _ := aggregate.ParseNumber([]byte(text))
		table.Add(row, aggregate.Stamp{}, slices.Repeat([]aggregate.Value{v}, len(o.Names)))
	}
	return &Result{Key: key, Span: windows.Span{EndMs: 5000}, TimeMs: 4999, Firing: windows.OnTime, Columns: tableRow{table, row}}
}

func headersOf(m Message) string {
	var all []string
	for _, h := range m.Headers {
		all = append(all, fmt.Sprintf("%s=%s", h.Key, h.Value))
	}
	return strings.Join(all, " ")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

const firstWindow = `"window_start":"1970-01-01T00:00:00.000Z","window_end":"1970-01-01T00:00:05.000Z"`

func TestResultKeys(t *testing.T) {
	byWindow := countAndSum
	byWindow.KeyByWindow = true
	plain := NewEncoder(countAndSum)
	windowed := NewEncoder(byWindow)
	for _, c := range []struct {
		key, kafkaKey []byte
		json          string
	}{
		{keyOf(t, event.Record{Key: []byte{}}), []byte{}, `""`},
		{keyOf(t, event.Record{Key: []byte("a")}), []byte("a"), `"a"`},
		{keyOf(t, event.Record{}), nil, `null`},
		{keyOf(t, event.Record{Key: []byte{0xff, 1}}), []byte{0xff, 1}, `"/wE=","key_encoding":"base64"`},
		{keyOf(t, event.Record{Value: []byte(`{"a":1}`)}, "a", "b"), []byte(`{"a":"1","b":null}`), `{"a":"1","b":null}`},
	} {
		r := resultOf(countAndSum, c.key, "1", "2", "3", "4")
		identity := `{"key":` + c.json + "," + firstWindow
		want := identity + `,"firing":"on_time","revision":0,"count":4,"sum_v":10}`

		m := plain.Result(r)
		expect(t, "value", string(m.Value), want)
		expect(t, "headers", headersOf(m), "tidemark.event_time=1970-01-01T00:00:04.999Z")
		if !bytes.Equal(m.Key, c.kafkaKey) || (m.Key == nil) != (c.kafkaKey == nil) {
			t.Errorf("the Kafka key is %#v, want %#v", m.Key, c.kafkaKey)
		}
		m = windowed.Result(r)
		expect(t, "value", string(m.Value), want)
		expect(t, "key by window", string(m.Key), identity+"}")
	}
}

func TestResultThatReplacesSessions(t *testing.T) {
	e := NewEncoder(countAndSum)
	r := resultOf(countAndSum, nil)
	e.Result(r)
	r.StartMs = -1
	r.TimeMs = 0
	r.Firing = windows.LateFiring
	r.Revision = 2
	r.Replaces = []windows.Span{{EndMs: 5000}, {EndMs: 5000}}
	m := e.Result(r)
	expect(t, "value", string(m.Value), `{"key":null,"window_start":"1969-12-31T23:59:59.999Z","window_end":"1970-01-01T00:00:05.000Z",`+
		`"firing":"late","revision":2,"count":0,"sum_v":null,"replaces":[{`+firstWindow+`},{`+firstWindow+`}]}`)
	expect(t, "headers", headersOf(m), "tidemark.event_time=1970-01-01T00:00:00.000Z")
}

func sampleRecord() *event.Record {
	return &event.Record{
		Topic: "events", Partition: 3, Offset: 17, TimestampMs: 9000, Value: []byte("\xffraw"),
		Headers: []event.Header{{Key: []byte("trace"), Value: []byte("t1")}},
	}
}

const sampleHeaders = "trace=t1 tidemark.topic=events tidemark.partition=3 tidemark.offset=17 tidemark.timestamp=9000 "

func TestDivertedRecordsKeepTheirBytes(t *testing.T) {
	e, r := NewEncoder(countAndSum), sampleRecord()
	m := e.Invalid(r, event.ReasonTime, "ts is missing")
	expect(t, "invalid", headersOf(m), sampleHeaders+"tidemark.reason=time tidemark.error=ts is missing")

	m = e.Late(r, 4000, 5000)
	late := sampleHeaders + "tidemark.event_time=1970-01-01T00:00:04.000Z tidemark.watermark=1970-01-01T00:00:05.000Z"
	expect(t, "late", headersOf(m), late)
	if m.Key != nil || !bytes.Equal(m.Value, r.Value) {
		t.Errorf("the key is %q and the value %q", m.Key, m.Value)
	}

	again := &event.Record{Topic: "events.late", Offset: 1, TimestampMs: 2, Value: m.Value, Headers: m.Headers}
	expect(t, "diverted twice", headersOf(NewEncoder(countAndSum).Invalid(again, event.ReasonKey, "why")),
		late+" tidemark.topic=events.late tidemark.partition=0 tidemark.offset=1 tidemark.timestamp=2 tidemark.reason=key tidemark.error=why")
}

func TestWatermark(t *testing.T) {
	for _, byWindow := range []bool{false, true} {
		m := NewEncoder(Options{KeyByWindow: byWindow}).Watermark(watermark.End, 2, 4)
		expect(t, "headers", headersOf(m), "tidemark.watermark=9999-12-31T23:59:59.999Z tidemark.writer=2/4")
		if m.Value != nil || (m.Key != nil) != byWindow {
			t.Errorf("keyed by window %v: the key is %q and the value %q", byWindow, m.Key, m.Value)
		}
	}
}

func TestCut(t *testing.T) {
	const limit = 1000
	big := bytes.Repeat([]byte("x"), 5000)
	for name, c := range map[string]struct {
		key, value, header []byte
		message            string
		keptKey, keptValue bool
	}{
		"value":  {key: []byte("k"), value: big, keptKey: true},
		"key":    {key: big, value: []byte("v"), keptValue: true},
		"header": {key: []byte("k"), value: []byte("v"), header: big, keptKey: true, keptValue: true},
		"error":  {message: strings.Repeat("é", 3000), keptKey: true, keptValue: true},
		"all":    {key: big, value: big, header: big, message: string(big)},
	} {
		r := sampleRecord()
		r.Key, r.Value = c.key, c.value
		r.Headers = append([]event.Header{{Key: []byte(HeaderTopic), Value: c.header}}, r.Headers...)
		whole := NewEncoder(Options{}).Invalid(r, event.ReasonTooLarge, c.message)
		before := headersOf(whole)
		m := Cut(whole, limit)

		size := len(c.key) + len(c.value) + len(c.header) + len(HeaderTopic+"trace"+"t1")
		headers := headersOf(m)
		if m.Size() > limit || !strings.Contains(headers, sampleHeaders) || !strings.HasSuffix(headers, fmt.Sprint(" tidemark.truncated=", size)) {
			t.Errorf("%s: %d bytes, with the headers %s", name, m.Size(), headers)
		}
		if !bytes.HasPrefix(c.key, m.Key) || !bytes.HasPrefix(c.value, m.Value) ||
			bytes.Equal(m.Key, c.key) != c.keptKey || bytes.Equal(m.Value, c.value) != c.keptValue {
			t.Errorf("%s: kept %d bytes of the key and %d of the value", name, len(m.Key), len(m.Value))
		}
		expect(t, name+", which fits", headersOf(Cut(whole, whole.Size())), before)
	}
}

func TestTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		ms := minTimeMs + r.Int64N(maxTimeMs-minTimeMs)
		expect(t, "time", Time(ms), time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z"))
	}
	expect(t, "none", Time(watermark.None), "0000-01-01T00:00:00.000Z")
}

func TestEncoderAllocatesNothing(t *testing.T) {
	for _, connect := range []bool{false, true} {
		o := countAndSum
		o.Connect, o.KeyByWindow = connect, connect
		e := NewEncoder(o)
		r := resultOf(o, []byte("a"), "-129.95")
		record := sampleRecord()
		r.Replaces = []windows.Span{{EndMs: 1}}
		if n := testing.AllocsPerRun(100, func() {
			r.EndMs++
			r.TimeMs++
			e.Result(r)
			e.Late(record, 1, 2)
			e.Invalid(record, event.ReasonTime, "why")
			e.Watermark(1, 1, 1)
		}); n != 0 {
			t.Errorf("connect %v: %v allocations", connect, n)
		}
	}
}

func BenchmarkResult(b *testing.B) {
	o := Options{
		Names: []string{"count", "sum_amount", "min_amount", "max_amount"},
		Types: []Type{Int64, Decimal, Double, Double},
	}
	for name, connect := range map[string]bool{"json": false, "connect": true} {
		o.Connect = connect
		e := NewEncoder(o)
		r := resultOf(o, []byte("user-004217"), "129.95", "12.5")
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				e.Result(r)
			}
		})
	}
}
