package check

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark-stream/tidemark/internal/core/deploy"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

// effects says what the settings would do to the open windows of the stored state.
func (c *checker) effects(checkpoint *state.Checkpoint) {
	if len(spec.Changes(checkpoint.Job, c.cfg.Job())) == 0 {
		c.okf("no setting differs from the stored ones")
	}
	for _, effect := range deploy.Effects(&c.cfg.Spec, checkpoint) {
		if effect.Warns {
			c.warnf("%s", effect.Sentence)
		} else {
			c.okf("%s", effect.Sentence)
		}
	}
}

func (c *checker) rollback() {
	for _, limit := range deploy.RollbackLimits(&c.cfg.Spec) {
		c.notef("%s", limit)
	}
}

// replicas says whether the job is running, and with what settings. An owner stores its own at its first commit.
func (c *checker) replicas(ctx context.Context) error {
	members, err := c.countReplicas(ctx)
	if err != nil {
		c.warnf("it is not known whether a replica is at work: %v", kafka.Explained(err))
		return nil
	}
	if members == 0 {
		c.okf("no replica is at work")
		return nil
	}
	for number := range c.cfg.Shards {
		checkpoint, err := shard.PeekCheckpoint(ctx, c.client, c.cfg.StateTopic, number)
		if err != nil {
			return err
		}
		if checkpoint == nil || len(spec.Changes(checkpoint.Job, c.cfg.Job())) == 0 {
			continue
		}
		c.warnf("a replica with other settings is at work on shard %d of %s, which has %s. A run with these settings would join it, and take over when it stops. "+
			"If this is a second job and not a deploy, give it its own %[4]sRESULTS_TOPIC and %[4]sAPP_ID", number, c.cfg.AppID, plural.Of(members, "replica"), spec.Prefix)
		return nil
	}
	c.okf("the job is at work with these settings, on %s", plural.Of(members, "replica"))
	return nil
}

func (c *checker) countReplicas(ctx context.Context) (int, error) {
	name := c.cfg.ReplicaGroup()
	groups, err := kadm.NewClient(c.client).DescribeGroups(ctx, name)
	if err == nil {
		err = groups.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, fmt.Errorf("describing group %s: %w", name, err)
	}
	return len(groups[name].Members), nil
}
