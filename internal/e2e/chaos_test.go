//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

var (
	chaosFaults = flag.Int("chaos.faults", 4, "faults for each of the chaos test's nine jobs")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "seed of the chaos test's events and faults")
)

// TestChaos runs a job for every layout and window shape, each on three
// replicas and under faults, and compares what they wrote with their input.
// The seed decides which transaction version a job gets.
func TestChaos(t *testing.T) {
	if !kafkatest.Real() { // real brokers need the machine to themselves
		t.Parallel()
	}
	times := &recoveryTimes{byFault: map[string][]time.Duration{}, counts: map[string]int{}}
	t.Cleanup(func() { times.report(t) })
	for version := 1; version <= 2; version++ {
		t.Run(fmt.Sprint("transaction version ", version), func(t *testing.T) {
			if version == 1 && kafkatest.Real() {
				kafkatest.Slow(t)
			}
			t.Parallel()
			cluster := startChaosCluster(t, version)
			var jobs sync.WaitGroup
			for i := range len(layouts) * len(shapes) {
				if (i+int(*chaosSeed))%2 != version%2 {
					continue
				}
				layout := layouts[i/len(shapes)]
				shape := shapes[i%len(shapes)]
				jobs.Go(func() {
					t.Run(layout.name+"/"+shape.name, func(t *testing.T) { runChaos(t, cluster, layout, shape, i, times) })
				})
			}
			defer jobs.Wait()
			cluster.breakBrokers(times)
		})
	}
}

// chaosCluster is shared by the jobs of one transaction version.
type chaosCluster struct {
	*kafkatest.Cluster
	private *kafkatest.Private // nil on kfake
	// outages is odd while a broker is down, and grows with every change.
	outages atomic.Int64
	// Kafka itself can tear a transaction if all brokers die while they decide
	// it (see docs/guarantees.md), so they die with transactions open or decided.
	deciding sync.RWMutex

	flowing chan struct{} // closed once a job has results
	once    sync.Once
	healed  chan struct{} // closed after the last fault of a broker
}

func startChaosCluster(t *testing.T, version int) *chaosCluster {
	c := &chaosCluster{flowing: make(chan struct{}), healed: make(chan struct{})}
	switch {
	case kafkatest.Real():
		c.private = kafkatest.StartPrivate(t, "--brokers", "3", "--transaction-version", fmt.Sprint(version))
		c.Cluster = c.private.Cluster
	case version == 1:
		c.Cluster = kafkatest.StartFake(t, kfake.NumBrokers(3), kfake.MaxVersions(kversion.V3_9_0()))
	default:
		c.Cluster = kafkatest.StartFake(t, kfake.NumBrokers(3))
	}
	return c
}

// breakBrokers strikes all of the cluster's jobs at once, whatever else is happening to them.
func (c *chaosCluster) breakBrokers(times *recoveryTimes) {
	defer close(c.healed)
	select {
	case <-c.flowing:
	case <-time.After(kafkatest.Patience):
		return // the jobs have failed, and say why
	}
	for i := range max(2, *chaosFaults/4) {
		time.Sleep(time.Duration(min(i+1, 5)) * 5 * time.Second)
		c.outages.Add(1)
		switch broker := 1 + (i+int(*chaosSeed))%3; {
		case c.private == nil:
			times.count("leaders moved")
			c.Fake.ShufflePartitionLeaders()
		// A transaction that times out is decided without a request, so killing all brokers keeps some risk of a tear.
		case i%2 == 0 || !kafkatest.Thorough():
			times.count("broker killed")
			c.private.Kill(broker)
			time.Sleep(6 * time.Second) // until others have taken its partitions
			c.private.Restart(broker)
		default:
			times.count("cluster restarted")
			c.deciding.Lock()
			c.private.Kill()
			c.deciding.Unlock()
			c.private.Restart()
		}
		c.outages.Add(1)
	}
}

// chaos is one job under faults.
type chaos struct {
	*job
	random   *rand.Rand
	source   *stream
	proxy    *kafkatest.Proxy
	replicas []*replica
	// late and invalid are the sources of the records planted as such.
	late, invalid []string
}

