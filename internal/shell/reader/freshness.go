package reader

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/reads"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

const (
	listInterval = 200 * time.Millisecond
	listTimeout  = 5 * time.Second
)

// KeepFresh lists the ends of the input until ctx ends, so that as_of follows the clock. While that fails, as_of stands still.
func (s *Server) KeepFresh(ctx context.Context, client *kgo.Client) {
	ticker := time.NewTicker(listInterval)
	defer ticker.Stop()
	for {
		if err := s.refresh(ctx, client); err != nil && ctx.Err() == nil {
			s.options.Log.Debug("the ends of the input could not be listed for reads", "error", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) refresh(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	job := s.options.Job
	input, err := list(ctx, client, time.Now().UnixMilli(), job.InputTopics...)
	if err != nil {
		return err
	}
	s.locked(func() { s.freshness.NoteInput(input) })
	if !job.Routed() {
		return nil
	}
	routedMs := s.routedMs()
	if routedMs == reads.Never {
		return nil
	}
	parcels, err := list(ctx, client, routedMs, job.RepartitionTopic())
	if err == nil {
		s.locked(func() { s.freshness.NoteParcels(parcels) })
	}
	return err
}

// routedMs returns the time up to which every router has sent on all of its input.
func (s *Server) routedMs() int64 {
	leastMs := int64(math.MaxInt64)
	for router := range s.options.Job.Shards {
		ms := reads.Never
		if worker := s.options.Worker(status.Place{Kind: status.Router, Shard: router}); worker != nil {
			worker.Visit(func(view stage.View) {
				s.locked(func() { ms = s.freshness.RoutedMs(router, view.Passed) })
			})
		}
		leastMs = min(leastMs, ms)
	}
	return leastMs
}

// list asks for the partitions each time, since a new one may hold records too.
func list(ctx context.Context, client *kgo.Client, wallMs int64, names ...string) (reads.Listing, error) {
	listing := reads.Listing{WallMs: wallMs}
	topics, err := kafka.Metadata(ctx, client, names...)
	if err != nil {
		return listing, err
	}
	for _, name := range names {
		topic := topics[name]
		if topic.Partitions == 0 {
			return listing, fmt.Errorf("the topic %s does not exist", name)
		}
		offsets, err := kafka.Offsets(ctx, client, kafka.LogEnd, name, topic.PartitionNumbers()...)
		if err != nil {
			return listing, err
		}
		ends := make([]int64, topic.Partitions)
		for partition := range topic.Partitions {
			ends[partition] = offsets[partition]
		}
		listing.Topics = append(listing.Topics, reads.TopicEnds{Name: name, ID: topic.ID, Ends: ends})
	}
	return listing, nil
}

func (s *Server) asOfMs(shard int, view stage.View) int64 {
	s.freshnessMu.Lock()
	defer s.freshnessMu.Unlock()
	return s.freshness.AsOfMs(shard, view.Passed)
}

func (s *Server) locked(do func()) {
	s.freshnessMu.Lock()
	defer s.freshnessMu.Unlock()
	do()
}
