package rebuild

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark-stream/tidemark/internal/core/rebuild"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/replica"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// readJob reads the last commit of every stage that the job has now.
func (c *command) readJob(ctx context.Context) (*rebuild.Job, error) {
	first, err := shard.PeekCheckpoint(ctx, c.client, c.cfg.StateTopic, 0)
	if err != nil {
		return nil, err
	}
	if err := rebuild.Accept(first, &c.cfg.Spec); err != nil {
		return nil, err
	}
	job := &rebuild.Job{Stages: map[status.Place]rebuild.Stored{}, FirstSessionMs: watermark.End}
	if job.Spec, err = spec.OfStored(first.Job); err != nil {
		return nil, fmt.Errorf("reading the job's stored settings: %w", err)
	}
	for _, at := range rebuild.Places(job.Spec) {
		if err := c.readStage(ctx, job, at); err != nil {
			return nil, err
		}
	}
	return job, nil
}

func (c *command) readStage(ctx context.Context, job *rebuild.Job, at status.Place) error {
	// Only the state tells where the open sessions start, and only a scope that is yet to be made asks.
	var sections []state.Section
	engine, err := windows.NewEngine(job.Spec.Windows)
	if err != nil {
		return err
	}
	if job.Spec.Windows.Kind == windows.Session && c.build == nil {
		sections = append(sections, state.Section{Name: state.Windows, Part: engine})
	}
	checkpoint, inputs, err := shard.PeekState(ctx, c.client, c.stateTopic(at), at.Shard, sections...)
	if err != nil {
		return err
	}
	for _, startMs := range engine.Sessions() {
		job.FirstSessionMs = min(job.FirstSessionMs, startMs)
	}
	job.Stages[at] = rebuild.Stored{Checkpoint: checkpoint, Inputs: inputs}
	return rebuild.Accept(checkpoint, &c.cfg.Spec)
}

func (c *command) stateTopic(at status.Place) string {
	if at.Kind == status.Router {
		return c.cfg.RouterStateTopic()
	}
	return c.cfg.StateTopic
}

// refuseOldReplicas tells them by the group's protocol, which is the newest that all members know.
func (c *command) refuseOldReplicas(ctx context.Context) error {
	name := c.cfg.ReplicaGroup()
	groups, err := kadm.NewClient(c.client).DescribeGroups(ctx, name)
	if err == nil {
		err = groups.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("describing group %s: %w", name, err)
	}
	if group := groups[name]; len(group.Members) > 0 && group.Protocol != "" && group.Protocol != replica.Protocol {
		return errors.New("a replica of an older release is running, which would not wait for a rebuild: upgrade or stop it first. " +
			"One that was killed still counts for its TIDEMARK_REPLICA_TIMEOUT")
	}
	return nil
}
