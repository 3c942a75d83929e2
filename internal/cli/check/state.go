package check

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
)

// storedState compares the settings with the first shard's last checkpoint, as a run would.
func (c *checker) storedState(ctx context.Context) error {
	c.section("Stored state")
	checkpoint, err := shard.PeekCheckpoint(ctx, c.client, c.cfg.StateTopic, 0)
	if err != nil {
		return err
	}
	if note := c.cfg.StartNote(checkpoint != nil); note != "" {
		c.warnf("%s", note)
	}
	defer c.rollback()
	if checkpoint == nil {
		return c.noState(ctx)
	}
	if !c.report(c.refusal(checkpoint)) {
		c.goesOn(checkpoint)
	}
	isAnotherApplication := checkpoint.AppID != "" && checkpoint.AppID != c.cfg.AppID
	if isAnotherApplication {
		return nil
	}
	c.effects(checkpoint)
	return c.replicas(ctx)
}

// refusal says why a run would not go on from a checkpoint.
func (c *checker) refusal(checkpoint *state.Checkpoint) error {
	input := c.cfg.InputTopics[0]
	return cmp.Or(
		stage.CheckReplaced(checkpoint, &c.cfg.Spec),
		stage.Accept(checkpoint, &c.cfg.Spec),
		stage.KeepsPromise(input, checkpoint.InputPartitions, c.inputs[input].Partitions),
	)
}

func (c *checker) goesOn(checkpoint *state.Checkpoint) {
	switch ms := checkpoint.WatermarkMs; ms {
	case watermark.End:
		c.warnf("the application is finished, and takes no more input until `tidemark reset`")
	case watermark.None:
		c.okf("a run goes on from the state in %s", c.cfg.StateTopic)
	default:
		c.okf("a run goes on from the state in %s, at the watermark %s", c.cfg.StateTopic, output.Time(ms))
	}
}

// noState tells a new job from one that has lost its state.
func (c *checker) noState(ctx context.Context) error {
	offsets, err := kafka.GroupOffsets(ctx, c.client, c.cfg.AppID)
	if err != nil {
		return err
	}
	// With shards, others may have committed while the first is still starting.
	firstMayLag := c.cfg.Shards > 1 && slices.Contains(c.existing, c.cfg.StateTopic)
	for _, topic := range c.cfg.InputTopics {
		for _, committed := range offsets[topic] {
			if committed.At >= 0 && !firstMayLag {
				c.failf("the state is missing from %s, yet group %s has committed offsets for %s: correct %sSTATE_TOPIC if it was changed, or %s",
					c.cfg.StateTopic, c.cfg.AppID, topic, spec.Prefix, stage.StartAfresh)
				return nil
			}
		}
	}
	c.okf("there is none, so a run starts afresh")
	return nil
}

// tables loads those of LOOKUP. A large one may take long, so there is no limit while it makes progress.
func (c *checker) tables(ctx context.Context) (loaded bool) {
	if c.cfg.Tables == nil {
		return true
	}
	c.section("Lookup tables")
	if c.report(c.cfg.LoadTables(ctx)) {
		return false
	}
	tables := c.cfg.Tables.Status()
	for _, t := range tables {
		if t.Rows == 0 {
			c.warnf("%s (%s) has no row, so its fields are null in every event", t.Name, t.Source)
		} else {
			c.okf("%s (%s) has %s, which take %d KiB", t.Name, t.Source, plural.Of(t.Rows, "row"), t.Bytes>>10)
		}
		for _, warning := range t.Warnings {
			c.warnf("%s (%s): %s", t.Name, t.Source, warning)
		}
	}
	for _, finding := range verdict.Tables(tables) {
		c.warnf("%s", finding)
	}
	return true
}
