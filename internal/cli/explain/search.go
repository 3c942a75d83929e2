package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
)

// mostCopies bounds the events that are kept for having the id of one that matches.
const mostCopies = 100_000

// A place is where an event lies in the input.
type place struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func (p place) String() string { return fmt.Sprintf("%s/%d@%d", p.Topic, p.Partition, p.Offset) }

// A sighting is an event as today's settings read it.
type sighting struct {
	place
	// item is its position among the record's events, or -1 if it stands for the record.
	item int32
	kind event.Kind
	// timeMs is the event's time or watermark.None, and stampMs the record's Kafka timestamp.
	timeMs, stampMs int64
	// writtenMs is the greatest Kafka timestamp of the partition so far, by which partitions are merged.
	writtenMs int64
	// ownMs is the watermark of the partition before the record.
	ownMs int64
	// identity is the key and the id of DEDUP_BY, or empty if the event is never a duplicate.
	identity string
}

func identityOf(e *event.Event) string {
	if e.Kind != event.Data || e.ID == nil {
		return ""
	}
	return string(append(wire.AppendSized(nil, e.Key), e.ID...))
}

// A visit gets each event of the input. All that it is given is only lent.
type visit func(s sighting, r *event.Record, e *event.Event) error

// scan reads the input through the job's own pipeline, but for its windows. It
// may leave out the records that were written too early to hold an event at or after fromMs.
func (c *command) scan(ctx context.Context, fromMs int64, doing string, each visit) (records int64, err error) {
	ranges, err := c.ranges(ctx, fromMs)
	if err != nil {
		return 0, err
	}
	s := sighting{ownMs: watermark.None}
	driver, err := offline.New(&c.cfg.Spec, offline.Options{
		Registry: c.cfg.Registry, Log: c.cfg.Log, HoldWatermark: true,
		Place: func(a *pipeline.Arrival) { s.ownMs = a.OwnMs },
	})
	if err != nil {
		return 0, err
	}
	for _, evidence := range c.job.evidence {
		driver.Decoder().(*event.Decoder).Evidence().Restore(evidence)
	}
	writtenMs := make([]int64, len(ranges))
	shownAt := time.Now()
	cutShort, err := driver.ReadRanges(ctx, c.client, ranges, func(t offline.Taken) error {
		r := t.Record
		records++
		writtenMs[t.Input] = max(writtenMs[t.Input], r.TimestampMs)
		s.place = place{r.Topic, r.Partition, r.Offset}
		s.stampMs = r.TimestampMs
		s.writtenMs = writtenMs[t.Input]
		if records%1024 == 0 && time.Since(shownAt) > progressEvery {
			shownAt = time.Now()
			c.cfg.Log.Info(doing, "records", records, "at", s.place.String())
		}
		for i := range t.Events {
			e := &t.Events[i]
			if c.cfg.Event.TimeField == event.Clock && e.TimeMs != watermark.None {
				e.TimeMs = r.TimestampMs // It is the nearest that the input has to the time of reading.
				s.ownMs = r.TimestampMs
			}
			s.item = e.Item
			s.kind = e.Kind
			s.timeMs = e.TimeMs
			if err := each(s, r, e); err != nil {
				return err
			}
		}
		return nil
	})
	for _, input := range cutShort {
		c.notef("Retention overtook the search in %s/%d, so the rest of that partition was not searched. Run the command again, with --from.",
			ranges[input].Topic, ranges[input].Partition)
	}
	return records, err
}

func (c *command) ranges(ctx context.Context, fromMs int64) (all []kafka.Range, err error) {
	start := kafka.LogStart
	maxFuture := c.cfg.Watermark.MaxFuture
	// An event that is further ahead of its Kafka timestamp is invalid, and goes by that timestamp.
	if maxFuture != spec.Off && fromMs > maxFuture.Milliseconds() {
		start = kafka.Mark(fromMs - maxFuture.Milliseconds())
	}
	for _, name := range c.cfg.InputTopics {
		ranges, err := kafka.Ranges(ctx, c.client, name, c.topics[name], start, kafka.StableEnd)
		if err != nil {
			return nil, err
		}
		all = append(all, ranges...)
	}
	return all, nil
}

