package sim

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const recordCost = time.Microsecond

var (
	errKafka  = errors.New("a request to Kafka failed")
	errFenced = errors.New("the producer is fenced")
	errZombie = errors.New("the process is no member of its group")
)

// A worker carries out the plans of one stage, as package shard does against Kafka.
type worker struct {
	*process
	status.Place
	log   *stageLog
	stage *stage.Stage
	duty  stage.Duty

	startedAt time.Duration
	facts     stage.Facts
	// seenFreezes is the process's count of them at the last step.
	seenFreezes int
	// waiting is set while the plan is to wait, and waits counts those plans.
	waiting bool
	waits   int

	*connection
	// counted is how many events the stage has said are committed, and delivered how many of its commits' are.
	counted, delivered int64
}

// A connection is what a worker loses at an error.
type connection struct {
	// epoch is that of its fence, or 0.
	epoch int
	// losesReply makes its next commit succeed unbeknown to it.
	losesReply  bool
	logPosition int64
	// logDownUntil is when the state log can be fetched again.
	logDownUntil time.Duration

	lanes, fetching []*lane
	readers         []*reader
	batch           event.Batch
	written         []pipeline.Output
}

func newWorker(p *process, log *stageLog, duty stage.Duty) *worker {
	k := &worker{process: p, Place: log.Place, log: log, duty: duty, startedAt: p.now, seenFreezes: p.freezes, connection: &connection{}}
	k.stage = stage.New(stage.Options{
		Spec: p.spec, Place: log.Place, StateLimitBytes: p.StateLimitBytes, Bounds: p.bounds,
		Write: func(o pipeline.Output) { k.written = append(k.written, Keep(o)) },
	})
	k.after(0, k.step)
	return k
}

func (k *worker) time() stage.Time {
	return stage.Time{Elapsed: k.now - k.startedAt, WallMs: k.NowMs()}
}

func (k *worker) wake() {
	if k.waiting {
		k.waiting = false
		k.after(k.StepCost, k.step)
	}
}

func (k *worker) step() {
	if k.stage.Running() && k.oneIn(300) {
		k.stage.Failed(errKafka)
	}
	plan := k.stage.Step(k.time(), k.gather())
	k.facts = stage.Facts{Inputs: k.facts.Inputs[:0]}
	k.stage.Drain()
	if k.stage.Running() {
		k.prepare(plan)
	}
	if plan.Report {
		k.Warnings = append(k.Warnings, k.stage.Warnings()...)
	}
	k.act(plan)
}

func (k *worker) gather() *stage.Facts {
	f := &k.facts
	f.Duty = k.duty
	f.Frozen = k.freezes != k.seenFreezes
	k.seenFreezes = k.freezes
	f.Room = k.holdings.Put(k.Place, k.duty, k.stage.Bytes())
	k.PeakStateBytes = max(k.PeakStateBytes, k.holdings.Bytes())
	if k.oneIn(500) {
		k.squeezedUntil = k.now + k.upTo(4*time.Second)
		k.squeezeBytes = k.Random.Int64N(k.StateLimitBytes*3/2 + 1)
	}
	f.OtherBytes += k.OtherBytes
	if k.now < k.squeezedUntil {
		f.OtherBytes += k.squeezeBytes
	}
	if k.stage.Running() {
		k.gatherInputs()
	} else {
		k.gatherLog()
	}
	return f
}

func (k *worker) act(plan *stage.Plan) {
	switch plan.Action {
	case stage.DescribeTopics:
		k.ask(func() { k.stage.Described(k.topics()) })
	case stage.ListLog:
		ends := stage.LogEnds{StableEnd: k.log.stableEnd(), End: k.log.end}
		k.ask(func() { k.stage.LogListed(ends) })
	case stage.SeekLog:
		k.logPosition = plan.Offset
		k.after(k.latency(), k.step)
	case stage.ReadLog:
		k.readLog()
	case stage.Fence:
		k.confirm(k.fence)
	case stage.ListOffsets:
		k.start(plan.Unread)
	case stage.ReadInputs:
		k.after(k.StepCost+time.Duration(k.read(plan.Reads))*recordCost, k.step)
	case stage.Commit:
		k.commit()
	case stage.Disconnect:
		if plan.Err != nil && k.epoch != 0 {
			k.Recoveries++
		}
		k.disconnect()
		k.after(k.StepCost, k.step)
	case stage.Confirm:
		k.confirm(func() { k.ask(k.stage.Confirmed) })
	case stage.Done:
		k.end(plan.Err)
	default:
		k.wait(plan.WakeAt - k.time().Elapsed)
	}
}

func (k *worker) wait(d time.Duration) {
	k.waiting = true
	k.waits++
	this := k.waits
	k.after(d, func() {
		if k.waits == this {
			k.wake()
		}
	})
}

