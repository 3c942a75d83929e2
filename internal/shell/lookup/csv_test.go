package lookup

import (
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
)

// strict fails on a row that is not JSON.
type strict struct {
	verbatim
	t *testing.T
}

func (s *strict) ReadJSON(document []byte) ([]byte, error) {
	if !json.Valid(document) {
		s.t.Errorf("a row became %q", document)
	}
	return document, nil
}

func FuzzCSV(f *testing.F) {
	for _, text := range []string{"k,v\na,1\n", "sep=;\nk;v\n\"a\"\"\";1.000,5;;\n;x", "k\tv\r\na\r\n", "\"", "sep=\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reading := fileReading{
			loader:  New(Source{File: "t.csv", Table: lookup.NewTable("t"), Packer: &strict{t: t}}).loaders[0],
			options: Options{Log: slog.New(slog.DiscardHandler)},
			text:    &io.LimitedReader{R: strings.NewReader(text), N: field.MaxRecordBytes},
		}
		if err := reading.readCSV(t.Context()); err != nil && !strings.Contains(err.Error(), "t.csv") {
			t.Errorf("the message does not name the file: %v", err)
		}
	})
}
