package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// everyKind has the column of each kind at that kind's index.
var everyKind = func() (specs []Spec) {
	for kind := Count; kind <= Latest; kind++ {
		specs = append(specs, Spec{Kind: kind, Quantile: 0.75})
	}
	return specs
}()

type input struct {
	at    Stamp
	value Value
}

func (in input) addTo(t *Table, r Row) {
	t.Add(r, in.at, slices.Repeat([]Value{in.value}, len(t.layout.valued)))
}

func results(t *Table, r Row) (all []string) {
	for column := range t.layout.columns {
		all = append(all, string(t.AppendResult(nil, r, column)))
	}
	return all
}

func sameColumns(n int) (columns []int) {
	for i := range n {
		columns = append(columns, i)
	}
	return columns
}

var numberMakers = []func(*rand.Rand) string{
	func(r *rand.Rand) string { return strconv.Itoa(r.IntN(20) - 5) },
	func(r *rand.Rand) string { return fmt.Sprintf("%d.%02d", r.IntN(1000), r.IntN(100)) },
	func(r *rand.Rand) string { return fmt.Sprint(r.NormFloat64()) },
	func(r *rand.Rand) string { return fmt.Sprint(1e9 + r.Float64()) },
	func(r *rand.Rand) string { return fmt.Sprint(int64(r.Uint64())) },
	func(r *rand.Rand) string { return fmt.Sprint([]int64{math.MinInt64, math.MaxInt64}[r.IntN(2)]) },
	func(r *rand.Rand) string { return fmt.Sprintf("%de-9", int64(r.Uint64())) },
	func(r *rand.Rand) string { return fmt.Sprintf("%de%d", r.IntN(200)-100, r.IntN(60)-30) },
	func(r *rand.Rand) string { return fmt.Sprintf("%d%d.%d", int64(r.Uint64()), r.Uint64(), r.Uint64()) },
	func(r *rand.Rand) string { return fmt.Sprintf("%.16fe%d", r.NormFloat64(), r.IntN(600)-300) },
}

// randomNumbers mixes two families of numbers, with stamps that often tie.
func randomNumbers(tb testing.TB, r *rand.Rand) []input {
	families := [2]int{r.IntN(len(numberMakers)), r.IntN(len(numberMakers))}
	inputs := make([]input, 1+r.IntN(40))
	for i := range inputs {
		at := Stamp{TimeMs: r.Int64N(6) - 3, Partition: r.Int32N(3), Offset: r.Int64N(3), Behind: r.IntN(3) == 0}
		inputs[i] = input{at, number(tb, numberMakers[families[r.IntN(2)]](r))}
	}
	return inputs
}

func inOrder(layout *Layout, inputs []input) []string {
	t := NewTable(layout)
	row := t.New()
	for _, in := range inputs {
		in.addTo(t, row)
	}
	return results(t, row)
}

// scrambled spreads the inputs over rows of two tables in random order, and merges
// those in random order, saving and restoring rows on the way.
func scrambled(tb testing.TB, r *rand.Rand, tables [2]*Table, inputs []input) []string {
	tb.Helper()
	type place struct {
		t   *Table
		row Row
	}
	places := make([]place, 1+r.IntN(6))
	for i := range places {
		t := tables[r.IntN(2)]
		places[i] = place{t, t.New()}
	}
	restore := func(p place) {
		if _, err := p.t.ReadRow(p.row, p.t.AppendRow(nil, p.row), sameColumns(len(p.t.layout.columns))); err != nil {
			tb.Fatal(err)
		}
	}
	for _, i := range r.Perm(len(inputs)) {
		p := places[r.IntN(len(places))]
		inputs[i].addTo(p.t, p.row)
		if r.IntN(len(inputs)) < 4 {
			restore(p)
		}
	}
	for len(places) > 1 {
		src := places[0]
		dst := places[1+r.IntN(len(places)-1)]
		before := src.t.AppendRow(nil, src.row)
		dst.t.Merge(dst.row, src.t, src.row)
		if !slices.Equal(before, src.t.AppendRow(nil, src.row)) {
			tb.Fatal("Merge changed its source")
		}
		src.t.Free(src.row)
		places = places[1:]
		if r.IntN(2) == 0 {
			restore(dst)
		}
	}
	defer places[0].t.Free(places[0].row)
	return results(places[0].t, places[0].row)
}

func TestResultsDependOnTheEventsAlone(t *testing.T) {
	layout := NewLayout(everyKind)
	tables := [2]*Table{NewTable(layout), NewTable(layout)}
	others := []Value{{}, Present, Text(nil), Text([]byte("7")), Text([]byte("long enough text")), JSON([]byte("[1]"))}
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		inputs := randomNumbers(t, r)
		for range r.IntN(4) {
			inputs[r.IntN(len(inputs))].value = others[r.IntN(len(others))]
		}
		if want, got := inOrder(layout, inputs), scrambled(t, r, tables, inputs); !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
		}
	}
}