// ask takes the time of a request, which may fail. Otherwise tell passes on its answer.
func (k *worker) ask(tell func()) {
	k.after(k.latency(), func() {
		if k.KafkaAway || k.oneIn(30) {
			k.stage.Failed(errKafka)
		} else {
			tell()
		}
		k.step()
	})
}

// confirm asks the group. Its answer may be out of date by the time that it is acted on.
func (k *worker) confirm(then func()) {
	k.after(k.latency(), func() {
		if k.cutOff || !k.isMember || k.duty != stage.Own {
			k.stage.Failed(errZombie)
			k.step()
			return
		}
		then()
	})
}

func (k *worker) fence() {
	k.ask(func() {
		k.epoch = k.log.fence()
		k.post().Read = 0
		k.post().Reached = 0
		k.stage.Fenced()
	})
}

func (k *worker) start(unread []stage.Partition) {
	offsets := stage.Offsets{Committed: maps.Clone(k.groupOffsets), Starts: map[stage.Partition]int64{}}
	for _, at := range unread {
		offsets.Starts[at] = k.partition(at).Start
	}
	k.ask(func() {
		k.stage.Start(offsets)
		k.count()
	})
}

// count checks that the stage takes a commit for done only if it is.
func (k *worker) count() {
	counts := k.stage.TakeCounts()
	k.counted += counts.Aggregated + counts.Forwarded
	if k.counted > k.delivered {
		k.t.Fatalf("%s %d has counted %d events, but committed %d", k.Kind, k.Shard, k.counted, k.delivered)
	}
}

func (k *worker) end(err error) {
	k.disconnect()
	k.holdings.Put(k.Place, stage.Stop, 0)
	delete(k.workers, k.Place)
	switch {
	case err != nil && !k.MayRefuse:
		k.t.Fatalf("%s %d: %v", k.Kind, k.Shard, err)
	case err != nil:
		k.Refusal = err
		k.kill()
	case k.duty != stage.Stop:
		k.workers[k.Place] = newWorker(k.process, k.log, k.duty)
	}
}

func (k *worker) disconnect() {
	for _, n := range k.fetching {
		n.policy.Done(budget.Failed)
	}
	for _, r := range k.readers {
		r.log.readers = slices.DeleteFunc(r.log.readers, func(other *reader) bool { return other == r })
		r.account.Remove()
	}
	for _, n := range k.lanes {
		n.policy.Remove()
	}
	k.connection = &connection{}
	k.facts = stage.Facts{}
}

// whileConnected schedules what ends with the present connection.
func (k *worker) whileConnected(c *connection, d time.Duration, do func()) {
	k.after(d, func() {
		if k.connection == c {
			do()
		}
	})
}

func (k *worker) gatherLog() {
	if k.oneIn(100) {
		k.logDownUntil = k.now + k.upTo(3*time.Second)
	}
	if k.now < k.logDownUntil {
		k.facts.Log = stage.LogFacts{Position: k.logPosition, Unreached: true}
		return
	}
	stableEnd := k.log.stableEnd()
	waiting := len(k.readableLog()) > 0
	if !waiting {
		k.logPosition = max(k.logPosition, stableEnd)
	}
	k.facts.Log = stage.LogFacts{Position: k.logPosition, Waiting: waiting, StableEnd: stableEnd}
}

func (k *worker) readableLog() []state.Record {
	records := k.log.from(k.logPosition)
	return records[:max(len(records)-len(k.log.from(k.log.stableEnd())), 0)]
}

func (k *worker) readLog() {
	records := k.readableLog()
	records = records[:min(len(records), 1+k.Random.IntN(64))]
	k.stage.Follow(records)
	k.logPosition = records[len(records)-1].Offset + 1
	took := k.StepCost
	for _, r := range records {
		if !r.IsCheckpoint() {
			took += time.Duration(len(r.Value)) * k.RestoreCost
		}
	}
	k.after(took, k.step)
}

func (k *worker) commit() {
	ending := k.stage.Checkpoint()
	t := &transaction{epoch: k.epoch, outputs: k.written, Ending: ending}
	k.written = nil
	took := 2 * k.latency()
	for i := 0; i < len(t.outputs) && k.QuotaBytes > 0; i++ {
		took += time.Duration(t.outputs[i].Size()) * time.Second / time.Duration(k.QuotaBytes)
	}
	fail := func(checkpointOffset int64, err error) {
		k.stage.CommitFailed(checkpointOffset, err)
		k.step()
	}
	k.after(min(took, transactionTimeout), func() {
		if took > transactionTimeout || !k.log.produce(t) {
			fail(-1, errFenced)
			return
		}
		k.after(2*k.latency(), func() {
			if k.oneIn(40) || !k.log.commit(t) {
				fail(t.checkpointOffset, errFenced)
				return
			}
			k.delivered += t.Counts.Aggregated + t.Counts.Forwarded
			if k.losesReply || k.oneIn(40) {
				fail(t.checkpointOffset, errKafka)
				return
			}
			k.stage.Committed(k.time(), t.checkpointOffset)
			k.count()
			k.step()
		})
	})
}
