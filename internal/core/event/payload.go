package event

import (
	"encoding/json"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
)

// A payloadReader fills a tree from records, by the job's format or by a Go program's function.
type payloadReader struct {
	*format.Reader
	tree   *field.Tree
	raw    bool
	decode func(value []byte) (any, error)
}

func newPayloadReader(o *Options, shared *format.Shared, tree *field.Tree) payloadReader {
	return payloadReader{shared.NewReader(tree), tree, o.Format == format.Raw, o.Decode}
}

func isTooLarge(r *Record) bool {
	return r.OversizeBytes > 0 || len(r.Key)+len(r.Value) > MaxRecordBytes
}

func tooLarge() *Invalid {
	return field.Invalidf(ReasonTooLarge, "the record is larger than the limit of %d MiB", MaxRecordBytes>>20)
}

// read fails with an *Invalid, or else with a reason to wait.
func (p *payloadReader) read(r *Record) (hasValue bool, err error) {
	switch {
	case r.Value == nil || p.raw:
		p.tree.Clear()
		return r.Value != nil, nil
	case p.decode != nil:
		return p.readCustom(r.Value)
	default:
		err = p.Fill(r)
		return !p.tree.Tombstone, err
	}
}

func (p *payloadReader) readCustom(value []byte) (hasValue bool, err error) {
	var document []byte
	decoded, err := p.decode(value)
	if err == nil {
		document, err = json.Marshal(decoded)
	}
	if err != nil {
		return false, field.Undecodable("the program's decoder cannot read the payload", err)
	}
	return string(document) != "null", p.Fill(&Record{Value: document})
}

var hintOfDoubt = [...]Hint{format.OtherSchema: OtherSchema, format.Encrypted: Encrypted}

// namedFields lists the fields of payloads and rows that the settings name.
func (b *binder) namedFields() (names []string) {
	for _, w := range b.wanted {
		if w.scope != nil {
			names = append(names, w.Field)
		}
	}
	return names
}
