//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

var everyQueryStep = []string{
	"UNNEST=items as item", "TIME_FIELD=item.ts", "FILTER=item.v % 10 != 0", "KEY_FIELDS=lower(item.k) as k", "DEDUP_BY=source, item.id", "DEDUP_FOR=1d",
	"WINDOW_SIZE=10m,1h", "WINDOW_ALIGN=local", "TIME_ZONE=Asia/Kathmandu", "EMPTY_WINDOWS=1h", "HAVING=count != 1",
	"AGGREGATES=count, sum(item.v * coalesce(plan.rate, 1)) as billed, billed - count as net, " +
		"max_by(item.id, item.v) as best, collect(item.id) as ids, exact_distinct(item.plan) as plans",
	"MAX_OUT_OF_ORDERNESS=5m", "MAX_DRIFT=3h", "IDLE_TIMEOUT=off", "COMMIT_INTERVAL=50ms", quickTakeover,
}

const (
	minuteMs    = 60_000
	kathmanduMs = 345 * minuteMs
	// ratedPlans have a row, with the rate of their number + 2. One more has none.
	ratedPlans = 3
)

// usage is an element of a record's items.
type usage struct {
	ID     int    `json:"id"`
	Key    string `json:"k"`
	TimeMs int64  `json:"ts"`
	V      int    `json:"v"`
	Plan   int    `json:"plan"`
}

// meter makes records of several events, and sends some again much later.
type meter struct {
	*stream
	topic  string
	sent   []*kgo.Record
	usages []usage
	times  map[int64]bool
}

func (m *meter) between(fromMinute, toMinute int64) (records []*kgo.Record) {
	for minute := fromMinute; minute < toMinute; minute += 4 {
		for partition := range m.partitions {
			value, _ := json.Marshal(map[string]any{"source": "meter", "items": m.items(minute, partition)})
			m.sent = append(m.sent, &kgo.Record{Topic: m.topic, Partition: partition, Value: value})
			records = append(records, m.sent[len(m.sent)-1])
		}
		again := m.sent[m.random.IntN(len(m.sent))]
		records = append(records, &kgo.Record{Topic: m.topic, Partition: m.home(again.Partition), Value: again.Value})
	}
	return records
}

func (m *meter) home(partition int32) int32 {
	if m.keysArePartitioned {
		return partition
	}
	return m.random.Int32N(m.partitions)
}

// items gives no two events one time, so that their order does not depend on which copy wins.
func (m *meter) items(minute int64, partition int32) (items []usage) {
	for range 4 {
		n := m.random.IntN(keysPerPartition)
		ms := at(0).UnixMilli() + minute*minuteMs + m.random.Int64N(4*minuteMs)
		if silent := int(minute/150)%keysPerPartition == n; !silent && !m.times[ms] {
			m.times[ms] = true
			u := usage{len(m.usages), strings.ToUpper(m.key(m.home(partition), n)), ms, m.random.IntN(100), m.random.IntN(ratedPlans + 1)}
			m.usages = append(m.usages, u)
			items = append(items, u)
		}
	}
	return items
}

// bill is the result of one key's window.
type bill struct {
	key    string
	usages []usage // in time order
}

// billed is -1 for an empty window, which so comes last.
func (b bill) billed() (sum int) {
	if len(b.usages) == 0 {
		return -1
	}
	for _, u := range b.usages {
		if u.Plan < ratedPlans {
			u.V *= u.Plan + 2
		}
		sum += u.V
	}
	return sum
}

func (b bill) columns() string {
	if len(b.usages) == 0 {
		return `"count":0,"billed":null,"net":null,"best":null,"ids":null,"plans":0`
	}
	var ids []string
	plans := map[int]bool{}
	for _, u := range b.usages {
		ids = append(ids, fmt.Sprint(u.ID))
		plans[u.Plan] = true
	}
	best := slices.MaxFunc(b.usages, func(a, b usage) int { return cmp.Compare(a.V, b.V) })
	return fmt.Sprintf(`"count":%d,"billed":%d,"net":%d,"best":%d,"ids":[%s],"plans":%d`,
		len(ids), b.billed(), b.billed()-len(ids), best.ID, strings.Join(ids, ","), len(plans))
}

