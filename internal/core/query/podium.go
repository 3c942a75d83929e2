package query

import (
	"cmp"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/windows"
)

// podiumBytes is how much of a window's TOP is certain to be written in order.
const podiumBytes = 256 << 10

// A podium holds a window's winners, which fire in any order, to write them best
// first. It is empty whenever the query could be saved.
type podium struct {
	held   []heldResult
	text   []byte
	header [1]event.Header
}

// A heldResult lies in the podium's text, as its key, its value and the value of its header.
type heldResult struct {
	place                  int
	firing                 windows.Firing
	key, value, time, next int
	nullKey                bool
}

// hold copies a result, and reports whether the podium should now be flushed.
func (p *podium) hold(m output.Message, place int, firing windows.Firing) (full bool) {
	h := heldResult{place: place, firing: firing, key: len(p.text), nullKey: m.Key == nil}
	h.value = h.key + len(m.Key)
	h.time = h.value + len(m.Value)
	p.text = append(append(append(p.text, m.Key...), m.Value...), m.Headers[0].Value...)
	h.next = len(p.text)
	p.header[0].Key = m.Headers[0].Key
	p.held = append(p.held, h)
	return len(p.text) >= podiumBytes
}

func (p *podium) flush(write func(output.Message, windows.Firing) bool) (more bool) {
	slices.SortFunc(p.held, func(a, b heldResult) int { return cmp.Compare(a.place, b.place) })
	more = true
	for _, h := range p.held {
		p.header[0].Value = p.text[h.time:h.next]
		m := output.Message{Value: p.text[h.value:h.time], Headers: p.header[:]}
		if !h.nullKey {
			m.Key = p.text[h.key:h.value]
		}
		more = write(m, h.firing) && more
	}
	p.held, p.text = p.held[:0], p.text[:0]
	return more
}

func (p *podium) bytes() int64 { return int64(cap(p.text) + 64*cap(p.held)) }
