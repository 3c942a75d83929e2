package rebuild

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/windows"
)

// This file compares the rebuilt windows with the results that the job has written.

// CompareClosed gives the output what differs of the closed windows. The job may be running.
func (b *Build) CompareClosed(results complete.Log, expiry written.Expiry, passBytes int64) error {
	b.expiry = expiry
	if b.Scope.ClosedMs <= b.Scope.AfterMs {
		return b.ReadResults(results)
	}
	run, err := reprocess.New(reprocess.Options{
		Spec: b.Spec, Range: windows.Span{StartMs: b.Scope.FromMs, EndMs: b.Scope.ClosedMs}, RebuildAfterMs: &b.Scope.AfterMs,
		Input: b.Input, Results: results, Output: b, Expiry: expiry, MemoryBytes: passBytes, MostMemoryBytes: b.MemoryBytes, NowMs: b.NowMs,
	})
	for err == nil && !run.Finished() {
		err = run.Pass()
	}
	if err != nil {
		return err
	}
	b.Summary = run.Summary
	return b.ReadResults(results)
}

// Write passes a result on to the output, unless that would break a published watermark.
func (b *Build) Write(change reprocess.Change, result *output.Result) {
	if result.EndMs <= b.publishedMs {
		b.fail(brokenWatermark(b.publishedMs))
		return
	}
	b.Output.Write(change, result)
}

// Settle follows results that readers must see together.
func (b *Build) Settle() error {
	if b.err != nil {
		return b.err
	}
	return b.Output.Settle()
}

func brokenWatermark(publishedMs int64) error {
	return fmt.Errorf("the job has published the watermark %s, and these settings would write results behind it: use the handover of docs/scaling.md",
		output.Time(publishedMs))
}

// ReadResults notes what has been written of the windows that are not closed.
func (b *Build) ReadResults(results complete.Log) error {
	afterMs := b.Scope.ClosedMs
	if b.isSessions() {
		afterMs = b.Scope.FromMs // An open session may absorb a closed one.
	}
	return results.Each(results.Extents, func(_ int, records []event.Record) error {
		for i := range records {
			w := b.comparer.Read(records[i].Value)
			if w == nil || w.EndMs <= afterMs {
				continue
			}
			if size := b.comparer.SizeOf(w.Span, w.Window); size >= 0 {
				b.history.Add(size, w)
			} else {
				b.Summary.Foreign++
			}
		}
		return b.measure()
	})
}

// Fire takes the job as it is held, once all its input and results have been read. It
// writes the windows that the watermark has passed, and has later results go on from the written revisions.
func (b *Build) Fire(held *Job) error {
	b.Stored = held
	b.publishedMs = held.publishedMs()
	b.dropReplacedSessions()
	b.matchWritten()
	b.put = b.compare
	for shard, q := range b.queries {
		if b.watermarkMs(shard) < b.publishedMs && !b.keepsPlacement() && !held.Spec.Routed() {
			return brokenWatermark(b.publishedMs)
		}
		fire(q, b.watermarkMs(shard), b.Input.NewestMs())
	}
	for id := range b.history.Len() {
		was := b.history.At(id)
		if was.Written && (was.Recomputed || !b.isSessions()) {
			size, key, window := b.history.Window(id)
			b.setWritten(size, key, window, windows.Written{Count: was.Revision + 1, Stands: was.Stands(), Replaces: b.history.Replaces(id)})
		}
	}
	return b.err
}

// queriesOf returns those that may have a key.
func (b *Build) queriesOf(key []byte) []*query.Query {
	if b.Spec.Routed() {
		return b.queries[b.Spec.ShardOfKey(key):][:1]
	}
	return b.queries
}

func (b *Build) setWritten(size int, key []byte, window windows.Span, w windows.Written) {
	for _, q := range b.queriesOf(key) {
		q.SetWritten(size, key, window, w)
	}
}

// find returns the rebuilt window that holds a time, if the key has events in it.
func (b *Build) find(size int, key []byte, atMs int64) (windows.Span, bool) {
	for _, q := range b.queriesOf(key) {
		if result, finding := q.Read(key, atMs, size, query.ReadLimits{MergeBytes: math.MaxInt64, ShownBytes: math.MaxInt64}); finding == windows.Found {
			return result.Span, true
		}
	}
	return windows.Span{}, false
}

// dropReplacedSessions notes which written sessions no longer count for readers.
func (b *Build) dropReplacedSessions() {
	for id := range b.history.Len() {
		_, key, _ := b.history.Window(id)
		for _, span := range b.history.Replaces(id) {
			b.history.Find(0, key, span).Retracted = true
		}
	}
}

// matchWritten counts the results whose windows no longer exist, and has each session replace the written ones that it overlaps.
func (b *Build) matchWritten() {
	type session struct {
		key string
		windows.Span
	}
	sessions := map[session]windows.Written{}
	for id := range b.history.Len() {
		was := b.history.At(id)
		size, key, window := b.history.Window(id)
		rebuilt, exists := b.find(size, key, window.EndMs-1)
		if !exists && b.isSessions() {
			rebuilt, exists = b.find(size, key, window.StartMs)
		}
		if !exists && was.Stands() && window.EndMs > b.Scope.ClosedMs && b.Spec.Query.EmptyWindowsMs == 0 {
			b.Summary.Vanished++
		}
		if !exists || !b.isSessions() || rebuilt.EndMs <= b.Scope.ClosedMs {
			continue
		}
		name := session{string(key), rebuilt}
		w := sessions[name]
		if rebuilt == window {
			w.Count = was.Revision + 1
			w.Replaces = append(w.Replaces, b.history.Replaces(id)...)
		} else if was.Stands() {
			w.Replaces = append(w.Replaces, window)
		}
		w.Stands = w.Stands || was.Stands()
		sessions[name] = w
	}
	for name, w := range sessions {
		slices.SortFunc(w.Replaces, func(a, b windows.Span) int {
			return cmp.Or(cmp.Compare(a.StartMs, b.StartMs), cmp.Compare(a.EndMs, b.EndMs))
		})
		w.Replaces = slices.Compact(w.Replaces)
		b.setWritten(0, []byte(name.key), name.Span, w)
	}
}

// compare takes a window as it fires at the switch, and writes it if it differs.
func (b *Build) compare(result *output.Result) {
	size := b.comparer.SizeOf(result.Span, result.Window)
	id := b.history.Number(size, result.Key, result.Span)
	was := b.history.At(id)
	was.Recomputed = true
	replacesMore := slices.ContainsFunc(result.Replaces, func(s windows.Span) bool { return b.history.Find(size, result.Key, s).Stands() })
	change := reprocess.Changed
	switch {
	case result.Retracted && (was.Stands() || replacesMore):
		change = reprocess.Removed
	case result.Retracted:
		return
	case !was.Stands():
		change = reprocess.Added
	case !replacesMore && !b.comparer.Differs(result, was):
		b.Summary.Unchanged++
		return
	}
	b.expiry.Revise(result, was, b.NowMs)
	if !was.Written || was.Early {
		result.Firing = windows.OnTime
	}
	*was = written.Latest{Revision: result.Revision, Written: true, Retracted: result.Retracted, Recomputed: true}
	b.history.SetReplaces(id, result.Replaces)
	b.Summary.Corrections[change]++
	b.Write(change, result)
}
