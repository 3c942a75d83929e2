package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-stream/tidemark/internal/core/rebuild"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/sink"
)

// This file is all that is done while the job is held.

// ending is what the last transaction writes, besides the outbox.
type ending struct {
	chunks, checkpoints []sink.Message
	offsets             []state.Input
}

// switchOver holds the stages of both settings, reads the rest, and replaces the state of all or of none.
func (c *command) switchOver(ctx context.Context) (err error) {
	if err := c.refuseOldReplicas(ctx); err != nil {
		return err
	}
	began := time.Now()
	var holds []*hold
	for _, at := range slices.Concat(rebuild.Places(c.stored.Spec), rebuild.Places(&c.cfg.Spec)) {
		if !slices.ContainsFunc(holds, func(h *hold) bool { return h.at == at }) {
			holds = append(holds, c.newHold(at))
		}
	}
	// Once the last transaction has begun, a checkpoint that lifts a hold could land after it.
	lastBegan := false
	defer func() {
		lifting, cancel := context.WithTimeout(context.WithoutCancel(ctx), holdFor)
		defer cancel()
		for _, h := range holds {
			h.release(lifting, !lastBegan)
		}
	}()
	renewing, stopRenewing := context.WithCancel(ctx)
	defer stopRenewing()
	err = together(holds, func(h *hold) error {
		if err := h.take(ctx); err != nil {
			return err
		}
		go h.keep(renewing)
		return nil
	})
	if err != nil {
		return err
	}
	parcelEnds, err := c.readRest(ctx)
	if err != nil {
		return err
	}
	last, err := c.writeState(ctx, holds, parcelEnds)
	if err != nil {
		return err
	}
	if err := together(holds, func(h *hold) error { return h.freeze(ctx) }); err != nil {
		return err
	}
	lastBegan = true
	if err := c.commit(holds, last); err != nil {
		return err
	}
	c.paused = time.Since(began)
	c.dropParcels(ctx, parcelEnds)
	return nil
}

func together(holds []*hold, do func(*hold) error) error {
	var group errgroup.Group
	for _, h := range holds {
		group.Go(func() error { return do(h) })
	}
	return group.Wait()
}

// readRest brings the build up to the job's last commits, and fires it. It returns the ends of the repartition topic.
func (c *command) readRest(ctx context.Context) (parcelEnds map[int32]int64, err error) {
	held, err := c.readJob(ctx)
	if err != nil {
		return nil, err
	}
	if held.First().Rebuilds != c.stored.First().Rebuilds || !maps.Equal(held.First().Meaning, c.stored.First().Meaning) {
		return nil, errors.New("the job was rebuilt or reset while this command ran: run it again")
	}
	c.stored = held
	read := held.Read()
	if err := c.checkReadUpTo(read); err != nil {
		return nil, err
	}
	if err := c.readOn(ctx, func(at stage.Partition) int64 { return read[at].Offset }); err != nil {
		return nil, err
	}
	if parcelEnds, err = c.voidParcels(ctx); err != nil {
		return nil, err
	}
	if err := c.build.Fire(held); err != nil {
		return nil, err
	}
	return parcelEnds, c.outbox.err
}

// checkReadUpTo proves that the build has each partition, and no record that the job will read again.
func (c *command) checkReadUpTo(read map[stage.Partition]state.Input) error {
	built := map[stage.Partition]int64{}
	for _, r := range c.input {
		at := partitionOf(r)
		built[at] = r.To
		// Catching up goes by the group's offsets, which anyone can change.
		if stored := read[at].Offset; r.To > stored {
			return fmt.Errorf("group %s has committed offset %d of %s partition %d, but the state is at %d. If the offset was moved by hand, move it back",
				c.cfg.AppID, r.To, at.Topic, at.Partition, stored)
		}
	}
	for at := range read {
		if _, isBuilt := built[at]; !isBuilt {
			return errors.New("the input got more partitions while this command ran: run it again")
		}
	}
	return nil
}

// voidParcels looks through the parcels that no shard has read, and returns where their partitions end.
func (c *command) voidParcels(ctx context.Context) (ends map[int32]int64, err error) {
	name := c.cfg.RepartitionTopic()
	ranges, err := kafka.Ranges(ctx, c.client, name, c.logs.Topics[name], kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return nil, err
	}
	ends = map[int32]int64{}
	for _, r := range ranges {
		ends[r.Partition] = r.To
	}
	var unread []kafka.Range
	for _, stored := range c.stored.Stages {
		for _, in := range stored.Inputs {
			if in.Topic == name {
				r := ranges[in.Partition]
				r.From = max(r.From, in.Offset)
				unread = append(unread, r)
			}
		}
	}
	return ends, c.build.VoidParcels(c.logs.Log(ctx, "parcels", unread))
}

func (c *command) writeState(ctx context.Context, holds []*hold, parcelEnds map[int32]int64) (last ending, err error) {
	for _, h := range holds {
		rest, err := h.write(ctx, func(log *state.Writer) {
			checkpoint, inputs := c.build.Save(h.at, log, c.topics, parcelEnds)
			last.checkpoints = append(last.checkpoints, h.message([]byte(state.CheckpointKey), checkpoint))
			last.offsets = append(last.offsets, inputs...)
		})
		if err != nil {
			return last, err
		}
		last.chunks = append(last.chunks, rest...)
	}
	return last, nil
}

// commit writes the last transaction, under an id that no replica fences.
//
// A replica that takes a stage over reads its log to the end, and so waits for a transaction
// that is open there. The chunks therefore go first. Whoever fenced before that
// is found out by the proof, and whoever fences later waits for the outcome.
func (c *command) commit(holds []*hold, last ending) error {
	out := c.outbox.sink
	c.outbox.send()
	for _, m := range last.chunks {
		out.Write(m)
	}
	if err := out.Flush(); err != nil {
		return errors.Join(errRival, err)
	}
	if err := together(holds, (*hold).prove); err != nil {
		return errors.Join(errors.New("a replica took a shard back, as it may when this command stands still: run it again"), err)
	}
	for _, m := range last.checkpoints[1:] {
		out.Write(m)
	}
	c.inDoubt = true
	_, err := out.Commit(last.checkpoints[0], shard.SinkOffsets(last.offsets))
	return err
}

// dropParcels deletes those that were voided. The shards would, but not in partitions that they no longer read.
func (c *command) dropParcels(ctx context.Context, ends map[int32]int64) {
	if len(ends) == 0 {
		return
	}
	var offsets kadm.Offsets
	for partition, end := range ends {
		offsets.AddOffset(c.cfg.RepartitionTopic(), partition, end, -1)
	}
	deleted, err := kadm.NewClient(c.client).DeleteRecords(ctx, offsets)
	if err = cmp.Or(err, deleted.Error()); err != nil {
		c.cfg.Log.Warn("the old parcels could not be deleted, and only take up room", "topic", c.cfg.RepartitionTopic(), "error", err)
	}
}
