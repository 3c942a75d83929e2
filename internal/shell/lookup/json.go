package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
)

// readJSON reads one object, whose members are the rows.
func (f *fileReading) readJSON(ctx context.Context) error {
	in := json.NewDecoder(f.text)
	if opener, err := in.Token(); opener != json.Delim('{') {
		return f.brokenJSON(err, in.InputOffset())
	}
	var member json.RawMessage
	for in.More() && ctx.Err() == nil {
		f.text.N = field.MaxRecordBytes
		name, err := in.Token()
		key, isKey := name.(string)
		if !isKey {
			return f.brokenJSON(err, in.InputOffset())
		}
		if err := in.Decode(&member); err != nil {
			return f.brokenJSON(err, in.InputOffset())
		}
		if err := f.putMember([]byte(key), member, in.InputOffset()); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if closer, err := in.Token(); closer != json.Delim('}') {
		return f.brokenJSON(err, in.InputOffset())
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return f.brokenJSON(err, in.InputOffset())
	}
	return nil
}

// putMember takes a row, or in a dated table an array of versions.
func (f *fileReading) putMember(key []byte, member json.RawMessage, endsAt int64) error {
	if string(member) == "null" {
		if !f.Dated {
			f.rows.Put(key, nil, lookup.Stamp{})
		}
		return nil
	}
	versions := []json.RawMessage{member}
	if f.Dated && member[0] == '[' {
		versions = nil
		if err := json.Unmarshal(member, &versions); err != nil {
			return f.brokenJSON(err, endsAt)
		}
	}
	for _, version := range versions {
		row, err := f.Packer.ReadJSON(version)
		if err != nil {
			return fmt.Errorf("the member of %s that ends at byte %d cannot be a row: %w", f.File, endsAt, err)
		}
		if err := f.put(key, row); err != nil {
			return err
		}
	}
	return nil
}

func (f *fileReading) brokenJSON(err error, after int64) error {
	switch {
	case isUnread(err):
		return err
	case f.text.N == 0:
		return fmt.Errorf("%s has a member of more than the limit of %d MiB, after byte %d", f.File, field.MaxRecordBytes>>20, after)
	default:
		// The parser's own words would quote the file.
		return fmt.Errorf(`%s is not one JSON object such as {"KEY": {"FIELD": 1}}: it goes wrong after byte %d. A file is read as CSV if its name ends in .csv`, f.File, after)
	}
}
