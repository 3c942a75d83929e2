//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

const largeMessages = "max.message.bytes=17825792"

// startSmall runs the sidecar in the chart's default container.
func (j *job) startSmall(settings ...string) (r *replica, peak func() int64) {
	j.t.Helper()
	return j.startIn(256, settings...)
}

// startIn runs the sidecar with the limits that it takes from a container of so many MiB.
func (j *job) startIn(mebibytes int64, settings ...string) (r *replica, peak func() int64) {
	j.t.Helper()
	r = j.start(append(settings, fmt.Sprintf("MAX_STATE=%dMiB", (mebibytes-64)/2), fmt.Sprintf("GOMEMLIMIT=%dMiB", mebibytes*9/10))...)
	return r, r.LimitMemory(mebibytes << 20)
}

// padding is a member that makes an event about so much larger.
func padding(bytes int) string {
	if bytes == 0 {
		return ""
	}
	return `,"pad":"` + strings.Repeat("x", bytes) + `"`
}

func largeBatches(bytes int32, codec kgo.CompressionCodec) []kgo.Opt {
	return []kgo.Opt{kgo.ProducerBatchMaxBytes(bytes), kgo.BrokerMaxWriteBytes(1 << 30), kgo.ProducerBatchCompression(codec)}
}

// sendAsOneBatch takes events of one partition.
func (j *job) sendAsOneBatch(codec kgo.CompressionCodec, events []event) {
	j.t.Helper()
	client := j.kafka.NewClient(append(largeBatches(512<<20, codec), kgo.ManualFlushing(), kgo.MaxBufferedRecords(len(events)))...)
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	for _, e := range events {
		client.Produce(j.t.Context(), j.record(e), outcome.Promise())
	}
	must(j.t, client.Flush(j.t.Context()), outcome.Err())
}

// backlog is about so many megabytes on a partition, spread over its first 1,000 seconds.
func backlog(partition int32, megabytes int64) (events []event) {
	pad := padding(1000)
	for i := range megabytes * 1000 {
		events = append(events, event{partition: partition, key: "a", ms: i * 1000 / megabytes, v: i, more: pad})
	}
	return events
}

func TestOneBusyPartitionAmongManyIsFetchedInLargePieces(t *testing.T) {
	kafkatest.Slow(t)
	j := newJob(t, 150, tumbling.settings()...)
	events := backlog(0, 60)
	j.sendBatched(16<<10, events)
	var pieces atomic.Int64
	j.proxied().SetRule(only(is(kmsg.Fetch), func(call kafkatest.Call) kmsg.Response {
		response := call.Forward()
		if fetched, ok := response.(*kmsg.FetchResponse); ok && len(fetched.AppendTo(nil)) > 8<<10 {
			pieces.Add(1)
		}
		return response
	}))
	j.start()
	j.awaitCommitted()
	if pieces.Load() > 120 {
		t.Errorf("60 MB took %d fetches", pieces.Load())
	}
}

func TestBatchesThatOpenToMoreThanTheContainerHas(t *testing.T) {
	kafkatest.Heavy(t)
	j := newJob(t, 1, tumbling.settings("STOP_AT=end")...)
	var events []event
	for codec, count := range map[kgo.CompressionCodec]int{kgo.ZstdCompression(): 3000, kgo.GzipCompression(): 1400} {
		batch := slices.Repeat([]event{{key: "a", v: 1, more: padding(100_000)}}, count)
		j.sendAsOneBatch(codec, batch)
		events = append(events, batch...)
	}
	r, peak := j.startSmall()
	r.wantExit(0)
	j.wantTotals(tumbling.totalsOf(events))
	t.Logf("peak: %d MiB", peak()>>20)
}

// One event in 26 has a new key of 600 bytes.
func TestTenTimesTheBacklogTakesNoMoreMemory(t *testing.T) {
	kafkatest.Slow(t)
	const partitions, perSecond = 12, 10_000
	j := newJob(t, partitions, "WINDOW_SIZE=10s", "STOP_AT=end")
	var peaks []int64
	second := int64(0)
	for _, seconds := range []int64{100, 1000} {
		for ; second < seconds; second++ {
			events := make([]event, perSecond)
			for i := range int64(perSecond) {
				events[i] = event{partition: int32(i % partitions), key: fmt.Sprint(i % 1000), ms: second*1000 + i*1000/perSecond}
				if i%26 == 0 {
					events[i].key = fmt.Sprintf("%0600d", second*perSecond+i)
				}
			}
			j.sendEvents(events...)
		}
		var runs []int64
		for run := range 5 {
			r, peak := j.sibling(fmt.Sprint(seconds, "-", run)).startSmall()
			r.wantExit(0)
			runs = append(runs, peak()>>20)
		}
		slices.Sort(runs)
		t.Logf("%d events: peaks of %v MiB", seconds*perSecond, runs)
		peaks = append(peaks, runs[len(runs)/2])
	}
	if peaks[1] > peaks[0]*12/10 {
		t.Errorf("the median peak rose from %d to %d MiB", peaks[0], peaks[1])
	}
}