// billsOf returns the results of a window that pass HAVING, best first.
func billsOf(usages []usage, startMs, endMs int64) (bills []bill) {
	byKey := map[string][]usage{}
	for _, u := range usages {
		// An event up to an hour before the window puts its key on the list.
		key := strings.ToLower(u.Key)
		if u.V%10 != 0 && startMs-60*minuteMs <= u.TimeMs && u.TimeMs < endMs {
			byKey[key] = append(byKey[key], u)
			if u.TimeMs < startMs {
				byKey[key] = nil
			}
		}
	}
	for key, usages := range byKey {
		if len(usages) != 1 {
			bills = append(bills, bill{key, usages})
		}
	}
	slices.SortFunc(bills, func(a, b bill) int { return cmp.Or(cmp.Compare(b.billed(), a.billed()), cmp.Compare(a.key, b.key)) })
	return bills
}

// expected returns every result, sorted. A top of 0 keeps all.
func (m *meter) expected(top int) (results []string) {
	usages := slices.SortedFunc(slices.Values(m.usages), func(a, b usage) int { return cmp.Compare(a.TimeMs, b.TimeMs) })
	firstMs := usages[0].TimeMs
	newestMs := usages[len(usages)-1].TimeMs
	spell := func(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }
	for name, sizeMs := range map[string]int64{"10m": 10 * minuteMs, "1h": 60 * minuteMs} {
		for startMs := firstMs - (firstMs+kathmanduMs)%sizeMs; startMs <= newestMs; startMs += sizeMs {
			for i, b := range billsOf(usages, startMs, startMs+sizeMs) {
				rank := ""
				if top > 0 {
					rank = fmt.Sprintf(`"rank":%d,`, i+1)
					if i >= top {
						break
					}
				}
				results = append(results, fmt.Sprintf(`{"key":%q,"window_start":%q,"window_end":%q,"window":%q,"firing":"on_time","revision":0,%s%s}`,
					b.key, spell(startMs), spell(startMs+sizeMs), name, rank, b.columns()))
			}
		}
	}
	slices.Sort(results)
	return results
}

func TestEveryQueryStepIsExactThroughKills(t *testing.T) {
	t.Parallel()
	kills := int64(1)
	if kafkatest.Real() {
		kills = 4
	}
	for seed, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, slices.Concat(everyQueryStep, layout.settings)...)
			plans, top := j.kafka.Topic("plans", 1), 0
			for plan := range ratedPlans {
				j.kafka.Produce(&kgo.Record{Topic: plans, Key: fmt.Append(nil, plan), Value: fmt.Appendf(nil, `{"rate":%d}`, plan+2)})
			}
			j.env["LOOKUP"] = plans + " on item.plan as plan"
			if layout.shards == 1 {
				top, j.env["TOP"] = 15, "15 by billed"
			}
			m := &meter{stream: layout.stream(uint64(seed)), topic: j.input, times: map[int64]bool{}}
			pauses := rand.New(rand.NewPCG(uint64(seed), 1))

			const partMinutes = 120
			for part := int64(0); part < 2*kills; part += 2 {
				r := j.start()
				j.kafka.Produce(m.between(part*partMinutes, (part+1)*partMinutes)...)
				j.awaitCommitted()
				j.kafka.Produce(m.between((part+1)*partMinutes, (part+2)*partMinutes)...)
				time.Sleep(time.Duration(pauses.IntN(150)) * time.Millisecond) // so that kills fall at different points of a commit
				r.kill()
			}
			j.kafka.Produce(m.between(2*kills*partMinutes, (2*kills+1)*partMinutes)...)
			j.run("STOP_AT=end")

			var got []string
			for _, record := range j.read(j.resultsTopic()) {
				got = append(got, string(record.Value))
			}
			slices.Sort(got)
			want := m.expected(top)
			for i := range min(len(got), len(want)) {
				must(t, equal("a result", got[i], want[i]))
			}
			must(t, equal("the number of results", len(got), len(want)), mentions(strings.Join(got, ""), `"count":0`),
				equal("the number of invalid records", len(j.read(j.invalidTopic())), 0))
			j.wantLate()
		})
	}
}
