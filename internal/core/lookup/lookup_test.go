package lookup

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestRowsAgreeWithAMap(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		model := map[string]string{}
		rows := Rows{KeepDeleted: seed%2 == 0}
		for step := range 3000 {
			key := strings.Repeat("k", random.IntN(2)*130) + fmt.Sprint(random.IntN(200))[1:]
			if random.IntN(3) == 0 {
				delete(model, key)
				rows.Put([]byte(key), nil, Stamp{})
			} else {
				model[key] = strings.Repeat("r", random.IntN(40))
				rows.Put([]byte(key), []byte(model[key]), Stamp{})
			}
			if step == 2000 {
				rows.Sweep()
			}
			asked := fmt.Sprint(random.IntN(200))[1:]
			want, has := model[asked]
			if got := rows.Get([]byte(asked)); string(got) != want || (got != nil) != has || rows.Len() != len(model) {
				t.Fatalf("seed %d, step %d: %q is %q among %d, want %q (%t) among %d", seed, step, asked, got, rows.Len(), want, has, len(model))
			}
		}
		for key := range model {
			rows.Put([]byte(key), nil, Stamp{})
		}
		if rows.entryBytes != 0 {
			t.Errorf("seed %d: %d bytes are left of no rows", seed, rows.entryBytes)
		}
	}
}

func TestTheLatestWriteWinsInAnyOrderOfPartitions(t *testing.T) {
	type write struct {
		row []byte
		at  Stamp
	}
	for want, partitions := range map[string][2][]write{
		"moved":            {{{[]byte("old"), Stamp{0, 1}}}, {{[]byte("moved"), Stamp{1, 2}}}},
		"":                 {{{[]byte("deleted elsewhere"), Stamp{0, 1}}}, {{nil, Stamp{1, 2}}}},
		"clock stepped in": {{{[]byte("first"), Stamp{0, 9}}, {[]byte("clock stepped in"), Stamp{0, 3}}}},
	} {
		for first := range 2 {
			rows := Rows{KeepDeleted: true}
			for _, w := range append(partitions[first], partitions[1-first]...) {
				rows.Put([]byte("k"), w.row, w.at)
			}
			if got := rows.Get([]byte("k")); string(got) != want {
				t.Errorf("with partition %d first: got %q, want %q", first, got, want)
			}
		}
	}
}

func TestAKeyOfOneMemberIsItsValue(t *testing.T) {
	var rows Rows
	for _, key := range []string{`{"id":5}`, `{"id": "a\"b"}`, `{"team":5}`, `{"id":6,"region":1}`, `{"id":`} {
		rows.Put([]byte(key), []byte(key), Stamp{})
	}
	for key, want := range map[string]string{
		`5`: `{"id":5}`, `{"id":5}`: `{"id":5}`, `a"b`: `{"id": "a\"b"}`, `{"team":5}`: `{"team":5}`,
		`6`: "", `{"id":6,"region":1}`: `{"id":6,"region":1}`, `{"id":`: `{"id":`,
	} {
		if got := rows.Get([]byte(key)); string(got) != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
}

func TestBytesAreThoseOfTheHeap(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before, rows := heap(), new(Rows)
	for i := range 100_000 {
		rows.Put(fmt.Appendf(nil, "ad-%d", i), make([]byte, i%50), Stamp{3, 1773478979534})
	}
	if grown := heap() - before; grown > rows.Bytes()*21/20 || grown < rows.Bytes()*19/20 {
		t.Errorf("the heap grew by %d, and the rows count %d", grown, rows.Bytes())
	}
}

func TestEventsWaitForATableAndNeverSeeAPartOfOne(t *testing.T) {
	table := NewTable("ad")
	waits := func(want string) {
		t.Helper()
		_, _, err := table.AppendRow(nil, []byte("k"), 0)
		if _, ok := errors.AsType[*NotLoaded](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a wait for %q", err, want)
		}
	}
	load := func() {
		var rows Rows
		rows.Put([]byte("k"), []byte("row"), Stamp{})
		table.Load(&rows)
	}
	waits("ad is still being read")
	load()
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for range 5000 {
				if row, found, err := table.AppendRow([]byte("a "), []byte("k"), 0); string(row) != "a row" || !found || err != nil {
					t.Errorf("got %q, %t, %v", row, found, err)
					return
				}
			}
		})
	}
	for i := range 5000 {
		table.Put(fmt.Append(nil, i), []byte("other"), Stamp{})
		table.Put([]byte("k"), []byte("row"), Stamp{})
		if i%100 == 0 {
			load()
		}
	}
	readers.Wait()
	buffer, key := make([]byte, 0, 8), []byte("k")
	if n := testing.AllocsPerRun(10, func() { _, _, _ = table.AppendRow(buffer, key, 0) }); n > 0 {
		t.Errorf("%v allocations a look-up", n)
	}
	table.Unload("too large")
	waits("too large")
}

func TestVersionsAgreeWithAListInAnyOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		table := NewTable("p")
		var rows Rows
		model := map[string][]version{}
		for step := range 400 {
			key := fmt.Sprint(random.IntN(5))
			v := version{sinceMs: random.Int64N(60)}
			if random.IntN(4) > 0 {
				v.row = fmt.Append(nil, step)
			}
			model[key] = append(model[key], v)
			if step <= 100 {
				rows.PutVersion([]byte(key), v.row, v.sinceMs)
			} else {
				table.PutVersion([]byte(key), v.row, v.sinceMs)
			}
			if step < 100 {
				continue
			}
			if step == 100 {
				table.Load(&rows)
			}
			atMs := random.Int64N(62) - 1
			want := version{sinceMs: -1}
			for _, v := range model[key] {
				if v.sinceMs <= atMs && v.sinceMs >= want.sinceMs {
					want = v
				}
			}
			got, found, _ := table.AppendRow(nil, []byte(key), atMs)
			if string(got) != string(want.row) || found != (want.row != nil) {
				t.Fatalf("seed %d, step %d: at %d got %q, want %q", seed, step, atMs, got, want.row)
			}
		}
	}
}