// search finds the events that the request asks for.
func (c *command) search(ctx context.Context, m *matcher) error {
	for _, r := range m.readings {
		for _, evidence := range c.job.evidence {
			r.decoder.Evidence().Restore(evidence)
		}
	}
	var matches int
	var inHand place
	records, err := c.scan(ctx, c.fromMs, "searching the input", func(s sighting, r *event.Record, e *event.Event) error {
		if !c.covers(r, e) {
			return nil
		}
		if s.place != inHand {
			inHand = s.place
			m.next()
		}
		return c.cfg.Registry.Await(ctx, offline.Patience, func() error {
			holds, row, err := m.match(r, e.Item)
			if holds {
				matches++
			}
			if holds && matches <= mostEvents {
				c.found = append(c.found, newFinding(&c.cfg.Spec, s, e, rowsOf(m.rowFields, row)))
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	slices.SortFunc(c.found, func(a, b *finding) int { return inOrder(a.sighting, b.sighting) })
	if m.faults > 0 {
		c.notef("The condition could not be evaluated for %d of the events: %s.", m.faults, m.fault)
	}
	if matches > mostEvents {
		c.notef("%d events match, and only %d are shown. Narrow --where, --from or --to.", matches, mostEvents)
	}
	if matches == 0 {
		c.noteNoMatch(m, records)
	}
	return c.noteUnsearched(ctx)
}

func (c *command) noteNoMatch(m *matcher, records int64) {
	c.notef("No event matches, in a search of %s.", plural.Of(records, "record"))
	if fields := m.absent(); len(fields) > 0 && records > 0 {
		c.notef("None of them has the field %s. Mind its spelling, and put text in quotes that your shell keeps, as in --where 'id == \"A-17\"'.", strings.Join(fields, " or "))
	}
}

// noteUnsearched says what the input may have had that no reader can see.
func (c *command) noteUnsearched(ctx context.Context) error {
	for _, name := range c.cfg.InputTopics {
		topic := c.topics[name]
		kept, err := kafka.Ranges(ctx, c.client, name, topic, kafka.LogStart, kafka.LogEnd)
		if err != nil {
			return err
		}
		stable, err := kafka.Offsets(ctx, c.client, kafka.StableEnd, name, topic.PartitionNumbers()...)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(kept, func(r kafka.Range) bool { return r.From > 0 }) {
			c.notef("Retention has removed the oldest records of %s, so those were not searched.", name)
		}
		if strings.Contains(topic.CleanupPolicy, "compact") {
			c.notef("%s is compacted, so records that the job has read may be gone.", name)
		}
		if at := slices.IndexFunc(kept, func(r kafka.Range) bool { return stable[r.Partition] < r.To }); at >= 0 {
			c.notef("An open transaction hides %s/%d from offset %d on, from this search and from the job.", name, kept[at].Partition, stable[kept[at].Partition])
		}
	}
	return nil
}

// inOrder compares by the order in which the job has most likely read two events. Within a partition that is certain.
func inOrder(a, b sighting) int {
	return cmp.Or(
		cmp.Compare(a.writtenMs, b.writtenMs), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition),
		cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.item, b.item),
	)
}

// findCopies returns, in order, the events that share the key and the id of one that was found. They
// need a second reading, since the first of them need not match, and comes before its id is known.
func (c *command) findCopies(ctx context.Context) (map[string][]sighting, error) {
	copies := map[string][]sighting{}
	for _, f := range c.found {
		if f.identity != "" {
			copies[f.identity] = nil
		}
	}
	if len(copies) == 0 {
		return nil, nil
	}
	var kept int
	// Any earlier one may decide, as it may have made the next a duplicate, which is then not remembered.
	_, err := c.scan(ctx, watermark.None, "searching for events with the same ids", func(s sighting, _ *event.Record, e *event.Event) error {
		s.identity = identityOf(e)
		if earlier, wanted := copies[s.identity]; wanted && kept < mostCopies {
			copies[s.identity] = append(earlier, s)
			kept++
		}
		return nil
	})
	if kept == mostCopies {
		c.notef("Over %d events have the ids of these, and the rest were not compared, so some that are shown as counted may not have been.", mostCopies)
	}
	for _, sightings := range copies {
		slices.SortFunc(sightings, inOrder)
	}
	return copies, err
}
