package reprocess

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
)

// A session's bounds are part of its name, so new events or another filter do
// not revise it: they put other sessions in its place. Written and recomputed
// sessions that overlap therefore form a cluster, which is corrected whole or not at all.
//
//	written     [──a──)   [──b──)
//	recomputed  [───────c───────)    c replaces a and b, which get empty results
//
// A written session counts unless it is empty or retracted, or the highest
// revision of another lists it in "replaces". That needs no order between
// partitions and survives compaction, so every revision repeats the list.

// sessions holds the recomputed ones, by their number in the history.
type sessions struct {
	fired keyset.Paged[session]
	bytes int64
	// value and all are scratch space.
	value, all []byte
}

type session struct {
	columns   columns
	timeMs    int64
	retracted bool
}

// sessionBytes is about what a session takes beyond its aggregates, from its firing on.
const sessionBytes = 160

// heldSessionBytes is the part of that which is not the history's.
const heldSessionBytes = 64

// columns are a result's JSON values, each with its size.
type columns []byte

func (c columns) AppendJSON(dst []byte, column int) []byte {
	values := wire.Reader{Data: c}
	for range column {
		values.Sized()
	}
	return append(dst, values.Sized()...)
}

func (s *sessions) keep(h *written.History, r *output.Result, columnCount int) {
	s.all = s.all[:0]
	for i := range columnCount {
		s.value = r.Columns.AppendJSON(s.value[:0], i)
		s.all = wire.AppendSized(s.all, s.value)
	}
	id := h.Number(0, r.Key, r.Span)
	h.At(id).Recomputed = true
	s.fired.GrowTo(int(id) + 1)
	*s.fired.At(id) = session{bytes.Clone(s.all), r.TimeMs, r.Retracted}
	s.bytes += heldSessionBytes + int64(len(s.all))
}

// A member is a session of a cluster.
type member struct {
	id uint32
	windows.Span
	was *written.Latest
	// stands is set if readers count it now, and exists if they should.
	stands, exists bool
}

func (p *pass) correctSessions() error {
	h := &p.history
	ids := make([]uint32, h.Len())
	for i := range ids {
		ids[i] = uint32(i)
	}
	slices.SortFunc(ids, func(a, b uint32) int {
		_, keyA, spanA := h.Window(a)
		_, keyB, spanB := h.Window(b)
		return cmp.Or(bytes.Compare(keyA, keyB), compareSpans(spanA, spanB))
	})
	var cluster []member
	for len(ids) > 0 {
		_, key, bounds := h.Window(ids[0])
		for cluster = cluster[:0]; len(ids) > 0; ids = ids[1:] {
			_, nextKey, span := h.Window(ids[0])
			if len(cluster) > 0 && (span.StartMs >= bounds.EndMs || !bytes.Equal(nextKey, key)) {
				break
			}
			cluster = append(cluster, member{id: ids[0], Span: span, was: h.At(ids[0])})
			bounds.EndMs = max(bounds.EndMs, span.EndMs)
		}
		switch {
		case bounds.EndMs <= p.afterMs || bounds.StartMs >= p.toMs:
		case bounds.StartMs >= p.fromMs && bounds.EndMs > p.toMs && p.toMs < p.run.options.Range.EndMs:
			p.unfinishedMs = min(p.unfinishedMs, bounds.StartMs)
		default:
			whole := bounds.StartMs >= p.fromMs && bounds.EndMs <= p.toMs && !p.run.options.Live.isOpenBefore(key, bounds.EndMs)
			// A rebuild deals with the sessions that end later itself.
			p.correctCluster(key, cluster, whole || p.run.rebuilds())
			if err := p.run.options.Output.Settle(); err != nil {
				return err
			}
		}
	}
	return nil
}

func compareSpans(a, b windows.Span) int {
	return cmp.Or(cmp.Compare(a.StartMs, b.StartMs), cmp.Compare(a.EndMs, b.EndMs))
}

func find(cluster []member, span windows.Span) *member {
	if i, ok := slices.BinarySearchFunc(cluster, span, func(m member, s windows.Span) int { return compareSpans(m.Span, s) }); ok {
		return &cluster[i]
	}
	return &member{}
}

// correctCluster only counts the corrections of one that is not whole. Writing
// those inside the range would count events twice, or not at all.
func (p *pass) correctCluster(key []byte, cluster []member, whole bool) {
	p.judge(key, cluster)
	excluded := slices.ContainsFunc(cluster, func(m member) bool { return !p.run.spec.WritesWindow(m.EndMs) })
	var vanished []windows.Span
	for _, m := range cluster {
		if m.stands && !m.was.Recomputed {
			vanished = append(vanished, m.Span)
		}
	}
	for _, m := range cluster {
		listed := p.history.Replaces(m.id)
		replaces := slices.DeleteFunc(slices.Clone(listed), func(s windows.Span) bool { return find(cluster, s).exists })
		frees := len(replaces) < len(listed)

		result := p.removal(0, key, m.Span)
		change := Removed
		if m.was.Recomputed {
			s := p.sessions.fired.At(m.id)
			result.Columns = s.columns
			result.TimeMs = s.timeMs
			result.Retracted = s.retracted
		}
		inRange := m.StartMs >= p.fromMs && m.EndMs > p.afterMs && m.EndMs <= p.toMs
		switch {
		case !inRange && (!whole || p.run.rebuilds()), !m.exists && !m.stands && !frees:
			continue
		case !m.was.Recomputed && p.run.rebuilds():
			p.run.Vanished++
			continue
		case m.exists && !m.stands:
			change = Added
		case m.exists && !frees && !p.run.comparer.Differs(result, m.was):
			p.run.Unchanged++
			continue
		case m.exists:
			change = Changed
		}
		if !whole {
			p.run.Entangled++
			continue
		}
		if excluded {
			p.run.Excluded++
			continue
		}
		// Recomputed sessions are in order and do not overlap, so each vanished one is passed once.
		for m.was.Recomputed && len(vanished) > 0 && vanished[0].EndMs <= m.StartMs {
			vanished = vanished[1:]
		}
		for i := 0; m.was.Recomputed && i < len(vanished) && vanished[i].StartMs < m.EndMs; i++ {
			if vanished[i].EndMs > m.StartMs {
				replaces = append(replaces, vanished[i])
			}
		}
		result.Replaces = replaces
		p.write(change, result, m.was)
	}
}

func (p *pass) judge(key []byte, cluster []member) {
	for i := range cluster {
		m := &cluster[i]
		m.exists = m.was.Recomputed && !p.sessions.fired.At(m.id).retracted
		emptied := !m.exists && m.was.Late && !p.run.comparer.Differs(p.query.Empty(0, key, m.Span), m.was)
		m.stands = m.was.Stands() && !emptied
	}
	for _, m := range cluster {
		for _, span := range p.history.Replaces(m.id) {
			find(cluster, span).stands = false
		}
	}
}
