package lookup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
)

// maxHeaderBytes is how far into a file its separator is looked for.
const maxHeaderBytes = 64 << 10

// firstSeparator finds the first comma, semicolon or tab outside quotes, in the first line that is not empty.
var firstSeparator = regexp.MustCompile(`^[\r\n ]*(?:"[^"]*"|[^",;\t\n])*([,;\t])`)

// A sheet is a CSV file that is being read. Its messages never quote a cell, since they are shown over HTTP.
type sheet struct {
	*fileReading
	in *csv.Reader
	// columns are the names in the header. The first column has the keys.
	columns []string
	// commas has a place for each column, which is nil unless its numbers may have decimal commas.
	commas []*commaColumn
	// line is where the row at hand begins.
	line     int
	document []byte
	// keyless and repeated are the first lines with no key, and with that of another row.
	keyless, repeated int
}

func (f *fileReading) readCSV(ctx context.Context) error {
	s := &sheet{fileReading: f, in: newCSVReader(f.text)}
	if err := s.readHeader(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		cells, err := s.next()
		if errors.Is(err, io.EOF) {
			return s.conclude()
		}
		if err != nil {
			return err
		}
		if err := s.putRow(cells); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func newCSVReader(text io.Reader) *csv.Reader {
	buffered := bufio.NewReaderSize(text, maxHeaderBytes)
	in := csv.NewReader(buffered)
	head, _ := buffered.Peek(maxHeaderBytes) // An error comes again when the rows are read.
	if found := firstSeparator.FindSubmatch(head); found != nil {
		in.Comma = rune(found[1][0])
	}
	in.FieldsPerRecord = -1
	in.TrimLeadingSpace = in.Comma != '\t' // It would swallow the tab after an empty cell.
	return in
}

// next returns the cells of the next row that has any, without the spaces around them.
func (s *sheet) next() ([]string, error) {
	for {
		s.text.N = field.MaxRecordBytes
		cells, err := s.in.Read()
		broken, isBroken := errors.AsType[*csv.ParseError](err)
		switch {
		case s.text.N == 0:
			return nil, fmt.Errorf("%s has a row of more than the limit of %d MiB after line %d; look for a quote that is not closed", s.File, field.MaxRecordBytes>>20, s.line)
		case isBroken:
			s.line = broken.StartLine
			return nil, s.refuse(`has a quote out of place; put the whole cell in quotes, and double those inside it, as in "5"" disk"`)
		case err != nil:
			return nil, err
		}
		s.line, _ = s.in.FieldPos(0)
		for i, cell := range cells {
			if !utf8.ValidString(cell) || strings.ContainsRune(cell, 0) {
				return nil, s.refuse("is not text in UTF-8; save the file as CSV in that encoding")
			}
			cells[i] = strings.TrimSpace(cell)
		}
		if slices.ContainsFunc(cells, isFilled) {
			return cells, nil
		}
	}
}

func isFilled(cell string) bool { return cell != "" }

func (s *sheet) refuse(cause string) error {
	return fmt.Errorf("line %d of %s %s", s.line, s.File, cause)
}

func (s *sheet) readHeader() (err error) {
	s.columns, err = s.next()
	if err == nil && strings.EqualFold(s.columns[0], "sep=") {
		// Excel's way to name the separator, which has been found in this very line.
		s.columns, err = s.next()
	}
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s is empty; its first line must name the columns, beginning with that of the keys", s.File)
	case err != nil:
		return err
	case strings.ContainsRune(strings.Join(s.columns, ""), '\r'):
		return s.refuse("ends in a carriage return alone; save the file with the line ends of Unix or Windows")
	}
	s.commas = make([]*commaColumn, len(s.columns))
	for i, name := range s.columns {
		if i > 0 && s.in.Comma == ';' && s.Packer.Keeps(name) {
			s.commas[i] = new(commaColumn)
		}
	}
	for _, path := range s.Packer.Needs() {
		if err := s.checkColumn(path); err != nil {
			return err
		}
	}
	return nil
}

// checkColumn makes sure that exactly one column holds a path. It is also what finds a title above the header.
func (s *sheet) checkColumn(path string) error {
	holders := 0
	advice := "the first line must name the columns, parted by commas, semicolons or tabs, with nothing above it"
	for _, name := range s.columns {
		if strings.HasPrefix(name, path+" ") && s.Packer.Keeps(name) {
			return nil // The path is only the start of a name such as "Gross - Net".
		}
		if name == path || strings.HasPrefix(path, name+".") {
			holders++
		} else if strings.EqualFold(name, path) {
			advice = "it has " + name + ", and letter case counts"
		}
	}
	switch {
	case holders == 0:
		return s.refuse("is the header, and has no column " + path + ", which the settings name; " + advice)
	case holders > 1:
		return s.refuse("is the header, and has the column " + path + " twice; rename one of them")
	default:
		return nil
	}
}

func (s *sheet) putRow(cells []string) error {
	named := min(len(cells), len(s.columns))
	if slices.ContainsFunc(cells[named:], isFilled) {
		return s.refuse(fmt.Sprintf("has %d cells, but the header has %d; put a cell that has the separator in quotes", len(cells), len(s.columns)))
	}
	if cells[0] == "" {
		s.keyless = cmp.Or(s.keyless, s.line)
		return nil
	}
	row, err := s.Packer.ReadJSON(s.asJSON(cells))
	if err != nil {
		return s.refuse("cannot be a row: " + err.Error())
	}
	key := []byte(cells[0])
	if !s.Dated && s.repeated == 0 {
		if old := s.rows.Get(key); old != nil && !bytes.Equal(old, row) {
			s.repeated = s.line
		}
	}
	return s.put(key, row)
}

// asJSON makes every cell a string, which keeps the zeros of 007 and is a number wherever one is wanted.
func (s *sheet) asJSON(cells []string) []byte {
	b := s.document[:0]
	separator := byte('{')
	for i, name := range s.columns {
		b = append(jsontext.AppendString(append(b, separator), name), ':')
		if i < len(cells) && cells[i] != "" {
			b = jsontext.AppendString(b, s.value(i, cells[i]))
		} else {
			b = append(b, "null"...)
		}
		separator = ','
	}
	s.document = append(b, '}')
	return s.document
}

// value undoes a spreadsheet's spelling of a cell that is not empty.
func (s *sheet) value(column int, cell string) string {
	if s.commas[column] != nil {
		cell = s.commas[column].read(cell, s.line)
	}
	if strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") {
		return strings.ToLower(cell)
	}
	return cell
}

// conclude judges what only the whole file shows.
func (s *sheet) conclude() error {
	for i, column := range s.commas {
		if column != nil && column.doubt() != "" {
			s.line = column.commaLine
			return s.refuse(column.doubt() + ", in the column " + s.columns[i] + "; write numbers with a decimal point, or if these are text, part the cells with commas or tabs")
		}
	}
	if s.keyless > 0 {
		s.warn(s.options, fmt.Sprintf("line %d of %s has no key, so no event can find it; the first column must have a key in every row", s.keyless, s.File))
	}
	if s.repeated > 0 {
		s.warn(s.options, fmt.Sprintf("line %d of %s repeats a key with other values, and the last row of a key wins; "+
			"if these are versions, add since and the column that dates them to TIDEMARK_LOOKUP", s.repeated, s.File))
	}
	return nil
}
