package query

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A ranking finds the best keys of one window. It is offered all of the window's
// results before the first is written, and is then asked for the rank of each.
// Nothing of it is stored: after a restore the window is offered again.
//
// It drops the losers whenever its candidates have doubled, so it holds at most
// twice the winners, and a batch.
type ranking struct {
	spec.Top
	// keysRecur is set if a window's keys have results in the next, even without new events.
	keysRecur bool
	lastBytes int64 // what the last window took, in that case

	candidates []candidate
	text       []byte
	kept       int // the first so many candidates won the last round
	name       []byte
	columns    []event.KeyColumn
}

// A candidate's name, and then its scores, lie in the ranking's text.
type candidate struct {
	at                    int
	groupBytes, nameBytes uint32
	scoreBytes            uint32
	rank, place           uint32 // in its group, and among all winners
}

const rankingBatch = 1024

// setName spells a key so that names compare as keys do, field by field with
// null first. The fields of the group come first; it returns their length.
func (k *ranking) setName(key []byte) (groupBytes int) {
	k.name, k.columns = k.name[:0], k.columns[:0]
	for column := range event.KeyColumns(key) {
		k.columns = append(k.columns, column)
	}
	for _, i := range k.Per {
		k.name = appendOrdered(k.name, k.columns[i])
	}
	groupBytes = len(k.name)
	for i, column := range k.columns {
		if !slices.Contains(k.Per, i) {
			k.name = appendOrdered(k.name, column)
		}
	}
	return groupBytes
}

func appendOrdered(b []byte, column event.KeyColumn) []byte {
	if column.Null {
		return append(b, 0)
	}
	b = append(b, 1)
	for _, c := range column.Text {
		b = append(b, c)
		if c == 0 {
			b = append(b, 1)
		}
	}
	return append(b, 0, 0)
}

func (k *ranking) nameOf(e candidate) []byte  { return k.text[e.at:][:e.nameBytes] }
func (k *ranking) groupOf(e candidate) []byte { return k.text[e.at:][:e.groupBytes] }

func (k *ranking) scoresOf(e candidate) []byte { return k.text[e.at+int(e.nameBytes):] }

// ascending gives the direction of one of the columns.
func (k *ranking) ascending(column int) bool {
	if column == 0 {
		return k.Ascending
	}
	return k.Then[column-1].Ascending
}

// compareCandidates goes by each column in turn, and puts the better first.
func (k *ranking) compareCandidates(a, b candidate) (order int) {
	restA, restB := k.scoresOf(a), k.scoresOf(b)
	for column := 0; column <= len(k.Then) && order == 0; column++ {
		var x, y aggregate.Value
		x, restA, _ = aggregate.ReadValue(restA)
		y, restB, _ = aggregate.ReadValue(restB)
		order = compareScores(x, y, k.ascending(column))
	}
	return order
}

// compareScores puts the better first. Numbers come before text, and null last, in both directions.
func compareScores(a, b aggregate.Value, ascending bool) int {
	var order int
	textA, aIsText := a.Text()
	textB, bIsText := b.Text()
	switch {
	case a.IsNumber() && b.IsNumber():
		order = a.Compare(b)
	case aIsText && bIsText:
		order = strings.Compare(textA, textB)
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNumber() || b.IsNull():
		return -1
	default:
		return 1
	}
	if ascending {
		return order
	}
	return -order
}

// offer enters a key with a score for each column: a number, text or null.
func (k *ranking) offer(key []byte, scores []aggregate.Value) {
	if len(k.Per) == 0 && k.kept >= k.N {
		worst, _, _ := aggregate.ReadValue(k.scoresOf(k.candidates[k.kept-1]))
		if compareScores(scores[0], worst, k.Ascending) > 0 {
			return
		}
	}
	at, groupBytes := len(k.text), k.setName(key)
	k.text = append(k.text, k.name...)
	for _, score := range scores {
		k.text = aggregate.AppendValue(k.text, score)
	}
	k.candidates = append(k.candidates, candidate{
		at: at, groupBytes: uint32(groupBytes), nameBytes: uint32(len(k.name)), scoreBytes: uint32(len(k.text) - at - len(k.name)),
	})
	if len(k.candidates) >= 2*k.kept+rankingBatch {
		k.dropLosers()
		k.packText()
	}
}

