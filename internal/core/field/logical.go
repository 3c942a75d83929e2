package field

import (
	"encoding/binary"
	"math/big"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Logical is what a schema knows about a value that its plain type does not show.
type Logical struct {
	// Unit is set for a time.
	Unit Unit
	// Bytes are written in base64 in JSON.
	Bytes bool
	// A Decimal is Bytes: a big-endian two's complement integer over 10^Scale.
	Decimal bool
	Scale   int
}

// ConnectType returns the logical type of Kafka Connect or Debezium with that schema name, or none.
func ConnectType(name string) Logical {
	switch name {
	case "org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal":
		return Logical{Bytes: true, Decimal: true}
	case "org.apache.kafka.connect.data.Timestamp":
		return Logical{Unit: Millis}
	case "org.apache.kafka.connect.data.Date", "io.debezium.time.Date":
		return Logical{Unit: Days}
	case "io.debezium.time.Timestamp":
		return Logical{Unit: Millis | Zoneless}
	case "io.debezium.time.MicroTimestamp":
		return Logical{Unit: Micros | Zoneless}
	case "io.debezium.time.NanoTimestamp":
		return Logical{Unit: Nanos | Zoneless}
	case "io.debezium.time.IsoTimestamp":
		return Logical{Unit: RFC3339 | Zoneless}
	case "io.debezium.time.IsoDate":
		return Logical{Unit: Days}
	case "io.debezium.time.ZonedTimestamp":
		return Logical{Unit: RFC3339}
	default:
		return Logical{}
	}
}

// maxDecimalBytes is far above any database's precision. It bounds the time
// that converting to decimal takes.
const maxDecimalBytes = 1024

// SetUnscaled makes v a big-endian two's complement integer over 10^scale. Out
// of range it is a number with no digits, which is refused wherever it is used.
func (v *Value) SetUnscaled(b []byte, scale int, a *Arena) {
	v.Set(Number, nil)
	if len(b) == 0 || len(b) > maxDecimalBytes {
		return
	}
	if len(b) <= 8 && scale >= 0 && scale <= aggregate.MaxPlaces {
		v.SetDecimal(signed(b), scale)
		return
	}
	n := new(big.Int).SetBytes(b)
	if b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	if number := aggregate.BigDecimal(n, scale); number.IsNumber() {
		v.Text = a.Keep(number.AppendJSON(a.Bytes))
	}
}

// signed reads a big-endian two's complement integer of one to eight bytes.
// Loads that overlap take any length without a loop, whose end could not be foreseen.
func signed(b []byte) int64 {
	n := uint(len(b))
	var top uint64
	if n < 4 {
		top = uint64(b[0])<<56 | uint64(b[n/2])<<((56-8*(n/2))&63) | uint64(b[n-1])<<((64-8*n)&63)
	} else {
		top = uint64(binary.BigEndian.Uint32(b))<<32 | uint64(binary.BigEndian.Uint32(b[n-4:]))<<((64-8*n)&63)
	}
	return int64(top) >> ((64 - 8*n) & 63)
}
