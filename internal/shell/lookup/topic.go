package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

const (
	fetchBytes = 4 << 20
	// A run is what is read of one partition before the next.
	runRecords, runBytes = 256, 256 << 10
	// ticksPerSurvey is the time between two looks at the topic itself.
	ticksPerSurvey = 5
	requestTimeout = 10 * time.Second
)

// A reading is a topic from its start, until something makes it start over.
type reading struct {
	*loader
	options    Options
	client     *kgo.Client
	topicID    [16]byte
	consumer   *consumer.Consumer
	partitions []*consumer.Partition
	run        []consumer.Entry

	// fresh takes the rows until every partition has reached its end, and is nil after.
	fresh *lookup.Rows
	ends  []int64
	// What the registry and the last survey have against going on.
	noSchema, noAnswer error
}

func (l *loader) readTopic(ctx context.Context, o Options, follow bool) error {
	client, err := o.Kafka.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	r := &reading{loader: l, options: o, client: client, consumer: consumer.NewMemory(fetchBytes).NewConsumer(client)}
	defer r.consumer.Close()
	if err := r.start(ctx); err != nil {
		return err
	}

	ticker := time.NewTicker(l.all.tick)
	defer ticker.Stop()
	for ticks := 0; ; {
		busy, err := r.round(ctx)
		if err != nil {
			return err
		}
		if r.fresh != nil && r.behind() == nil {
			l.publish(r.fresh)
			r.fresh = nil
			if !follow {
				return nil
			}
			l.logLoaded(o)
		}
		ready := r.consumer.Ready()
		if busy {
			ready = atOnce
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ready:
			continue
		case <-ticker.C:
		}
		ticks++
		if ticks%ticksPerSurvey == 0 && r.fresh == nil {
			if err := r.survey(ctx); err != nil {
				return err
			}
		}
		if trouble := r.trouble(); l.note(o, trouble) != nil {
			return trouble
		}
	}
}

var atOnce = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// start finds where each partition begins and ends now. The end is the high
// watermark, since committed rows may lie behind an open transaction.
func (r *reading) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	topics, err := kafka.Describe(ctx, r.client, r.Topic)
	if err != nil {
		return err
	}
	topic := topics[r.Topic]
	if topic.Partitions == 0 {
		return fmt.Errorf("the topic %s does not exist: create it, or correct TIDEMARK_LOOKUP", r.Topic)
	}
	ranges, err := kafka.Ranges(ctx, r.client, r.Topic, topic, kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return err
	}
	if strings.Contains(topic.CleanupPolicy, "delete") {
		r.options.Log.Warn("the topic of a LOOKUP table is not only compacted, so rows that its retention removes are missing after a restart; give it cleanup.policy=compact",
			"table", r.Name, "topic", r.Topic)
	}
	for _, span := range ranges {
		r.add(span.Source, span.From)
		r.ends = append(r.ends, span.To)
	}
	r.topicID = topic.ID
	r.fresh = &lookup.Rows{KeepDeleted: len(ranges) > 1}
	return nil
}

func (r *reading) add(source consumer.Source, offset int64) {
	r.partitions = append(r.partitions, r.consumer.Add(source, consumer.Position{Offset: offset, Epoch: -1}))
}

// survey finds new partitions, and fails if the topic is no longer the one that was read.
func (r *reading) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	topics, err := kafka.Metadata(ctx, r.client, r.Topic)
	r.noAnswer = err
	if err != nil {
		return nil
	}
	topic := topics[r.Topic]
	if topic.Partitions == 0 || topic.ID != r.topicID {
		return fmt.Errorf("the topic %s was deleted; it is read again once it is back", r.Topic)
	}
	for number := int32(len(r.partitions)); number < topic.Partitions; number++ {
		r.add(consumer.Source{Topic: r.Topic, TopicID: r.topicID, Partition: number}, 0)
	}
	return nil
}

// behind returns a partition that has not reached the end that it had at the start, or nil.
func (r *reading) behind() *consumer.Partition {
	for i, end := range r.ends {
		if p := r.partitions[i]; p.Position().Offset < end {
			return p
		}
	}
	return nil
}

// trouble returns what keeps rows from coming, though waiting may cure it.
func (r *reading) trouble() error {
	for i, p := range r.partitions {
		facts := p.Facts()
		if facts.Trouble != nil {
			return fmt.Errorf("reading %s: %w", r.Topic, facts.Trouble)
		}
		if at := p.Position().Offset; r.fresh != nil && at < r.ends[i] && at >= facts.StableOffset && at < facts.HighWatermark {
			return fmt.Errorf("an open transaction hides the end of %s partition %d, until its producer ends it or it times out", r.Topic, p.Partition)
		}
	}
	return cmp.Or(r.noSchema, r.noAnswer)
}

// round reads a run of each partition, and reports whether there may be more at once.
func (r *reading) round(ctx context.Context) (busy bool, err error) {
	for _, p := range r.partitions {
		if r.run, err = p.Lookahead(r.run, runRecords, runBytes); err != nil {
			return false, err
		}
		for i := range r.run {
			if r.noSchema = r.options.Registry.Await(ctx, r.all.tick, func() error { return r.take(&r.run[i]) }); r.noSchema != nil {
				p.Skip(i)
				return true, nil
			}
		}
		p.Skip(len(r.run))
		if len(r.run) > 0 {
			busy, err = true, r.keepWithinLimit()
			if err != nil {
				return false, err
			}
		}
	}
	return busy, nil
}

var errNoKey = errors.New("it has no Kafka key")

// take fails only if the record must be tried again.
func (r *reading) take(record *consumer.Entry) error {
	key, row, err := r.Packer.Read(record)
	if err != nil && field.AsInvalid(err) == nil {
		return err
	}
	if err != nil || key == nil {
		// The key's older row is no longer true, so it goes too.
		row = nil
		r.countUnreadable(record, cmp.Or(err, errNoKey))
	}
	switch at := (lookup.Stamp{Partition: record.Partition, TimestampMs: record.TimestampMs}); {
	case key == nil:
	case r.fresh != nil:
		r.fresh.Put(key, row, at)
	default:
		r.Table.Put(key, row, at)
	}
	return nil
}

func (r *reading) countUnreadable(record *consumer.Entry, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unreadable++
	r.lastUnreadable = fmt.Sprintf("%s partition %d offset %d gives no row: %v", r.Topic, record.Partition, record.Offset, why)
	if r.unreadable&(r.unreadable-1) == 0 { // the 1st, 2nd, 4th, 8th…
		r.options.Log.Warn("a record of a LOOKUP table cannot be read", "table", r.Name, "reason", r.lastUnreadable, "so_far", r.unreadable)
	}
}

// keepWithinLimit unloads a table that has outgrown the limit. Events then wait,
// since rows that no longer follow the topic would give wrong results for good.
func (r *reading) keepWithinLimit() error {
	rows, _, _ := r.Table.Size()
	if r.fresh != nil {
		r.freshBytes.Store(r.fresh.Bytes())
		if r.fits(r.options, rows) != nil {
			r.fresh.Sweep()
			r.freshBytes.Store(r.fresh.Bytes())
		}
		rows = r.fresh.Len()
	}
	err := r.fits(r.options, rows)
	if err != nil {
		r.Table.Unload(err.Error())
	}
	return err
}
