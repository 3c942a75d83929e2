package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

const (
	watchInterval  = 3 * time.Second
	requestTimeout = 5 * time.Second
)

// watchTopics looks for new partitions on behalf of all stages, and notes whether Kafka answers.
func (r *replica) watchTopics(ctx context.Context) {
	for reached := false; ctx.Err() == nil; {
		err := r.lookAtTopics(ctx)
		reached = reached || err == nil
		if !reached {
			err = kafka.FirstContact(err)
		}
		trouble, _ := kafka.Explain(err)
		if ctx.Err() != nil {
			return // a stop is no trouble
		}
		r.note(&r.clusterTrouble, trouble)
		if trouble == "" {
			sleep(ctx, watchInterval)
		} else {
			sleep(ctx, watchInterval/6)
		}
	}
}

func (r *replica) lookAtTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Ping fails at once with the cause, where a request would retry in silence.
	if err := r.client.Ping(ctx); err != nil {
		return err
	}
	names, askedAt := r.cfg.InputTopics, time.Now()
	if r.cfg.PublishWatermarks {
		names = append(slices.Clip(names), r.cfg.ResultsTopic) // each of its partitions gets them
	}
	topics, err := kafka.Metadata(ctx, r.client, names...)
	if err != nil {
		return err
	}
	r.job.SawTopics(askedAt, topics)
	for _, name := range r.cfg.InputTopics {
		if topics[name].Partitions == 0 {
			return errors.New(status.MissingTopic(name))
		}
	}
	return r.lookAtInternalTopics(ctx)
}

// lookAtInternalTopics fails the replica if one of them has been deleted.
func (r *replica) lookAtInternalTopics(ctx context.Context) error {
	topics, err := kafka.Metadata(ctx, r.client, r.job.InternalTopics()...)
	if err != nil || r.job.KnowsInternal(topics) {
		return err
	}
	// One broker may merely be behind. Creating the topic asks the controller.
	_, err = r.job.PrepareTopics(ctx, r.client)
	if _, permanent := kafka.Explain(err); permanent || stage.Refused(err) {
		r.fail(kafka.Explained(err))
	}
	return err
}

// compareSettings has a standby say if the active replica does another job.
func (r *replica) compareSettings(ctx context.Context) {
	for rest := 500 * time.Millisecond; sleep(ctx, rest); {
		if r.snapshot().Role != status.Standby {
			continue
		}
		// Soon at first, as the active replica may be starting too; then seldom.
		rest = min(2*rest, time.Minute)
		checkpoint, err := shard.PeekCheckpoint(ctx, r.client, r.cfg.StateTopic, 0)
		if err != nil || checkpoint == nil || stage.CheckReplaced(checkpoint, &r.cfg.Spec) != nil || r.snapshot().Role != status.Standby {
			continue
		}
		if changes := spec.Changes(checkpoint.Job, r.cfg.Job()); len(changes) > 0 {
			r.job.Warn(fmt.Sprintf("this standby's settings differ from those of the active replica of %s: %s. "+
				"Unless this is an upgrade, it is probably a second job that needs its own TIDEMARK_RESULTS_TOPIC",
				r.cfg.AppID, stage.Describe(changes, "there it is")))
		}
	}
}
