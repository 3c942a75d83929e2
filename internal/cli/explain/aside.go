package explain

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark-stream/tidemark/internal/cli/logs"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/watermark"
)

// headerItems lists the events of a record for which it was set aside.
const headerItems = "tidemark.items"

// An entry is what the late or the invalid topic says of a record.
type entry struct {
	// in is where the entry itself lies.
	in place
	// items is nil if it is about the whole record.
	items []string
	// watermark is set for a late record, and reason and message for an invalid one.
	watermark, reason, message string
}

// aside is what the job has set aside, of the records in question.
type aside struct {
	entries map[place][]entry
	// wholeFromMs has, for a topic that may lack entries, the Kafka timestamp from which it has them all.
	wholeFromMs map[string]int64
}

func (c *command) readAside(ctx context.Context, copies map[string][]sighting) (*aside, error) {
	stamps := map[place]int64{}
	for _, f := range c.found {
		stamps[f.place] = f.stampMs
	}
	for _, sightings := range copies {
		for _, s := range sightings {
			stamps[s.place] = s.stampMs
		}
	}
	a := &aside{entries: map[place][]entry{}, wholeFromMs: map[string]int64{}}
	for _, topic := range slices.Compact([]string{c.cfg.LateTopic, c.cfg.InvalidTopic}) {
		err := c.readEntries(ctx, topic, stamps, a)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			c.notef("This user may not read %s, so what the job has set aside there is not known. Allow it Read and Describe on the topic.", topic)
			a.wholeFromMs[topic] = watermark.End
		} else if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// readEntries adds those that are about some records, which are given with their Kafka timestamps.
func (c *command) readEntries(ctx context.Context, topic string, stamps map[place]int64, into *aside) error {
	topics, err := kafka.Metadata(ctx, c.client, topic)
	if err != nil {
		return err
	}
	if topics[topic].Partitions == 0 {
		into.wholeFromMs[topic] = watermark.End
		return nil
	}
	// Another shard's open transaction may hide a committed entry for a moment, so the scan waits for the very end.
	ranges, err := kafka.Ranges(ctx, c.client, topic, topics[topic], kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return err
	}
	// What retention has removed from a partition was written before the first entry that is left.
	shortenedUntilMs := map[int32]int64{}
	for _, r := range ranges {
		if r.From > 0 {
			shortenedUntilMs[r.Partition] = watermark.End
		}
	}
	for record, err := range kafka.Scan(ctx, c.client, logs.Patience, ranges...) {
		if err != nil {
			return err
		}
		if untilMs, shortened := shortenedUntilMs[record.Partition]; shortened {
			shortenedUntilMs[record.Partition] = min(untilMs, record.TimestampMs)
		}
		if at, isOurs := c.originOf(record, stamps); isOurs {
			into.entries[at] = append(into.entries[at], entryOf(record))
		}
	}
	for _, untilMs := range shortenedUntilMs {
		into.wholeFromMs[topic] = max(into.wholeFromMs[topic], untilMs)
	}
	return nil
}

// originOf returns the record that an entry is about, if that is one of those asked for, and this job wrote the entry.
func (c *command) originOf(r *event.Record, stamps map[place]int64) (at place, isOurs bool) {
	number := func(header string) int64 {
		n, err := strconv.ParseInt(string(r.Header(header)), 10, 64)
		if err != nil {
			return -1
		}
		return n
	}
	at = place{string(r.Header(output.HeaderTopic)), int32(number(output.HeaderPartition)), number(output.HeaderOffset)}
	stampMs, asked := stamps[at]
	// An input that was deleted and made anew has other records at the same offsets.
	isSameRecord := asked && stampMs == number(output.HeaderTimestamp)
	appID := ownHeader(r, output.HeaderAppID) // Older releases wrote none.
	return at, isSameRecord && (appID == "" || appID == c.cfg.AppID)
}

// ownHeader leaves out the headers of the original, which may itself have been set aside by another job.
func ownHeader(r *event.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		switch string(h.Key) {
		case name:
			return string(h.Value)
		case output.HeaderTopic: // It is the first of those that a job adds.
			return ""
		}
	}
	return ""
}

func entryOf(r *event.Record) entry {
	e := entry{
		in:        place{r.Topic, r.Partition, r.Offset},
		watermark: ownHeader(r, output.HeaderWatermark), reason: ownHeader(r, output.HeaderReason), message: ownHeader(r, output.HeaderError),
	}
	if items := ownHeader(r, headerItems); items != "" {
		e.items = strings.Split(items, ",")
	}
	return e
}

// find returns the latest entry about an event, or nil.
func (a *aside) find(s sighting) *entry {
	for _, e := range slices.Backward(a.entries[s.place]) {
		if e.items == nil || s.item < 0 || slices.Contains(e.items, strconv.Itoa(int(s.item))) {
			return &e
		}
	}
	return nil
}

// mayLack reports whether a topic may have lost the entry about an event.
func (a *aside) mayLack(topic string, s sighting) bool {
	fromMs, shortened := a.wholeFromMs[topic]
	return shortened && s.stampMs <= fromMs
}
