package offline

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/cli/eventfile"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// Taken is a record that the driver has taken. It is only lent.
type Taken struct {
	Input  int
	Record *event.Record
	// Events is empty for a line of a file that holds no record.
	Events []event.Event
}

// ReadFile adds the partitions of a file as inputs, and takes its records in
// order. It calls before, which may be nil, with the line of each, and then after.
func (d *Driver) ReadFile(ctx context.Context, file *eventfile.Reader, before func(line int), after func(Taken) error) error {
	for _, p := range file.Partitions() {
		d.AddInput(p.Topic, p.Partition)
	}
	for ctx.Err() == nil {
		entry, err := file.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if before != nil {
			before(entry.Line)
		}
		taken := Taken{Input: entry.Input, Record: &entry.Record}
		if entry.Invalid != nil {
			d.Reject(entry.Input, &entry.Record, entry.Invalid)
			d.fire()
		} else if taken.Events, err = d.Take(ctx, entry.Input, &entry.Record); err != nil {
			return fmt.Errorf("line %d: %w", entry.Line, err)
		}
		if err := after(taken); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// ReadRanges adds the ranges as inputs, and takes the committed records of one
// after the other. It returns the inputs that retention cut short while they were read.
func (d *Driver) ReadRanges(ctx context.Context, client *kgo.Client, ranges []kafka.Range, after func(Taken) error) (cutShort []int, err error) {
	for _, r := range ranges {
		d.AddInput(r.Topic, r.Partition)
	}
	scanner := kafka.NewScanner(client, d.options.Patience, ranges...)
	defer scanner.Close()
	for input := range ranges {
		err := d.readRange(ctx, scanner, input, after)
		if _, lost := errors.AsType[*consumer.LostError](err); lost {
			cutShort = append(cutShort, input)
		} else if err != nil {
			return nil, err
		}
	}
	return cutShort, nil
}

func (d *Driver) readRange(ctx context.Context, scanner *kafka.Scanner, input int, after func(Taken) error) error {
	for {
		record, err := scanner.Next(ctx, input)
		if record == nil {
			return kafka.Explained(err)
		}
		events, err := d.Take(ctx, input, record)
		if err != nil {
			return err
		}
		if err := after(Taken{input, record, events}); err != nil {
			return err
		}
	}
}
