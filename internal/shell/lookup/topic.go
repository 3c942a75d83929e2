package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

	// fresh takes the rows until the last pass has reached the ends, and is nil after.
	fresh *lookup.Passes
	// spans are what a pass reads of each partition. again is set if an earlier pass has read them.
	spans []kafka.Range
	again bool
	// proof is the round of the gate that is under way, or nil.
	proof *proof
	// What the registry and the last survey have against going on.
	noSchema, noAnswer error
}

func (l *loader) readTopic(ctx context.Context, o Options, follow bool) error {
	client, err := o.Kafka.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	r := &reading{loader: l, options: o, client: client}
	if err := r.start(ctx); err != nil {
		return err
	}
	defer func() { r.consumer.Close() }()

	ticker := time.NewTicker(l.all.tick)
	defer ticker.Stop()
	for ticks := 0; ; {
		busy, err := r.round(ctx)
		if err != nil {
			return err
		}
		if r.fresh != nil && r.hasRead(r.spans) {
			if err := r.endPass(); err != nil {
				return err
			}
			if r.fresh == nil && !follow {
				return nil
			}
			if r.fresh == nil {
				l.logLoaded(o)
			}
			continue
		}
		r.openGate()
		ready := r.consumer.Ready()
		if busy {
			ready = atOnce
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ready:
			continue
		case <-r.knocked():
			if err := r.beginProof(ctx); err != nil {
				return err
			}
			continue
		case <-ticker.C:
		}
		ticks++
		r.checkGate()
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
	r.spans, err = kafka.Ranges(ctx, r.client, r.Topic, topic, kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return err
	}
	r.judgePolicy(topic)
	r.topicID = topic.ID
	r.fresh = lookup.NewPasses(len(r.spans) > 1)
	r.beginPass()
	return nil
}

func (r *reading) judgePolicy(topic kafka.TopicInfo) {
	policy := topic.CleanupPolicy
	switch {
	case r.Dated && strings.Contains(policy, "compact"):
		r.warn(r.options, "the topic of a LOOKUP table with since is compacted, and compaction erases its history: after a restart, older events find no row. "+
			"Give it cleanup.policy=delete and retention.ms=-1")
	case !r.Dated && strings.Contains(policy, "delete"):
		r.warn(r.options, "the topic of a LOOKUP table is not only compacted, so rows that its retention removes are missing after a restart; give it cleanup.policy=compact")
	case r.Dated && topic.Expires:
		r.warn(r.options, "the topic of a LOOKUP table with since has a limited retention, which will erase its history; give it retention.ms=-1 and retention.bytes=-1")
	case r.Dated && slices.ContainsFunc(r.spans, func(span kafka.Range) bool { return span.From > 0 }):
		r.warn(r.options, "the topic of a LOOKUP table with since has lost its oldest records, and with them versions of its rows; give it retention.ms=-1, and write them again")
	}
}

func (r *reading) beginPass() {
	r.consumer = consumer.NewMemory(fetchBytes).NewConsumer(r.client)
	r.partitions = nil
	for _, span := range r.spans {
		r.add(span.Source, span.From)
	}
}

// endPass begins the next one, or else publishes the rows.
func (r *reading) endPass() error {
	if !r.fresh.Next() {
		r.publish(&r.fresh.Rows)
		r.fresh = nil
		return nil
	}
	if r.fresh.LeastBytes() > r.options.LimitBytes {
		return r.overflow(r.tooLarge(r.options, r.fresh.Len()))
	}
	// The keys of later passes must become as new as those that are loaded.
	for i, p := range r.partitions {
		r.spans[i].To = p.Position().Offset
	}
	r.again = true
	r.consumer.Close()
	r.beginPass()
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

// hasRead reports whether every partition has reached the end of its span.
func (r *reading) hasRead(spans []kafka.Range) bool {
	for i, span := range spans {
		if r.partitions[i].Position().Offset < span.To {
			return false
		}
	}
	return true
}

// awaited returns the spans that events wait for, if any.
func (r *reading) awaited() []kafka.Range {
	switch {
	case r.fresh != nil:
		return r.spans
	case r.proof != nil:
		return r.proof.table
	default:
		return nil
	}
}

// trouble returns what keeps rows from coming, though waiting may cure it.
func (r *reading) trouble() error {
	awaited := r.awaited()
	for i, p := range r.partitions {
		facts := p.Facts()
		if facts.Trouble != nil {
			return fmt.Errorf("reading %s: %w", r.Topic, facts.Trouble)
		}
		at := p.Position().Offset
		short := i < len(awaited) && at < awaited[i].To
		hidden := at >= facts.StableOffset && at < facts.HighWatermark
		if short && hidden {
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
			busy = true
			r.warn(r.options, r.Packer.Warnings()...)
			if err := r.keepWithinLimit(); err != nil {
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
	readBefore := r.fresh != nil && r.again && record.Offset < r.spans[record.Partition].To
	if (err != nil || key == nil) && !readBefore {
		r.countUnreadable(record, cmp.Or(err, errNoKey))
	}
	switch {
	case key == nil:
	case r.Dated && err != nil:
		// Its date is unknown. To end the row instead would also void a correction that is dated earlier.
	case r.Dated:
		r.putVersion(key, row)
	case err != nil:
		// The key's older row is no longer true, so it goes too.
		r.put(key, nil, record, readBefore)
	default:
		r.put(key, row, record, readBefore)
	}
	return nil
}

func (r *reading) putVersion(key, row []byte) {
	if r.fresh != nil {
		r.fresh.PutVersion(key, row, r.Packer.SinceMs())
	} else {
		r.Table.PutVersion(key, row, r.Packer.SinceMs())
	}
}

func (r *reading) put(key, row []byte, from *consumer.Entry, readBefore bool) {
	at := lookup.Stamp{Partition: from.Partition, TimestampMs: from.TimestampMs}
	if r.fresh == nil {
		r.Table.Put(key, row, at)
	} else if r.fresh.Wants(key, readBefore) {
		r.fresh.Put(key, row, at)
	}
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

// keepWithinLimit fails for a table that has outgrown the limit. While the log's
// past is read, it first makes room, since the rows may well be fewer in the end.
func (r *reading) keepWithinLimit() error {
	if r.fresh == nil {
		rows, _, _ := r.Table.Size()
		return r.overflow(r.fits(r.options, rows))
	}
	if r.freshFits() == nil {
		return nil
	}
	r.fresh.Sweep()
	for r.freshFits() != nil {
		if !r.fresh.Narrow() {
			return r.overflow(r.freshFits())
		}
	}
	return nil
}

func (r *reading) freshFits() error {
	r.freshBytes.Store(r.fresh.Bytes())
	return r.fits(r.options, r.fresh.Len())
}

// overflow unloads the table if there is an error. Events then wait, since rows
// that no longer follow the topic would give wrong results for good.
func (r *reading) overflow(err error) error {
	if err != nil {
		r.Table.Unload(err.Error())
	}
	return err
}
