package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// This file is a worker's side of reading the inputs of a stage that runs.

func (k *worker) post() *stage.Post {
	if k.Kind == status.Router {
		return &k.posts.Routers[k.Shard]
	}
	return &k.posts.Windows[k.Shard]
}

func (k *worker) gatherInputs() {
	for _, r := range k.readers {
		waiting := len(r.batches) > 0 && !r.refused || r.isLost()
		k.facts.Inputs = append(k.facts.Inputs, stage.InputFacts{Offset: r.position, Waiting: waiting, CostlyToPause: r.opened > 0 && r.account.Crowded()})
	}
}

func (k *worker) prepare(plan *stage.Plan) {
	for _, in := range plan.Open {
		k.open(in)
	}
	for _, i := range plan.Park {
		k.readers[i].account.Pause()
	}
	for _, i := range plan.Resume {
		k.readers[i].resume()
	}
	if plan.Probe {
		k.whileConnected(k.connection, k.latency(), k.answerProbe)
	}
	if plan.Report && k.stage.Commits() > 0 && !k.oneIn(2) {
		*k.post() = k.stage.Post()
		k.post().Fresh = true
		k.facts.Posts = &stage.Posts{Windows: slices.Clone(k.posts.Windows), Routers: slices.Clone(k.posts.Routers)}
		k.facts.Topics = k.inputTopics()
	}
}

func (k *worker) open(in stage.Opening) {
	for len(k.lanes) < brokers {
		k.lanes = append(k.lanes, newLane(k))
	}
	r := &reader{
		log: k.partition(stage.Partition{Topic: in.Topic, Partition: in.Partition}), lane: k.lanes[len(k.readers)%brokers],
		position: in.Offset, next: in.Offset, stop: in.Stop,
	}
	r.log.readers = append(r.log.readers, r)
	r.account = k.budget.Add(r)
	r.account.SetFinished(r.next >= r.stop)
	r.account.Assign(r.lane.policy)
	k.readers = append(k.readers, r)
}

func (k *worker) answerProbe() {
	ends := make([]stage.End, len(k.readers))
	for i, r := range k.readers {
		if k.oneIn(50 * len(ends)) {
			r.log.DownUntil = k.now + k.upTo(8*time.Second)
		}
		if k.oneIn(100 * len(ends)) {
			r.log.HiddenUntil = k.now + k.upTo(8*time.Second)
		}
		ends[i].Offset = r.log.End()
		if r.log.DownUntil > k.now {
			ends[i] = stage.End{Trouble: "the leader is away"}
		}
	}
	k.whileConnected(k.connection, k.latency(), func() {
		k.facts.Ends = ends
		k.wake()
	})
}

var errSchema = errors.New("waiting for the schema registry")

func (k *worker) read(reads []stage.Read) (records int) {
	for _, read := range reads {
		if k.stage.Interrupted() {
			break
		}
		r := k.readers[read.Input]
		if r.isLost() {
			if k.stage.Lose(read.Input, "records were removed before they were read") {
				r.seek(r.log.Start)
			}
			continue
		}
		run := r.lookahead(read.MaxRecords)
		known := slices.IndexFunc(run, k.lacksSchema)
		if known >= 0 {
			run = run[:known]
		}
		k.stage.Decoder().DecodeBatch(run, k.NowMs(), &k.batch)
		if known >= 0 && len(k.batch.Records) == known {
			k.batch.Blocked = errSchema
		}
		r.skip(k.stage.Take(read.Input, &k.batch))
		k.stage.Drain()
		records += len(run)
	}
	return records
}

func (k *worker) lacksSchema(r event.Record) bool {
	if k.SchemaEvery == 0 || r.Topic == k.spec.RepartitionTopic() {
		return false
	}
	id := r.Offset / k.SchemaEvery
	if _, asked := k.schemas[id]; !asked {
		k.schemas[id] = k.now + k.SchemaDelay
	}
	return k.schemas[id] > k.now
}
