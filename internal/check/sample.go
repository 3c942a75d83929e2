package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/config"
	"github.com/tidemark-stream/tidemark/internal/event"
	"github.com/tidemark-stream/tidemark/internal/output"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

const (
	samplePartitions   = 16
	samplePerPartition = 50
	// sampleTimeout ends a read whose last offsets hold nothing to deliver.
	sampleTimeout = 10 * time.Second
	shownOfAKind  = 3
)

func (c *checker) sample(ctx context.Context) error {
	if c.inputs == nil {
		return nil
	}
	c.section("Sample of the newest records")
	records, err := c.newest(ctx)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		c.warnf("the input has no committed record yet, so the fields could not be tried")
		return nil
	}
	decoder, err := event.NewDecoder(c.cfg.Event)
	if err != nil {
		return err
	}
	s := survey{checker: c, decoder: decoder, counts: map[outcome]int{}}
	for _, record := range records {
		if err := s.read(ctx, record); err != nil {
			c.failf("%v", err)
			return nil
		}
	}
	s.conclude(len(records))
	return nil
}

type partitionID struct {
	topic     string
	partition int32
}

// newest reads the end of some partitions, outside any group.
func (c *checker) newest(ctx context.Context) ([]*kgo.Record, error) {
	admin := kadm.NewClient(c.client)
	starts, startErr := admin.ListStartOffsets(ctx, c.cfg.InputTopics...)
	ends, endErr := admin.ListCommittedOffsets(ctx, c.cfg.InputTopics...)
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, fmt.Errorf("listing the input's offsets: %w", err)
	}
	from, last := map[string]map[int32]kgo.Offset{}, map[partitionID]int64{}
	for _, topic := range c.cfg.InputTopics {
		from[topic] = map[int32]kgo.Offset{}
		for p := range c.inputs[topic].Partitions {
			start, end := starts[topic][p].Offset, ends[topic][p].Offset
			if start < end && len(from[topic]) < max(samplePartitions/len(c.cfg.InputTopics), 1) {
				from[topic][p] = kgo.NewOffset().At(max(start, end-samplePerPartition))
				last[partitionID{topic, p}] = end - 1
			}
		}
	}
	if len(last) == 0 {
		return nil, nil
	}
	reader, err := c.cfg.Kafka.Client(kgo.ConsumePartitions(from), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return readUpTo(ctx, reader, last)
}

