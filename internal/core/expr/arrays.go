package expr

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
)

// This file has the functions that give arrays.

var errTooManyElements = fmt.Errorf("has more than the limit of %d elements", field.MaxElements)

// setArray makes the result an array of texts, in which one that is not there is null.
func (c *Call) setArray(elements iter.Seq2[[]byte, bool]) error {
	out := append(c.Arena.Bytes, '[')
	n := 0
	for text, there := range elements {
		if n > 0 {
			out = append(out, ',')
		}
		n++
		if there {
			out = jsontext.AppendString(out, text)
		} else {
			out = append(out, "null"...)
		}
		if n > field.MaxElements {
			return errTooManyElements
		}
		if len(out)-len(c.Arena.Bytes) > 2*field.MaxRecordBytes {
			return errArrayTooLong
		}
	}
	c.Result.Set(field.Array, c.Arena.Keep(append(out, ']')))
	return nil
}

// An array may be longer than the longest text, since its elements gain quotes and escapes.
var errArrayTooLong = fmt.Errorf("is longer as JSON than the limit of %d MiB", 2*field.MaxRecordBytes>>20)

func split(c *Call) error {
	s, separator := c.Args[0].Text, c.Args[1].Text
	return c.setArray(func(yield func([]byte, bool) bool) {
		if len(separator) == 0 {
			yield(s, true)
			return
		}
		for part := range bytes.SplitSeq(s, separator) {
			if !yield(part, true) {
				return
			}
		}
	})
}

func regexpExtractAll(c *Call) error {
	group, err := c.whole(2, 0)
	if err != nil || group < 0 || group > int64(c.pattern.NumSubexp()) {
		return err
	}
	s := c.Args[0].Text
	return c.setArray(func(yield func([]byte, bool) bool) {
		for _, at := range c.pattern.FindAllSubmatchIndex(s, field.MaxElements+1) {
			start, end := at[2*group], at[2*group+1]
			if !yield(s[max(start, 0):max(end, 0)], start >= 0) {
				return
			}
		}
	})
}
