package aggregate

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var plain = []Spec{{Kind: Count}, {Kind: Sum}, {Kind: Min}, {Kind: Max}}

func TestResults(t *testing.T) {
	for _, c := range []struct{ values, want string }{
		{"", "0 0 null null null null null null null 0 null null null"},
		{"5", "1 1 5 5 5 5 null 5 5 1 5 0 0"},
		{"0.1 0.2", "2 2 0.3 0.1 0.2 0.15 0.07071067811865475 0.1 0.2 2 0.2 0 1"},
		{"2 -2.0 2e0", "3 3 2 -2 2 0.6666666666666666 2.309401076758503 2 2 2 2 0 2"},
		{"1000000000.1 1000000000.2 1000000000.3", "3 3 3000000000.6 1000000000.1 1000000000.3 1000000000.2 0.1 1000000000.1 1000000000.3 3 1000000000.3 0 2"},
		{"9223372036854775807 9223372036854775807", "2 2 18446744073709551614 9223372036854775807 9223372036854775807 9223372036854776000 0 9223372036854775807 9223372036854775807 1 9223372036854776000 0 1"},
	} {
		var inputs []input
		for i, text := range strings.Fields(c.values) {
			inputs = append(inputs, input{Stamp{TimeMs: int64(i)}, number(t, text)})
		}
		if got := strings.Join(inOrder(NewLayout(everyKind), inputs), " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.values, got, c.want)
		}
	}
}

func TestSumsNeverWrap(t *testing.T) {
	table := NewTable(NewLayout([]Spec{{Kind: Sum}}))
	row := table.New()
	want := rational(t, "-9223372036.854775807")
	table.Add(row, Stamp{}, []Value{number(t, "-9223372036.854775807")})
	for range 100 {
		table.Merge(row, table, row)
		if got := results(table, row)[0]; rational(t, got).Cmp(want.Add(want, want)) != 0 {
			t.Fatalf("got %s, want %s", got, want.FloatString(9))
		}
	}
}

func TestBorrowedTextIsCopied(t *testing.T) {
	table := NewTable(NewLayout([]Spec{{Kind: First}}))
	row, text := table.New(), []byte("kept")
	table.Add(row, Stamp{}, []Value{Text(text)})
	clear(text)
	if got := results(table, row)[0]; got != `"kept"` {
		t.Errorf("got %s", got)
	}
}

func TestEventTimeLeavesOutEventsBehind(t *testing.T) {
	for kind, want := range map[Kind]int64{Earliest: -5, Latest: 7} {
		table := NewTable(NewLayout([]Spec{{Kind: Count}, {Kind: kind}}))
		row := table.New()
		table.Add(row, Stamp{TimeMs: -9, Behind: true}, []Value{Present})
		table.Add(row, Stamp{TimeMs: 9, Behind: true}, []Value{Present})
		if ms, ok := table.EventTime(row); ok {
			t.Errorf("events behind gave the time %d", ms)
		}
		for _, ms := range []int64{0, 7, -5, 1} {
			table.Add(row, Stamp{TimeMs: ms}, []Value{{}})
		}
		if ms, ok := table.EventTime(row); !ok || ms != want {
			t.Errorf("got %d, %v; want %d", ms, ok, want)
		}
	}
}

func TestRowsAreReusedEmpty(t *testing.T) {
	table := NewTable(NewLayout(everyKind))
	empty := inOrder(table.layout, nil)
	take := func(want Row) {
		t.Helper()
		if row := table.New(); row != want || !slices.Equal(results(table, row), empty) {
			t.Fatalf("got row %d holding %v, want an empty row %d", row, results(table, row), want)
		}
		input{value: Decimal(int64(want), 0)}.addTo(table, want)
	}
	const rows = 2*pageRows + 1
	for range 2 {
		for row := range Row(rows) {
			take(row)
		}
		table.Free(0)
		table.Free(pageRows)
		take(pageRows)
		take(0)
		take(rows)
		for row := range Row(rows) {
			if got := results(table, row)[Sum]; got != strconv.Itoa(int(row)) {
				t.Fatalf("row %d holds %s", row, got)
			}
		}
		table.Free(3)
		table.Reset()
	}
}

