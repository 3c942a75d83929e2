package watch

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

func TestSeeAllIsSeeForEachEvent(t *testing.T) {
	wanted := []event.Wanted{{Field: "ts", Setting: "TIME_FIELD"}, {Field: "kind", Setting: "FILTER"}, {Field: "user", Setting: "KEY_FIELDS"}}
	// A listing names its record, so one that is made at another event shows.
	inspect := func(r *event.Record) []event.FieldValue { return []event.FieldValue{{Path: fmt.Sprint(r.Offset)}} }
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		together, alone := New(wanted, 1, inspect), New(wanted, 1, inspect)
		for partition := range int32(2) {
			together.Add("sales", partition)
			alone.Add("sales", partition)
		}
		var next event.Event
		changeOneIn := 2 << seed
		for round := range int64(600) {
			input := random.IntN(2)
			records := make([]event.Record, 1+random.IntN(256))
			events := make([]event.Event, len(records))
			for i := range events {
				if random.IntN(changeOneIn) == 0 {
					next.Kind = []event.Kind{event.Data, event.Data, event.Filtered, event.Tombstone}[random.IntN(4)]
					next.Missing = random.Uint64N(8) & random.Uint64N(8)
					next.Hints = []event.Hint{event.NullKey, 0, 0, 0}[random.IntN(4)] | event.Parsed
				}
				next.Record = int32(i)
				events[i] = next
				records[i] = event.Record{Offset: round<<8 + int64(i), TimestampMs: 1 + random.Int64N(1000)}
				alone.See(input, &records[i], &events[i])
			}
			together.SeeAll(input, records, events)
			if nowMs := 1000 * round; round%7 == 0 && !reflect.DeepEqual(together.Gaps(nowMs), alone.Gaps(nowMs)) {
				t.Fatalf("seed %d, round %d: the gaps differ", seed, round)
			}
			if !reflect.DeepEqual(together.inputs, alone.inputs) {
				t.Fatalf("seed %d, round %d:\n got %+v\nwant %+v", seed, round, together.topics[0], alone.topics[0])
			}
		}
	}
}
