package lookup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/record"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// verbatim keeps values whole. "bad" is invalid, and "framed" waits for a schema.
type verbatim struct{ hasSchema atomic.Bool }

func (v *verbatim) Read(r *record.Record) (key, row []byte, err error) {
	switch value := string(r.Value); {
	case value == "bad":
		err = field.Invalidf(field.ReasonDecode, "the payload is not JSON")
	case value == "framed" && !v.hasSchema.Load():
		time.Sleep(time.Millisecond)
		err = errors.New("the registry is silent")
	}
	return r.Key, r.Value, err
}

func (*verbatim) ReadJSON(document []byte) ([]byte, error) { return document, nil }

func (*verbatim) SinceMs() int64     { return 0 }
func (*verbatim) Keeps(string) bool  { return true }
func (*verbatim) Needs() []string    { return nil }
func (*verbatim) Warnings() []string { return nil }

// A rig is one table.
type rig struct {
	*Tables
	t       *testing.T
	table   *lookup.Table
	packer  verbatim
	options Options
}

func newRig(t *testing.T, source Source) *rig {
	t.Parallel()
	r := &rig{t: t, table: lookup.NewTable("ad"), options: Options{Log: slog.New(slog.DiscardHandler)}}
	source.Name = "ad"
	source.Table = r.table
	source.Packer = &r.packer
	r.Tables = New(source)
	r.tick = 10 * time.Millisecond
	return r
}

func (r *rig) follow() {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- r.Follow(ctx, r.options) }()
	r.t.Cleanup(func() {
		stop()
		r.must(<-done)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// show gives the rows of the keys a, b and c, and then any trouble.
func (r *rig) show() (shown string) {
	for _, key := range "abc" {
		row, found, err := r.table.AppendRow(nil, []byte{byte(key)}, 0)
		if err != nil {
			return err.Error()
		}
		if found {
			shown += fmt.Sprintf("%c=%s ", key, row)
		}
	}
	return shown + cmp.Or(r.Status()[0].Trouble, "ok")
}

func (r *rig) await(parts ...string) {
	r.t.Helper()
	kafkatest.Eventually(r.t, func() error {
		got := r.show()
		for i, part := range parts {
			if at := strings.Index(got, part); at < 0 || i == 0 && at > 0 {
				return fmt.Errorf("got %q, want %q", got, parts)
			}
		}
		return nil
	})
}

const notLoaded = "the LOOKUP table ad is not loaded"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ads.json")
	r := newRig(t, Source{File: path})
	const broken = "is not one JSON object"
	for text, want := range map[string]string{
		"\uFEFF{\r\n \"a\": 1,\r\n \"\\u0062\": {\"x\": [2]}\r\n}\r\n": `a=1 b={"x": [2]} ok`,
		"\xFF\xFE{\x00\"\x00a\x00\"\x00:\x001\x00}\x00":                "a=1 ok",
		`{"a":1,"a":2,"b":1,"b":null}`:                                 "a=2 ok",
		`{}`:                                                           "ok",
		``:                                                             broken,
		`[{"a":"secret"}]`:                                             broken,
		`{"a":1,"b":secret}`:                                           broken,
		`{"a":1,}`:                                                     broken,
		`{"a":1`:                                                       broken,
		"{\"a\":1}\n{\"b\":2}":                                         broken,
		`{"a":"` + strings.Repeat("x", field.MaxRecordBytes+1<<20) + `"}`: "more than the limit of 16 MiB",
	} {
		r.must(os.WriteFile(path, []byte(text), 0o600))
		if err := r.Load(t.Context(), r.options); err == nil && r.show() != want {
			t.Errorf("%.40q gives %.80q, want %q", text, r.show(), want)
		} else if err != nil && (!strings.Contains(err.Error(), want) || strings.HasSuffix(want, "ok") || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%.40q gives %q, want %q", text, err, want)
		}
	}
}

func TestAFileIsFollowedThroughDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ads.json")
	r := newRig(t, Source{File: path})
	r.options.LimitBytes = 10 << 10
	write := func(text string) { r.must(os.WriteFile(path, []byte(text), 0o600)) }
	changed := r.Changed()
	r.follow()
	r.await(notLoaded, "ads.json")
	write(`{"a":`)
	r.await(notLoaded, "goes wrong after byte")
	write(`{"a":1,"b":2}`)
	r.await("a=1 b=2 ok")
	<-changed
	write(`{"a":3,"b"`)
	r.await("a=1 b=2 ", "goes wrong")
	write(`{"a":"` + strings.Repeat("x", 20<<10) + `"}`)
	r.await("a=1 b=2 ", "TIDEMARK_MAX_STATE")
	r.must(os.Remove(path))
	r.await("a=1 b=2 stat ")
	write(`{"c":3}`)
	r.await("c=3 ok")
}

