package windows

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// model is the rules of windows in their plainest form: it keeps every window
// by itself, and looks at all of them at every step.
type model struct {
	Config
	having      bool // results whose sum is a multiple of 3 fail
	watermarkMs int64
	open        []*modelWindow
	results     []modelResult
}

type modelWindow struct {
	key string
	Span
	events                   []modelEvent
	written                  int
	replaces                 []Span
	fired, changed, standing bool
}

type modelEvent struct{ ms, value int64 }

// modelResult is a result in a form that can be compared.
type modelResult struct {
	key string
	Span
	firing            Firing
	revision          int
	retracted         bool
	columns, replaces string
}

func spansText(spans []Span) string {
	if len(spans) == 0 {
		return ""
	}
	return fmt.Sprint(spans)
}

// columns gives count and sum, and then exact_distinct and collect if the model has them.
func (m *model) columns(w *modelWindow) (text string, sum int64) {
	if len(w.events) == 0 {
		return strings.Repeat("0 null ", len(m.Aggregates)/2), 0
	}
	for _, e := range w.events {
		sum += e.value
	}
	text = strconv.Itoa(len(w.events)) + " " + strconv.FormatInt(sum, 10) + " "
	if len(m.Aggregates) == 2 {
		return text, sum
	}
	slices.SortFunc(w.events, func(a, b modelEvent) int { return cmp.Or(cmp.Compare(a.ms, b.ms), cmp.Compare(a.value, b.value)) })
	var values []string
	for _, e := range w.events {
		values = append(values, strconv.FormatInt(e.value, 10))
	}
	list := strings.Join(values, ",")
	slices.Sort(values)
	return text + strconv.Itoa(len(slices.Compact(values))) + " [" + list + "] ", sum
}

func (m *model) write(w *modelWindow, firing Firing) {
	columns, sum := m.columns(w)
	fails := m.having && sum%3 == 0
	if !fails || w.standing {
		m.results = append(m.results, modelResult{w.key, w.Span, firing, w.written, fails, columns, spansText(w.replaces)})
		w.written++
	}
	w.standing, w.changed = !fails, false
}

// fireEmpty reports false if the key has that window already.
func (m *model) fireEmpty(key string, span Span) bool {
	if slices.ContainsFunc(m.open, func(w *modelWindow) bool { return w.Span == span && w.key == key }) {
		return false
	}
	w := &modelWindow{key: key, Span: span, fired: true}
	m.open = append(m.open, w)
	m.write(w, OnTime)
	return true
}

// reachedMs is the greatest end that has fired.
func (m *model) reachedMs() int64 {
	if m.Kind == Session && m.PerPartition {
		return m.watermarkMs - 1
	}
	return m.watermarkMs
}

func floorTo(ms, step, offset int64) int64 { return ms - ((ms-offset)%step+step)%step }

func (m *model) spans(ms int64) (spans []Span) {
	size, slide := m.Size.N, m.Slide.N
	switch m.Kind {
	case Cumulative:
		start := floorTo(ms, size, m.OffsetMs)
		for end := start; end < start+size; {
			if end = min(end+slide, start+size); end > ms {
				spans = append(spans, Span{start, end})
			}
		}
		return spans
	case Tumbling:
		slide = size
	}
	for start := floorTo(ms, slide, m.OffsetMs); start+size > ms; start -= slide {
		spans = append(spans, Span{start, start + size})
	}
	return spans
}

func (m *model) add(key string, ms, value, ownMs int64) Placement {
	judgeMs := m.watermarkMs
	if m.PerPartition {
		judgeMs = max(judgeMs, ownMs)
	}
	if m.Kind == Session {
		return m.addToSession(key, ms, value, judgeMs)
	}
	all := m.spans(ms)
	open := slices.DeleteFunc(slices.Clone(all), func(s Span) bool { return s.EndMs+m.LatenessMs <= judgeMs })
	for _, span := range open {
		i := slices.IndexFunc(m.open, func(w *modelWindow) bool { return w.Span == span && w.key == key })
		if i < 0 {
			i = len(m.open)
			m.open = append(m.open, &modelWindow{key: key, Span: span})
		}
		m.join(m.open[i], ms, value)
	}
	switch len(open) {
	case 0:
		return Late
	case len(all):
		return Placed
	}
	return PartlyLate
}

func (m *model) join(w *modelWindow, ms, value int64) {
	w.events = append(w.events, modelEvent{ms, value})
	w.changed = true
	if w.fired = w.EndMs <= m.reachedMs(); w.fired {
		m.write(w, LateFiring)
	}
}

func (m *model) addToSession(key string, ms, value, judgeMs int64) Placement {
	cut := func(ms int64) int64 {
		if m.Cut.N == 0 {
			return 1 << 40
		}
		return floorTo(ms, m.Cut.N, m.OffsetMs) + m.Cut.N
	}
	own := Span{ms, min(ms+m.GapMs, cut(ms))}
	touches := func(w *modelWindow) bool {
		return w.key == key && w.StartMs <= own.EndMs && own.StartMs <= w.EndMs && cut(w.StartMs) == cut(ms)
	}
	merged := &modelWindow{key: key, Span: own}
	var absorbed []*modelWindow
	for _, w := range m.open {
		if touches(w) {
			absorbed = append(absorbed, w)
			merged.Span = Span{min(merged.StartMs, w.StartMs), max(merged.EndMs, w.EndMs)}
		}
	}
	if m.PerPartition && ms+m.LatenessMs < judgeMs || merged.EndMs+m.LatenessMs <= m.reachedMs() {
		return Late
	}
	if len(absorbed) == 1 && absorbed[0].Span == merged.Span {
		m.join(absorbed[0], ms, value)
		return Placed
	}
	slices.SortFunc(absorbed, func(a, b *modelWindow) int { return int(a.StartMs - b.StartMs) })
	for _, w := range absorbed {
		merged.events = append(merged.events, w.events...)
		merged.standing = merged.standing || w.standing
		if w.written > 0 {
			merged.replaces = append(merged.replaces, w.Span)
		} else {
			merged.replaces = append(merged.replaces, w.replaces...)
		}
	}
	m.open = append(slices.DeleteFunc(m.open, touches), merged)
	m.join(merged, ms, value)
	return Placed
}

func (m *model) advance(watermarkMs int64) {
	m.watermarkMs = watermarkMs
	for _, w := range m.open {
		if !w.fired && w.EndMs <= m.reachedMs() {
			w.fired = true
			m.write(w, OnTime)
		}
	}
	m.open = slices.DeleteFunc(m.open, func(w *modelWindow) bool { return w.EndMs+m.LatenessMs <= m.reachedMs() })
}

func (m *model) fireEarly() {
	for _, w := range m.open {
		if w.changed && !w.fired {
			m.write(w, Early)
		}
	}
}

// restart has every window count as changed, as a restore does.
func (m *model) restart() {
	for _, w := range m.open {
		w.changed = true
	}
}
