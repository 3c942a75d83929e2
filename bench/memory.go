package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// quiet measures a tidemark that has read all there is. The span is longer than the idle timeout.
func quiet(span time.Duration) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		p, err := j.startAndCatchUp(ctx)
		if err != nil {
			return nil, err
		}
		before := p.cpu()
		if err := sleep(ctx, span); err != nil {
			return nil, err
		}
		f := figures{corePercent: 100 * (p.cpu() - before).Seconds() / span.Seconds(), restingRSS: p.memoryMiB("VmRSS")}
		if err := p.stop(); err != nil {
			return nil, err
		}
		return j.finish(ctx, f)
	}
}

// openState measures the memory that holds the load's windows, none of which fires, and then restores them.
func openState(restores int) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		p, err := j.startAndCatchUp(ctx, "PPROF=true")
		if err != nil {
			return nil, err
		}
		f := figures{}
		if f[liveHeap], err = p.liveHeapMiB(ctx); err != nil {
			return nil, err
		}
		f[restingRSS] = p.memoryMiB("VmRSS")
		if err := p.stop(); err != nil {
			return nil, err
		}
		f[peakRSS] = p.peakMiB
		f[openEntries] = float64(j.work.Keys)

		var seconds []float64
		for range restores {
			p, err := j.runToExit(ctx, "STOP_AT=caught_up")
			if err != nil {
				return nil, err
			}
			took, err := restoreSeconds(p.log())
			if err != nil {
				return nil, p.failure(err.Error())
			}
			seconds = append(seconds, took)
			f[restoreTime] = median(seconds)
		}
		return j.finish(ctx, f)
	}
}

// liveHeapMiB collects garbage twice, since pooled buffers outlive one collection.
func (p *process) liveHeapMiB(ctx context.Context) (float64, error) {
	const path = "/debug/pprof/heap?gc=1&debug=1"
	if _, err := p.get(ctx, path); err != nil {
		return 0, err
	}
	text, err := p.get(ctx, path)
	return numberAfter(text, "# HeapAlloc =") / (1 << 20), err
}

func restoreSeconds(log string) (float64, error) {
	for line := range strings.Lines(log) {
		var entry struct {
			Msg     string  `json:"msg"`
			Seconds float64 `json:"seconds"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "state restored" {
			return entry.Seconds, nil
		}
	}
	return 0, errors.New(`logged no "state restored"`)
}
