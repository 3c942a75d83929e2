package protobuf

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

const flatSchema = `syntax = "proto3"; import "confluent/type/decimal.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
	message M {
		string note = 20; sint64 n = 1; string a = 2; optional string b = 3; bytes raw = 4; double d = 5; float f = 6;
		confluent.type.Decimal price = 7; google.protobuf.Timestamp at = 8; Shop shop = 9; google.protobuf.Int64Value tip = 10;
	}
	message Shop { string name = 1; int32 floor = 2; }`

func someFlatPayload(random *rand.Rand) (b []byte) {
	texts := []string{"", "a", "north", "eight by", "Zoë", strings.Repeat("long", 40), strings.Repeat("é", 9000)}
	text := func() string { return texts[random.IntN(len(texts)-1+random.IntN(2))] }
	sized := func(number protowire.Number, s string) []byte {
		return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), s)
	}
	number := func(number protowire.Number, most uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), random.Uint64N(most)>>random.IntN(64))
	}
	some := func(fields ...[]byte) string {
		return string(slices.Concat(slices.DeleteFunc(fields, func([]byte) bool { return random.IntN(4) == 0 })...))
	}
	return []byte(some(
		number(1, 1<<64-1), sized(2, text()), sized(3, text()), sized(4, "\xff"+text()),
		protowire.AppendFixed64([]byte{5<<3 | 1}, random.Uint64()), protowire.AppendFixed32([]byte{6<<3 | 5}, random.Uint32()),
		sized(7, some(sized(1, "\x04\xd2"), number(2, 20), []byte{3 << 3, 2})), sized(8, some(number(1, 1<<32), number(2, 1e9))),
		sized(9, some(sized(1, text()), number(2, 99))), sized(10, some(number(1, 1<<40))), sized(20, text()),
	))
}

// bothWays returns what reads payloads by their order and by scanning, and fails where the two differ.
func bothWays(t testing.TB, paths ...string) func(t testing.TB, payloads ...[]byte) (inOrder field.Rows) {
	file, err := Compile(flatSchema, nil)
	if err != nil {
		t.Fatal(err)
	}
	tree := field.NewTree(new(field.Arena))
	for _, path := range paths {
		tree.Want(path)
	}
	r := NewReader(file.First(), &fill.Target{Tree: tree})
	values := func() (shown string) {
		for _, v := range tree.Values {
			shown += fmt.Sprint(" ", v.Kind, v.Unit)
			if v.Present() {
				shown += string(v.Append(nil))
			}
		}
		return shown
	}
	return func(t testing.TB, payloads ...[]byte) field.Rows {
		tree.Arena.Bytes = nil
		var together fill.Payloads
		all := field.FirstRows(copy(together[:], payloads))
		columns, inOrder := r.FillColumns(&together, all)
		for rows := inOrder; rows != 0; rows = rows.Rest() {
			row := rows.First()
			tree.Clear()
			columns.Load(row)
			got := values()
			tree.Clear()
			if err := r.Fill(payloads[row]); err != nil || got != values() {
				t.Fatalf("%.200x gives\n%.400s, but scanned\n%.400s (%v)", payloads[row], got, values(), err)
			}
		}
		return inOrder
	}
}

var everyPath = strings.Fields("note n a b raw d f price at shop.name shop.floor tip")

func TestAnOrderReadsWhatAScanReads(t *testing.T) {
	for _, paths := range [][]string{nil, {"b", "price", "shop.floor"}, everyPath} {
		read := bothWays(t, paths...)
		random := rand.New(rand.NewPCG(1, 3))
		const rounds = 400
		inOrder := 0
		for range rounds {
			payload := someFlatPayload(random)
			payloads := [][]byte{payload, append(someFlatPayload(random), payload...)}
			for i := 0; i < 10 && len(payload) > 0; i++ {
				at := random.IntN(min(len(payload), 400))
				damaged := slices.Clone(payload)
				damaged[at] = byte(random.Uint32())
				payloads = append(payloads, payload[:at], damaged, someFlatPayload(random))
			}
			if read(t, payloads...)&field.Row(0) != 0 {
				inOrder++
			}
		}
		if inOrder < rounds/2 {
			t.Errorf("only %d of %d payloads were read by their order", inOrder, rounds)
		}
	}
}

func FuzzOrder(f *testing.F) {
	usual := []byte("\x08\x01\x12\x02eu\x1a\x00\x3a\x06\x0a\x02\x04\xd2\x18\x02\xa2\x01\x01x")
	f.Add(usual)
	// The tag of the next field must not complete a character that was cut.
	f.Add([]byte("\x08\x01\x1a\x08seven b\xc3\xa2\x01\x01x"))
	read := bothWays(f, everyPath...)
	f.Fuzz(func(t *testing.T, payload []byte) { read(t, usual, payload, usual) })
}
