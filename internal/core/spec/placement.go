package spec

import "github.com/cespare/xxhash/v2"

// ShardOfKey returns the shard to which routers send a key's events. It says
// which shard has the key's state, so it can never change.
func (c *Spec) ShardOfKey(key []byte) int {
	return int(xxhash.Sum64(key) % uint64(c.Shards))
}

// ShardOfInput returns the shard that reads a partition. The topic is given by
// its place in InputTopics.
func (c *Spec) ShardOfInput(topic int, partition int32) int {
	if !c.Routed() {
		// Equal partition numbers hold the same keys, so they stay together.
		topic = 0
	}
	return (int(partition) + topic) % c.Shards
}
