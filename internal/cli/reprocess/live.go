package reprocess

import (
	"context"

	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/windows"
)

// readLive learns from the job's state how far it has come, and refuses a range beyond that.
func (c *command) readLive(ctx context.Context) (err error) {
	checkpoints := make([]*state.Checkpoint, c.cfg.Shards)
	for i := range checkpoints {
		if checkpoints[i], err = shard.PeekCheckpoint(ctx, c.client, c.cfg.StateTopic, i); err != nil {
			return err
		}
	}
	if c.live, err = reprocess.LiveOf(&c.cfg.Spec, checkpoints); err != nil {
		return err
	}
	if err := c.live.Admit(c.span); err != nil {
		return err
	}
	// A setting that was only forgotten would otherwise pass for a correction.
	if stored := checkpoints[0].Job; len(stored) > 0 {
		for _, change := range spec.Changes(stored, c.cfg.Job()) {
			c.cfg.Log.Warn("a setting differs from the job's, and the corrections follow this one", "setting", change.Name, "here", change.Now, "job", change.Was)
		}
	}
	c.read = map[stage.Partition]state.Input{}
	for i := range c.cfg.Shards {
		if err := c.readInputs(ctx, i); err != nil {
			return err
		}
		if err := c.readSessions(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) readInputs(ctx context.Context, shardNumber int) error {
	topic := c.cfg.StateTopic
	if c.cfg.Routed() {
		topic = c.cfg.RouterStateTopic()
	}
	checkpoint, inputs, err := shard.PeekState(ctx, c.client, topic, shardNumber)
	for _, in := range inputs {
		c.read[stage.Partition{Topic: in.Topic, Partition: in.Partition}] = in
	}
	if checkpoint != nil {
		c.live.Evidence = append(c.live.Evidence, checkpoint.Evidence)
	}
	return err
}

func (c *command) readSessions(ctx context.Context, shardNumber int) error {
	bare := c.cfg.Windows
	bare.Aggregates = nil
	if bare.Kind != windows.Session {
		return nil
	}
	engine, err := windows.NewEngine(bare)
	if err != nil {
		return err
	}
	if _, _, err := shard.PeekState(ctx, c.client, c.cfg.StateTopic, shardNumber, state.Section{Name: state.Windows, Part: engine}); err != nil {
		return err
	}
	c.live.NoteOpen(engine.Sessions(), c.span)
	return nil
}
