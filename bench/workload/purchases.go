package workload

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	regions = []string{"eu-west-1", "eu-central-1", "us-east-1", "us-west-2", "ap-south-1"}
	actions = []string{"checkout", "view", "search", "add_to_cart", "refund"}
	coupons = []string{"WELCOME10", "FREESHIP", "WINTER"}
)

// A purchase is an event with the fields that no result depends on.
type purchase struct {
	event
	user           []byte
	region, action string
	coupon         string // empty in seven of eight, and then left out
	trace          [32]byte
}

func newPurchase(e event, user []byte, d *dice) purchase {
	p := purchase{event: e, user: user, region: d.pick(regions), action: d.pick(actions)}
	d.appendText(p.trace[:0], hexDigits, len(p.trace))
	if d.oneIn(8) {
		p.coupon = d.pick(coupons)
	}
	return p
}

func (l Load) appendUser(dst []byte, key int) []byte {
	dst = append(dst, "user-"...)
	for width := 100_000; width > 1 && key < width; width /= 10 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, int64(key), 10)
	if key >= l.Keys {
		d := newDice(key, forNames)
		dst = d.appendText(dst, hexDigits, 589)
	}
	return dst
}

func appendCents(dst []byte, cents int64) []byte {
	return append(strconv.AppendInt(dst, cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
}

// flatOrders are the orders in which four producers write the members, each named by its first letter (trace by x).
var flatOrders = []string{"turvalcx", "vaclrxtu", "xutacvrl", "urtlxvac"}

// fixedOrder leaves out the coupon, which only some events have.
const fixedOrder = "turvalx"

func (p purchase) appendMembers(dst []byte, order string) []byte {
	start := len(dst)
	for _, member := range order {
		switch member {
		case 't':
			dst = strconv.AppendInt(append(dst, `,"ts":`...), OriginMs+p.timeMs, 10)
		case 'u':
			dst = append(append(append(dst, `,"user":"`...), p.user...), '"')
		case 'r':
			dst = append(append(append(dst, `,"region":"`...), p.region...), '"')
		case 'v':
			dst = append(append(append(dst, `,"action":"`...), p.action...), '"')
		case 'a':
			dst = appendCents(append(dst, `,"amount":`...), p.cents)
		case 'l':
			dst = strconv.AppendInt(append(dst, `,"latency_ms":`...), p.latencyMs, 10)
		case 'x':
			dst = append(append(append(dst, `,"trace":"`...), p.trace[:]...), '"')
		case 'c':
			if p.coupon != "" {
				dst = append(append(append(dst, `,"coupon":"`...), p.coupon...), '"')
			}
		}
	}
	dst[start] = '{'
	return append(dst, '}')
}

var (
	names    = []string{`Ada Brook`, `Zo\u00eb M\u00fcller`, `José Núñez`, `Sam \"Red\" Okafor`, `田中 花子`}
	products = []string{`Desk lamp`, `27\" monitor`, `Caf\u00e9 grinder`, `USB-C cable, 2 m`, `Notebook (A5)`}
	notes    = []string{`Leave at the door.\nRing twice.`, `Gift \ud83c\udf81, no invoice`, `Scanned to C:\\orders\\in`}
	agents   = []string{
		`Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0`,
		`Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148`,
	}
)

// appendNested writes an order with a space after each separator, as Python does, and its members in any order.
func (p purchase) appendNested(dst []byte, d *dice) []byte {
	object := func(members ...string) string { return string(appendShuffled(nil, members, d)) }
	optional := func(oneIn int, member string) string {
		if d.oneIn(oneIn) {
			return member
		}
		return ""
	}
	var items []byte
	for range 1 + d.below(4) {
		items = fmt.Appendf(items, `, {"sku": "SKU-%05d", "title": "%s", "quantity": %d, "price": %s, "tags": ["stock", "%s"]}`,
			d.below(100_000), d.pick(products), 1+d.below(3), appendCents(nil, int64(100+d.below(9900))), d.pick(regions))
	}
	return appendShuffled(dst, []string{
		fmt.Sprintf(`"id": "%s"`, d.appendUUID(nil)),
		`"type": "shop.order.` + p.action + `"`,
		`"time": "` + time.UnixMilli(OriginMs+p.timeMs).UTC().Format("2006-01-02T15:04:05.000Z07:00") + `"`,
		`"customer": ` + object(
			`"id": "`+string(p.user)+`"`, `"name": "`+d.pick(names)+`"`, `"verified": true`, optional(3, `"referrer": null`),
			fmt.Sprintf(`"address": {"street": "%d Harbour Road", "zip": "%05d", "geo": [%d.%04d, -%d.%04d]}`,
				1+d.below(200), d.below(100_000), d.below(90), d.below(10_000), d.below(180), d.below(10_000))),
		`"order": ` + object(
			`"amount": `+string(appendCents(nil, p.cents)), `"currency": "EUR"`, `"items": [`+string(items[2:])+`]`,
			`"payment": {"method": "card", "saved": false, "risk": 1.5e-3}`,
			optional(8, `"coupon": "`+d.pick(coupons)+`"`), optional(2, `"note": "`+d.pick(notes)+`"`)),
		`"context": ` + object(
			`"region": "`+p.region+`"`, `"trace": "`+string(p.trace[:])+`"`, `"user_agent": "`+d.pick(agents)+`"`,
			fmt.Sprintf(`"latency_ms": %d`, p.latencyMs), fmt.Sprintf(`"page": "https:\/\/shop.example\/cart?step=%d"`, d.below(5))),
		optional(2, `"experiments": [{"name": "one-click", "arm": 1}, {"name": "banner", "arm": 0}]`),
	}, d)
}

// appendShuffled writes an object of the members that are not empty.
func appendShuffled(dst []byte, members []string, d *dice) []byte {
	separator := "{"
	for i := range members {
		other := i + d.below(len(members)-i)
		members[i], members[other] = members[other], members[i]
		if members[i] != "" {
			dst = append(append(dst, separator...), members[i]...)
			separator = ", "
		}
	}
	return append(dst, '}')
}

// The schemas of the binary shapes, which Registry serves.
const (
	AvroSchema = `{"type":"record","name":"Purchase","fields":[{"name":"ts","type":"long"},{"name":"user","type":"string"},` +
		`{"name":"region","type":"string"},{"name":"action","type":"string"},{"name":"amount","type":"double"},` +
		`{"name":"latency_ms","type":"int"},{"name":"coupon","type":["null","string"],"default":null},{"name":"trace","type":"string"}]}`
	ProtobufSchema = `syntax = "proto3"; message Purchase { int64 ts = 1; string user = 2; string region = 3; string action = 4; ` +
		`double amount = 5; int32 latency_ms = 6; optional string coupon = 7; string trace = 8; }`

	FixedAvroSchema = `{"type":"record","name":"Purchase","fields":[{"name":"ts","type":"long"},{"name":"user","type":"string"},` +
		`{"name":"region","type":"string"},{"name":"action","type":"string"},` +
		`{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":10,"scale":2}},` +
		`{"name":"latency_ms","type":"int"},{"name":"trace","type":"string"}]}`
	FixedProtobufSchema = `syntax = "proto3"; import "confluent/type/decimal.proto"; ` +
		`message Purchase { int64 ts = 1; string user = 2; string region = 3; string action = 4; ` +
		`confluent.type.Decimal amount = 5; int32 latency_ms = 6; string trace = 8; }`
)

// The ids of the schemas in Registry.
const (
	avroID = iota + 1
	protobufID
	fixedAvroID
	fixedProtobufID
)

// Registry answers as a Confluent schema registry that holds those schemas.
func Registry() http.Handler {
	mux := http.NewServeMux()
	for id, answer := range map[int]map[string]string{
		avroID:          {"schema": AvroSchema},
		protobufID:      {"schema": ProtobufSchema, "schemaType": "PROTOBUF"},
		fixedAvroID:     {"schema": FixedAvroSchema},
		fixedProtobufID: {"schema": FixedProtobufSchema, "schemaType": "PROTOBUF"},
	} {
		mux.HandleFunc(fmt.Sprintf("GET /schemas/ids/%d", id), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
			_ = json.NewEncoder(w).Encode(answer) // the client reports a broken answer
		})
	}
	return mux
}

func appendAvroText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func (p purchase) appendAvro(dst []byte) []byte {
	dst = binary.AppendVarint(append(dst, 0, 0, 0, 0, avroID), OriginMs+p.timeMs)
	dst = appendAvroText(appendAvroText(appendAvroText(dst, p.user), p.region), p.action)
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(p.cents)/100))
	dst = binary.AppendVarint(dst, p.latencyMs)
	if p.coupon == "" {
		dst = binary.AppendVarint(dst, 0)
	} else {
		dst = appendAvroText(binary.AppendVarint(dst, 1), p.coupon)
	}
	return appendAvroText(dst, p.trace[:])
}

