// Package replica is one process of an application: it waits for Kafka, joins
// the other replicas, and runs the shards that their group gives it.
package replica

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/monitor"
	"github.com/tidemark-stream/tidemark/internal/shell/reader"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

type replica struct {
	cfg     *shard.Setup
	job     *shard.Job
	monitor *monitor.Monitor
	reader  *reader.Server // nil if reads are off
	client  *kgo.Client    // for what belongs to no shard
	fail    context.CancelCauseFunc

	mu sync.Mutex
	// shards has the workers of each shard for which the replica has a duty.
	shards map[int][]*shard.Worker
	// former has the stages that were lost, which stay on show until the group says whose they are.
	former []status.Stage
	// joined is set while the replica is a member of its group, and leaving once it is to be one no more.
	joined, leaving bool
	// replaced is set while it stands by outside the group, since a rebuild has replaced its settings.
	replaced bool
	// What keeps the replica from working, by who noticed it.
	failure, clusterTrouble, groupTrouble string
}

func newReplica(setup shard.Setup) *replica {
	limit := setup.StateLimit()
	if limit < setup.MaxStateBytes {
		setup.Log.Warn("TIDEMARK_MAX_STATE does not fit the container's memory, so a lower limit holds; raise the container's", "limit_bytes", limit)
	}
	job := shard.NewJob(setup, limit)
	return &replica{cfg: &job.Setup, job: job, shards: map[int][]*shard.Worker{}, clusterTrouble: status.Connecting}
}

// run works until ctx ends or a bounded run is complete, and then commits and leaves.
func (r *replica) run(parent context.Context) (err error) {
	if r.client, err = r.cfg.Kafka.Client(); err != nil {
		return err
	}
	defer r.client.Close()
	var background sync.WaitGroup
	defer background.Wait()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	r.fail = fail
	defer func() {
		if parent.Err() != nil {
			err = nil // a signal is a clean stop, whatever it cut short
		}
	}()

	background.Go(func() { r.watchTopics(ctx) })
	background.Go(func() { r.job.WatchForFreezes(ctx) })
	// These need the topics, so they begin when the replica first joins.
	startHelpers := sync.OnceFunc(func() {
		background.Go(func() { r.compareSettings(ctx) })
		background.Go(func() { r.followTables(ctx) })
		background.Go(func() { r.sharePosts(ctx) })
		if r.reader != nil {
			background.Go(func() { r.reader.KeepFresh(ctx, r.client) })
		}
	})
	for {
		err := r.prepare(ctx)
		if err == nil {
			startHelpers()
			err = r.serve(ctx)
		}
		if _, replaced := errors.AsType[stage.Replaced](err); !replaced || r.cfg.StopAt != spec.Never {
			return err
		}
		r.standBy(err)
		if !sleep(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
}

// serve is one membership of the group.
func (r *replica) serve(parent context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	r.mu.Lock()
	r.leaving = false
	r.replaced = false
	r.mu.Unlock()
	group, err := r.join(end)
	if err != nil {
		return err
	}
	defer group.leave()
	background.Go(func() { group.announceWarmCopies(ctx) })
	if r.cfg.StopAt != spec.Never {
		return r.awaitCompletion(ctx)
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (r *replica) standBy(why error) {
	r.job.Warn(why.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replaced = true
	r.former = nil
}

func (r *replica) followTables(ctx context.Context) {
	if err := r.cfg.FollowTables(ctx); err != nil {
		r.fail(err)
	}
}

func (r *replica) sharePosts(ctx context.Context) {
	err := r.job.Board.Share(ctx, r.client)
	switch {
	case err == nil:
	case r.cfg.Shards > 1:
		r.fail(err)
	default:
		r.cfg.Log.Info("standbys cannot show the job", "reason", err)
	}
}

// prepare waits until Kafka has all that the job needs.
func (r *replica) prepare(ctx context.Context) error {
	patience := spec.Off
	if r.cfg.StopAt != spec.Never {
		patience = r.cfg.StartupTimeout
	}
	var said string
	for began := time.Now(); ; {
		inputs, err := kafka.Await(ctx, r.client, patience, r.cfg.InputTopics...)
		if err != nil {
			return err
		}
		if err = r.prepareTopics(ctx, inputs); err == nil {
			return nil
		}
		sentence, permanent := kafka.Explain(err)
		_, replaced := errors.AsType[stage.Replaced](err)
		switch {
		case replaced:
			return err
		case permanent || stage.Refused(err) || ctx.Err() != nil:
			return kafka.Explained(err)
		case patience > 0 && time.Since(began) > patience:
			return r.gaveUp(sentence)
		case sentence != said:
			r.cfg.Log.Warn("waiting for Kafka", "reason", sentence)
			said = sentence
		}
		sleep(ctx, 250*time.Millisecond)
	}
}

func (r *replica) prepareTopics(ctx context.Context, inputs map[string]kafka.TopicInfo) error {
	// The settings decide which topics there are, so a change is refused before any is created.
	checkpoint, err := shard.PeekCheckpoint(ctx, r.client, r.cfg.StateTopic, 0)
	if err != nil {
		return err
	}
	if checkpoint != nil {
		if err := cmp.Or(stage.CheckReplaced(checkpoint, &r.cfg.Spec), stage.AcceptSharding(checkpoint, &r.cfg.Spec)); err != nil {
			return err
		}
	}
	if _, err := r.job.PrepareTopics(ctx, r.client); err != nil || r.cfg.StopAt == spec.Never {
		return err
	}
	r.job.Bounds, err = r.findBounds(ctx, inputs)
	return err
}

// worker returns the replica's worker for a stage, or nil.
func (r *replica) worker(at status.Place) *shard.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, worker := range r.shards[at.Shard] {
		if worker.Place == at {
			return worker
		}
	}
	return nil
}

// snapshot never waits for Kafka.
func (r *replica) snapshot() status.Snapshot {
	s := status.Snapshot{Role: status.Starting, Peers: r.job.Board.Peers(), Tables: r.cfg.Tables.Status()}
	s.Totals, s.Notes = r.job.Report()
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Failure, s.Trouble = r.failure, cmp.Or(r.clusterTrouble, r.groupTrouble)
	s.StateLimitBytes = r.job.StateLimitBytes
	s.Replaced = r.replaced
	if r.joined || r.replaced {
		s.Role = status.Standby
	}
	for _, number := range slices.Sorted(maps.Keys(r.shards)) {
		workers := r.shards[number]
		if duty := workers[0].Duty(); duty == stage.Copy || duty == stage.WarmUp {
			s.Copies = append(s.Copies, workers[0].Copy())
			continue
		}
		for _, worker := range workers {
			s.Stages = append(s.Stages, worker.Snapshot())
		}
	}
	for _, shown := range s.Stages {
		if s.Role != status.Active {
			s.Role = shown.Role
		}
	}
	for _, shown := range r.former {
		shown.Role = status.Standby
		shown.Trouble = ""
		s.Stages = append(s.Stages, shown)
	}
	return s
}

func (r *replica) note(trouble *string, sentence string) (changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed = *trouble != sentence
	*trouble = sentence
	return changed
}

// sleep reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
