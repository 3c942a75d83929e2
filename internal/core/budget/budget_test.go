package budget

import (
	"math/rand/v2"
	"testing"
	"time"
)

// log is a partition whose batches are all of one size, and its reader.
type log struct {
	account                *Partition[*log]
	batchBytes, openBytes  int
	position, fetched, end int // in batches
}

func (l *log) Evict() { l.fetched = l.position }
func (l *log) Wake()  {}

// open starts on a batch, and reports whether it could.
func (l *log) open() bool {
	return l.position < l.fetched && (l.account.Opened() > 0 || l.account.Open(l.openBytes, true))
}

func (l *log) readBatch() bool {
	if !l.open() {
		return false
	}
	l.position++
	l.account.Hold(l.account.Queued()-l.batchBytes, 0)
	return true
}

type broker struct {
	*Lane[*log]
	tiered   bool
	received int
}

func newBroker(b *Budget[*log]) *broker { return &broker{Lane: b.NewLane(func() {})} }

func (b *broker) add(batches, batchBytes, openBytes int) *log {
	l := &log{batchBytes: batchBytes, openBytes: openBytes, end: batches}
	l.account = b.budget.Add(l)
	l.account.Assign(b.Lane)
	return l
}

// serve answers a fetch as Kafka does: the first batch comes whatever its size.
func (b *broker) serve() (fetch Fetch[*log], rest Rest, ok bool) {
	if fetch, ok = b.Next(0, true); !ok {
		return fetch, rest, false
	}
	sent := 0
	for _, ask := range fetch.Asks {
		l := ask.Owner
		batches := min(max(min(ask.LimitBytes, fetch.MaxBytes-sent), 0)/l.batchBytes, l.end-l.fetched)
		if sent == 0 {
			batches = min(max(batches, 1), l.end-l.fetched)
		} else if b.tiered {
			batches = 0
		}
		sent += batches * l.batchBytes
		if b.Accept(l.account, Answer{batches * l.batchBytes, min(batches, 1) * l.batchBytes, l.fetched+batches < l.end}) {
			l.fetched += batches
		}
	}
	b.received += sent
	return fetch, b.Done(Answered), true
}

// drain reads logs to their ends, and returns how many fetches and how much rest that took.
func (b *broker) drain(t *testing.T, logs ...*log) (fetches int, rested time.Duration) {
	t.Helper()
	for done := false; !done; fetches++ {
		_, rest, ok := b.serve()
		done, rested = true, rested+rest.Time
		for _, l := range logs {
			for l.readBatch() {
				ok = true
			}
			done = done && l.position == l.end
		}
		if !ok || fetches > 100_000 {
			t.Fatalf("stands still with %d bytes held", b.budget.Held())
		}
	}
	return fetches, rested
}

func TestPausedPartitionsThatFillTheBudgetGiveWay(t *testing.T) {
	budget := New[*log](DefaultBytes)
	b := newBroker(budget)
	for range 6 {
		l := b.add(1, 13<<20, 13<<20)
		b.serve()
		if !l.open() {
			t.Fatal("a batch of 13 MiB cannot be read beside paused ones")
		}
		l.account.Pause()
	}
	if budget.Held() < DefaultBytes {
		t.Fatalf("only %d bytes are held", budget.Held())
	}
	b.drain(t, b.add(100, 1<<20, 5<<20), b.add(2, 16<<20, 17<<20))
}

func TestFinishedPartitionsAreNotFetched(t *testing.T) {
	b := newBroker(New[*log](DefaultBytes))
	for range 200 {
		b.add(1000, 16<<10, 1).account.SetFinished(true)
	}
	b.drain(t, b.add(100, 16<<10, 1))
	if b.received != 100*16<<10 {
		t.Fatalf("%d bytes were fetched", b.received)
	}
}

func TestOneBusyPartitionIsAsFastAmongManyQuietOnes(t *testing.T) {
	for _, quiet := range []int{11, 149, 1499} {
		b := newBroker(New[*log](DefaultBytes))
		for range quiet {
			b.add(0, 1, 1)
		}
		if fetches, rested := b.drain(t, b.add(60*64, 16<<10, 1)); fetches > 62 || rested > gatherTime {
			t.Errorf("60 MiB among %d quiet partitions took %d fetches and rested %v", quiet, fetches, rested)
		}
	}
}

func TestABrokerThatServesOnePartitionAFetchIsAskedForMuch(t *testing.T) {
	b := newBroker(New[*log](DefaultBytes))
	b.tiered = true
	var logs []*log
	for range 64 {
		logs = append(logs, b.add(64, 16<<10, 1))
	}
	if fetches, _ := b.drain(t, logs...); fetches > 66 {
		t.Errorf("1 MiB from each of 64 partitions took %d fetches", fetches)
	}
}

