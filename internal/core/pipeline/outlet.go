package pipeline

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// headerItems lists the events of a record for which it was diverted.
const headerItems = "tidemark.items"

// An origin is a partition of the input, with what became of its events.
type origin struct {
	status.Tally
	topic int // its place among the input topics
	// order sorts by partition and then by topic, whatever the order in which they were found.
	order int32
}

// outlet accounts for every event, and writes the records that are not aggregated.
type outlet struct {
	// Outbox has what is to be written.
	Outbox Outbox

	options  Options
	spec     *spec.Spec
	encoder  *output.Encoder
	counts   status.Counts
	origins  []*origin
	byOrder  map[int32]*origin
	warnings warnings
}

func newOutlet(o Options) outlet {
	return outlet{Outbox: Outbox{spill: o.Spill}, options: o, spec: o.Spec, encoder: output.NewEncoder(o.Spec.Output), byOrder: map[int32]*origin{}}
}

func (o *outlet) order(topic int, partition int32) int32 {
	return partition*int32(max(len(o.spec.InputTopics), 1)) + int32(topic)
}

func (o *outlet) origin(topic string, partition int32) *origin {
	from := &origin{Tally: status.Tally{Source: status.Source{Topic: topic, Partition: partition}}, topic: max(slices.Index(o.spec.InputTopics, topic), 0)}
	from.order = o.order(from.topic, partition)
	o.origins = append(o.origins, from)
	o.byOrder[from.order] = from
	return from
}

// TakeCounts returns what became of events since the last call.
func (o *outlet) TakeCounts() status.Counts {
	counts := o.counts
	o.counts = status.Counts{}
	return counts
}

// Tallies returns what became of each partition's events since the pipeline was made.
func (o *outlet) Tallies() []status.Tally {
	tallies := make([]status.Tally, len(o.origins))
	for i, from := range o.origins {
		tallies[i] = from.Tally
	}
	return tallies
}

func (o *outlet) countUnplaced(from *origin, e *event.Event) {
	switch e.Kind {
	case event.Filtered:
		o.counts.Filtered++
		from.Filtered++
	case event.Marker, event.Tombstone:
		o.counts.Tombstones++
		from.Tombstones++
	case event.Empty:
		o.counts.Empty++
	case event.Bad:
		if o.counts.Invalid == nil {
			o.counts.Invalid = map[string]int64{}
		}
		o.counts.Invalid[e.Invalid.Reason]++
		from.Invalid, from.LastInvalid = from.Invalid+1, e.Invalid
	}
}

// divertInvalid writes each record of a run that has an invalid event.
func (o *outlet) divertInvalid(r *run) {
	for rest := r.events; len(rest) > 0; {
		events := event.OfFirstRecord(rest)
		o.divertIfInvalid(&r.records[events[0].Record], events)
		rest = rest[len(events):]
	}
}

// divertIfInvalid writes a record once, with the reason of its first invalid event.
func (o *outlet) divertIfInvalid(r *event.Record, events []event.Event) {
	var why *event.Invalid
	var items []byte
	for i := range events {
		if e := &events[i]; e.Kind == event.Bad {
			items = appendItem(items, e)
			if why == nil {
				why = e.Invalid
			}
		}
	}
	if why == nil {
		return
	}
	if o.warnings.first(why.Reason) {
		where := ""
		if r.Topic != "" && o.spec.InvalidTopic != "" {
			where = fmt.Sprintf(" at offset %d of %s partition %d went to %s", r.Offset, r.Topic, r.Partition, o.spec.InvalidTopic)
		}
		o.warnings.add(fmt.Sprintf(FirstInvalid+"%s: %s. Further ones with the reason %q are counted, not logged", where, why.Summary, why.Reason))
	}
	o.divert(Invalid, r, o.encoder.Invalid(r, why.Reason, why.Message), items)
}

func appendItem(items []byte, e *event.Event) []byte {
	if e.Item < 0 {
		return items
	}
	if len(items) > 0 {
		items = append(items, ',')
	}
	return strconv.AppendInt(items, int64(e.Item), 10)
}

// divert writes a late or invalid record, unless it is another job's. In a
// handover both jobs read it, and its Kafka timestamp settles whose it is.
func (o *outlet) divert(stream Stream, r *event.Record, m output.Message, items []byte) {
	if len(items) > 0 {
		m.Headers = append(m.Headers, event.Header{Key: []byte(headerItems), Value: items})
	}
	if o.spec.WritesWindow(r.TimestampMs + 1) {
		o.Outbox.put(Output{Stream: stream, Message: m})
	}
}