func TestResultsMatchExactArithmetic(t *testing.T) {
	layout := NewLayout(everyKind)
	for seed := range uint64(600) {
		inputs := randomNumbers(t, rand.New(rand.NewPCG(seed, 1)))
		for i := range inputs {
			inputs[i].at.Offset = int64(i)
		}
		got := inOrder(layout, inputs)

		slices.SortFunc(inputs, func(a, b input) int {
			return cmp.Or(cmp.Compare(a.at.TimeMs, b.at.TimeMs), cmp.Compare(a.at.Partition, b.at.Partition), cmp.Compare(a.at.Offset, b.at.Offset))
		})
		var values []*big.Rat
		sum, n := new(big.Rat), int64(len(inputs))
		for i, in := range inputs {
			values = append(values, rational(t, in.value.String()))
			sum.Add(sum, values[i])
		}
		first, last := values[0], values[n-1]
		slices.SortFunc(values, (*big.Rat).Cmp)
		different := slices.CompactFunc(slices.Clone(values), func(a, b *big.Rat) bool { return a.Cmp(b) == 0 })
		for kind, want := range map[Kind]*big.Rat{
			Count: big.NewRat(n, 1), Sum: sum, Min: values[0], Max: values[n-1], First: first, Last: last,
			Distinct: big.NewRat(int64(len(different)), 1),
		} {
			if rational(t, got[kind]).Cmp(want) != 0 {
				t.Fatalf("seed %d: kind %d is %s, want %s", seed, kind, got[kind], want.FloatString(30))
			}
		}

		near := func(kind Kind, want, tolerance float64) {
			if f, err := strconv.ParseFloat(got[kind], 64); err != nil || math.Abs(f-want) > tolerance*math.Abs(want) {
				t.Fatalf("seed %d: kind %d is %s, want %v", seed, kind, got[kind], want)
			}
		}
		mean := new(big.Rat).Quo(sum, big.NewRat(n, 1))
		nearest, _ := mean.Float64()
		near(Avg, nearest, 0)
		ranked, _ := values[(3*n+3)/4-1].Float64()
		near(Quantile, ranked, 0.008)
		if n > 1 {
			near(Stddev, exactStddev(values, mean), 3e-16)
		}
	}
}

func exactStddev(values []*big.Rat, mean *big.Rat) float64 {
	squares := new(big.Rat)
	for _, v := range values {
		d := new(big.Rat).Sub(v, mean)
		squares.Add(squares, d.Mul(d, d))
	}
	variance := new(big.Float).SetPrec(200).SetRat(squares.Quo(squares, big.NewRat(int64(len(values)-1), 1)))
	f, _ := variance.Sqrt(variance).Float64()
	return f
}

func TestLargeSketchesDependOnTheEventsAlone(t *testing.T) {
	layout := NewLayout([]Spec{{Kind: Distinct}, {Kind: Quantile, Quantile: 0.1}, {Kind: Quantile, Quantile: 0.9}})
	tables := [2]*Table{NewTable(layout), NewTable(layout)}
	for _, n := range []int{ExactDistinct, ExactDistinct + 1, 3 * ExactDistinct, maxBuckets + 3000} {
		r := rand.New(rand.NewPCG(uint64(n), 2))
		inputs := make([]input, n)
		for i := range inputs {
			inputs[i].value = Decimal(int64(100+i%128*7), 200-i/128) // few share a bucket
		}
		want := inOrder(layout, inputs)
		for range 2 {
			if got := scrambled(t, r, tables, inputs); !slices.Equal(got, want) {
				t.Errorf("%d values: got %v, want %v", n, got, want)
			}
		}
	}
}

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	var specs []Spec
	for _, q := range []float64{0, 0.001, 0.07, 0.5, 0.9, 0.99, 0.999, 1} {
		specs = append(specs, Spec{Kind: Quantile, Quantile: q})
	}
	r := rand.New(rand.NewPCG(3, 3))
	for name, draw := range map[string]func() float64{
		"normal":       r.NormFloat64,
		"heavy-tailed": func() float64 { return math.Exp(4 * r.NormFloat64()) },
		"integers":     func() float64 { return float64(r.IntN(256)) },
	} {
		const n = 10_000
		values := make([]float64, n)
		inputs := make([]input, n)
		for i := range values {
			values[i] = draw()
			inputs[i].value = Float(values[i])
		}
		slices.Sort(values)
		for i, text := range inOrder(NewLayout(specs), inputs) {
			got, _ := strconv.ParseFloat(text, 64)
			want := values[max(0, int(math.Round(specs[i].Quantile*n))-1)]
			if math.Abs(got-want) > 0.008*math.Abs(want) || name == "integers" && got != want {
				t.Errorf("%s: quantile %v is %v, want %v", name, specs[i].Quantile, got, want)
			}
		}
	}
}

func TestDistinctIsExactThenWithinTwoPercent(t *testing.T) {
	table := NewTable(NewLayout([]Spec{{Kind: Distinct}}))
	for _, prefix := range []string{"", "user-", "10.0."} {
		row, next := table.New(), 1
		var text []byte
		for n := 1; n <= 500_000; n++ {
			text = strconv.AppendInt(append(text[:0], prefix...), int64(n), 10)
			table.Add(row, Stamp{}, []Value{Text(text)})
			if prefix == "" {
				table.Add(row, Stamp{}, []Value{Decimal(int64(n)*10, 1)}) // the same value, as a number
			}
			if n != next && n != ExactDistinct {
				continue
			}
			next = n + n/4 + 1
			got, _ := strconv.Atoi(results(table, row)[0])
			if miss := math.Abs(float64(got-n)) / float64(n); miss > 0.013 || n <= ExactDistinct && got != n {
				t.Errorf("%d values like %s count as %d", n, text, got)
			}
		}
	}
}