func TestASlowBrokerGetsLongerUntilItProvesEmpty(t *testing.T) {
	b := newBroker(New[*log](DefaultBytes))
	b.add(1, 1, 1)
	for _, want := range []time.Duration{longPoll, time.Second, 2 * time.Second, longestPoll, longPoll, longPoll} {
		if fetch, _ := b.Next(0, false); fetch.Wait != want {
			t.Fatalf("waits %v, want %v", fetch.Wait, want)
		}
		b.Done(Answered)
	}
}

func TestAFetchNamesOnlyWhatChanged(t *testing.T) {
	b := newBroker(New[*log](DefaultBytes))
	for range 5000 {
		b.add(0, 1, 1)
	}
	busy := b.add(0, 100, 1)
	b.serve()
	b.serve()
	b.Next(0, false)
	b.Accept(busy.account, Answer{Bytes: 100, BatchBytes: 100})
	b.Done(Answered)
	if fetch, _ := b.Next(0, false); fetch.Full || len(fetch.Asks) != 1 || fetch.Asks[0].Owner != busy {
		t.Fatalf("the fetch names %d partitions", len(fetch.Asks))
	}
}

func TestMemoryIsBoundedAndAnyPartitionCanBeRead(t *testing.T) {
	const largest = 16 << 20
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		budget := New[*log](DefaultBytes >> random.IntN(6))
		brokers := []*broker{newBroker(budget), newBroker(budget), newBroker(budget)}
		logs := make([]*log, 1+random.IntN(40))
		homes := map[*log]*broker{}
		for i := range logs {
			b := brokers[random.IntN(3)]
			logs[i] = b.add(1+random.IntN(30), largest>>random.IntN(14), largest>>random.IntN(14))
			homes[logs[i]] = b
		}
		for range 500 {
			l := logs[random.IntN(len(logs))]
			b := brokers[random.IntN(3)]
			switch random.IntN(8) {
			case 0:
				l.account.Pause()
			case 1:
				l.account.Assign(b.Lane)
				homes[l] = b
			case 2, 3:
				l.account.Resume()
				l.open()
			case 4:
				l.account.Resume()
				l.readBatch()
			default:
				b.serve()
			}
			held := 0
			for _, l := range logs {
				held += (l.fetched-l.position)*l.batchBytes + l.account.Opened()
			}
			if held != budget.Held() || held > budget.Bound(largest, largest) {
				t.Fatalf("seed %d: %d bytes are held, %d counted, and %d allowed", seed, held, budget.Held(), budget.Bound(largest, largest))
			}
		}
		for _, l := range logs {
			l.account.Pause()
		}
		for _, l := range logs {
			l.account.Resume()
			homes[l].drain(t, l)
			l.account.Remove()
		}
		if budget.Held() != 0 || budget.InFlight() != 0 || budget.behind != 0 {
			t.Fatalf("seed %d: %+v is left", seed, budget)
		}
	}
}

func TestLittleOfALargeBatchIsFetchedInVain(t *testing.T) {
	for _, batchBytes := range []int{20 << 10, 155 << 10, 240 << 10} {
		b := newBroker(New[*log](DefaultBytes))
		var logs []*log
		for range 12 {
			logs = append(logs, b.add(1000, batchBytes, 1))
		}
		var fetch Fetch[*log]
		for range 20 {
			fetch, _, _ = b.serve()
			for _, l := range logs {
				for l.readBatch() {
				}
			}
		}
		for _, ask := range fetch.Asks {
			if ask.LimitBytes < batchBytes || ask.LimitBytes%batchBytes > batchBytes/4 {
				t.Errorf("batches of %d bytes are fetched with a limit of %d", batchBytes, ask.LimitBytes)
			}
		}
	}
}

func TestFetchesAreGatheredWhileReadersHavePlenty(t *testing.T) {
	b := newBroker(New[*log](DefaultBytes))
	var logs []*log
	for range 12 {
		logs = append(logs, b.add(1000, 16<<10, 1))
	}
	for more := true; more; {
		_, _, more = b.serve()
	}
	restAfter := func(l *log, leftBytes int) time.Duration {
		for l.account.Queued() > leftBytes {
			l.readBatch()
		}
		_, rest, _ := b.serve()
		return rest.Time
	}
	if restAfter(logs[0], 64<<10) == 0 {
		t.Errorf("with %d bytes to read, a small fetch is followed by the next at once", b.budget.Held())
	}
	if rest := restAfter(logs[1], 0); rest > 0 {
		t.Errorf("a partition has run dry, and fetching rests for %v", rest)
	}
}
