// Package shard carries out the plans of package stage against Kafka. It decides nothing.
package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// Worker is the windows or the router of a shard, for as long as its replica has a duty for the shard.
type Worker struct {
	job *Job
	status.Place
	log *slog.Logger
	// confirm asks the group, afresh, whether the shard is this replica's.
	confirm func(context.Context) error

	// mu guards the stage against reads. The worker's goroutine holds it, except while it waits or decodes.
	mu    sync.Mutex
	stage *stage.Stage
	// settled is closed, and replaced, whenever the stage has followed more of its log.
	settled chan struct{}

	// order is the latest, and obeyed the one that the stage last heard of.
	order  atomic.Pointer[order]
	obeyed *order
	// abort ends the connection that there is.
	abort atomic.Pointer[context.CancelFunc]

	*connection
	startedAt time.Time
	facts     stage.Facts
	// freezes is the job's count of them at the last step.
	freezes int
	// halvings counts, by topic, how often its size limit was halved after it refused a batch.
	halvings map[string]int

	shown shown
}

// An order is a duty, from when it is given until the next one is.
type order struct {
	duty stage.Duty
	// ctx ends with the order, and with it whatever the worker was waiting for.
	ctx    context.Context
	cancel context.CancelFunc
	// released ends once the worker has heard of the order, and can commit no more.
	released context.Context
	release  context.CancelFunc
}

// NewWorkers returns a worker for each stage of a shard, that of its windows first.
func NewWorkers(job *Job, shard int, duty stage.Duty, confirm func(context.Context) error) []*Worker {
	kinds := []status.StageKind{status.Windows}
	if job.Routed() {
		kinds = append(kinds, status.Router)
	}
	var workers []*Worker
	for _, kind := range kinds {
		w := &Worker{
			job: job, Place: status.Place{Kind: kind, Shard: shard}, log: job.Log, confirm: confirm,
			settled: make(chan struct{}), startedAt: time.Now(), halvings: map[string]int{},
		}
		if job.Shards > 1 {
			w.log = w.log.With("stage", kind, "shard", shard)
		}
		w.stage = stage.New(stage.Options{
			Spec: &job.Spec, Place: w.Place, Write: w.write, StateLimitBytes: job.StateLimitBytes, Bounds: job.Bounds,
			HasCommitted: job.hasCommitted(w.Place), Show: func(r *output.Result) { w.results.Add(r) },
		})
		w.shown.reset(w.Place)
		w.shown.copy.Store(new(w.stage.Copy()))
		w.Assign(duty)
		workers = append(workers, w)
	}
	return workers
}

// Assign gives the worker a duty. It must not be called by two goroutines at once.
func (w *Worker) Assign(duty stage.Duty) {
	old := w.order.Load()
	if old != nil && old.duty == duty {
		return
	}
	o := &order{duty: duty}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.released, o.release = context.WithCancel(context.Background())
	w.order.Store(o)
	if old != nil {
		old.cancel()
	}
}

// Duty returns the duty that the worker was last given.
func (w *Worker) Duty() stage.Duty { return w.order.Load().duty }

// AwaitRelease follows a duty other than Own, and returns once the worker can commit
// no more. It has until a deadline for its last commit.
func (w *Worker) AwaitRelease(deadline time.Time) {
	released := w.order.Load().released.Done()
	for wait := time.Until(deadline); ; wait = 50 * time.Millisecond {
		select {
		case <-released:
			return
		case <-w.shown.ended:
			return
		case <-time.After(wait):
			if abort := w.abort.Load(); abort != nil {
				(*abort)()
			}
		}
	}
}

// Run works until the duty is Stop. An error is one that retrying will not mend.
func (w *Worker) Run() error {
	defer close(w.shown.ended)
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.job.hold(w.Place, stage.Stop, 0)
	defer w.disconnect()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		plan := w.step()
		if plan.Action == stage.Done {
			return plan.Err
		}
		err := w.act(plan, timer)
		if err == nil {
			continue
		}
		if _, permanent := kafka.Explain(err); permanent {
			return kafka.Explained(err)
		}
		w.stage.Failed(w.judge(err))
	}
}

