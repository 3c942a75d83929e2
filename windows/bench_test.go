package windows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// BenchmarkGrowth runs each job at the size of 1d by 1m, and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	for _, g := range growths {
		for _, n := range []int64{1440, 14_400} {
			b.Run(fmt.Sprint(g.name, "/", n), func(b *testing.B) {
				for b.Loop() {
					g.run(b, n)
				}
			})
		}
	}
}

// BenchmarkEvent costs one event, with its share of firing and of a Save every
// 500,000: 100 events a millisecond, with 2 s of disorder.
func BenchmarkEvent(b *testing.B) {
	tumbling := func(ms int64, more ...aggregate.Spec) Config {
		return Config{Kind: Tumbling, Size: Length{N: ms}, Aggregates: append([]aggregate.Spec{{Kind: aggregate.Min}, {Kind: aggregate.Max}}, more...)}
	}
	for _, c := range []struct {
		name   string
		config Config
		keys   int
	}{
		{"tumbling", tumbling(10_000), 10_000},
		{"million keys", tumbling(50_000), 1_000_000},
		{"p99", tumbling(10_000, aggregate.Spec{Kind: aggregate.Quantile, Quantile: 0.99}), 10_000},
		{"distinct", tumbling(10_000, aggregate.Spec{Kind: aggregate.Distinct}), 10_000},
		{"sliding by 5", Config{Kind: Sliding, Size: Length{N: 10_000}, Slide: Length{N: 2000}}, 100_000},
		{"sliding by 60", Config{Kind: Sliding, Size: Length{N: 60_000}, Slide: Length{N: 1000}}, 10_000},
		{"cumulative", Config{Kind: Cumulative, Size: Length{N: 60_000}, Slide: Length{N: 1000}}, 10_000},
		{"short sessions", Config{Kind: Session, GapMs: 300}, 10_000},
		{"long sessions", Config{Kind: Session, GapMs: 10_000}, 200_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b, c.config)
			random := rand.New(rand.NewPCG(1, 0))
			var run [100]Event
			var placements [len(run)]Placement
			for i := range run {
				run[i].Values = slices.Clone(r.values)
			}
			b.ReportAllocs()
			for ms := range int64(b.N / len(run)) {
				for i := range run {
					run[i].Key = strconv.AppendInt(append(run[i].Key[:0], "user-"...), int64(random.IntN(c.keys)), 10)
					run[i].Stamp.TimeMs = ms - random.Int64N(2000)
					value := aggregate.Decimal(random.Int64N(50_000), 2)
					for column := range run[i].Values {
						run[i].Values[column] = value
					}
				}
				r.AddAll(run[:], placements[:], drop)
				r.Advance(ms-3000, drop)
				if ms%5000 == 0 {
					r.Save(discardLog{})
				}
			}
		})
	}
}

type discardLog struct{}

func (discardLog) Put([]byte) uint64     { return 1 }
func (discardLog) RefreshBefore() uint64 { return 0 }
