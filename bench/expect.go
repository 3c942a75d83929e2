package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-faster/jx"
)

// A windowing is a kind of window with its lengths. A session's size is its gap, and a tumbling window's slide is its size.
type windowing struct {
	kind        string
	size, slide time.Duration
}

func tumbling(size time.Duration) windowing { return windowing{"tumbling", size, size} }

// A result is one window of one key. Times count from the origin and amounts are cents.
type result struct {
	startMs, endMs       int64
	count, sum, min, max int64
}

func (r *result) merge(other result) {
	if r.count == 0 {
		r.min, r.max = other.min, other.max
	}
	r.count += other.count
	r.sum += other.sum
	r.min, r.max = min(r.min, other.min), max(r.max, other.max)
}

// A reference holds the right results of a job, computed from the generator with none of tidemark's code.
type reference struct {
	results []result // by key, then by time
	first   []int    // key k has results[first[k]:first[k+1]]
}

func newReference(l load, w windowing) *reference {
	// A counting sort groups the events by key. Each is packed as time and cents, so that it sorts by time.
	next := make([]int, l.keys+1)
	for e := range l.all() {
		next[e.key+1]++
	}
	for key := range l.keys {
		next[key+1] += next[key]
	}
	packed := make([]int64, l.events)
	for e := range l.all() {
		packed[next[e.key]] = e.timeMs<<32 | e.cents
		next[e.key]++
	}

	ref := &reference{first: make([]int, 1, l.keys+1)}
	var pieces []result
	from := 0
	for _, to := range next[:l.keys] {
		slices.Sort(packed[from:to])
		pieces = pieces[:0]
		for _, e := range packed[from:to] {
			pieces = w.place(pieces, e>>32, e&math.MaxUint32)
		}
		ref.results = w.appendWindows(ref.results, pieces)
		ref.first = append(ref.first, len(ref.results))
		from = to
	}
	return ref
}

// place adds a key's next event, in time order, to its sessions or to its slide-long pieces of time.
func (w windowing) place(pieces []result, timeMs, cents int64) []result {
	one := result{timeMs, timeMs + w.size.Milliseconds(), 1, cents, cents, cents}
	if w.kind != "session" {
		one.startMs -= (originMs + timeMs) % w.slide.Milliseconds()
		one.endMs = one.startMs + w.slide.Milliseconds()
	}
	if len(pieces) > 0 {
		last := &pieces[len(pieces)-1]
		if timeMs < last.endMs || w.kind == "session" && timeMs == last.endMs {
			last.merge(one)
			last.endMs = one.endMs
			return pieces
		}
	}
	return append(pieces, one)
}

func (w windowing) appendWindows(dst, pieces []result) []result {
	if w.kind != "sliding" {
		return append(dst, pieces...)
	}
	for endMs := int64(math.MinInt64); len(pieces) > 0; {
		endMs = max(endMs+w.slide.Milliseconds(), pieces[0].endMs)
		window := result{startMs: endMs - w.size.Milliseconds(), endMs: endMs}
		for _, piece := range pieces {
			if piece.endMs > endMs {
				break
			}
			window.merge(piece)
		}
		dst = append(dst, window)
		if pieces[0].startMs == window.startMs {
			pieces = pieces[1:]
		}
	}
	return dst
}

// A checker compares one run's results with the reference.
type checker struct {
	*reference
	seen    []bool
	checked int
}

func (r *reference) checker() *checker {
	return &checker{reference: r, seen: make([]bool, len(r.results))}
}

// add fails for a result that is wrong or repeated.
func (c *checker) add(value []byte) error {
	key, got, err := parseResult(value)
	if err != nil {
		return fmt.Errorf("unreadable result %s: %w", value, err)
	}
	if key < 0 || key >= len(c.first)-1 {
		return fmt.Errorf("result for an unknown key: %s", value)
	}
	at, found := slices.BinarySearchFunc(c.results[c.first[key]:c.first[key+1]], got.endMs,
		func(r result, endMs int64) int { return cmp.Compare(r.endMs, endMs) })
	at += c.first[key]
	switch {
	case !found:
		return fmt.Errorf("result for an unknown window: %s", value)
	case got != c.results[at]:
		return fmt.Errorf("wrong result %s: got %+v, want %+v", value, got, c.results[at])
	case c.seen[at]:
		return fmt.Errorf("repeated result %s", value)
	}
	c.seen[at] = true
	c.checked++
	return nil
}

// complete fails if a window is missing that ends by dueMs, or before another result of its key.
func (c *checker) complete(dueMs int64) error {
	if c.checked == 0 {
		return errors.New("no result was written")
	}
	for key := range len(c.first) - 1 {
		for at, end := c.first[key], c.first[key+1]; at < end; at++ {
			if !c.seen[at] && (c.results[at].endMs <= dueMs || at+1 < end && c.seen[at+1]) {
				return fmt.Errorf("missing result of %s: %+v", appendKey(nil, key), c.results[at])
			}
		}
	}
	return nil
}

func parseResult(value []byte) (key int, r result, err error) {
	key = -1
	err = jx.DecodeBytes(value).ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		switch string(name) {
		case "key":
			var text string
			if text, err = d.Str(); err == nil && len(text) > len(keyPrefix) {
				key, err = strconv.Atoi(text[len(keyPrefix):])
			}
		case "window_start":
			r.startMs, err = parseTime(d)
		case "window_end":
			r.endMs, err = parseTime(d)
		case "count":
			r.count, err = d.Int64()
		case "sum_amount":
			r.sum, err = parseCents(d)
		case "min_amount":
			r.min, err = parseCents(d)
		case "max_amount":
			r.max, err = parseCents(d)
		default:
			err = d.Skip()
		}
		return err
	})
	return key, r, err
}

func parseTime(d *jx.Decoder) (int64, error) {
	text, err := d.StrBytes()
	if err != nil {
		return 0, err
	}
	var t time.Time
	err = t.UnmarshalText(text)
	return t.UnixMilli() - originMs, err
}

// parseCents rounds, because the peers add binary fractions.
func parseCents(d *jx.Decoder) (int64, error) {
	amount, err := d.Float64()
	return int64(math.Round(amount * 100)), err
}
