package sim

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

const transactionTimeout = time.Minute

// A stageLog is what Kafka has of one stage: its partition of the state topic, and its transactional id.
type stageLog struct {
	*World
	status.Place
	Store
	// epoch rises with every fence. Only the latest can write.
	epoch int
	// open is the transaction that has written and not ended, if there is one.
	open *transaction
	// hiddenFrom is where transactions begin that are committed, but whose markers are not written yet, or -1.
	hiddenFrom int64
	// committedMs is the watermark of the last commit, and committedCount how many there have been.
	committedMs    int64
	committedCount int
	shadow         *shadow
}

// A transaction is all that a stage has written since its last commit.
type transaction struct {
	epoch   int
	outputs []pipeline.Output
	stage.Ending
	// from is the offset of its first record in the state log, and checkpointOffset that of its last.
	from, checkpointOffset int64
}

func newStageLog(w *World, at status.Place) *stageLog {
	return &stageLog{World: w, Place: at, hiddenFrom: -1, committedMs: watermark.None}
}

func (l *stageLog) stableEnd() int64 {
	switch {
	case l.hiddenFrom >= 0:
		return l.hiddenFrom
	case l.open != nil:
		return l.open.from
	}
	return l.end
}

// fence aborts what is open, and returns the new epoch.
func (l *stageLog) fence() int {
	l.epoch++
	if l.open != nil {
		l.open = nil
		l.end++ // its marker
		l.announce()
	}
	return l.epoch
}

// produce gives a transaction's records their offsets, unless it has been fenced.
func (l *stageLog) produce(t *transaction) (ok bool) {
	if t.epoch != l.epoch {
		return false
	}
	t.from = l.end
	for _, o := range t.outputs {
		if o.Stream == pipeline.State {
			l.end++
		}
	}
	t.checkpointOffset = l.end
	l.end++
	l.open = t
	l.after(transactionTimeout, func() {
		if l.open == t {
			l.fence()
		}
	})
	return true
}

// commit ends a transaction that has been produced, unless it has been fenced since.
func (l *stageLog) commit(t *transaction) (ok bool) {
	if l.open != t {
		return false
	}
	l.open = nil
	end := l.end
	l.end = t.from
	l.deliver(t)
	l.end = end + 1 // the marker
	// The writer is answered before the marker is written.
	if l.hiddenFrom < 0 {
		l.hiddenFrom = t.from
		l.after(l.latency(), func() {
			l.hiddenFrom = -1
			l.announce()
		})
	}
	l.committedCount++
	if l.oneIn(30) || l.committedCount%200 == 0 {
		l.clean(l.stableEnd())
	}
	return true
}

func (l *stageLog) deliver(t *transaction) {
	for _, o := range t.outputs {
		switch o.Stream {
		case pipeline.State:
			l.Put(o.Key, o.Value)
		case pipeline.Parcels:
			log := l.parcels[stage.ParcelPartition(l.Shard, o.Shard, l.spec.Shards)]
			log.Append(0, nil, o.Value)
			log.Seal(len(o.Value), len(o.Value))
		default:
			l.Outputs.Take(l.Shard, o)
		}
	}
	l.Put([]byte(state.CheckpointKey), t.Checkpoint)
	for _, in := range t.Offsets {
		l.groupOffsets[stage.Partition{Topic: in.Topic, Partition: in.Partition}] = in.Offset
	}
	l.Counts.Add(t.Counts)
	checkpoint, _ := l.Open(l.t)
	if checkpoint.WatermarkMs < l.committedMs {
		l.t.Fatalf("the committed watermark fell from %d to %d", l.committedMs, checkpoint.WatermarkMs)
	}
	l.committedMs = checkpoint.WatermarkMs
	if l.CheckCopies && l.Kind == status.Windows {
		l.checkShadow(checkpoint, t.from)
	}
}

// announce wakes the followers of the log.
func (l *stageLog) announce() {
	for _, p := range l.processes {
		if k := p.workers[l.Place]; k != nil && !k.stage.Running() {
			k.after(l.latency(), k.wake)
		}
	}
}
