package aggregate_test

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func Example() {
	table := aggregate.NewTable(aggregate.NewLayout([]aggregate.Spec{{Kind: aggregate.Count}, {Kind: aggregate.Sum}}))
	morning, evening := table.New(), table.New()
	table.Add(morning, aggregate.Stamp{}, []aggregate.Value{aggregate.Present, aggregate.Float(0.1)})
	table.Add(evening, aggregate.Stamp{}, []aggregate.Value{aggregate.Present, aggregate.Float(0.2)})

	day := table.New()
	table.Merge(day, table, morning)
	table.Merge(day, table, evening)
	fmt.Printf("count %s, sum %s\n", table.AppendResult(nil, day, 0), table.AppendResult(nil, day, 1))
	// Output: count 2, sum 0.3
}
