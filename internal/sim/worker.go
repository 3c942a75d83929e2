package sim

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	transactionTimeout = time.Minute
	recordCost         = time.Microsecond
)

// A worker carries out the plans of one stage, as package shard does against Kafka.
type worker struct {
	*World
	kind  status.StageKind
	shard int
	life  *life // nil while it restores
	lives int

	stored           Store
	committedMs      int64
	transactionBytes int64
}

// A life is a worker from one restore to the next.
type life struct {
	*worker
	stage     *stage.Stage
	startedAt time.Duration
	lanes     []*lane
	fetching  []*lane
	readers   []*reader
	facts     stage.Facts
	batch     event.Batch
	written   []pipeline.Output
	waiting   bool
	waits     int
}

func newWorker(w *World, kind status.StageKind, shard int) *worker {
	return &worker{World: w, kind: kind, shard: shard, committedMs: watermark.None}
}

func (k *worker) must(err error) {
	if err != nil {
		k.t.Fatalf("%s %d: %v", k.kind, k.shard, err)
	}
}

func (k *worker) post() *stage.Post {
	if k.kind == status.Router {
		return &k.posts.Routers[k.shard]
	}
	return &k.posts.Windows[k.shard]
}

func (k *worker) readsParcels() bool { return k.spec.Routed() && k.kind == status.Windows }

// restart forgets all that is not committed.
func (k *worker) restart() {
	if l := k.life; l != nil {
		k.life = nil
		k.transactionBytes = l.stage.RetryBytes()
		k.Recoveries++
		for _, n := range l.fetching {
			n.policy.Done(budget.Failed)
		}
		for _, r := range l.readers {
			r.log.reader = nil
			r.account.Remove()
		}
		for _, n := range l.lanes {
			n.policy.Remove()
		}
	}
	k.lives++
	this := k.lives
	k.after(5*k.latency(), func() {
		if k.lives == this {
			k.restore()
		}
	})
}

func (k *worker) restore() {
	l := &life{worker: k, startedAt: k.now}
	var err error
	// Parcels and chunks are small, so that there are many.
	l.stage, err = stage.New(stage.Options{
		Spec: k.spec, Kind: k.kind, Shard: k.shard, MaxParcelBytes: 4000, MaxChunkBytes: 2000,
		StateLimitBytes: k.StateLimitBytes, TransactionBytes: k.transactionBytes, Ticket: k.ticket,
		Write: func(o pipeline.Output) bool {
			l.written = append(l.written, Keep(o))
			return !k.oneIn(20)
		},
	})
	k.must(err)
	var saved []state.Input
	if checkpoint, records := k.stored.Open(k.t); checkpoint != nil {
		saved, err = l.stage.Restore(checkpoint, records)
		k.must(err)
	}
	k.life = l
	for range brokers {
		l.lanes = append(l.lanes, newLane(l))
	}
	for i, at := range l.stage.Assigned(func(string) int32 { return int32(len(k.Input)) }) {
		in := state.Input{Topic: at.Topic, Partition: at.Partition}
		if saved != nil {
			in = saved[i]
		}
		r := &reader{lane: l.lanes[i%brokers], position: in.Offset, next: in.Offset, stop: stage.NoStop}
		if k.readsParcels() {
			r.log = k.parcels[at.Partition]
		} else {
			r.log = k.Input[at.Partition]
			if k.spec.StopAt != spec.Never {
				r.stop = k.stops[at.Partition]
			}
		}
		r.log.reader = r
		r.account = k.budget.Add(r)
		l.readers = append(l.readers, r)
		r.account.SetFinished(r.next >= r.stop)
		r.account.Assign(r.lane.policy)
		k.must(l.stage.AddInput(in, r.stop))
	}
	l.stage.Begin(k.stored.end, 0)
	l.step()
}

// after schedules what ends with the life.
func (l *life) after(d time.Duration, do func()) {
	l.World.after(d, func() {
		if l.worker.life == l {
			do()
		}
	})
}

func (l *life) time() stage.Time { return stage.Time{Elapsed: l.now - l.startedAt, WallMs: l.NowMs()} }

func (l *life) wake() {
	if l.waiting {
		l.waiting = false
		l.after(l.StepCost, l.step)
	}
}

func (l *life) step() {
	switch {
	case l.oneIn(300):
		l.restart()
		return
	case l.oneIn(400):
		l.after(l.upTo(12*time.Second), l.step)
		return
	}
	plan := l.stage.Step(l.time(), l.gather())
	l.facts = stage.Facts{Inputs: l.facts.Inputs}
	l.prepare(plan)
	switch {
	case stage.Refused(plan.Err):
		l.must(plan.Err)
	case plan.Err != nil:
		l.restart()
	case plan.Commit:
		l.commit()
	case len(plan.Reads) > 0:
		l.after(l.StepCost+time.Duration(l.read(plan.Reads))*recordCost, l.step)
	default:
		l.waiting, l.waits = true, l.waits+1
		this := l.waits
		l.after(plan.WakeAt-l.time().Elapsed, func() {
			if l.waits == this {
				l.wake()
			}
		})
	}
}

