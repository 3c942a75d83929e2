package main

import (
	"bytes"
	"errors"
	"hash/maphash"
	"time"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// pulseSize is the size of the short windows whose results show whether a job is at work.
const pulseSize = 100 * time.Millisecond

// A pulse gives a job short windows beside its long one, from the end of its load on. Unlike early results, theirs
// come only while the job reads its input. They are checked by a sum of hashes, in which every event has a term.
type pulse struct {
	fromMs int64
	seed   maphash.Seed
	sum    uint64
}

func (j *job) addPulse() {
	loaded := (time.Duration(j.work.Events) * j.work.Every).Truncate(time.Second)
	j.pulse = &pulse{fromMs: workload.OriginMs + loaded.Milliseconds(), seed: maphash.MakeSeed()}
	j.settings = append(j.settings,
		"WINDOW_SIZE="+pulseSize.String()+","+j.work.Window.Size.String(),
		"OUTPUT_FROM="+time.UnixMilli(j.pulse.fromMs).UTC().Format(time.RFC3339),
	)
}

func (p *pulse) term(key []byte, endMs int64) uint64 {
	return maphash.Comparable(p.seed, [2]uint64{maphash.Bytes(p.seed, key), uint64(endMs)})
}

// take counts a result if it is of a short window.
func (p *pulse) take(key, value []byte) (taken bool, err error) {
	if !bytes.Contains(value, []byte(`"window":"`+pulseSize.String()+`"`)) {
		return false, nil
	}
	endMs, err := workload.WindowEnd(value)
	p.sum += p.term(key, endMs) * uint64(numberAfter(string(value), `"count":`))
	return true, err
}

// complete fails unless the results that were taken count each event of a load once.
func (p *pulse) complete(sent workload.Load) error {
	sizeMs := pulseSize.Milliseconds()
	first := sent.FirstSentAt(time.Duration(p.fromMs-workload.OriginMs) * time.Millisecond)
	var want uint64
	for r := range sent.RecordsFrom(max(first, 0)) {
		if r.EventMs >= p.fromMs {
			want += p.term(r.Key, r.EventMs-r.EventMs%sizeMs+sizeMs)
		}
	}
	if want != p.sum {
		return errors.New("the results of the short windows do not count each event once")
	}
	return nil
}