// dropLosers leaves the winners so far, group by group and best first.
func (k *ranking) dropLosers() {
	slices.SortFunc(k.candidates, func(a, b candidate) int {
		if order := bytes.Compare(k.groupOf(a), k.groupOf(b)); order != 0 {
			return order
		}
		if order := k.compareCandidates(a, b); order != 0 {
			return order
		}
		return bytes.Compare(k.nameOf(a), k.nameOf(b))
	})
	winners := k.candidates[:0]
	var before candidate
	var inGroup uint32
	for i, e := range k.candidates {
		inGroup++
		if i == 0 || !bytes.Equal(k.groupOf(e), k.groupOf(before)) {
			inGroup = 1
		}
		e.rank, e.place = inGroup, uint32(len(winners))
		if k.WithTies && inGroup > 1 && k.compareCandidates(e, before) == 0 {
			e.rank = before.rank
		}
		before = e
		if int(e.rank) <= k.N {
			winners = append(winners, e)
		}
	}
	k.candidates, k.kept = winners, len(winners)
}

// packText closes the gaps that losers left, in place, and keeps the order of the candidates.
func (k *ranking) packText() {
	slices.SortFunc(k.candidates, func(a, b candidate) int { return cmp.Compare(a.at, b.at) })
	packed := k.text[:0]
	for i := range k.candidates {
		e := &k.candidates[i]
		e.at, packed = len(packed), append(packed, k.text[e.at:][:e.nameBytes+e.scoreBytes]...)
	}
	k.text = packed
	slices.SortFunc(k.candidates, func(a, b candidate) int { return cmp.Compare(a.place, b.place) })
}

// settle ends the offers.
func (k *ranking) settle() {
	k.dropLosers()
	if k.keysRecur {
		k.lastBytes = k.bytes()
	}
	slices.SortFunc(k.candidates, func(a, b candidate) int { return bytes.Compare(k.nameOf(a), k.nameOf(b)) })
}

// find returns a winner's rank, and its place among the winners of all groups.
func (k *ranking) find(key []byte) (rank, place int, won bool) {
	k.setName(key)
	i, won := slices.BinarySearchFunc(k.candidates, k.name, func(e candidate, name []byte) int { return bytes.Compare(k.nameOf(e), name) })
	if !won {
		return 0, 0, false
	}
	return int(k.candidates[i].rank), int(k.candidates[i].place), true
}

// reset starts over, and keeps the memory only if it is little.
func (k *ranking) reset() {
	const keptBytes = 256 << 10
	if k.bytes() > keptBytes {
		k.candidates, k.text = nil, nil
	}
	k.candidates = k.candidates[:0]
	k.text = k.text[:0]
	k.kept = 0
}

func (k *ranking) bytes() int64 {
	return int64(cap(k.candidates))*int64(unsafe.Sizeof(candidate{})) + int64(cap(k.text))
}

// bytesWith is the most that the ranking will hold for a window with so many new keys.
func (k *ranking) bytesWith(keys, keyBytes int64) int64 {
	const besideKey = int64(unsafe.Sizeof(candidate{})) + 8
	each := (besideKey + 8*int64(len(k.Then)) + keyBytes/max(keys, 1)) * 5 / 4
	before := k.lastBytes // A slice grows by a quarter.
	if most := int64(2*k.N + rankingBatch); len(k.Per) == 0 && !k.WithTies && keys >= most {
		keys, before = most, 0
	}
	return max(k.bytes(), before+keys*each)
}
