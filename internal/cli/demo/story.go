package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	storyLength = 25 * time.Second
	step        = 100 * time.Millisecond
	slowBy      = 6 * time.Second
)

// producers is the state of the three producers, one a partition.
type producers struct {
	lag    time.Duration // of partition 1
	silent bool          // partition 2
	extra  []byte        // a record for partition 0
}

// story is what happens when. It starts over if the demo lasts longer.
var story = []struct {
	at   time.Duration
	says string
	does func(p *producers, now time.Time)
}{
	{0, "all three keep time, give or take a second", func(p *producers, _ time.Time) { *p = producers{} }},
	{4 * time.Second, "partition 1 falls behind", func(p *producers, _ time.Time) { p.lag = step }},
	{12 * time.Second, "partition 1 catches up", func(p *producers, _ time.Time) { p.lag = 0 }},
	{13 * time.Second, "partition 2 falls silent", func(p *producers, _ time.Time) { p.silent = true }},
	{19 * time.Second, "an order from 15 seconds ago turns up", func(p *producers, now time.Time) { p.extra = order(now.Add(-15*time.Second), "north", 9900) }},
	{21 * time.Second, "someone sends a record that is not JSON", func(p *producers, _ time.Time) { p.extra = []byte("oops") }},
}

// play produces the story until ctx ends.
func play(ctx context.Context, client *kgo.Client, say func(who, what string)) error {
	var p producers
	random := rand.New(rand.NewPCG(1, 2))
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	for elapsed := time.Duration(0); ctx.Err() == nil; elapsed = (elapsed + step) % storyLength {
		now := time.Now()
		for _, scene := range story {
			if scene.at == elapsed {
				say("producers", scene.says)
				scene.does(&p, now)
			}
		}
		if err := client.ProduceSync(context.WithoutCancel(ctx), p.records(now, random)...).FirstErr(); err != nil {
			return fmt.Errorf("producing orders: %w", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return nil
}

func (p *producers) records(now time.Time, random *rand.Rand) (records []*kgo.Record) {
	if p.lag > 0 {
		p.lag = min(p.lag+step, slowBy)
	}
	for partition, lag := range [partitions]time.Duration{1: p.lag} {
		if partition == 2 && p.silent {
			continue
		}
		at := now.Add(-lag - time.Duration(random.Int64N(int64(800*time.Millisecond))))
		value := order(at, []string{"north", "south"}[random.IntN(2)], 500+random.IntN(4500))
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition), Value: value})
	}
	if p.extra != nil {
		records = append(records, &kgo.Record{Topic: topic, Value: p.extra})
		p.extra = nil
	}
	return records
}

func order(at time.Time, shop string, cents int) []byte {
	return fmt.Appendf(nil, `{"ts":%d,"shop":%q,"amount":%d.%02d}`, at.UnixMilli(), shop, cents/100, cents%100)
}
