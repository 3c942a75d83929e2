package format

import (
	"errors"
	"sync/atomic"
)

// ErrInTurn stops a Reader that is Ahead at a record which must be read after
// all those before it, because it adds to the evidence or depends on it.
var ErrInTurn = errors.New("the record must be read in its turn")

// evidence is the set of things that a topic's records have shown. It only grows,
// so reading a record twice changes nothing. The bits are stored.
type evidence uint32

// Below these, each framing has the bit of its number. It is set by a payload
// that reads in that way alone.
const (
	// plainKeys is set if the first key that read only one way had no frame.
	plainKeys evidence = 1 << (8 + iota)
	// framedKeys is set by any key that surely had one.
	framedKeys
	// falseFrames is set if, before that, a key only looked framed.
	falseFrames
)

func (f Framing) evidence() evidence { return 1 << f }

type topic struct {
	name string
	// valueSubject and keySubject are where a registry keeps the topic's schemas, by default.
	valueSubject, keySubject string
	shown                    atomic.Uint32
	// firstSchema is the id in the first frame that SCHEMA_FILE has read, and doubted has the doubts that have been told.
	firstSchema atomic.Pointer[string]
	doubted     [Encrypted + 1]atomic.Bool
}

func (t *topic) has(e evidence) bool { return evidence(t.shown.Load())&e != 0 }

func (s *Shared) topic(name string) *topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topics[name]
	if t == nil {
		t = &topic{name: name}
		if name != "" {
			t.valueSubject = name + "-value"
			t.keySubject = name + "-key"
		}
		s.topics[name] = t
	}
	return t
}

// learn adds to the evidence of the current record's topic.
func (r *Reader) learn(e evidence) error {
	switch {
	case evidence(r.topic.shown.Load())&e == e:
	case r.Ahead:
		return ErrInTurn
	default:
		r.topic.shown.Or(uint32(e))
	}
	return nil
}

// Save returns, by topic, what FRAMING=auto and KEY_FORMAT=auto go by. It belongs
// in the checkpoint, so that a record reads the same after a restart.
func (s *Shared) Save() map[string]uint16 {
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := map[string]uint16{}
	for name, t := range s.topics {
		if shown := t.shown.Load(); shown != 0 {
			saved[name] = uint16(shown)
		}
	}
	return saved
}

// Restore adds what Save returned.
func (s *Shared) Restore(saved map[string]uint16) {
	for name, shown := range saved {
		s.topic(name).shown.Or(uint32(shown))
	}
}
