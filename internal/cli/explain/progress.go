package explain

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
)

// settleFor is how long the windows of routed shards get to take what the routers have sent.
const settleFor = 3 * time.Second

// progress is how far the job has come.
type progress struct {
	// next has the first offset of each input partition that the job has not committed. It is nil if the job has no state.
	next map[status.Source]int64
	// first has where START_AT puts the start of each, if it is a time.
	first map[status.Source]int64
	// leastMs and greatestMs are the watermarks of the slowest and the fastest shard.
	leastMs, greatestMs int64
	// inFlight is set if routers have read events that the windows have not taken yet.
	inFlight bool
	rebuilt  bool
	// evidence is what each shard has learnt of the records' framing.
	evidence []map[string]uint16
}

func (c *command) readProgress(ctx context.Context) (*progress, error) {
	p := &progress{leastMs: watermark.End, greatestMs: watermark.None}
	var stored map[string]string
	for number := range c.cfg.Shards {
		checkpoint, err := shard.PeekCheckpoint(ctx, c.client, c.cfg.StateTopic, number)
		if err != nil {
			return nil, err
		}
		if checkpoint == nil {
			p.leastMs = watermark.None
			continue
		}
		stored = checkpoint.Job
		p.leastMs = min(p.leastMs, checkpoint.WatermarkMs)
		p.greatestMs = max(p.greatestMs, checkpoint.WatermarkMs)
		p.rebuilt = p.rebuilt || checkpoint.Rebuilds > 0
		p.evidence = append(p.evidence, checkpoint.Evidence)
	}
	if stored == nil {
		c.notef("The application %s has no state in %s, so it has read nothing. If it runs, give this command its settings.", c.cfg.AppID, c.cfg.StateTopic)
		return p, nil
	}
	for _, change := range spec.Changes(stored, c.cfg.Job()) {
		c.notef("%s is %s here, but %s in the job. What is inferred follows the value here.", change.Name, change.Now, change.Was)
	}
	if err := c.readOffsets(ctx, p); err != nil {
		return nil, err
	}
	if err := c.readStart(ctx, p); err != nil {
		return nil, err
	}
	return p, c.awaitParcels(ctx, p)
}

// readOffsets prefers the group's offsets to those in the state, which must be read whole.
func (c *command) readOffsets(ctx context.Context, p *progress) error {
	offsets, err := kafka.GroupOffsets(ctx, c.client, c.cfg.AppID)
	if err != nil {
		return err
	}
	p.next = map[status.Source]int64{}
	for _, topic := range c.cfg.InputTopics {
		for partition, offset := range offsets[topic] {
			p.next[status.Source{Topic: topic, Partition: partition}] = offset.At
		}
	}
	if len(p.next) > 0 && !c.cfg.Routed() {
		return nil
	}
	// The offsets of a stopped job expire. The state of routers is small, and has their evidence.
	topic := c.cfg.StateTopic
	if c.cfg.Routed() {
		topic = c.cfg.RouterStateTopic()
	}
	for number := range c.cfg.Shards {
		checkpoint, inputs, err := shard.PeekState(ctx, c.client, topic, number)
		if err != nil {
			return err
		}
		for _, in := range inputs {
			p.next[status.Source{Topic: in.Topic, Partition: in.Partition}] = in.Offset
		}
		if checkpoint != nil {
			p.evidence = append(p.evidence, checkpoint.Evidence)
		}
	}
	return nil
}

func (c *command) readStart(ctx context.Context, p *progress) error {
	if c.cfg.StartAt.Time.IsZero() {
		return nil
	}
	p.first = map[status.Source]int64{}
	for _, name := range c.cfg.InputTopics {
		ranges, err := kafka.Ranges(ctx, c.client, name, c.topics[name], kafka.Mark(max(c.cfg.StartAt.Time.UnixMilli(), 0)), kafka.LogEnd)
		if err != nil {
			return err
		}
		for _, r := range ranges {
			p.first[status.Source{Topic: name, Partition: r.Partition}] = r.From
		}
	}
	return nil
}

// awaitParcels waits a little for the windows to take all that the routers had sent when their offsets were read.
func (c *command) awaitParcels(ctx context.Context, p *progress) error {
	if !c.cfg.Routed() {
		return nil
	}
	name := c.cfg.RepartitionTopic()
	topics, err := kafka.Metadata(ctx, c.client, name)
	if err != nil {
		return err
	}
	sent, err := kafka.Ranges(ctx, c.client, name, topics[name], kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return err
	}
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		taken, err := kafka.GroupOffsets(ctx, c.client, c.cfg.AppID)
		if err != nil {
			return err
		}
		p.inFlight = slices.ContainsFunc(sent, func(r kafka.Range) bool {
			return max(r.From, taken[name][r.Partition].At) < r.To-1 // The last offset is the marker of a commit.
		})
		if !p.inFlight || time.Since(began) > settleFor+c.cfg.CommitInterval {
			return nil
		}
	}
}

// hasRead reports whether the job has committed an offset past a record.
func (p *progress) hasRead(at place) bool {
	return at.Offset < p.next[status.Source{Topic: at.Topic, Partition: at.Partition}]
}

// startedAfter reports whether START_AT lies past a record.
func (p *progress) startedAfter(at place) bool {
	return at.Offset < p.first[status.Source{Topic: at.Topic, Partition: at.Partition}]
}
