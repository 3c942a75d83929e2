package pipeline

import (
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
)

// DivertLate gives write the late topic's copy of a record, for a caller that places its events itself.
func (s *Source) DivertLate(r *event.Record, late []*event.Event, watermarkMs int64, write func(output.Message)) {
	var items []byte
	for _, e := range late {
		items = appendItem(items, e)
	}
	m := s.encoder.Late(r, late[0].TimeMs, watermarkMs)
	if len(items) > 0 {
		m.Headers = append(m.Headers, event.Header{Key: []byte(headerItems), Value: items})
	}
	if s.spec.WritesWindow(r.TimestampMs + 1) {
		write(m)
	}
}
