// Package workload holds the benchmark's jobs: seeded input, tidemark's settings, and the right results, which it
// computes with none of tidemark's code.
//
//	w := workload.Q5(100_000)
//	for record := range w.Records() { … } // into a job with w.Settings(…)
//	checker := w.Expected().Checker()     // Add every result, then ask Complete(workload.Everything)
package workload

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"time"
)

const (
	// OriginMs is the time since 1970 from which the times of events and results count.
	OriginMs = 1_700_000_000_000
	// DisorderMs is how much older than its record an event can be.
	DisorderMs = 2000
)

// A Shape is a kind of payload.
type Shape string

// All shapes but the last two hold the same purchases, and so give the same results.
const (
	Flat     Shape = "flat"     // JSON of about 155 bytes
	Nested   Shape = "nested"   // JSON of about 1 KB
	Avro     Shape = "avro"     // the flat event, behind a registry
	Protobuf Shape = "protobuf" // the flat event, behind a registry

	Fixed         Shape = "fixed"          // Flat, with the same members in the same order in every event
	FixedAvro     Shape = "fixed-avro"     // the fixed event, with its amount as Avro's decimal
	FixedProtobuf Shape = "fixed-protobuf" // the fixed event, with its amount as Confluent's decimal

	Auctions Shape = "auctions" // Nexmark's persons, auctions and bids
	Ads      Shape = "ads"      // the Yahoo streaming benchmark's events
)

// A Pattern is the way in which purchases follow each other.
type Pattern string

// Unless a pattern says otherwise, keys are drawn at random and times are out of order by up to DisorderMs.
const (
	Random      Pattern = "random"
	InTurn      Pattern = "inturn"  // keys take turns
	Retries     Pattern = "retries" // one event in 50 is sent again
	LongKeys    Pattern = "long"    // one event in 26 has a new key of 600 bytes
	OldestFirst Pattern = "oldest"  // evenly spaced times, ascending
	NewestFirst Pattern = "newest"  // evenly spaced times, descending
)

// A Load is a stream of events. Equal loads give equal events, and but for NewestFirst a shorter one is a prefix of a longer.
type Load struct {
	Shape   Shape
	Pattern Pattern
	Events  int
	Keys    int
	Every   time.Duration // event time from one event to the next
}

// An event holds what results depend on.
type event struct {
	id             int // its place in the load, or that of the original if it is a retry
	retry          bool
	kind           int // for Auctions and Ads
	key            int // the user, the auction or the ad
	person         int // the new person, the seller or the bidder
	sentMs, timeMs int64
	cents          int64
	latencyMs      int64
}

// event computes any event from its place alone, so that nothing has to hold a whole load.
func (l Load) event(i int) event {
	e := event{id: i, sentMs: DisorderMs + (time.Duration(i) * l.Every).Milliseconds()}
	if l.Pattern == Retries && i%50 == 49 {
		original := l.event(i - 1 - i/50%49)
		original.retry = true
		original.sentMs = e.sentMs
		return original
	}
	d := newDice(i, forEvents)
	e.timeMs = e.sentMs - int64(d.below(DisorderMs+1))
	if l.Shape == Auctions {
		e.drawAuction(&d)
		return e
	}
	e.key, e.kind = d.below(l.Keys), d.below(len(adEventTypes))
	e.cents, e.latencyMs = int64(100+d.below(49_900)), int64(1+d.below(250))
	switch l.Pattern {
	case InTurn:
		e.key = i % l.Keys
	case LongKeys:
		if i%26 == 0 {
			e.key = l.Keys + i/26
		}
	case OldestFirst:
		e.timeMs = e.sentMs
	case NewestFirst:
		lastMs := DisorderMs + (time.Duration(l.Events-1) * l.Every).Milliseconds()
		e.sentMs, e.timeMs = lastMs, lastMs+DisorderMs-e.sentMs
	}
	return e
}

// A Record is an event as Kafka carries it.
type Record struct {
	Key, Value  []byte // Auctions and Ads have no key
	TimestampMs int64  // since 1970
	EventMs     int64  // since 1970
}

// Records yields the load in the order of production. Each record's bytes are overwritten by the next.
func (l Load) Records() iter.Seq[Record] { return l.RecordsFrom(0) }

// User returns the text of a key of purchases.
func (l Load) User(key int) string { return string(l.appendUser(nil, key)) }

// FirstSentAt returns the place of the first event that is sent a time after the origin. No earlier event is that new.
func (l Load) FirstSentAt(after time.Duration) int {
	return int((after - DisorderMs*time.Millisecond) / l.Every)
}

// RecordsFrom is Records without the events before a place.
func (l Load) RecordsFrom(first int) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		var r Record
		for i := first; i < l.Events; i++ {
			e := l.event(i)
			filler := newDice(e.id, forFiller)
			r.TimestampMs = OriginMs + e.sentMs
			r.EventMs = OriginMs + e.timeMs
			if l.Shape != Auctions && l.Shape != Ads {
				r.Key = l.appendUser(r.Key[:0], e.key)
			}
			switch dst := r.Value[:0]; l.Shape {
			case Flat:
				r.Value = newPurchase(e, r.Key, &filler).appendMembers(dst, filler.pick(flatOrders))
			case Nested:
				r.Value = newPurchase(e, r.Key, &filler).appendNested(dst, &filler)
			case Avro:
				r.Value = newPurchase(e, r.Key, &filler).appendAvro(dst)
			case Protobuf:
				r.Value = newPurchase(e, r.Key, &filler).appendProtobuf(dst)
			case Fixed:
				r.Value = newPurchase(e, r.Key, &filler).appendMembers(dst, fixedOrder)
			case FixedAvro:
				r.Value = newPurchase(e, r.Key, &filler).appendFixedAvro(dst)
			case FixedProtobuf:
				r.Value = newPurchase(e, r.Key, &filler).appendFixedProtobuf(dst)
			case Auctions:
				r.Value = e.appendAuction(dst, &filler)
			case Ads:
				r.Value = e.appendAd(dst, &filler)
			}
			if !yield(r) {
				return
			}
		}
	}
}

// Dice are random numbers that depend only on an index and on what they are for.
type dice struct{ source rand.PCG }

const (
	forEvents = iota + 1
	forFiller
	forNames
	forAds
	forCampaigns
)

func newDice(index int, purpose uint64) (d dice) {
	const odd = 0x9e3779b97f4a7c15 // spreads neighbouring indexes over the seeds
	d.source.Seed(purpose, uint64(index+1)*odd)
	return d
}

func (d *dice) below(n int) int {
	high, _ := bits.Mul64(d.source.Uint64(), uint64(n))
	return int(high)
}

func (d *dice) oneIn(n int) bool { return d.below(n) == 0 }

func (d *dice) pick(choices []string) string { return choices[d.below(len(choices))] }

// appendText appends n characters of an alphabet of 16.
func (d *dice) appendText(dst []byte, alphabet string, n int) []byte {
	var random uint64
	for i := range n {
		if i%16 == 0 {
			random = d.source.Uint64()
		}
		dst = append(dst, alphabet[random&15])
		random >>= 4
	}
	return dst
}

const (
	hexDigits = "0123456789abcdef"
	letters   = "etaoinshrdlucmf "
)

func (d *dice) appendUUID(dst []byte) []byte {
	for _, n := range []int{8, 4, 4, 4} {
		dst = append(d.appendText(dst, hexDigits, n), '-')
	}
	return d.appendText(dst, hexDigits, 12)
}
