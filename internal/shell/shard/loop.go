package shard

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// A run is a worker from one takeover to the next error. One goroutine owns it.
type run struct {
	*Worker
	ctx       context.Context
	stop      <-chan struct{}
	startedAt time.Time

	client     *kgo.Client
	topics     map[string]kafka.TopicInfo
	topicsSeen *topicView
	consumer   *consumer.Consumer
	partitions []*consumer.Partition // numbered as the stage's inputs
	sink       *sink.Sink
	stage      *stage.Stage
	crew       *crew
	batch      event.Batch // what the loop decodes itself
	trimmer    trimmer

	// starved inputs have records, but no room to open them until the consumer is next ready.
	starved   map[int]bool
	renewedAt time.Time // when every offset was last committed
	facts     stage.Facts
	answers   chan []stage.End
	// These are closed when a schema or a table has come that records may be waiting for.
	arrived, loaded <-chan struct{}

	stateBytes int64         // the stage's part of the job's
	openedAt   time.Time     // of the transaction; zero while none is open
	waited     time.Duration // for Kafka, since startedAt
	results    *status.Results
}

func (r *run) now() stage.Time {
	now := time.Now()
	return stage.Time{Elapsed: now.Sub(r.startedAt), WallMs: now.UnixMilli()}
}

func (r *run) loop() error {
	r.answers = make(chan []stage.End, 1)
	r.arrived = r.job.Registry.Changed()
	r.loaded = r.job.Tables.Changed()
	r.results = status.NewResults(&r.job.Spec)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		if err := errors.Join(r.ctx.Err(), r.sink.Err()); err != nil {
			return err
		}
		r.gather()
		plan := r.stage.Step(r.now(), &r.facts)
		r.facts = stage.Facts{Inputs: r.facts.Inputs}
		err := r.prepare(plan)
		switch {
		case err != nil:
		case plan.Done, plan.Err != nil:
			return plan.Err
		case plan.Commit:
			err = r.commit()
		case len(plan.Reads) > 0:
			err = r.read(plan.Reads)
		default:
			timer.Reset(plan.WakeAt - time.Since(r.startedAt))
			r.wait(timer.C)
		}
		if err != nil {
			return err
		}
	}
}

// gather completes the facts for a step.
func (r *run) gather() {
	f := &r.facts
	f.Inputs = f.Inputs[:0]
	select {
	case <-r.consumer.Ready():
		clear(r.starved)
	default:
	}
	for i, p := range r.partitions {
		waiting := p.Waiting() && !r.starved[i]
		at := p.Position()
		f.Inputs = append(f.Inputs, stage.InputFacts{Offset: at.Offset, Epoch: at.Epoch, Waiting: waiting, CostlyToPause: waiting && !p.CheapToPause()})
	}
	select {
	case f.Ends = <-r.answers:
	case <-r.arrived:
		f.Unblocked, r.arrived = true, r.job.Registry.Changed()
	case <-r.loaded:
		f.Unblocked, r.loaded = true, r.job.Tables.Changed()
	default:
	}
	own := r.stage.Size().Bytes
	f.OtherBytes = r.job.stateBytes.Add(own-r.stateBytes) - own + r.job.Tables.Bytes()
	r.stateBytes = own
	f.Stopping = r.stopped()
}

// prepare carries out what a plan asks for before it reads, commits or waits.
func (r *run) prepare(plan *stage.Plan) error {
	for _, i := range plan.Park {
		r.partitions[i].Pause()
	}
	for _, i := range plan.Resume {
		r.partitions[i].Resume()
	}
	if plan.Probe {
		go r.probe(r.partitions)
	}
	if plan.Trim || plan.Concluded && r.readsParcels() {
		r.trim(plan.Concluded)
	}
	if !plan.Report {
		return nil
	}
	r.report()
	r.facts.Posts = r.job.Board.Progress()
	return r.followTopics()
}

func (r *run) probe(partitions []*consumer.Partition) {
	ends := make([]stage.End, len(partitions))
	for i, end := range r.consumer.Ends(r.ctx, partitions) {
		ends[i].Offset = end.Offset
		ends[i].Trouble, _ = kafka.Explain(end.Err)
	}
	r.answers <- ends
}

func (r *run) waitedSince(began time.Time) { r.waited += time.Since(began) }

func (r *run) wait(wake <-chan time.Time) {
	defer r.waitedSince(time.Now())
	select {
	case <-r.consumer.Ready():
		clear(r.starved)
	case r.facts.Ends = <-r.answers:
	case <-r.arrived:
	case <-r.loaded:
	case <-wake:
	case <-r.stop:
	case <-r.ctx.Done():
	}
}

func (r *run) stopped() bool {
	select {
	case <-r.stop:
		return true
	default:
		return false
	}
}
