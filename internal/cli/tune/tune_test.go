package tune

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/replay"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
)

// load takes settings with or without their prefix. The last of a name wins.
func load(t *testing.T, settings ...string) config.Config {
	t.Helper()
	values := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(strings.TrimPrefix(setting, config.Prefix), "=")
		values[name] = value
	}
	var environ []string
	for name, value := range values {
		environ = append(environ, config.Prefix+name+"="+value)
	}
	cfg, err := config.Load(environ, values["BROKERS"] != "")
	if err != nil {
		t.Fatal(err)
	}
	cfg.Log = slog.New(slog.DiscardHandler)
	return cfg
}

func run(t *testing.T, cfg config.Config, input string, args ...string) string {
	t.Helper()
	var out strings.Builder
	if err := Run(t.Context(), cfg, args, strings.NewReader(input), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func measure(t *testing.T, cfg config.Config, input string, args ...string) (r report) {
	t.Helper()
	if err := json.Unmarshal([]byte(run(t, cfg, input, append(args, "--json")...)), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

const lateLine = `{"stream":"late"`

// checkPredictions replays the input with the settings of every row of the table.
func checkPredictions(t *testing.T, input string, settings ...string) report {
	t.Helper()
	r := measure(t, load(t, settings...), input, "--kcat", "-")
	for _, row := range r.Trials {
		tried := append(slices.Clone(settings), "WATERMARK="+string(row.Watermark), "MAX_OUT_OF_ORDERNESS="+row.Bound)
		if row.Percentile > 0 {
			tried = append(tried, fmt.Sprint("WATERMARK_PERCENTILE=", row.Percentile))
		}
		var out bytes.Buffer
		if err := replay.Run(t.Context(), load(t, tried...), []string{"--kcat"}, strings.NewReader(input), &out, io.Discard); err != nil {
			t.Fatal(err)
		}
		if late := int64(bytes.Count(out.Bytes(), []byte(lateLine))); late != row.Late || row.LateShare != float64(late)/float64(r.Events) {
			t.Errorf("%+v, but replay gives %d late", *row, late)
		}
	}
	if r.Recommended.LateShare > r.TargetLateShare || r.Settings["TIDEMARK_MAX_OUT_OF_ORDERNESS"] != r.Recommended.Bound {
		t.Errorf("%v is recommended for %+v", r.Settings, *r.Recommended)
	}
	return r
}

func TestPredictsReplayOnRealData(t *testing.T) {
	cases, _ := filepath.Glob("../../../../shared/conformance/real/*/env")
	if len(cases) == 0 {
		t.Skip("the public data sets are not beside the repository")
	}
	for _, env := range cases {
		t.Run(filepath.Base(filepath.Dir(env)), func(t *testing.T) {
			t.Parallel()
			read := func(name string) string {
				data, err := os.ReadFile(filepath.Join(filepath.Dir(env), name))
				if err != nil {
					t.Fatal(err)
				}
				return string(data)
			}
			r := checkPredictions(t, read("input.jsonl"), strings.Fields(read("env"))...)
			current := r.Trials[slices.IndexFunc(r.Trials, func(row *trial) bool { return row.Current })]
			if want := strings.Count(read("expected.jsonl"), lateLine); current.Late != int64(want) {
				t.Errorf("%d late with the case's own settings, and Flink has %d", current.Late, want)
			}
		})
	}
}

const epochMs = 1_700_000_000_000

type record struct {
	partition int32
	writtenMs int64
	payload   string
}

func eventAt(partition int32, writtenMs, timeMs int64) record {
	return record{partition, epochMs + writtenMs, fmt.Sprintf(`{"ts":%d,"k":%d}`, epochMs+timeMs, timeMs%7)}
}

func kcat(records []record) string {
	var b strings.Builder
	for _, r := range records {
		fmt.Fprintf(&b, `{"topic":"events","partition":%d,"ts":%d,"payload":%q}`+"\n", r.partition, r.writtenMs, r.payload)
	}
	return b.String()
}

// disorderly has three partitions, with some bad records and fast clocks.
func disorderly(n int64) (records []record) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		offsetMs := -int64(400 * r.ExpFloat64())
		switch r.IntN(100) {
		case 0:
			offsetMs = 30 * second
		case 1:
			offsetMs = hour
		}
		records = append(records, eventAt(r.Int32N(3), i*20, i*20+offsetMs))
		if r.IntN(100) == 0 {
			records[i].payload = "not json"
		}
	}
	return records
}

func TestPredictsReplay(t *testing.T) {
	input := kcat(disorderly(500))
	for _, settings := range []string{
		"WINDOW_SIZE=1s",
		"WINDOW_SIZE=200ms ALLOWED_LATENESS=300ms FILTER=k>2",
		"WINDOW_SIZE=1s MAX_FUTURE=off",
		"WINDOW_SIZE=1s LATE_SCOPE=partition WATERMARK=percentile WATERMARK_PERCENTILE=80",
		"WINDOW_SIZE=1s WATERMARK_INTERVAL=200ms",
		"WINDOW=sliding WINDOW_SIZE=500ms WINDOW_SLIDE=200ms",
		"WINDOW=cumulative WINDOW_SIZE=1s WINDOW_SLIDE=250ms",
		"WINDOW=session WINDOW_GAP=100ms",
		"WINDOW=session WINDOW_GAP=100ms LATE_SCOPE=partition",
	} {
		t.Run(settings, func(t *testing.T) {
			r := checkPredictions(t, input, strings.Fields("TIME_FIELD=ts KEY_FIELDS=k "+settings)...)
			if r.Trials[0].Late == 0 || r.Invalid == 0 || r.Records != 500 {
				t.Errorf("of %d records, %d are invalid, and %d are late with no bound", r.Records, r.Invalid, r.Trials[0].Late)
			}
		})
	}
}

func TestFindsSkewSilenceAndFastClocks(t *testing.T) {
	var records []record
	for ms := int64(0); ms < 10*minute; ms += second {
		records = append(records, eventAt(0, ms, ms), eventAt(1, ms, ms-2*minute), eventAt(3, ms, ms+4*second))
		if ms <= minute || ms >= 4*minute {
			records = append(records, eventAt(2, ms, ms))
		}
	}
	records = append(records, eventAt(0, 10*minute, day))
	r := measure(t, load(t, "TIME_FIELD=ts"), kcat(records), "--kcat", "-")
	p := r.Partitions
	if p[0].Future != 1 || p[0].Skew.MaxMs != 0 || p[1].Skew.P50Ms != 2*minute || p[2].SilenceMs != 3*minute || p[3].Ahead != 600 || p[3].MaxAheadMs != 4*second {
		t.Errorf("%+v\n%+v\n%+v\n%+v", *p[0], *p[1], *p[2], *p[3])
	}
	for _, want := range []string{"events/1 keeps giving events about 2m behind", "events/2 was silent for 3m", "events/3 has events up to 4s later", "1 in partition events/0"} {
		if !strings.Contains(strings.Join(r.Notes, "\n"), want) {
			t.Errorf("no note says %q: %q", want, r.Notes)
		}
	}
}

func TestTextbookReport(t *testing.T) {
	var input strings.Builder
	for _, ts := range []int{1, 4, 5, 2, 3, 6, 7, 5, 8, 4} {
		fmt.Fprintf(&input, "{\"ts\":%d}\n", ts)
	}
	got := run(t, load(t, "TIME_FIELD=ts", "WINDOW_SIZE=5s", "MAX_OUT_OF_ORDERNESS=3s"), input.String(), "-")
	if want, err := os.ReadFile("testdata/textbook.txt"); err != nil || got != string(want) {
		t.Errorf("error %v, and the report is:\n%s", err, got)
	}
}

func TestRefusals(t *testing.T) {
	cfg := load(t, "TIME_FIELD=ts")
	for _, args := range []string{"--kcat", "a b", "--late=x -", "--late=100 -", "--records=0", "--records=5 -", "--jsno -"} {
		err := Run(t.Context(), cfg, strings.Fields(args), nil, io.Discard)
		if _, ok := errors.AsType[usage.Error](err); !ok || NeedsKafka(strings.Fields(args)) {
			t.Errorf("%s: %v", args, err)
		}
	}
	if !NeedsKafka([]string{"--late", "0.5%"}) || NeedsKafka([]string{"-"}) {
		t.Error("Kafka is needed exactly when there is no file")
	}
	for input, want := range map[string]string{"": "no records", `{"time":1}`: "TIDEMARK_TIME_FIELD (ts)"} {
		if err := Run(t.Context(), cfg, []string{"-"}, strings.NewReader(input), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", input, err)
		}
	}
}

func TestInterruptEndsAWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stdin, producer := io.Pipe()
	defer producer.Close()
	go func() {
		_, _ = io.WriteString(producer, "{\"ts\":1}\n")
		cancel()
	}()
	if err := Run(ctx, load(t, "TIME_FIELD=ts"), []string{"-"}, stdin, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSpoolSpillsToAFileAndLeavesNone(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s := spool{chunkBytes: 50}
	var want, got []arrival
	for i := range 100 {
		a := arrival{input: i % 3, countedMs: int64(i * i % 97), timeMs: int64(i), placed: i%4 > 0, joined: i%5 > 0, key: fmt.Append(nil, i)}
		want = append(want, a)
		if s.add(&a) != nil {
			t.Fatal("the spool failed")
		}
	}
	err := s.each(t.Context(), func(a *arrival) {
		got = append(got, *a)
		got[len(got)-1].key = bytes.Clone(a.key)
	})
	s.close()
	if left, _ := os.ReadDir(dir); err != nil || len(s.chunks) < 2 || len(left) > 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("error %v, %d chunks, files left %v, and read %v", err, len(s.chunks), left, got)
	}
}

func TestProgressIsShownNowAndThen(t *testing.T) {
	var log bytes.Buffer
	p := progress{slog.New(slog.NewTextHandler(&log, nil)), time.Unix(0, 0)}
	for s := range int64(6) {
		p.show(time.Unix(s, 0), "reading")
	}
	if n := strings.Count(log.String(), "reading"); n != 2 {
		t.Errorf("%d lines in 5 seconds", n)
	}
}
