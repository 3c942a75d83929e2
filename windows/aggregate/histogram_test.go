package aggregate

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHistogramsAndSetsAgreeWithAModelInAnyOrder(t *testing.T) {
	layout := NewLayout([]Spec{{Kind: Histogram, Bounds: "-1,0.5,700"}, {Kind: CollectSet}})
	tables := [2]*Table{NewTable(layout), NewTable(layout)}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		var inputs []input
		var texts []string
		var upTo [3]int
		for range 1 + r.IntN(1<<r.IntN(13)) {
			halves := r.IntN(3000) - 5
			inputs = append(inputs, input{value: Decimal(int64(5*halves), 1)})
			texts = append(texts, fmt.Sprint(float64(halves)/2))
			for i, bound := range []int{-2, 1, 1400} {
				if halves <= bound {
					upTo[i]++
				}
			}
		}
		slices.Sort(texts)
		texts = slices.Compact(texts)
		set, _ := json.Marshal(texts[:min(len(texts), MaxCollected)])
		want := []string{fmt.Sprintf(`{"-1":%d,"0.5":%d,"700":%d,"+Inf":%d}`, upTo[0], upTo[1], upTo[2], len(inputs)), string(set)}
		if got := scrambled(t, r, tables, inputs); !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %.300s\nwant %.300s", seed, got, want)
		}
	}
}
