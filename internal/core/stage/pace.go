package stage

import "time"

// pace sizes transactions by what the brokers have been seen to take. Under a
// quota, one that is too large times out, and its retry would do the same for
// ever. So the size starts small, at most doubles from one commit to the next,
// and falls after a commit that was slow or failed.
type pace struct {
	// bytes is the size at which a transaction is full, the state that it will save included.
	bytes int64
}

const (
	leastTransactionBytes = 16 << 10
	firstTransactionBytes = 2 << 20
	mostTransactionBytes  = 256 << 20
	// slowCommit is far from Kafka's timeout for a transaction, which is a minute.
	slowCommit = 10 * time.Second
)

func newPace(bytes int64) pace {
	if bytes == 0 {
		bytes = firstTransactionBytes
	}
	return pace{bytes}
}

func (p *pace) committed(bytes int64, took time.Duration) {
	inTime := int64(float64(bytes) * min(float64(slowCommit)/float64(max(took, 1)), 2))
	if took > slowCommit {
		p.bytes = max(min(p.bytes, inTime), leastTransactionBytes)
	} else {
		p.bytes = min(max(p.bytes, inTime), mostTransactionBytes)
	}
}

// retryBytes returns the pace with which the next run begins after an error.
func (r *run) retryBytes() int64 {
	if r.open.bytes < leastTransactionBytes {
		return r.pace.bytes // whatever failed, it was not for its size
	}
	return max(min(r.pace.bytes, r.open.bytes)/4, leastTransactionBytes)
}