func readUpTo(ctx context.Context, reader *kgo.Client, last map[partitionID]int64) (records []*kgo.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	for len(last) > 0 && ctx.Err() == nil {
		fetches := reader.PollFetches(ctx)
		for _, failure := range fetches.Errors() {
			if !errors.Is(failure.Err, ctx.Err()) {
				return nil, fmt.Errorf("reading topic %s: %w", failure.Topic, failure.Err)
			}
		}
		for record := range fetches.RecordsAll() {
			id := partitionID{record.Topic, record.Partition}
			end, reading := last[id]
			if reading && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset >= end {
				delete(last, id)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return b.Timestamp.Compare(a.Timestamp) })
	return records, nil
}

type outcome string

const (
	counted   outcome = "counted"
	filtered  outcome = "filtered out"
	tombstone outcome = "tombstone"
	marker    outcome = "watermark"
	invalid   outcome = "invalid"
)

var outcomes = map[event.Kind]outcome{event.Data: counted, event.Filtered: filtered, event.Tombstone: tombstone, event.Marker: marker}

// A survey reads records as a run would, and notes what looks wrong.
type survey struct {
	*checker
	decoder *event.Decoder
	counts  map[outcome]int
	updates int
	// timeField is a payload field that looks like the event's time.
	timeField string
}

func (s *survey) read(ctx context.Context, record *kgo.Record) error {
	r := event.Record{Topic: record.Topic, Partition: record.Partition, Offset: record.Offset,
		TimestampMs: record.Timestamp.UnixMilli(), Key: record.Key, Value: record.Value}
	for _, header := range record.Headers {
		r.Headers = append(r.Headers, event.Header{Key: []byte(header.Key), Value: header.Value})
	}
	var e event.Event
	err := s.decoder.Decode(&r, time.Now().UnixMilli(), &e)
	// Any other error is a schema that has not been fetched yet.
	for deadline := time.Now().Add(sampleTimeout); err != nil && event.AsInvalid(err) == nil; {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
		err = s.decoder.Decode(&r, time.Now().UnixMilli(), &e)
	}
	if s.timeField == "" {
		s.timeField = event.SuggestTimeField(s.decoder.Fields())
	}
	if s.decoder.IsUpdate() {
		s.updates++
	}

	result, details := outcomes[e.Kind], ""
	switch bad := event.AsInvalid(err); {
	case bad != nil:
		result, details = invalid, fmt.Sprintf("(%s) %s", bad.Reason, bad.Message)
	case result == tombstone:
	case result == marker:
		details = output.Time(e.MarkMs)
	case s.isFuture(&r, e.TimeMs):
		result, details = invalid, fmt.Sprintf("(%s) %s is more than %sMAX_FUTURE ahead of its Kafka timestamp or of this clock",
			event.ReasonFuture, output.Time(e.TimeMs), config.Prefix)
	default:
		details = s.describe(&e)
	}
	if s.counts[result]++; s.counts[result] <= shownOfAKind {
		s.notef("%s/%d@%d %s %s", r.Topic, r.Partition, r.Offset, result, details)
	}
	return nil
}

func (s *survey) isFuture(r *event.Record, timeMs int64) bool {
	limitMs := time.Now().UnixMilli()
	if r.TimestampMs > 0 && s.cfg.Event.TimeField != event.Clock {
		limitMs = min(limitMs, r.TimestampMs)
	}
	return s.cfg.Watermark.MaxFuture != config.Off && timeMs > limitMs+s.cfg.Watermark.MaxFuture.Milliseconds()
}

func (s *survey) describe(e *event.Event) string {
	parts := []string{"time=" + output.Time(e.TimeMs)}
	if e.Kind != event.Data {
		return parts[0]
	}
	key, _ := event.AppendKeyJSON(nil, e.Key)
	parts = append(parts, fmt.Sprintf("key=%.120s", key))
	for i, spec := range s.cfg.Event.Values {
		if spec.Want == aggregate.WantNumber || spec.Want == aggregate.WantAny {
			parts = append(parts, fmt.Sprintf("%s←%.60s", s.cfg.Output.Names[i], e.Values[i]))
		}
	}
	return strings.Join(parts, " ")
}

func (s *survey) conclude(total int) {
	var tally []string
	for _, o := range []outcome{counted, filtered, tombstone, marker, invalid} {
		if s.counts[o] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", s.counts[o], o))
		}
	}
	verdict := s.okf
	switch readable := s.counts[counted] + s.counts[filtered]; {
	case s.counts[invalid] > 0 && readable == 0:
		verdict = s.failf
	case s.counts[invalid] > 0, s.counts[counted] == 0:
		verdict = s.warnf
	}
	verdict("of %s: %s", plural(total, "record"), strings.Join(tally, ", "))

	s.decoder.Conclude()
	for _, warning := range s.decoder.Warnings() {
		s.warnf("%s", warning)
	}
	if s.updates > 0 || s.counts[tombstone] > 0 && s.cfg.Watermark.Kind != config.Upstream {
		s.warnf("the input looks like a changelog (%s, %s): an update counts as one more event and a delete takes nothing back; "+
			"keep only the inserts with %sFILTER", plural(s.updates, "update or delete record"), plural(s.counts[tombstone], "tombstone"), config.Prefix)
	}
	if s.cfg.Watermark.Kind == config.Upstream && s.counts[marker] == 0 {
		s.warnf("no record is a watermark: set %sPUBLISH_WATERMARKS=true on the job that writes the input", config.Prefix)
	}
	field := s.cfg.Event.TimeField
	if s.timeField != "" && s.timeField != field.String() && (field == event.KafkaTimestamp || s.counts[counted] == 0 && s.counts[invalid] > 0) {
		s.notef("The time is read from %s, but the payload has one too: consider %sTIME_FIELD=%s", field, config.Prefix, s.timeField)
	}
}