func (w *Worker) now() stage.Time {
	now := time.Now()
	return stage.Time{Elapsed: now.Sub(w.startedAt), WallMs: now.UnixMilli()}
}

// unlocked lets reads in while the worker does what does not touch the stage's state.
func (w *Worker) unlocked(do func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	do()
}

// step gathers the facts, and carries out all of the plan but its action.
func (w *Worker) step() *stage.Plan {
	f := &w.facts
	w.obeyed = w.order.Load()
	f.Duty = w.obeyed.duty
	f.Room = w.job.hold(w.Place, f.Duty, w.stage.Bytes())
	freezes := w.job.watchdog.look()
	f.Frozen = freezes != w.freezes
	w.freezes = freezes
	if w.stage.Running() {
		w.gatherInputs()
	} else if w.connection != nil && w.stateLog != nil {
		w.gatherLog()
	}

	plan := w.stage.Step(w.now(), f)
	w.facts = stage.Facts{Inputs: f.Inputs[:0]}
	w.stage.Drain()
	if w.stage.Running() {
		w.prepareInputs(plan)
	}
	if plan.Report {
		w.report()
	}
	if !w.stage.Owning() && plan.Action != stage.Disconnect {
		w.obeyed.release()
	}
	return plan
}

func (w *Worker) act(plan *stage.Plan, timer *time.Timer) error {
	if w.stage.Running() {
		if err := errors.Join(w.ctx.Err(), w.sink.Err()); err != nil {
			return err
		}
	}
	switch plan.Action {
	case stage.DescribeTopics:
		return w.describeTopics()
	case stage.ListLog:
		return w.listLog()
	case stage.SeekLog:
		w.seekLog(plan.Offset)
	case stage.ReadLog:
		return w.readLog()
	case stage.Fence:
		return w.fence()
	case stage.ListOffsets:
		return w.start(plan.Unread)
	case stage.ReadInputs:
		return w.read(plan.Reads)
	case stage.Commit:
		return w.commit()
	case stage.Disconnect:
		w.showDisconnect(plan.Err)
		w.disconnect()
	case stage.Confirm:
		return w.confirmRefusal()
	default:
		if w.connection != nil && w.stateLog != nil && !w.stage.WantsLog() {
			// What has been fetched would keep its room from the others.
			w.unlocked(w.stopFetching)
		}
		timer.Reset(plan.WakeAt - time.Since(w.startedAt))
		w.wait(timer.C)
	}
	return nil
}

func (w *Worker) wait(wake <-chan time.Time) {
	c := cmp.Or(w.connection, &connection{ctx: context.Background()})
	defer c.waitedSince(time.Now())
	w.mu.Unlock()
	defer w.mu.Lock()
	var fetched <-chan struct{}
	if c.consumer != nil {
		fetched = c.consumer.Ready()
	}
	select {
	case <-fetched:
		clear(c.starved)
	case w.facts.Ends = <-c.answers:
	case <-c.arrived:
	case <-c.loaded:
	case <-wake:
	case <-w.obeyed.ctx.Done():
	}
}

// judge turns the errors of a write that only a person can mend into refusals.
func (w *Worker) judge(err error) error {
	write, ok := errors.AsType[*sink.WriteError](err)
	switch {
	case !ok:
	case errors.Is(err, kerr.InvalidRecord):
		return stage.Refusef("%s refused a record, as a compacted topic does one without a key: give it cleanup.policy=delete, "+
			"or for results set TIDEMARK_RESULT_KEY=window", write.Topic)
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		// Its limit could not be read, or the broker has another one besides.
		const mostHalvings = 10
		w.halvings[write.Topic]++
		if w.halvings[write.Topic] > mostHalvings {
			return stage.Refusef("%s refuses even small records as too large: raise its max.message.bytes", write.Topic)
		}
	}
	return err
}
