package tune

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/replay"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func current(r report) *trial {
	return r.Trials[slices.IndexFunc(r.Trials, func(t *trial) bool { return t.Current })]
}

func lateInReplay(t *testing.T, records []record, settings ...string) int64 {
	t.Helper()
	var out bytes.Buffer
	if err := replay.Run(t.Context(), load(t, settings...), []string{"--kcat"}, strings.NewReader(kcat(records)), &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	return int64(bytes.Count(out.Bytes(), []byte(lateLine)))
}

// A partition that lags hides the disorder of the others, until a run reads it first.
func TestNoOrderOfReadingLosesMoreThanATopicsReportSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var records []record
	for i := range int64(240) {
		partition, ms := int32(i%3), i*minute
		ms -= random.Int64N(3 * hour)
		if partition == 0 {
			ms = max(i*minute-3*hour, -3*hour)
		}
		records = append(records, eventAt(partition, i*minute, ms))
	}
	c := kafkatest.Start(t)
	topic := c.Topic("events", 3, "retention.ms=-1")
	var produced []*kgo.Record
	for _, r := range records {
		produced = append(produced, &kgo.Record{Topic: topic, Partition: r.partition, Timestamp: time.UnixMilli(r.writtenMs), Value: []byte(r.payload)})
	}
	c.Produce(produced...)
	settings := []string{"TIME_FIELD=ts", "WINDOW_SIZE=10m"}
	r := measure(t, load(t, append(settings, "BROKERS="+c.BrokerList(), "INPUT_TOPIC="+topic)...), "")

	inOrder := lateInReplay(t, records, settings...)
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.partition, b.partition) })
	backfill := lateInReplay(t, records, settings...)
	if backfill < inOrder+20 || current(r).Late < backfill || !strings.Contains(strings.Join(r.Notes, ""), "another order") {
		t.Errorf("%d are late in order and %d in a backfill, and the report is\n%s", inOrder, backfill, r.text())
	}
	if late := lateInReplay(t, records, append(settings, "MAX_OUT_OF_ORDERNESS="+r.Recommended.Bound)...); late > 0 {
		t.Errorf("a backfill loses %d events with the recommended %s", late, r.Recommended.Bound)
	}
}

func TestAFastClockIsNamedAndIsNoSilence(t *testing.T) {
	for name, c := range map[string]struct {
		lengthMs int64
		isFast   func(i int64) bool
		// byTimestamp orders the records as a topic's are, and future has them read at once.
		byTimestamp, future bool
		want                string
	}{
		"its own partition":       {300, func(i int64) bool { return i%3 == 2 }, true, false, "events/2 is 36s ahead"},
		"for long":                {10 * minute, func(i int64) bool { return i%3 == 2 }, true, false, "events/2 is 36s ahead"},
		"in the order of arrival": {300, func(i int64) bool { return i%3 == 2 }, false, false, "events/2 is 36s ahead"},
		"in every partition":      {300, func(i int64) bool { return i%10 == 9 }, false, false, "step back by up to 36s"},
		"ahead of ours":           {300, func(i int64) bool { return i == 299 }, true, true, "A clock runs ahead: partition events/2"},
	} {
		var records []record
		var startMs, fastMs int64 = 0, 36 * second
		if c.future {
			startMs = time.Now().UnixMilli() - epochMs - minute
			fastMs = 9 * minute
		}
		for i := range int64(300) {
			ms := startMs + i/3*c.lengthMs/100
			if c.isFast(i) {
				ms += fastMs
			}
			records = append(records, eventAt(int32(i%3), ms, ms))
		}
		if c.byTimestamp {
			slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.writtenMs, b.writtenMs) })
		}
		notes := strings.Join(measure(t, load(t, "TIME_FIELD=ts"), kcat(records), "--kcat", "-").Notes, "\n")
		if !strings.Contains(notes, c.want) || strings.Contains(notes, "silent") || strings.Contains(notes, "behind the others") {
			t.Errorf("%s: the notes are\n%s", name, notes)
		}
	}
}

