//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak runs, on real Kafka")

const (
	soakPartitions = 12
	// A round has a minute of events. The rest of its time is a gap that no window spans.
	roundSeconds, eventSeconds = 100, 60
)

// surge is what a round brings on top of the steady flow, all at one event time.
type surge struct {
	name   string
	events int
	// Each event has a new key of keyBytes, or else a usual key.
	keyBytes, padBytes int
	// batch, if set, is the codec of one batch that holds them all.
	batch *kgo.CompressionCodec
}

var surges = []surge{
	{name: "400,000 new keys", events: 400_000, keyBytes: 16},
	{name: "a zstd batch that opens to 300 MB", events: 3000, padBytes: 100_000, batch: new(kgo.ZstdCompression())},
	{name: "80,000 new keys of 600 bytes", events: 80_000, keyBytes: 600},
	{name: "a record of 13 MB in half of the partitions", events: soakPartitions / 2, padBytes: 13_000_000},
	{name: "a gzip batch that opens to 140 MB", events: 14_000, padBytes: 10_000, batch: new(kgo.GzipCompression())},
}

func (s surge) at(ms int64, source *stream) []event {
	events := make([]event, s.events)
	pad := padding(s.padBytes)
	for i := range events {
		e := event{partition: int32(i % soakPartitions), key: source.key(0, 0), ms: ms, v: source.random.Int64N(1000), more: pad}
		if s.keyBytes > 0 {
			e.key = fmt.Sprintf("%0*x", s.keyBytes, source.random.Uint64())
		}
		if s.batch != nil {
			e.partition = 0
		}
		events[i] = e
	}
	return events
}

// TestSoak runs a job for each window shape and one with series, in bounded memory, through
// surges, quotas and kills. It compares every result with totals computed from the input.
func TestSoak(t *testing.T) {
	kafkatest.Heavy(t)
	if *soakFor == 0 {
		t.Skip("needs -soak 30m, as docs/testing.md shows")
	}
	kafka := kafkatest.Start(t)
	input := jobOn(t, kafka, kafka.Topic("events", soakPartitions, largeMessages), quickTakeover, "IDLE_TIMEOUT=off")
	// A surge's keys are in its series as well as in its windows.
	series := shape{name: "series", sizeMs: tumbling.sizeMs, slideMs: tumbling.slideMs}
	jobs := []*soaked{
		soak(input, tumbling, 256),
		soak(input, sliding, 256, "SHARDS=2"),
		soak(input, session, 256),
		soak(input, series, 512, "WINDOW=tumbling", "SERIES_FOR=20s", "AGGREGATES=count, sum(coalesce(previous(v), 0) + v - coalesce(previous(v), 0)) as sum_v, increase(v)"),
	}
	source := newStream(1, soakPartitions)
	random := rand.New(rand.NewPCG(1, 1))
	producer := kafka.NewClient(largeBatches(17<<20, kgo.NoCompression())...)

	rounds := max(int(*soakFor/time.Minute), len(surges))
	sent := 0
	ticks := time.NewTicker(*soakFor / time.Duration(rounds*eventSeconds))
	defer ticks.Stop()
	for round := range rounds {
		const surgeAt = 10
		from := int64(round * roundSeconds)
		surge := surges[round%len(surges)]
		limited := round/2%2 == 1
		victim := jobs[random.IntN(len(jobs))]
		killAt := surgeAt + random.IntN(10)
		t.Logf("round %d: %s; quota: %v; killing the %s job", round, surge.name, limited, victim.shape.name)
		var seconds [][]event
		for second := range int64(eventSeconds) {
			seconds = append(seconds, source.between(from+second, from+second+1))
		}
		surging := surge.at((from+surgeAt)*1000, source)
		all := slices.Concat(append(seconds, surging)...)
		sent += len(all)
		for _, j := range jobs {
			j.expect(j.shape.totalsOf(all))
			j.setQuota(limited)
		}
		for second, events := range seconds {
			<-ticks.C
			if second == surgeAt && surge.batch != nil {
				input.sendAsOneBatch(*surge.batch, surging)
			} else if second == surgeAt {
				input.sendBy(producer, surging)
			}
			input.sendEvents(events...)
			if second == killAt {
				victim.restart()
			}
			for _, j := range jobs {
				j.watch()
			}
		}
	}

	input.sendEvents(source.closers(int64(rounds * roundSeconds))...)
	for _, j := range jobs {
		j.setQuota(false)
	}
	for _, j := range jobs {
		j.finish()
	}
	t.Logf("%d events in %d rounds", sent, rounds)
}

