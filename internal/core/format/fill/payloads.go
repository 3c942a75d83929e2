package fill

import (
	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// Payloads are those that are read together, into field.Columns.
type Payloads [field.MaxRows][]byte

// HighBits are those of a word that no ASCII has, and that say that a varint goes on.
const HighBits = 0x8080808080808080
