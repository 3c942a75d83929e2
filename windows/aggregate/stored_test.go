package aggregate

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// storedSamples are the rows in testdata/rows-v1.txt, in its order.
func storedSamples(tb testing.TB) (table *Table, rows []Row) {
	table = NewTable(NewLayout(everyKind))
	for _, values := range [][]Value{
		{},
		{number(tb, "129.95"), number(tb, "-3"), number(tb, "0.001")},
		{number(tb, "0.30000000000000004"), number(tb, "-9223372036854775808")},
		{number(tb, "1e40"), number(tb, "-12345678901234567890.5")},
		{Text([]byte("zürich")), Present, JSON([]byte(`{"a": [1]}`))},
	} {
		row := table.New()
		for i, v := range values {
			input{Stamp{TimeMs: 1_700_000_000_000 + int64(i), Partition: 3, Offset: int64(40 + i)}, v}.addTo(table, row)
		}
		rows = append(rows, row)
	}
	return table, rows
}

// The file holds rows as the first release stored them, each with its results.
// It is never to be regenerated.
func TestStoredFormat(t *testing.T) {
	golden, err := os.ReadFile("testdata/rows-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Fields(string(golden))
	table, rows := storedSamples(t)
	for i, row := range rows {
		stored, want := lines[2*i], lines[2*i+1]
		if got := hex.EncodeToString(table.AppendRow(nil, row)); got != stored {
			t.Errorf("row %d is stored as\n%s, want\n%s", i, got, stored)
		}
		data, _ := hex.DecodeString(stored + "ff")
		rest, err := table.ReadRow(row, data, sameColumns(len(everyKind)))
		if got := strings.Join(results(table, row), "|"); err != nil || got != want || string(rest) != "\xff" {
			t.Errorf("row %d reads as %s with the rest %x and the error %v, want %s", i, got, rest, err, want)
		}
	}
}

func TestStoredRegisters(t *testing.T) {
	table := NewTable(NewLayout([]Spec{{Kind: Distinct}}))
	row := table.New()
	for n := range int64(10_000) {
		table.Add(row, Stamp{}, []Value{Decimal(n, 0)})
	}
	if got := fmt.Sprintf("%x %s", sha256.Sum256(table.AppendRow(nil, row)), results(table, row)); got != "3164c1bbffcf163a3ae3396dd9ed09c5e7e2eb3935433412ee1819dbe9c0cc23 [10008]" {
		t.Errorf("the stored form of a large sketch has changed: %s", got)
	}
}

func TestChangedLayout(t *testing.T) {
	old := NewTable(NewLayout([]Spec{{Kind: Distinct}, {Kind: Sum}}))
	input{value: Decimal(5, 0)}.addTo(old, old.New())

	table := NewTable(NewLayout(everyKind))
	row := table.New()
	fresh := table.New()
	alsoFresh := table.New()
	if _, err := table.ReadRow(row, old.AppendRow(nil, 0), []int{-1, int(Sum)}); err != nil {
		t.Fatal(err)
	}
	check := func(step string, row Row, sum string) {
		t.Helper()
		want := slices.Repeat([]string{"null"}, len(everyKind))
		want[Sum] = sum
		if _, ok := table.EventTime(row); ok || !slices.Equal(results(table, row), want) {
			t.Errorf("after %s: %v", step, results(table, row))
		}
	}
	check("reading", row, "5")
	for _, r := range []Row{row, fresh, alsoFresh} {
		input{value: Decimal(1, 0)}.addTo(table, r)
	}
	check("adding", row, "6")
	table.Merge(row, table, alsoFresh)
	check("merging into it", row, "7")
	table.Merge(fresh, table, row)
	check("merging it", fresh, "8")
	if _, err := table.ReadRow(row, table.AppendRow(nil, fresh), sameColumns(len(everyKind))); err != nil {
		t.Fatal(err)
	}
	check("storing", row, "8")
	table.Clear(fresh)
	if !slices.Equal(results(table, fresh), inOrder(table.layout, nil)) {
		t.Errorf("after clearing: %v", results(table, fresh))
	}
}

func TestReadRowRefusesCutRows(t *testing.T) {
	table, rows := storedSamples(t)
	into := table.New()
	for _, row := range rows {
		data := table.AppendRow(nil, row)
		for n := range data {
			if _, err := table.ReadRow(into, data[:n], sameColumns(len(everyKind))); err == nil {
				t.Fatalf("row %d was read from %d of %d bytes", row, n, len(data))
			}
		}
	}
}

func FuzzReadRow(f *testing.F) {
	samples, rows := storedSamples(f)
	for _, row := range rows {
		data := samples.AppendRow(nil, row)
		f.Add(data)
		for i := 0; i < len(data); i += 5 {
			damaged := bytes.Clone(data)
			damaged[i] ^= 0x55
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table := NewTable(samples.layout)
		row := table.New()
		columns := sameColumns(len(everyKind))
		if _, err := table.ReadRow(row, data, columns); err != nil {
			return
		}
		want := results(table, row)
		if _, err := table.ReadRow(row, table.AppendRow(nil, row), columns); err != nil || !slices.Equal(results(table, row), want) {
			t.Fatalf("stored again, %v reads as %v with the error %v", want, results(table, row), err)
		}
		table.Merge(row, samples, rows[2])
		input{value: Decimal(1, 0)}.addTo(table, row)
		for kind, result := range results(table, row) {
			// Stored JSON is taken on trust.
			if !json.Valid([]byte(result)) && Kind(kind) != First && Kind(kind) != Last {
				t.Fatalf("kind %d gives %s", kind, result)
			}
		}
	})
}
