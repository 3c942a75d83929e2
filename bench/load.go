package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
)

const (
	originMs   = 1_700_000_000_000 // when the first event of a backlog is produced
	disorderMs = 2000
	keyPrefix  = "user-"
)

// A load describes the contents of an input topic. Equal loads give equal events.
type load struct {
	events     int
	keys       int
	partitions int
	perSecond  int    // events in a second of event time
	codec      string // lz4 or zstd
	inTurn     bool   // keys take turns instead of being drawn at random
}

// topic names every field, so that a kept topic is never mistaken for another load.
func (l load) topic() string {
	return fmt.Sprintf("load-e%d-k%d-p%d-r%d-%s-%t", l.events, l.keys, l.partitions, l.perSecond, l.codec, l.inTurn)
}

// An event holds what results depend on. Times count from the origin.
type event struct {
	key    int
	sentMs int64 // the record's Kafka timestamp
	timeMs int64 // up to disorderMs before sentMs
	cents  int64
}

// all yields the load's events in the order of production.
func (l load) all() iter.Seq[event] {
	return func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		for i := range l.events {
			e := event{key: i % l.keys, sentMs: disorderMs + int64(i)*1000/int64(l.perSecond)}
			if !l.inTurn {
				e.key = random.IntN(l.keys)
			}
			e.timeMs = e.sentMs - random.Int64N(disorderMs+1)
			e.cents = 100 + random.Int64N(49_900)
			if !yield(e) {
				return
			}
		}
	}
}

func appendKey(dst []byte, key int) []byte {
	dst = append(dst, keyPrefix...)
	for width := 100_000; width > 1 && key < width; width /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(key), 10)
}

var (
	regions = []string{"eu-west-1", "eu-central-1", "us-east-1", "us-west-2", "ap-south-1"}
	actions = []string{"checkout", "view", "search", "add_to_cart", "refund"}
)

// appendJSON writes the event, drawing the fields that no job reads from filler.
func (e event) appendJSON(dst []byte, filler *rand.Rand) []byte {
	var trace [16]byte
	binary.LittleEndian.PutUint64(trace[:], filler.Uint64())
	binary.LittleEndian.PutUint64(trace[8:], filler.Uint64())

	dst = strconv.AppendInt(append(dst, `{"ts":`...), originMs+e.timeMs, 10)
	dst = appendKey(append(dst, `,"user":"`...), e.key)
	dst = append(append(dst, `","region":"`...), regions[filler.IntN(len(regions))]...)
	dst = append(append(dst, `","action":"`...), actions[filler.IntN(len(actions))]...)
	dst = strconv.AppendInt(append(dst, `","amount":`...), e.cents/100, 10)
	dst = append(dst, '.', byte('0'+e.cents/10%10), byte('0'+e.cents%10))
	dst = strconv.AppendInt(append(dst, `,"latency_ms":`...), 1+filler.Int64N(250), 10)
	dst = hex.AppendEncode(append(dst, `,"trace":"`...), trace[:])
	return append(dst, `"}`...)
}

func newFiller() *rand.Rand { return rand.New(rand.NewPCG(3, 4)) }
