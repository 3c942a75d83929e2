package complete

import "github.com/tidemark-stream/tidemark/internal/core/event"

// Extent is the offsets [From, To) of a partition.
type Extent struct {
	Topic     string
	Partition int32
	From, To  int64
}

// A Log is some partitions, as they were when a command began.
type Log struct {
	Extents []Extent
	// Open starts to read a part of each of the extents.
	Open func([]Extent) Cursor
}

// A Cursor reads the committed records of some extents.
type Cursor interface {
	// Next returns some records of an extent, which are valid until the next call, or none at its end.
	// It is cheapest to stay with an extent for a while.
	Next(extent int) ([]event.Record, error)
	Close()
}

// Each gives take the records within a part of each extent, one extent after the other.
func (l Log) Each(parts []Extent, take func(extent int, records []event.Record) error) error {
	cursor := l.Open(parts)
	defer cursor.Close()
	for i := 0; i < len(parts); {
		records, err := cursor.Next(i)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			i++
		} else if err := take(i, records); err != nil {
			return err
		}
	}
	return nil
}