// firstMessage says which message of its schema a Protobuf payload is.
const firstMessage = 0

func (p purchase) appendProtobuf(dst []byte) []byte {
	dst = append(dst, 0, 0, 0, 0, protobufID, firstMessage)
	dst = protowire.AppendVarint(protowire.AppendTag(dst, 1, protowire.VarintType), uint64(OriginMs+p.timeMs))
	dst = protowire.AppendBytes(protowire.AppendTag(dst, 2, protowire.BytesType), p.user)
	dst = protowire.AppendString(protowire.AppendTag(dst, 3, protowire.BytesType), p.region)
	dst = protowire.AppendString(protowire.AppendTag(dst, 4, protowire.BytesType), p.action)
	dst = protowire.AppendFixed64(protowire.AppendTag(dst, 5, protowire.Fixed64Type), math.Float64bits(float64(p.cents)/100))
	dst = protowire.AppendVarint(protowire.AppendTag(dst, 6, protowire.VarintType), uint64(p.latencyMs))
	if p.coupon != "" {
		dst = protowire.AppendString(protowire.AppendTag(dst, 7, protowire.BytesType), p.coupon)
	}
	return protowire.AppendBytes(protowire.AppendTag(dst, 8, protowire.BytesType), p.trace[:])
}

// unscaledAmount is the cents in two's complement, big-endian and as short as they can be.
func (p purchase) unscaledAmount() []byte {
	size := bits.Len64(uint64(p.cents))/8 + 1
	return binary.BigEndian.AppendUint64(nil, uint64(p.cents))[8-size:]
}

