package pipeline

import (
	"cmp"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
)

// Stream is where an output goes.
type Stream uint8

// The streams.
const (
	Results Stream = iota
	Late
	Invalid
	// Watermarks go to every partition of the results.
	Watermarks
	// Parcels go to the shard that the output names.
	Parcels
	// State goes to the stage's own partition of its state topic.
	State
)

// Output is a record to write. Its bytes are only lent.
type Output struct {
	Stream Stream
	Shard  int
	output.Message
}

const (
	// fullBytes is where a firing pauses. Amid a window's TOP it takes as much again,
	// so that much of any ranking is written in order.
	fullBytes = 256 << 10
	// spillBytes is passed only by one record whose events cause many late results, since a record is taken whole.
	spillBytes = 4 * fullBytes
)

// An Outbox holds outputs until its owner drains it.
type Outbox struct {
	// spill takes the outputs of an outbox that would pass spillBytes.
	spill   func(Output)
	outputs []heldOutput
	headers []event.Header
	// text has the outputs' bytes. Growing it leaves the earlier ones where they are.
	text      []byte
	heldBytes int
	hasRanked bool
}

type heldOutput struct {
	Output
	// ranking tells the windows whose winners are in the outbox apart. It is zero for all other outputs.
	ranking ranking
	place   int
}

type ranking struct {
	endMs int64
	size  string
}

// Full reports whether the outbox should be drained before any more is done.
func (b *Outbox) Full() bool { return b.heldBytes >= fullBytes }

// Empty reports whether there is nothing to drain.
func (b *Outbox) Empty() bool { return len(b.outputs) == 0 }

func (b *Outbox) put(o Output) {
	held := b.hold(o.Stream, &o.Message)
	held.Shard = o.Shard
}

// hold copies a message straight to its place, since a firing passes here with every result.
func (b *Outbox) hold(stream Stream, m *output.Message) *heldOutput {
	if b.heldBytes >= spillBytes && b.spill != nil {
		b.Drain(b.spill)
	}
	b.heldBytes += m.Size()
	b.outputs = append(b.outputs, heldOutput{})
	held := &b.outputs[len(b.outputs)-1]
	held.Stream = stream
	held.Key = b.keep(m.Key)
	held.Value = b.keep(m.Value)
	first := len(b.headers)
	for _, h := range m.Headers {
		b.headers = append(b.headers, event.Header{Key: b.keep(h.Key), Value: b.keep(h.Value)})
	}
	held.Headers = slices.Clip(b.headers[first:])
	return held
}

// putResult takes a result as it was encoded.
func (b *Outbox) putResult(m *output.Message, r *output.Result) {
	held := b.hold(Results, m)
	if r.Rank > 0 || r.Retracted {
		held.ranking = ranking{r.EndMs, r.Window}
		held.place = r.Place
		b.hasRanked = true
	}
}

// keep copies bytes, and keeps null apart from empty.
func (b *Outbox) keep(data []byte) []byte {
	if len(data) == 0 {
		return data[:0:0]
	}
	from := len(b.text)
	b.text = append(b.text, data...)
	return slices.Clip(b.text[from:])
}

// Drain lends each output to write, and empties the outbox. The winners of a window, which fire in any order, go best first, after its retractions.
func (b *Outbox) Drain(write func(Output)) {
	if b.hasRanked {
		b.sortRankings()
	}
	for i := range b.outputs {
		write(b.outputs[i].Output)
	}
	if cap(b.text) > spillBytes || b.heldBytes > spillBytes {
		*b = Outbox{spill: b.spill}
		return
	}
	*b = Outbox{spill: b.spill, outputs: b.outputs[:0], headers: b.headers[:0], text: b.text[:0]}
}

func (b *Outbox) sortRankings() {
	for rest := b.outputs; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].ranking == rest[0].ranking {
			n++
		}
		slices.SortStableFunc(rest[:n], func(x, y heldOutput) int { return cmp.Compare(x.place, y.place) })
		rest = rest[n:]
	}
}
