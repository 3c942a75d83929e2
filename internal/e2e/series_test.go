//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

var counterAndGauge = []string{
	"TIME_FIELD=ts", "KEY_FIELDS=k", "SERIES_FIELDS=pod", "SERIES_FOR=off", "WINDOW_SIZE=10s",
	"AGGREGATES=count, increase(v) as growth, integral(v, 1ms) as area",
	"MAX_OUT_OF_ORDERNESS=5s", "IDLE_TIMEOUT=off", "COMMIT_INTERVAL=50ms", quickTakeover,
}

// A reading is the value of one pod's counter.
type reading struct {
	Key    string `json:"k"`
	Pod    int    `json:"pod"`
	TimeMs int64  `json:"ts"`
	V      int64  `json:"v"`
}

// counters reports pods that count up, and start again now and then.
type counters struct {
	*stream
	topic    string
	readings []reading // in time order
}

// between gives no two readings one time, and sends them up to four seconds out of order.
func (c *counters) between(fromSecond, toSecond int64) (records []*kgo.Record) {
	for second := fromSecond; second < toSecond; second += 4 {
		first := len(records)
		for i := range int64(10 * c.partitions) {
			partition := int32(i) % c.partitions
			r := reading{c.key(partition, c.random.IntN(keysPerPartition)), c.random.IntN(2), at(float64(second)).UnixMilli() + 7*i, second % 170}
			r.V = r.V*10 + c.random.Int64N(10)
			c.readings = append(c.readings, r)
			value, _ := json.Marshal(r)
			records = append(records, &kgo.Record{Topic: c.topic, Partition: partition, Value: value})
		}
		fresh := records[max(first-10*int(c.partitions), 0):]
		if second%8 == 4 {
			c.random.Shuffle(len(fresh), func(a, b int) { fresh[a], fresh[b] = fresh[b], fresh[a] })
		}
	}
	return records
}

type growthAndArea struct{ Count, Growth, Area int64 }

// expected works out each key's windows, by the key and the start.
func (c *counters) expected(sizeMs int64) map[string]growthAndArea {
	totals := map[string]growthAndArea{}
	add := func(key string, ms int64, more growthAndArea) {
		name := fmt.Sprint(key, " ", ms-ms%sizeMs)
		t := totals[name]
		totals[name] = growthAndArea{t.Count + more.Count, t.Growth + more.Growth, t.Area + more.Area}
	}
	hold := func(r reading, untilMs int64) {
		for ms := r.TimeMs; ms < untilMs; {
			next := min(ms-ms%sizeMs+sizeMs, untilMs)
			add(r.Key, ms, growthAndArea{Area: r.V * (next - ms)})
			ms = next
		}
	}
	latest := map[string]reading{}
	for _, r := range c.readings {
		growth := int64(0)
		if before, ok := latest[fmt.Sprint(r.Key, "/", r.Pod)]; ok {
			hold(before, r.TimeMs)
			growth = r.V - before.V
			if growth < 0 {
				growth = r.V
			}
		}
		add(r.Key, r.TimeMs, growthAndArea{Count: 1, Growth: growth})
		latest[fmt.Sprint(r.Key, "/", r.Pod)] = r
	}
	newestMs := slices.MaxFunc(c.readings, func(a, b reading) int { return cmp.Compare(a.TimeMs, b.TimeMs) }).TimeMs
	for _, r := range latest {
		hold(r, newestMs-newestMs%sizeMs+sizeMs)
	}
	return totals
}

func TestSeriesAreExactThroughKills(t *testing.T) {
	t.Parallel()
	kills := int64(1)
	if kafkatest.Real() {
		kills = 3
	}
	for seed, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, slices.Concat(counterAndGauge, layout.settings)...)
			c := &counters{stream: layout.stream(uint64(seed)), topic: j.input}
			pauses := rand.New(rand.NewPCG(uint64(seed), 1))

			const partSeconds = 64
			for part := int64(0); part < 2*kills; part += 2 {
				r := j.start()
				j.kafka.Produce(c.between(part*partSeconds, (part+1)*partSeconds)...)
				j.awaitCommitted()
				j.kafka.Produce(c.between((part+1)*partSeconds, (part+2)*partSeconds)...)
				time.Sleep(time.Duration(pauses.IntN(150)) * time.Millisecond) // so that kills fall at different points of a commit
				r.kill()
			}
			j.kafka.Produce(c.between(2*kills*partSeconds, (2*kills+1)*partSeconds)...)
			j.run("STOP_AT=end")

			j.wantGrowthAndArea(c.expected(10_000))
		})
	}
}

func (j *job) wantGrowthAndArea(want map[string]growthAndArea) {
	j.t.Helper()
	results := j.read(j.resultsTopic())
	must(j.t, equal("the number of results", len(results), len(want)))
	for _, record := range results {
		var got struct {
			Key   string
			Start time.Time `json:"window_start"`
			growthAndArea
		}
		must(j.t, json.Unmarshal(record.Value, &got))
		name := fmt.Sprint(got.Key, " ", got.Start.UnixMilli())
		must(j.t, equal(name, got.growthAndArea, want[name]))
		delete(want, name)
	}
	j.wantLate()
}

// A release without series would lose them in silence if it went on from their state.
func TestAReleaseRefusesTheStateOfSeries(t *testing.T) {
	kafkatest.Heavy(t)
	j := newJob(t, 1, tumbling.settings()...)
	binary := buildRelease(t, lastRelease)
	j.send(0, 1, 2)
	j.run("STOP_AT=caught_up", "SERIES_FOR=off", "AGGREGATES=count, sum(v), increase(v)")
	released := func() *replica { return j.startBinary(binary, "STOP_AT=caught_up") }
	released().wantExit(1, "TIDEMARK_SERIES_FIELDS")

	// Once this release has committed without them, the way back is open.
	j.send(0, 3)
	j.run("STOP_AT=caught_up")
	released().wantExit(0)
}

func TestADeployThatDropsAGaugeCanBeRolledBack(t *testing.T) {
	for _, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, slices.Concat(counterAndGauge, layout.settings)...)
			c := &counters{stream: layout.stream(5), topic: j.input}
			j.kafka.Produce(c.between(0, 64)...)
			j.run("STOP_AT=caught_up", "WINDOW_SIZE=1d")
			for second := int64(64); second < 192; second += 64 {
				j.kafka.Produce(c.between(second, second+64)...)
				j.run("STOP_AT=caught_up", "WINDOW_SIZE=1d", "AGGREGATES=count", "SERIES_FOR=", "SERIES_FIELDS=")
			}
			j.run("STOP_AT=end", "WINDOW_SIZE=1d")
			j.wantGrowthAndArea(c.expected(24 * 60 * 60 * 1000))
		})
	}
}
