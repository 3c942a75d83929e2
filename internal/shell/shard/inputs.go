package shard

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// This file keeps the inputs of a running stage fetched, and tells it how they stand.

func (w *Worker) gatherInputs() {
	f := &w.facts
	w.noteFetched()
	for i, p := range w.partitions {
		waiting := p.Waiting() && !w.starved[i]
		at := p.Position()
		f.Inputs = append(f.Inputs, stage.InputFacts{Offset: at.Offset, Epoch: at.Epoch, Waiting: waiting, CostlyToPause: waiting && !p.CheapToPause()})
	}
	select {
	case f.Ends = <-w.answers:
	case <-w.arrived:
		f.Unblocked = true
		w.arrived = w.job.Registry.Changed()
	case <-w.loaded:
		f.Unblocked = true
		w.loaded = w.job.Tables.Changed()
	default:
	}
	seen := w.job.topics.Load()
	if seen != nil && seen != w.topicsSeen && seen.askedAt.After(w.runningSince) {
		w.topicsSeen = seen
		f.Topics = seen.topics
	}
}

// prepareInputs carries out what a plan asks for before its action.
func (w *Worker) prepareInputs(plan *stage.Plan) {
	isUnderWay := len(w.partitions) > 0
	for _, in := range plan.Open {
		if isUnderWay {
			w.log.Info("reading a new partition", "topic", in.Topic, "partition", in.Partition)
		}
		p := w.consumer.Add(w.source(in.Topic, in.Partition), consumer.Position{Offset: in.Offset, Epoch: in.Epoch})
		p.StopAt(in.Stop)
		w.partitions = append(w.partitions, p)
	}
	for _, i := range plan.Park {
		w.partitions[i].Pause()
	}
	for _, i := range plan.Resume {
		w.partitions[i].Resume()
	}
	if plan.Probe {
		go probe(w.ctx, w.consumer, w.partitions, w.answers)
	}
	if plan.Trim {
		w.trim(plan.Concluded)
	}
}

func probe(ctx context.Context, c *consumer.Consumer, partitions []*consumer.Partition, answers chan<- []stage.End) {
	ends := make([]stage.End, len(partitions))
	for i, end := range c.Ends(ctx, partitions) {
		ends[i].Offset = end.Offset
		ends[i].Trouble, _ = kafka.Explain(end.Err)
	}
	answers <- ends
}

// inputFailed deals with a partition that cannot be read on from its position.
func (w *Worker) inputFailed(i int, err error) error {
	if lost, ok := errors.AsType[*consumer.LostError](err); ok {
		if w.stage.Lose(i, lost.Error()) {
			w.partitions[i].Seek(consumer.Position{Offset: lost.Resume, Epoch: -1})
		}
		return nil
	}
	if damaged, ok := errors.AsType[*consumer.DamagedError](err); ok {
		w.stage.Unreadable(damaged.Error())
		return nil
	}
	return fmt.Errorf("reading %s: %w", w.partitions[i].Topic, err)
}
