package watch

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// mostStored keeps a checkpoint small where many topics have many fields. The others learn their shares anew at each start.
const mostStored = 256

// Save returns the shares of the fields that have occurred, for a checkpoint.
func (w *Watch) Save() (shares []state.FieldShare) {
	for _, t := range w.topics {
		for i, wanted := range w.wanted {
			p := w.presence(t, i)
			usual := p.usual
			stored := state.FieldShare{Topic: t.name, Setting: wanted.Setting, Field: wanted.Field, Optional: wanted.Optional}
			if p.fallen() {
				stored.Today = [2]int64{p.today().Had, p.today().Events}
				stored.FellAtMs = p.fellAtMs
			} else {
				usual = usual.Plus(p.today())
			}
			// An event without a time is invalid, which says more.
			if usual.Had == 0 || wanted.Setting == "TIME_FIELD" || wanted.Field == event.KafkaKey.String() {
				continue
			}
			stored.Usual = [2]int64{usual.Had, usual.Events}
			stored.Partitions = w.partitionsWith(t, i)
			shares = append(shares, stored)
		}
	}
	return shares[:min(len(shares), mostStored)]
}

// Restore takes the shares of a checkpoint, before any event is seen. It leaves out
// those of fields that the settings no longer name in the same way.
func (w *Watch) Restore(shares []state.FieldShare) {
	for _, t := range w.topics {
		clear(t.fields)
	}
	for _, stored := range shares {
		i := slices.Index(w.wanted, event.Wanted{Field: stored.Field, Setting: stored.Setting, Optional: stored.Optional})
		if i < 0 {
			continue
		}
		f := &w.topic(stored.Topic).fields[i]
		f.occurredIn = stored.Partitions
		f.presence = presence{
			usual:    status.Share{Had: stored.Usual[0], Events: stored.Usual[1]},
			older:    status.Share{Had: stored.Today[0], Events: stored.Today[1]},
			fellAtMs: stored.FellAtMs,
		}
	}
}

func (w *Watch) partitionsWith(t *topic, i int) partitionSet {
	set := slices.Clone(t.fields[i].occurredIn)
	for _, in := range w.inputs {
		if in.topic == t && w.hadOn(in, i) > 0 {
			set = set.with(in.partition)
		}
	}
	return set
}

// A partitionSet has a bit for each partition.
type partitionSet []byte

func (s partitionSet) has(partition int32) bool {
	return partition >= 0 && int(partition/8) < len(s) && s[partition/8]&(1<<(partition%8)) != 0
}

func (s partitionSet) with(partition int32) partitionSet {
	for int(partition/8) >= len(s) {
		s = append(s, 0)
	}
	s[partition/8] |= 1 << (partition % 8)
	return s
}