func TestBytesFollowsTheHeap(t *testing.T) {
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, c := range []struct {
		specs                []Spec
		tables, rows, events int
		maxPerRow            int64
	}{
		{plain, 1, 100_000, 1, 65},
		{plain, 20_000, 1, 1, 160},
		{everyKind, 1, 2000, 50, 2000},
		{[]Spec{{Kind: Distinct}}, 1, 20, ExactDistinct + 1, 66_000},
	} {
		layout := NewLayout(c.specs)
		tables := make([]*Table, c.tables)
		before, estimate := heap(), int64(0)
		for i := range tables {
			tables[i] = NewTable(layout)
			for range c.rows {
				row := tables[i].New()
				for n := range c.events {
					input{value: Decimal(int64(n), 0)}.addTo(tables[i], row)
				}
			}
			estimate += tables[i].Bytes()
		}
		held := heap() - before
		if estimate < held*8/10 || estimate > held*12/10 || estimate/int64(c.tables*c.rows) > c.maxPerRow {
			t.Errorf("%+v: Bytes says %d, and the heap grew by %d", c, estimate, held)
		}
		runtime.KeepAlive(tables)
	}
}

func TestFreedSketchesLeaveBytes(t *testing.T) {
	table := NewTable(NewLayout([]Spec{{Kind: Last}}))
	for range 1000 {
		table.Add(table.New(), Stamp{}, []Value{Text(make([]byte, 1000))})
	}
	full := table.Bytes()
	for row := range Row(1000) {
		table.Free(row)
	}
	if full < 1000*1000 || table.Bytes() > full/10 {
		t.Errorf("%d bytes when full, %d when empty", full, table.Bytes())
	}
}

func TestPlainAggregatesAllocateNothing(t *testing.T) {
	table := NewTable(NewLayout(append(slices.Clone(plain), Spec{Kind: Last}, Spec{Kind: Latest})))
	row, merged := table.New(), table.New()
	values := make([]Value, 5)
	out := make([]byte, 0, 1024)
	texts := [][]byte{[]byte("129.95"), []byte("-0.30000000000000004"), []byte("1.5e3"), []byte("9223372036854775807")}
	allocations := testing.AllocsPerRun(100, func() {
		table.Clear(merged)
		for _, text := range texts {
			for i := range values {
				values[i], _ = ParseNumber(text)
			}
			values[4] = Text(text)
			table.Clear(row)
			table.Add(row, Stamp{}, values)
			table.Add(row, Stamp{}, values)
			table.Merge(merged, table, row)
			for column := range values {
				table.AppendResult(out, merged, column)
			}
			if len(text) < 10 {
				table.AppendRow(out, row)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkTable(b *testing.B) {
	layouts := map[string][]Spec{
		"plain": plain, "avg": {{Kind: Avg}}, "stddev": {{Kind: Stddev}}, "last": {{Kind: Last}},
		"distinct": {{Kind: Distinct}}, "p99": {{Kind: Quantile, Quantile: 0.99}},
	}
	for name, specs := range layouts {
		table := NewTable(NewLayout(specs))
		row, merged := table.New(), table.New()
		var values [1024][]Value
		for i := range values {
			values[i] = slices.Repeat([]Value{Decimal(int64(i*7919%50_000), 2)}, len(specs))
			table.Add(row, Stamp{}, values[i])
		}
		out := make([]byte, 0, 1<<16)
		b.Run(name+"/add", func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				table.Add(merged, Stamp{Offset: int64(i)}, values[i%len(values)])
			}
		})
		b.Run(name+"/merge", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				table.Merge(merged, table, row)
			}
		})
		b.Run(name+"/result", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for column := range specs {
					table.AppendResult(out, row, column)
				}
			}
		})
		b.Run(name+"/store", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				table.AppendRow(out, row)
			}
		})
	}
}
