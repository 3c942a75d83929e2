package aggregate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var keeping = []Spec{{Kind: MaxBy}, {Kind: First}, {Kind: MinBy}, {Kind: Collect}, {Kind: DistinctExact}}

type rankedInput struct {
	at          Stamp
	value, rank Value
}

func (in rankedInput) addTo(t *Table, r Row) {
	t.Add(r, in.at, append(slices.Repeat([]Value{in.value}, len(keeping)), in.rank, in.rank))
}

// wantKept works out the results of keeping by sorting.
func wantKept(inputs []rankedInput) []string {
	slices.SortFunc(inputs, func(a, b rankedInput) int {
		return cmp.Or(cmp.Compare(a.at.TimeMs, b.at.TimeMs), cmp.Compare(a.at.Partition, b.at.Partition), cmp.Compare(a.at.Offset, b.at.Offset), cmp.Compare(a.at.Position, b.at.Position))
	})
	var greatest, least rankedInput
	var values []string
	different := map[string]bool{}
	for _, in := range inputs {
		if in.rank.IsNumber() && (greatest.rank.IsNull() || in.rank.Compare(greatest.rank) > 0) {
			greatest = in
		}
		if in.rank.IsNumber() && (least.rank.IsNull() || in.rank.Compare(least.rank) < 0) {
			least = in
		}
		if !in.value.IsNull() {
			values = append(values, in.value.String())
			different[strings.Trim(in.value.String(), `"`)] = true
		}
	}
	first, list := null, null
	if len(values) > 0 {
		first = values[0]
		list = "[" + strings.Join(values[:min(len(values), MaxCollected)], ",") + "]"
	}
	return []string{greatest.value.String(), first, least.value.String(), list, fmt.Sprint(len(different))}
}

func TestKeptValuesDependOnTheEventsAlone(t *testing.T) {
	layout := NewLayout(keeping)
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		inputs := make([]rankedInput, r.IntN(12))
		padding := 0
		if seed%50 == 0 {
			inputs = make([]rankedInput, 4*MaxCollected)
			padding = 400 // saved in pieces
		}
		for i := range inputs {
			n := r.IntN(len(inputs))
			values := []Value{{}, Decimal(int64(n), 0), Text(fmt.Append(nil, n)), Text(fmt.Appendf(nil, "%0*d", padding, n)), JSON([]byte("[1]"))}
			ranks := []Value{{}, Decimal(r.Int64N(3), 1), number(t, "1e30"), number(t, "-1e30")}
			inputs[i] = rankedInput{Stamp{TimeMs: r.Int64N(3), Partition: r.Int32N(3) - 1, Offset: r.Int64N(2), Position: int32(i)}, values[r.IntN(5)], ranks[r.IntN(4)]}
		}
		// The copy is given only what SaveRow writes.
		table := NewTable(layout)
		copied := NewTable(layout)
		row, other := table.New(), table.New()
		copied.New()
		save := func() {
			for all, more := r.IntN(4) == 0, true; more; all = false {
				var data []byte
				data, more = table.SaveRow(nil, row, all)
				if _, err := copied.ReadRow(0, data, sameColumns(len(keeping))); err != nil {
					t.Fatal(err)
				}
			}
		}
		for _, i := range r.Perm(len(inputs)) {
			inputs[i].addTo(table, []Row{row, other}[r.IntN(2)])
			switch r.IntN(3 + len(inputs)/4) {
			case 0:
				save()
			case 1:
				table.Merge(row, table, other)
				table.Clear(other)
			}
		}
		table.Merge(row, table, other)
		save()
		want := wantKept(inputs)
		if got, restored := results(table, row), results(copied, 0); !slices.Equal(got, want) || !slices.Equal(restored, want) {
			t.Fatalf("seed %d:\n     got %.200v\nrestored %.200v\n    want %.200v", seed, got, restored, want)
		}
	}
}