// Kubernetes mounts ads.json -> ..data/ads.json, and renames a new link over ..data.
func TestAConfigMapIsFollowed(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, Source{File: filepath.Join(dir, "ads.json")})
	if os.Symlink("..data/ads.json", filepath.Join(dir, "ads.json")) != nil {
		t.Skip("no symbolic links here")
	}
	r.follow()
	for version := range 3 {
		folder := t.TempDir()
		link := filepath.Join(dir, "..data_tmp")
		file := filepath.Join(folder, "ads.json")
		r.must(os.WriteFile(file, fmt.Appendf(nil, `{"a":%d}`, version), 0o600))
		r.must(errors.Join(os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0)), os.Symlink(folder, link), os.Rename(link, filepath.Join(dir, "..data"))))
		r.await(fmt.Sprintf("a=%d ok", version))
	}
}

func TestAWriteThatLeavesTheSameSizeAndTimeIsSeen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ads.json")
	r := newRig(t, Source{File: path})
	at := time.Now().Add(time.Second - coarsestClock)
	r.must(errors.Join(os.WriteFile(path, []byte(`{"a":1}`), 0o600), os.Chtimes(path, at, at)))
	r.follow()
	r.await("a=1 ok")
	if time.Since(at) > coarsestClock-100*time.Millisecond {
		t.Skip("the machine was too slow to write twice within one tick of a coarse clock")
	}
	r.must(errors.Join(os.WriteFile(path, []byte(`{"a":2}`), 0o600), os.Chtimes(path, at, at)))
	r.await("a=2 ok")
}

type topicRig struct {
	*rig
	kafka *kafkatest.Cluster
	topic string
}

// newTopicRig does not create the topic.
func newTopicRig(t *testing.T) topicRig {
	cluster := kafkatest.Start(t)
	r := topicRig{newRig(t, Source{Topic: cluster.Name("ads")}), cluster, cluster.Name("ads")}
	r.options.Kafka = kafka.Options{Brokers: cluster.Brokers, Log: r.options.Log}
	r.tick = 50 * time.Millisecond
	return r
}

// record takes "key=value", or a key alone for a tombstone.
func (r topicRig) record(partition int32, write string) *kgo.Record {
	key, value, _ := bytes.Cut([]byte(write), []byte("="))
	if len(key) == 0 {
		key = nil
	}
	return &kgo.Record{Topic: r.topic, Partition: partition, Key: key, Value: value}
}

func (r topicRig) send(partition int32, writes ...string) {
	var records []*kgo.Record
	for _, write := range writes {
		records = append(records, r.record(partition, write))
	}
	r.kafka.Produce(records...)
}

func TestATopicIsReadToItsEndAndThenFollowed(t *testing.T) {
	r := newTopicRig(t)
	r.kafka.CreateTopic(r.topic, 3)
	moved := r.record(1, "c=before it moved")
	moved.Timestamp = time.Now().Add(-time.Hour)
	r.kafka.Produce(moved)
	r.send(0, "a=1", "b=1", "c", "a=2", "=no key")
	r.must(r.Load(t.Context(), r.options))
	if got := r.show(); got != "a=2 b=1 ok" {
		t.Fatalf("got %q at once", got)
	}

	changed := r.Changed()
	r.follow()
	<-changed
	r.send(0, "b", "c=3")
	r.await("a=2 c=3 ok")
	r.send(0, "a=bad")
	r.await("c=3 ok")
	if s := r.Status()[0]; s.Rows != 1 || s.Bytes != r.Bytes() || s.Bytes == 0 || !strings.HasSuffix(s.LastUnreadable, "offset 7 gives no row: the payload is not JSON") {
		t.Errorf("got %+v", s)
	}
	r.send(0, "a=framed", "b=4")
	r.await("c=3 the registry is silent")
	r.packer.hasSchema.Store(true)
	r.await("a=framed b=4 c=3 ok")
	r.kafka.Grow(r.topic, 4)
	r.send(3, "c=5")
	r.await("a=framed b=4 c=5 ok")
}

func TestATopicIsWaitedForAndReadAgainWhenItIsBack(t *testing.T) {
	r := newTopicRig(t)
	bounded := r.options
	bounded.Patience = time.Millisecond
	for _, err := range []error{r.Load(t.Context(), r.options), r.Follow(t.Context(), bounded)} {
		if err == nil || !strings.Contains(err.Error(), "does not exist: create it, or correct TIDEMARK_LOOKUP") {
			t.Errorf("got %v", err)
		}
	}
	r.follow()
	r.kafka.CreateTopic(r.topic, 1)
	r.send(0, "a=1", "b=1")
	r.await("a=1 b=1 ok")
	r.kafka.DeleteTopic(r.topic)
	r.await("a=1 b=1 the topic ")
	r.kafka.CreateTopic(r.topic, 2)
	r.send(1, "b=2")
	r.await("b=2 ok")
}

