// Package eventfile reads records from a file, in constant memory: JSON Lines, a
// JSON array or pretty-printed objects, holding events or the envelopes that
// kcat -J prints.
package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

// defaultTopic is the topic of records that name none.
const defaultTopic = "events"

// Partition is a partition that occurs in the file.
type Partition struct {
	Topic     string
	Partition int32
}

// Entry is one record of the file. It is valid until the next call of Next.
type Entry struct {
	// Line is where the record starts, from 1.
	Line int
	// Input is the record's index in Partitions.
	Input  int
	Record event.Record
	// Invalid is set for a line that gives no record to decode, being too large or
	// no envelope. Record.Value then holds the line, or its start.
	Invalid *event.Invalid
}

// Reader yields the records of a file in order.
type Reader struct {
	kcat       bool
	shape      shape
	splitter   *splitter
	envelope   envelope
	partitions []Partition
	inputs     map[Partition]int
	entry      Entry
	count      int64
	cleanUp    []func() error

	warnings   []string
	sawNonUTF8 bool
}

// Open reads the named file, or stdin for "" and "-". With kcat it first reads
// all of the input to find the partitions, keeping a copy of a pipe.
// The job's options say what a plain record looks like.
func Open(name string, stdin io.Reader, kcat bool, job *event.Options) (_ *Reader, err error) {
	r := &Reader{kcat: kcat, partitions: []Partition{{Topic: defaultTopic}}}
	switch {
	case kcat:
	case job.Decode != nil:
		r.shape = lines
	case job.Unnest.TakePayload():
		r.shape = arrays
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
		}
	}()
	in := stdin
	if name != "" && name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		in = file
		r.cleanUp = append(r.cleanUp, file.Close)
	}
	if kcat {
		if in, err = r.findPartitions(in); err != nil {
			return nil, err
		}
	}
	return r, r.start(in)
}

func (r *Reader) start(in io.Reader) error {
	text, err := asUTF8(in)
	r.splitter = &splitter{in: text, shape: r.shape, line: 1, limit: event.MaxRecordBytes}
	r.count = 0
	if r.kcat {
		r.splitter.limit *= maxEscapeGrowth
	}
	return err
}

// findPartitions reads in to its end, and returns the same bytes again.
func (r *Reader) findPartitions(in io.Reader) (io.Reader, error) {
	again, ok := in.(io.ReadSeeker)
	var from int64
	var err error
	if ok {
		from, err = again.Seek(0, io.SeekCurrent)
	}
	if !ok || err != nil {
		if again, err = r.keep(in); err != nil {
			return nil, err
		}
		in = again
		from = 0
	}
	if err := r.start(in); err != nil {
		return nil, err
	}
	found := map[Partition]int{}
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if e.Invalid == nil {
			found[Partition{e.Record.Topic, e.Record.Partition}] = 0
		}
	}
	if len(found) > 0 {
		r.partitions = slices.SortedFunc(maps.Keys(found), func(a, b Partition) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
	} else if r.count > 0 {
		r.warnings = append(r.warnings, `no line is an envelope from kcat -J, with a "payload"; for plain events, leave out --kcat`)
	}
	for i, p := range r.partitions {
		found[p] = i
	}
	r.inputs = found
	_, err = again.Seek(from, io.SeekStart)
	return again, err
}

// Partitions is sorted and never empty. Plain events are all in one.
func (r *Reader) Partitions() []Partition { return r.partitions }

// Next returns the next record, or io.EOF.
func (r *Reader) Next() (*Entry, error) {
	it, err := r.splitter.next()
	if err != nil {
		return nil, err
	}
	e := &r.entry
	*e = Entry{Line: it.line, Record: event.Record{Topic: defaultTopic, Offset: r.count, Value: it.text}}
	r.count++
	switch {
	case it.tooLarge:
		e.Invalid = invalid(event.ReasonTooLarge, fmt.Sprintf("the record is larger than the limit of %d MiB", event.MaxRecordBytes>>20))
	case r.shape == lines:
	case !r.kcat:
		r.inspectPlain(it)
	case !r.envelope.read(it.text, &e.Record):
		e.Invalid = invalid(event.ReasonDecode, "the line is not an envelope from kcat -J")
	case r.inputs != nil:
		var known bool
		if e.Input, known = r.inputs[Partition{e.Record.Topic, e.Record.Partition}]; !known {
			return nil, fmt.Errorf("line %d has a new partition: the file changed while it was read", it.line)
		}
	}
	return e, nil
}

func invalid(reason, message string) *event.Invalid {
	return &event.Invalid{Reason: reason, Message: message, Summary: message}
}

func (r *Reader) inspectPlain(it item) {
	if r.count == 1 {
		if record := (event.Record{}); r.envelope.read(it.text, &record) && record.Topic != "" && record.TimestampMs != 0 {
			r.warnings = append(r.warnings, "the first line looks like an envelope from kcat -J; add --kcat to read the events inside")
		}
	}
	if !r.sawNonUTF8 && !utf8.Valid(it.text) {
		r.sawNonUTF8 = true
		r.warnings = append(r.warnings, fmt.Sprintf("line %d is not UTF-8, so its text will not match a filter and its key may come out in base64; save the file as UTF-8", it.line))
	}
}

// Warnings returns what has looked wrong about the file since the last call.
func (r *Reader) Warnings() []string {
	warnings := r.warnings
	r.warnings = nil
	return warnings
}

// Close releases the file. It does not close stdin.
func (r *Reader) Close() (err error) {
	for _, f := range r.cleanUp {
		err = errors.Join(err, f())
	}
	r.cleanUp = nil
	return err
}