// soaked is one job of the soak.
type soaked struct {
	*job
	shape        shape
	containerMiB int64
	replica      *replica
	peak         func() int64

	kills, recoveries, throttledRuns int
	peakBytes                        int64

	mu       sync.Mutex
	awaited  totals
	verified int
}

func soak(input *job, shape shape, containerMiB int64, settings ...string) *soaked {
	name := input.kafka.Name(shape.name)
	s := &soaked{shape: shape, containerMiB: containerMiB, awaited: totals{}}
	s.job = input.sibling(shape.name, shape.settings(append(settings, "CLIENT_ID="+name, "INVALID_TOPIC="+name+".invalid")...)...)
	s.kafka.CreateTopic(s.resultsTopic(), 3)
	reader := s.kafka.NewClient(kgo.ConsumeTopics(s.resultsTopic()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(2*time.Second))
	var reading sync.WaitGroup
	reading.Go(func() {
		for s.t.Context().Err() == nil {
			reader.PollFetches(s.t.Context()).EachRecord(s.verify)
		}
	})
	s.t.Cleanup(reading.Wait)
	s.replica, s.peak = s.startIn(s.containerMiB)
	return s
}

func (s *soaked) expect(more totals) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.awaited, more)
}

// verify takes a result off the list, so that a second one for its window is wrong.
func (s *soaked) verify(record *kgo.Record) {
	r := result{Sum: new(int64)}
	err := json.Unmarshal(record.Value, &r)
	w := window{r.Key, r.Start.Sub(origin).Milliseconds(), r.End.Sub(origin).Milliseconds()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if want, ok := s.awaited[w]; (err != nil || !ok || r.Sum == nil || want != total{r.Count, *r.Sum}) && !s.t.Failed() {
		s.t.Errorf("the %s job wrote %s, want %+v", s.shape.name, record.Value, want)
	}
	delete(s.awaited, w)
	s.verified++
}

func (s *soaked) setQuota(limited bool) {
	s.t.Helper()
	altered, err := s.kafka.Admin.AlterClientQuotas(s.t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new(s.env["CLIENT_ID"])}},
		Ops: []kadm.AlterClientQuotaOp{
			{Key: "producer_byte_rate", Value: 256 << 10, Remove: !limited},
			{Key: "consumer_byte_rate", Value: 4 << 20, Remove: !limited},
		},
	}})
	must(s.t, err)
	must(s.t, altered[0].Err)
}

func (s *soaked) watch() {
	s.t.Helper()
	if s.t.Failed() || s.replica.Exited() {
		s.t.Fatalf("giving up; whether the %s job has exited: %v", s.shape.name, s.replica.Exited())
	}
}

// account notes the figures of the process, which is about to end.
func (s *soaked) account() {
	s.recoveries += s.replica.status().Recoveries
	s.peakBytes = max(s.peakBytes, s.peak())
	if strings.Contains(s.replica.Log(), "throttled") {
		s.throttledRuns++
	}
}

func (s *soaked) restart() {
	s.account()
	s.t.Logf("its peak so far is %d MiB", s.peakBytes>>20)
	s.replica.kill()
	s.kills++
	s.replica, s.peak = s.startIn(s.containerMiB)
}

func (s *soaked) finish() {
	s.t.Helper()
	s.awaitCommitted()
	s.await(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return equal("the number of missing "+s.shape.name+" results", len(s.awaited), 0)
	})
	s.account()
	s.replica.stop()
	s.wantLate()
	must(s.t, equal("the number of invalid records", len(s.read(s.env["INVALID_TOPIC"])), 0))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.t.Logf("%s: %d results, peak %d MiB, %d kills, %d recoveries, %d processes said that they were throttled",
		s.shape.name, s.verified, s.peakBytes>>20, s.kills, s.recoveries, s.throttledRuns)
}