func TestRowsBehindAnOpenTransactionAreWaitedFor(t *testing.T) {
	r := newTopicRig(t)
	r.kafka.CreateTopic(r.topic, 1)
	producer := r.kafka.NewClient(kgo.TransactionalID(r.topic))
	r.must(producer.BeginTransaction())
	r.must(producer.ProduceSync(t.Context(), r.record(0, "a=aborted")).FirstErr())
	r.send(0, "b=1")
	r.follow()
	r.await(notLoaded, "an open transaction hides the end")
	r.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	r.await("b=1 ok")
}

func TestATopicThatOutgrowsTheLimitStopsEventsUntilItFits(t *testing.T) {
	r := newTopicRig(t)
	r.kafka.CreateTopic(r.topic, 2)
	r.options.LimitBytes = 64 << 10
	r.tick = 10 * time.Millisecond
	// Keys that are long gone must not count.
	var churn []string
	for i := range 3000 {
		churn = append(churn, fmt.Sprint(i, "=gone"), fmt.Sprint(i))
	}
	r.send(1, churn...)
	r.send(0, "a=1")
	r.follow()
	r.await("a=1 ok")
	r.send(0, "b="+strings.Repeat("x", 100<<10))
	r.await(notLoaded, "does not fit in TIDEMARK_MAX_STATE")
	r.send(0, "b=2")
	r.await("a=1 b=2 ok")
}

func TestATopicWhosePastDidNotFitIsLoaded(t *testing.T) {
	for _, partitions := range []int32{1, 2} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			r := newTopicRig(t)
			r.kafka.CreateTopic(r.topic, partitions)
			r.options.LimitBytes = 128 << 10
			const all, kept = 6000, 300
			var writes, deletions []string
			for i := range all {
				writes = append(writes, fmt.Sprintf("%d=%040d", i, i))
				deletions = append(deletions, fmt.Sprint(i))
			}
			r.send(0, "a=1", "b=bad")
			r.send(partitions-1, writes...)
			if err := r.Load(t.Context(), r.options); err == nil || !strings.Contains(err.Error(), "does not fit") {
				t.Fatalf("before the deletions: %v", err)
			}
			r.send(partitions-1, deletions[kept:]...)
			before := r.Status()[0].Unreadable
			r.follow()
			r.await("a=1 ok")
			for i := range all {
				if _, found, _ := r.table.AppendRow(nil, fmt.Append(nil, i), 0); found != (i < kept) {
					t.Fatalf("the row %d is there: %t", i, found)
				}
			}
			if s := r.Status()[0]; s.Unreadable != before+1 || s.Bytes > r.options.LimitBytes {
				t.Errorf("got %+v", s)
			}
			r.send(0, "c=2")
			r.await("a=1 c=2 ok")
		})
	}
}

func TestARecordWaitsForTheRowsThatWereCommittedBeforeIt(t *testing.T) {
	r := newTopicRig(t)
	r.loaders[0].Required = true
	r.kafka.CreateTopic(r.topic, 1)
	input := r.kafka.Topic("input", 1)
	r.follow()
	r.await("ok")
	// arrive writes an event, and returns what the table has when it lets that through.
	var offset int64
	arrive := func() string {
		r.kafka.Produce(&kgo.Record{Topic: input})
		for {
			changed := r.Changed()
			if r.table.ReadyFor(input, 0, offset) == nil {
				offset++
				return r.show()
			}
			select {
			case <-changed:
			case <-time.After(r.tick):
			}
		}
	}

	// The new partition would not be found for several ticks.
	r.kafka.Grow(r.topic, 2)
	r.send(1, "a=1")
	if got := arrive(); got != "a=1 ok" {
		t.Errorf("after a row in a new partition: %q", got)
	}

	producer := r.kafka.NewClient(kgo.TransactionalID(r.topic))
	r.must(producer.BeginTransaction())
	r.must(producer.ProduceSync(t.Context(), r.record(0, "c=aborted")).FirstErr())
	r.send(0, "b=2")
	passed := make(chan string, 1)
	go func() { passed <- arrive() }()
	r.await("a=1 an open transaction hides the end")
	kafkatest.Eventually(t, func() error {
		if err := r.table.ReadyFor(input, 0, 1); err == nil || lookup.IsRoutine(err) {
			return fmt.Errorf("a long wait must be news: %w", err)
		}
		return nil
	})
	r.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	if got := <-passed; !strings.HasPrefix(got, "a=1 b=2 ") {
		t.Errorf("after a row behind an open transaction: %q", got)
	}
}

func TestATopicThatLosesHistoryIsAWarning(t *testing.T) {
	for config, want := range map[string]string{
		"cleanup.policy=compact": "compaction erases",
		"retention.ms=86400000":  "limited retention",
		"retention.ms=-1":        "",
	} {
		t.Run(config, func(t *testing.T) {
			r := newTopicRig(t)
			r.loaders[0].Dated = true
			r.kafka.CreateTopic(r.topic, 1, config)
			r.must(r.Load(t.Context(), r.options))
			if got := strings.Join(r.Status()[0].Warnings, ""); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("got %q", got)
			}
		})
	}
}