func (p purchase) appendFixedAvro(dst []byte) []byte {
	dst = binary.AppendVarint(append(dst, 0, 0, 0, 0, fixedAvroID), OriginMs+p.timeMs)
	dst = appendAvroText(dst, p.user)
	dst = appendAvroText(dst, p.region)
	dst = appendAvroText(dst, p.action)
	dst = appendAvroText(dst, p.unscaledAmount())
	dst = binary.AppendVarint(dst, p.latencyMs)
	return appendAvroText(dst, p.trace[:])
}

func (p purchase) appendFixedProtobuf(dst []byte) []byte {
	const precision, scale = 10, 2
	amount := protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), p.unscaledAmount())
	amount = protowire.AppendVarint(protowire.AppendTag(amount, 2, protowire.VarintType), precision)
	amount = protowire.AppendVarint(protowire.AppendTag(amount, 3, protowire.VarintType), scale)

	dst = append(dst, 0, 0, 0, 0, fixedProtobufID, firstMessage)
	dst = protowire.AppendVarint(protowire.AppendTag(dst, 1, protowire.VarintType), uint64(OriginMs+p.timeMs))
	dst = protowire.AppendBytes(protowire.AppendTag(dst, 2, protowire.BytesType), p.user)
	dst = protowire.AppendString(protowire.AppendTag(dst, 3, protowire.BytesType), p.region)
	dst = protowire.AppendString(protowire.AppendTag(dst, 4, protowire.BytesType), p.action)
	dst = protowire.AppendBytes(protowire.AppendTag(dst, 5, protowire.BytesType), amount)
	dst = protowire.AppendVarint(protowire.AppendTag(dst, 6, protowire.VarintType), uint64(p.latencyMs))
	return protowire.AppendBytes(protowire.AppendTag(dst, 8, protowire.BytesType), p.trace[:])
}
