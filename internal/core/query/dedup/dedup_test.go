package dedup

import (
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// log keeps each entry in a chunk of its own.
type log struct {
	entries       []windows.Entry
	refreshBefore uint64
	bytes         int
}

func (l *log) Put(entry []byte) uint64 {
	l.entries = append(l.entries, windows.Entry{Data: slices.Clone(entry), Chunk: uint64(len(l.entries) + 1)})
	l.bytes += len(entry)
	return uint64(len(l.entries))
}

func (l *log) RefreshBefore() uint64 { return max(l.refreshBefore, 1) }

func (l *log) reopen(t *testing.T, s *Set, c Config) *Set {
	t.Helper()
	saved, restored := s.Save(l), New(c)
	err := restored.Settle(saved.Progress)
	for _, entry := range l.entries[min(saved.OldestChunk-1, uint64(len(l.entries))):] {
		err = errors.Join(err, restored.Apply(entry))
	}
	if err := errors.Join(err, restored.Settle(saved.Progress)); err != nil {
		t.Fatal(err)
	}
	return restored
}

func numbered(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func (s *Set) offer(key string, n int, timeMs, endMs int64) (seen bool) {
	id, seen := s.Seen([]byte(key), numbered(n))
	if !seen {
		s.Remember(id, timeMs, endMs)
	}
	return seen
}

func (s *Set) has(key string, n int) bool {
	_, seen := s.Seen([]byte(key), numbered(n))
	return seen
}

func TestIDsAreKeptTheirTimeAndAtMostAnEighthLonger(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := Config{ForMs: random.Int64N(3000), LatenessMs: random.Int64N(2) * 700}
		size := 1 + random.Int64N(5000)
		s := New(c)
		stored := new(log)
		kept := map[int]windows.Span{}
		nowMs := int64(-20_000)
		for range 10_000 {
			nowMs += random.Int64N(8)
			s.Advance(nowMs)
			n := random.IntN(2000)
			timeMs := nowMs + random.Int64N(3000) - 2000
			endMs := timeMs - (timeMs%size+size)%size + size
			if endMs+c.LatenessMs <= nowMs {
				endMs = watermark.None
			}
			life, known := kept[n]
			switch seen := s.offer("k", n, timeMs, endMs); {
			case seen && (!known || nowMs >= life.EndMs+(life.EndMs-life.StartMs)/8):
				t.Fatalf("seed %d: id %d, of %v, is still there at %d", seed, n, life, nowMs)
			case !seen && known && nowMs < life.EndMs:
				t.Fatalf("seed %d: id %d, of %v, is gone at %d", seed, n, life, nowMs)
			case !seen:
				fromMs := max(timeMs, nowMs)
				kept[n] = windows.Span{StartMs: fromMs, EndMs: max(fromMs+c.ForMs, endMs+c.LatenessMs)}
			}
			if random.IntN(100) == 0 {
				stored.refreshBefore = random.Uint64N(uint64(len(stored.entries) + 1))
				before := s.count
				restored := stored.reopen(t, s, c)
				if random.IntN(2) == 0 {
					s = restored
				}
				if s.count != before {
					t.Fatalf("seed %d: %d ids came back of %d", seed, s.count, before)
				}
			}
		}
	}
}

func TestKeyAndIDKeepApart(t *testing.T) {
	s := New(Config{ForMs: 1})
	for _, pair := range [][2]string{{"ab", "c"}, {"a", "bc"}, {"", "abc"}, {"abc", ""}} {
		id, seen := s.Seen([]byte(pair[0]), []byte(pair[1]))
		s.Remember(id, 0, 0)
		if seen {
			t.Errorf("%q was taken for another", pair)
		}
	}
}

func TestChangedDurationsApplyToStoredIDs(t *testing.T) {
	for _, c := range []struct {
		Config
		keptMs, goneMs int64
	}{
		{Config{ForMs: 8000}, 7999, 8200},
		{Config{ForMs: 10}, 499, 700},
		{Config{ForMs: 1000, LatenessMs: 4000}, 4499, 4700},
	} {
		s := New(Config{ForMs: 1000})
		s.offer("k", 1, 0, 500)
		s = new(log).reopen(t, s, c.Config)
		s.Advance(c.keptMs)
		if !s.has("k", 1) {
			t.Errorf("%+v: gone too soon", c)
		}
		s.Advance(c.goneMs)
		if s.has("k", 1) {
			t.Errorf("%+v: kept too long", c)
		}
	}
}

func TestIDOutlivesItsTimeWhileItsSessionGoesOn(t *testing.T) {
	open := map[string]int64{"long": 0, "again": 5000}
	c := Config{ForMs: 1000, Sessions: func(yield func([]byte, int64) bool) {
		for key, startMs := range maps.All(open) {
			yield([]byte(key), startMs)
		}
	}}
	s, stored := New(c), new(log)
	for _, key := range []string{"long", "again", "ended"} {
		s.offer(key, 1, 0, 100)
	}
	for ms := int64(5000); ms <= 800_000; ms += 1000 {
		s.Advance(ms)
		if s = stored.reopen(t, s, c); !s.has("long", 1) || s.count != 1 {
			t.Fatalf("at %d there are %d ids", ms, s.count)
		}
	}
	if len(stored.entries) > 100 {
		t.Errorf("the id was written %d times", len(stored.entries))
	}
	delete(open, "long")
	s.Advance(900_000)
	if s.count != 0 {
		t.Error("the id outlived its session")
	}
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryFollowsTheLiveIDs(t *testing.T) {
	const forMs, slack = 200_000, 64 << 10
	for _, c := range []Config{{ForMs: forMs}, {ForMs: forMs, Sessions: func(func([]byte, int64) bool) {}}} {
		before, s := heapBytes(), New(c)
		for ms := range int64(3 * forMs) {
			s.Advance(ms)
			if ms < 3*forMs/2 {
				s.offer("k", int(ms), ms, ms+1)
			}
			if ms%20_000 != 0 {
				continue
			}
			ids, counted := s.Size()
			if held := heapBytes() - before; counted > 32*ids+slack || held > counted*108/100+slack || held > 32*ids+slack {
				t.Errorf("%d ids hold %d bytes, and %d are counted", ids, held, counted)
			}
		}
		if ids, _ := s.Size(); ids != 0 {
			t.Errorf("%d ids are left", ids)
		}
	}
}

func TestSaveWritesOnlyTheNewIDs(t *testing.T) {
	s, stored := New(Config{ForMs: 1000}), new(log)
	for n := range 10_010 {
		if n == 10_000 {
			s.Save(stored)
			stored.bytes = 0
		}
		s.offer("k", n, 0, 0)
	}
	estimate := s.UnsavedBytes()
	s.Save(stored)
	if estimate != 120 || stored.bytes > 140 {
		t.Errorf("ten ids took %d bytes, and the estimate was %d", stored.bytes, estimate)
	}
}

// The hashes are in stored state.
func TestHashesNeverChange(t *testing.T) {
	id, _ := New(Config{Sessions: func(func([]byte, int64) bool) {}}).Seen([]byte("key"), []byte("id"))
	if want := (ID{hash{0x7bf6fac9, 0x94d19bbb, 0x93170f26}, 0xa05165e3}); id != want {
		t.Errorf("got %#v", id)
	}
}

func BenchmarkAMillionLiveIDs(b *testing.B) {
	s := New(Config{ForMs: 1_000_000})
	text := make([]byte, 36)
	event := func(ms int64) (key, id []byte) {
		binary.BigEndian.PutUint64(text, uint64(ms))
		return text[:6], text
	}
	for ms := int64(0); b.Loop(); ms++ {
		if ms%64 == 0 {
			s.Prefetch(64, func(i int) (key, id []byte) { return event(ms + int64(i)) })
		}
		if kept, seen := s.Seen(event(ms)); !seen {
			s.Remember(kept, ms, ms+10_000)
		}
		s.Advance(ms)
	}
}