func (l *life) gather() *stage.Facts {
	f := &l.facts
	f.Inputs = f.Inputs[:0]
	for _, r := range l.readers {
		f.Inputs = append(f.Inputs, stage.InputFacts{
			Offset: r.position, Waiting: len(r.batches) > 0 && !r.refused, CostlyToPause: r.opened > 0 && r.account.Crowded(),
		})
	}
	if l.oneIn(500) {
		l.squeezedUntil, l.squeezeBytes = l.now+l.upTo(4*time.Second), l.Random.Int64N(l.StateLimitBytes*3/2+1)
	}
	f.OtherBytes = l.OtherBytes
	if l.now < l.squeezedUntil {
		f.OtherBytes += l.squeezeBytes
	}
	var total int64
	for _, k := range l.workers {
		if k.life != nil {
			total += k.life.stage.Size().Bytes
		}
	}
	f.OtherBytes = f.OtherBytes + total - l.stage.Size().Bytes
	l.PeakStateBytes = max(l.PeakStateBytes, total)
	return f
}

func (l *life) prepare(plan *stage.Plan) {
	for _, i := range plan.Park {
		l.readers[i].account.Pause()
	}
	for _, i := range plan.Resume {
		l.readers[i].resume()
	}
	if plan.Probe {
		l.after(l.latency(), l.answerProbe)
	}
	if plan.Report && l.stage.Commits() > 0 && !l.oneIn(2) {
		*l.post() = l.stage.Post()
		l.post().Fresh = true
		l.facts.Posts = &stage.Posts{Windows: slices.Clone(l.posts.Windows), Routers: slices.Clone(l.posts.Routers)}
	}
}

func (l *life) answerProbe() {
	ends := make([]stage.End, len(l.readers))
	for i, r := range l.readers {
		if l.oneIn(50 * len(ends)) {
			r.log.DownUntil = l.now + l.upTo(8*time.Second)
		}
		ends[i].Offset = r.log.End()
		if r.log.DownUntil > l.now {
			ends[i] = stage.End{Trouble: "the leader is away"}
		}
	}
	l.after(l.latency(), func() {
		l.facts.Ends = ends
		l.wake()
	})
}

var errSchema = errors.New("waiting for the schema registry")

func (l *life) read(reads []stage.Read) (records int) {
	for _, read := range reads {
		if l.stage.Interrupted() {
			break
		}
		r := l.readers[read.Input]
		run := r.lookahead(read.MaxRecords)
		known := slices.IndexFunc(run, l.lacksSchema)
		if known >= 0 {
			run = run[:known]
		}
		l.stage.Decoder().DecodeBatch(run, l.NowMs(), &l.batch)
		if known >= 0 && len(l.batch.Records) == known {
			l.batch.Blocked = errSchema
		}
		taken, err := l.stage.Take(read.Input, &l.batch)
		l.must(err)
		r.skip(taken)
		records += len(run)
	}
	return records
}

func (l *life) lacksSchema(r event.Record) bool {
	if l.SchemaEvery == 0 || l.readsParcels() {
		return false
	}
	id := r.Offset / l.SchemaEvery
	if _, asked := l.schemas[id]; !asked {
		l.schemas[id] = l.now + l.SchemaDelay
	}
	return l.schemas[id] > l.now
}

func (l *life) commit() {
	c := l.stage.Checkpoint()
	took := 4 * l.latency()
	for i := 0; i < len(l.written) && l.QuotaBytes > 0; i++ {
		took += time.Duration(l.written[i].Size()) * time.Second / time.Duration(l.QuotaBytes)
	}
	if took > transactionTimeout || l.oneIn(40) {
		l.after(min(took, transactionTimeout), l.restart)
		return
	}
	l.after(took, func() {
		offset := l.deliver(c)
		l.written = l.written[:0]
		if l.oneIn(40) {
			l.restart() // the reply is lost
			return
		}
		l.stage.Committed(l.time(), offset)
		l.step()
	})
}

func (l *life) deliver(c stage.Commit) (checkpointOffset int64) {
	for _, o := range l.written {
		switch o.Stream {
		case pipeline.State:
			l.stored.Put(o.Key, o.Value)
		case pipeline.Parcels:
			log := l.parcels[stage.ParcelPartition(l.shard, o.Shard, l.spec.Shards)]
			log.Append(0, nil, o.Value)
			log.Seal(len(o.Value), len(o.Value))
		default:
			l.Outputs.Take(l.shard, o)
		}
	}
	l.Counts.Add(c.Counts)
	ms := l.stage.Watermark()
	if ms < l.committedMs {
		l.t.Fatalf("the committed watermark fell from %d to %d", l.committedMs, ms)
	}
	l.committedMs = ms
	return l.stored.Put([]byte(state.CheckpointKey), c.Checkpoint)
}

// Keep returns an output that owns its bytes.
func Keep(o pipeline.Output) pipeline.Output {
	o.Key = bytes.Clone(o.Key)
	o.Value = bytes.Clone(o.Value)
	o.Headers = slices.Clone(o.Headers)
	for i, h := range o.Headers {
		o.Headers[i] = event.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	return o
}
