package shard

import (
	"cmp"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// trimmer deletes the parcels whose events are committed.
type trimmer struct {
	busy    sync.Mutex
	trimmed map[int32]int64
}

// trim leaves what fails, or what it has no turn for, to the next call.
func (w *Worker) trim(wait bool) {
	t := w.trimmer
	if wait {
		w.unlocked(t.busy.Lock)
	} else if !t.busy.TryLock() {
		return
	}
	var offsets kadm.Offsets
	for i, p := range w.partitions {
		if committed := w.stage.CommittedOffset(i); committed > t.trimmed[p.Partition] {
			offsets.AddOffset(p.Topic, p.Partition, committed, -1)
		}
	}
	c := w.connection
	if wait {
		w.unlocked(func() { c.deleteParcels(w.job, offsets) })
	} else {
		go c.deleteParcels(w.job, offsets)
	}
}

func (c *connection) deleteParcels(job *Job, offsets kadm.Offsets) {
	defer c.trimmer.busy.Unlock()
	if len(offsets) == 0 {
		return
	}
	deleted, err := kadm.NewClient(c.client).DeleteRecords(c.ctx, offsets)
	if err = cmp.Or(err, deleted.Error()); err == nil {
		offsets.Each(func(o kadm.Offset) { c.trimmer.trimmed[o.Partition] = o.At })
	} else if sentence, permanent := kafka.Explain(err); permanent {
		job.Warn("the topic " + job.RepartitionTopic() + " cannot be trimmed, and will grow: " + sentence)
	}
}
