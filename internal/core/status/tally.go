package status

import "github.com/tidemark-stream/tidemark/internal/core/event"

// Tally is what became of the records of one input partition, committed or not.
type Tally struct {
	Source
	Outcomes
	// LateByMs is how far the latest late event was behind the watermark that judged it.
	LateByMs    int64
	LastInvalid *event.Invalid
}

// Outcomes counts events by their fate in one stage. A router forwards what
// the windows then count as aggregated, late or duplicate.
type Outcomes struct {
	Aggregated, Forwarded, Late, Invalid, Filtered, Duplicates, Tombstones int64 `json:",omitempty"`
	// PartlyLate counts those of Aggregated that missed some of their windows.
	PartlyLate int64 `json:",omitempty"`
}

// Plus returns the sum of two counts.
func (o Outcomes) Plus(p Outcomes) Outcomes { return o.combine(p, 1) }

// Minus returns what was counted since p.
func (o Outcomes) Minus(p Outcomes) Outcomes { return o.combine(p, -1) }

func (o Outcomes) combine(p Outcomes, sign int64) Outcomes {
	return Outcomes{
		Aggregated: o.Aggregated + sign*p.Aggregated, Forwarded: o.Forwarded + sign*p.Forwarded,
		Late: o.Late + sign*p.Late, Invalid: o.Invalid + sign*p.Invalid, Filtered: o.Filtered + sign*p.Filtered,
		Duplicates: o.Duplicates + sign*p.Duplicates, Tombstones: o.Tombstones + sign*p.Tombstones, PartlyLate: o.PartlyLate + sign*p.PartlyLate,
	}
}

// Passed counts the events that were valid and passed the filter.
func (o Outcomes) Passed() int64 { return o.Aggregated + o.Forwarded + o.Late + o.Duplicates }

// Events counts all but the tombstones.
func (o Outcomes) Events() int64 { return o.Passed() + o.Invalid + o.Filtered }
