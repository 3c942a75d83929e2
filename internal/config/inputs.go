package config

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/kafka"
)

// FitsInputs refuses input topics that visibly break the promise of KEYS_ARE_PARTITIONED.
func (c Config) FitsInputs(inputs map[string]kafka.TopicInfo) error {
	if c.Shards == 1 || c.Routed() {
		return nil
	}
	first := c.InputTopics[0]
	partitions := inputs[first].Partitions
	for _, name := range c.InputTopics {
		if n := inputs[name].Partitions; n != partitions {
			return fmt.Errorf("%s has %d partitions and %s has %d, so they are not co-partitioned and a key may reach two shards: "+
				"give them the same count, or unset TIDEMARK_KEYS_ARE_PARTITIONED", first, partitions, name, n)
		}
	}
	return nil
}