func TestLargeRowsAreSavedByWhatTheyGained(t *testing.T) {
	table := NewTable(NewLayout(keeping))
	row := table.New()
	for n := range int64(20_000) {
		rankedInput{Stamp{TimeMs: -n}, Decimal(n, 0), Decimal(n, 0)}.addTo(table, row)
		if n%1000 > 1 {
			continue
		}
		if data, _ := table.SaveRow(nil, row, false); n%1000 == 1 && len(data) > 100 {
			t.Fatalf("value %d took %d bytes to save", n, len(data))
		}
	}
}

func TestUnknownValueMakesItsColumnNull(t *testing.T) {
	for kind := Count; kind <= DistinctExact; kind++ {
		if kind == Earliest || kind == Latest {
			continue
		}
		table := NewTable(NewLayout([]Spec{{Kind: kind}, {Kind: Count}}))
		row := table.New()
		merged := table.New()
		one := Decimal(1, 0)
		for _, v := range []Value{one, Unknown, one} {
			table.Add(row, Stamp{}, []Value{v, Present, one})
		}
		table.Merge(merged, table, row)
		if v, _ := table.Result(merged, 0, nil); !v.IsNull() || !slices.Equal(results(table, merged), []string{null, "3"}) {
			t.Errorf("kind %d gives %v", kind, results(table, merged))
		}
	}
}

func TestResultIsTheValueThatIsWritten(t *testing.T) {
	check := func(table *Table, row Row) {
		for column, want := range results(table, row) {
			v, _ := table.Result(row, column, []byte("kept"))
			if n, ok := ParseNumber([]byte(want)); ok && v != n || !ok && v.String() != want {
				t.Errorf("column %d is %v, want %s", column, v, want)
			}
		}
	}
	table, rows := storedSamples(t)
	for _, row := range rows {
		check(table, row)
	}
	table = NewTable(NewLayout(keeping))
	check(table, table.New())
	rankedInput{rank: Decimal(2, 0)}.addTo(table, 0)
	rankedInput{value: Text([]byte("a")), rank: Decimal(1, 0)}.addTo(table, 0)
	check(table, 0)
}

// The bytes are a stored format, and never change.
func TestBinaryValues(t *testing.T) {
	for want, v := range map[string]Value{
		"00": {}, "01": Present, "02": Unknown, "0754": Decimal(42, 0), "0886cb01": Decimal(12995, 2), "060902": Decimal(1, 9),
		"06008080c8908af6be8606": Decimal(218e15, 0), "040161": Text([]byte("a")), "05025b5d": JSON([]byte("[]")),
		"0315313030303030303030303030303030303030303030": number(t, "1e20"),
	} {
		data := AppendValue(nil, v)
		got, rest, ok := ReadValue(append(data, 9))
		if fmt.Sprintf("%x", data) != want || !ok || got != v || len(rest) != 1 {
			t.Errorf("%v is %x, want %s; it reads as %v (%v) before %x", v, data, want, got, ok, rest)
		}
		if _, _, ok := ReadValue(data[:len(data)-1]); ok {
			t.Errorf("%v is read though cut short", v)
		}
		if v.head != formBig && testing.AllocsPerRun(1, func() { ReadValue(data) }) > 0 {
			t.Errorf("reading %v allocates", v)
		}
	}
}

func FuzzReadKeptValues(f *testing.F) {
	table := NewTable(NewLayout(keeping))
	row := table.New()
	columns := sameColumns(len(keeping))
	for _, v := range []Value{{}, Text([]byte("a long enough text")), number(f, "1e30"), Decimal(5, 1)} {
		rankedInput{value: v, rank: Decimal(1, 0)}.addTo(table, row)
		f.Add(table.AppendRow(nil, row))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table.Clear(row)
		if _, err := table.ReadRow(row, data, columns); err != nil {
			return
		}
		want := results(table, row)
		if _, err := table.ReadRow(row, table.AppendRow(nil, row), columns); err != nil || !slices.Equal(results(table, row), want) {
			t.Fatalf("stored again, %v reads as %v with the error %v", want, results(table, row), err)
		}
	})
}