func TestAnInvalidRecordIsNotSaidToGoAnywhere(t *testing.T) {
	var log bytes.Buffer
	cfg := load(t, "TIME_FIELD=ts", "INPUT_TOPIC=events")
	cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	run(t, cfg, kcat([]record{eventAt(0, 0, 0), {0, epochMs, "oops"}}), "--kcat", "-")
	if !strings.Contains(log.String(), "an invalid record") || strings.Contains(log.String(), "events.invalid") {
		t.Errorf("the log is %s", &log)
	}
}

func TestQueriesDecideWhatIsLate(t *testing.T) {
	table := filepath.Join(t.TempDir(), "shops.json")
	if err := os.WriteFile(table, []byte(`{"a":{"open":true},"b":{"open":false}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	input := ""
	for _, items := range [][]string{{`1,"ts":100`, `2,"ts":10`}, {`2,"ts":10`}, {}, {`3,"ts":20`, `4,"ts":30,"shop":"b"`, `5,"ts":"never"`}} {
		for i, item := range items {
			items[i] = `{"id":` + item + `}`
			if !strings.Contains(item, "shop") {
				items[i] = `{"shop":"a","id":` + item + `}`
			}
		}
		input += fmt.Sprintf(`{"items":[%s]}`+"\n", strings.Join(items, ","))
	}
	r := measure(t, load(t, "UNNEST=items as e", "TIME_FIELD=e.ts", "DEDUP_BY=e.id", "LOOKUP=file:"+table+" on e.shop as s", "FILTER=s.open == true"), input, "-")
	if r.Records != 4 || r.Events != 3 || r.Skipped != 3 || r.Invalid != 1 || current(r).Late != 1 {
		t.Errorf("only the event with the id 3 is late, but the report is\n%s", r.text())
	}
}

func TestRetriesNeedNoBound(t *testing.T) {
	var input strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&input, "{\"ts\":%d}\n{\"ts\":%d}\n", i, max(i-600, 0))
	}
	if r := measure(t, load(t, "TIME_FIELD=ts", "DEDUP_BY=ts"), input.String(), "-"); r.Recommended.BoundMs != 0 || r.Events != 1000 {
		t.Errorf("the report is\n%s", r.text())
	}
}

func TestNoBoundIsRecommendedForTimesThatNoneCanSave(t *testing.T) {
	for _, test := range []struct {
		wrongEvery, disorderMs int64
		want                   string
	}{{400, 0, "0"}, {20, 0, "0"}, {400, 3 * second, "3s"}} {
		var input strings.Builder
		for i := range int64(4000) {
			ms := epochMs + i*100 - i%2*test.disorderMs
			if i%test.wrongEvery == test.wrongEvery-1 {
				ms = 0
			}
			fmt.Fprintf(&input, "{\"ts\":%d}\n", ms)
		}
		r := measure(t, load(t, "TIME_FIELD=ts", "TIME_FORMAT=unix_ms"), input.String(), "-")
		if r.Recommended.Bound != test.want || !strings.Contains(strings.Join(r.Notes, " "), "1970") {
			t.Errorf("%+v: the bound is %s, with the notes %q", test, r.Recommended.Bound, r.Notes)
		}
	}
}

func TestWithSeriesEveryEventBehindItsPartitionMayBeLate(t *testing.T) {
	// Partition 1 holds the watermark in this order, and hides the disorder of partition 0.
	var input strings.Builder
	for i, e := range []struct{ partition, second int64 }{{1, 0}, {0, 50}, {0, 30}} {
		fmt.Fprintf(&input, `{"topic":"t","partition":%d,"offset":%d,"ts":%d,"payload":"{\"ts\":%d,\"v\":1}"}`+"\n",
			e.partition, i, epochMs+hour, epochMs+e.second*second)
	}
	cfg := load(t, "TIME_FIELD=ts", "WINDOW_SIZE=1d", "AGGREGATES=increase(v)", "SERIES_FOR=1h")
	if got := current(measure(t, cfg, input.String(), "--kcat", "-")); got.Late != 0 || got.Worst != 1 {
		t.Errorf("%d events are late, and %d at worst", got.Late, got.Worst)
	}
}