func runChaos(t *testing.T, cluster *chaosCluster, layout layout, shape shape, index int, times *recoveryTimes) {
	kafka := cluster.For(t)
	seed := *chaosSeed*100 + uint64(index)
	c := &chaos{
		job:    jobOn(t, kafka, kafka.Topic("events", shardedPartitions), shape.settings(append([]string{quickTakeover, "COMMIT_INTERVAL=500ms"}, layout.settings...)...)...),
		random: rand.New(rand.NewPCG(seed, 1)),
		source: layout.stream(seed),
	}
	c.proxy = kafka.NewProxy()
	c.proxy.Committing = cluster.deciding.RLocker()
	c.env["BROKERS"] = c.proxy.BrokerList()
	kafka.CreateTopic(c.stateTopic(), layout.shards, eagerCompaction...)
	if layout.name == routed.name {
		kafka.CreateTopic(c.stateTopic()+".routers", layout.shards, eagerCompaction...)
	}
	for range 3 {
		c.join()
	}
	stopFlow := c.flow()
	defer stopFlow()
	c.awaitResultForEveryKey()
	cluster.once.Do(func() { close(cluster.flowing) })
	oldest := c.oldestCheckpoint()

	// Jobs begin at different faults, so that even a short run has every kind on every layout.
	var deck []fault
	for len(deck) < *chaosFaults {
		round := slices.Clone(faults)
		if len(deck) == 0 {
			round = slices.Concat(faults[index*3%len(faults):], faults[:index*3%len(faults)])
		} else {
			c.random.Shuffle(len(round), func(a, b int) { round[a], round[b] = round[b], round[a] })
		}
		deck = append(deck, round...)
	}
	calm := true
	for _, fault := range deck[:*chaosFaults] {
		time.Sleep(time.Duration(c.random.IntN(1000)) * time.Millisecond)
		outages := cluster.outages.Load()
		began := time.Now()
		t.Logf("%s: %s", began.Format("15:04:05.000"), fault.name)
		times.count(fault.name)
		finish := fault.strike(c)
		c.plant()
		// Every fourth fault is followed by the next before the job has recovered.
		wasCalm := calm
		if calm = c.random.IntN(4) > 0; calm {
			c.awaitPlanted()
			if wasCalm && outages%2 == 0 && outages == cluster.outages.Load() {
				times.add(fault.name, time.Since(began))
			}
		}
		if finish != nil {
			finish()
		}
	}
	<-cluster.healed

	events, end := stopFlow()
	c.sendEvents(c.source.closers(end + 100)...)
	c.awaitCommitted()
	c.awaitPlanted()
	must(t, sameSet("late records", sources(c.read(c.lateTopic())), c.late))
	c.awaitTotals(shape.totalsOf(events))
	for _, r := range c.replicas {
		r.awaitReady().stop()
	}
	// What is left in the state must be right too.
	c.compact()
	c.run("STOP_AT=end")
	c.wantTotals(shape.totalsOf(append(events, c.source.closers(end+100)...)))
	must(t, sameSet("late records", sources(c.read(c.lateTopic())), c.late), sameSet("invalid records", sources(c.read(c.invalidTopic())), c.invalid))
	if kafkatest.Real() {
		must(t, equal("whether the state topic was compacted", c.oldestCheckpoint() > oldest, true))
	}
	times.addChecked(len(events)+len(c.late)+len(c.invalid), len(c.results()))
}

// flow writes five seconds of events each second. All partitions keep within
// the bound of each other, so only a partition wrongly taken for idle, or a
// watermark that ran ahead of unread records, can make one of them late.
func (c *chaos) flow() (stop func() (events []event, end int64)) {
	var events []event
	var second int64
	stopping := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ; ; second++ {
			select {
			case <-stopping:
				return
			case <-time.After(200 * time.Millisecond):
			}
			part := c.source.between(second, second+1)
			events = append(events, part...)
			if err := c.produce(c.kafka.Client, part); err != nil {
				c.t.Errorf("produce: %v", err)
				return
			}
		}
	}()
	return sync.OnceValues(func() ([]event, int64) {
		close(stopping)
		<-stopped
		return events, second
	})
}

// awaitResultForEveryKey ensures that every shard has a watermark, so that planted records are late.
func (c *chaos) awaitResultForEveryKey() {
	c.t.Helper()
	c.await(func() error {
		keys := map[string]bool{}
		for _, r := range c.results() {
			keys[r.Key] = true
		}
		return equal("the number of keys with a result", len(keys), shardedPartitions*keysPerPartition)
	})
}

// plant writes a late record for every key and an invalid one to every
// partition. Once they are out again, every part of the job works.
func (c *chaos) plant() {
	c.t.Helper()
	var records []*kgo.Record
	for partition := range int32(shardedPartitions) {
		records = append(records, &kgo.Record{Topic: c.input, Partition: partition, Value: []byte("{")})
		for n := range keysPerPartition {
			records = append(records, c.record(event{partition: partition, key: c.source.key(partition, n), ms: -3_600_000}))
		}
	}
	c.kafka.Produce(records...)
	for _, record := range records {
		list := &c.late
		if record.Key == nil {
			list = &c.invalid
		}
		*list = append(*list, fmt.Sprint(record.Partition, "@", record.Offset))
	}
}

func (c *chaos) awaitPlanted() {
	c.t.Helper()
	c.await(func() error {
		for _, r := range c.replicas {
			if r.Exited() {
				c.t.Fatalf("a replica has exited with code %d:\n%s", r.Wait(), r.Log())
			}
		}
		if err := atLeast("late records", sources(c.read(c.lateTopic())), len(c.late)); err != nil {
			return err
		}
		return atLeast("invalid records", sources(c.read(c.invalidTopic())), len(c.invalid))
	})
}

// oldestCheckpoint returns the offset of the first checkpoint that compaction has left.
func (c *chaos) oldestCheckpoint() int64 {
	c.t.Helper()
	for _, record := range c.kafka.ReadCommitted(c.stateTopic()) {
		if string(record.Key) == "checkpoint" {
			return record.Offset
		}
	}
	c.t.Fatal("the state topic has no checkpoint")
	return 0
}

func sameSet(what string, got, want []string) error {
	surplus := map[string]int{}
	for _, s := range got {
		surplus[s]++
	}
	for _, s := range want {
		surplus[s]--
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	if len(surplus) > 0 {
		return fmt.Errorf("%s: %d, want %d; too many (+) or too few (-): %.600s", what, len(got), len(want), fmt.Sprint(surplus))
	}
	return nil
}
