package format

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

func describe(t testing.TB, schema string) protoreflect.MessageDescriptor {
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"s": schema})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(t.Context(), "s")
	if err != nil {
		t.Fatalf("%v in\n%s", err, schema)
	}
	return files[0].Messages().Get(0)
}

// encode has the reference library write a message that is given in Protobuf's JSON.
func encode(t testing.TB, schema, document string) string {
	m := dynamicpb.NewMessage(describe(t, schema))
	must(0, protojson.Unmarshal([]byte(document), m))
	return string(must(proto.MarshalOptions{Deterministic: true}.Marshal(m)))
}

func someProto(random *rand.Rand) string {
	types := strings.Fields("int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string float double bytes E M0 M1 M2 M1 M2")
	defaults := map[string]string{"sint32": "-7", "uint64": "9", "string": `"x"`, "E": "B", "double": "1.5", "float": "0.1", "bool": "true", "bytes": `"\xff'\\"`, "int32": "-1"}
	dialect := random.IntN(3)
	const proto2, proto3, edition = 0, 1, 2
	schema := []string{`syntax = "proto2";`, `syntax = "proto3";`, `edition = "2023";`}[dialect] + "package p; enum E { A = 0; B = 1; C = -1; }\n"
	for m := range 3 {
		schema += fmt.Sprintf("message M%d {\n", m)
		number := 0
		declare := func(before, options string) {
			number += 1 + random.IntN(3)*random.IntN(3)*random.IntN(90)
			schema += fmt.Sprintf("%s f%d = %d%s;\n", before, number, number, options)
		}
		for range 2 + random.IntN(5) {
			t := types[random.IntN(len(types))]
			label := []string{"optional ", []string{"", "optional "}[random.IntN(2)], ""}[dialect]
			switch choice := random.IntN(8); {
			case choice < 2:
				declare("repeated "+t, "")
			case choice == 2:
				declare("map<"+types[random.IntN(12)]+","+t+">", "")
			case choice == 3:
				schema += fmt.Sprintf("oneof o%d {", number)
				declare(t, "")
				declare(types[random.IntN(len(types))], "")
				schema += "}"
			case choice == 4 && dialect != proto3 && defaults[t] != "":
				declare(label+t, " [default = "+defaults[t]+"]")
			case choice == 5 && dialect == proto2:
				number++
				schema += fmt.Sprintf("%s group G%d = %[2]d { optional %s f1 = 1; }\n", []string{"optional", "repeated"}[random.IntN(2)], number, t)
			case choice == 5 && dialect == edition && t[0] == 'M':
				declare(t, " [features.message_encoding = DELIMITED]")
			case choice == 5 && dialect == edition:
				declare(t, " [features.field_presence = IMPLICIT]")
			default:
				declare(label+t, "")
			}
		}
		schema += "}\n"
	}
	return schema
}

func someMessage(random *rand.Rand, m protoreflect.Message, depth int) protoreflect.Message {
	value := func(f protoreflect.FieldDescriptor) protoreflect.Value {
		if f.Message() != nil {
			return protoreflect.ValueOf(someMessage(random, dynamicpb.NewMessage(f.Message()), depth+1))
		}
		n := someInteger(random)
		switch f.Kind() {
		case protoreflect.BoolKind:
			return protoreflect.ValueOf(n%2 == 0)
		case protoreflect.StringKind:
			return protoreflect.ValueOf(someString(random))
		case protoreflect.BytesKind:
			return protoreflect.ValueOf(someBytes(random, random.IntN(5)))
		case protoreflect.FloatKind:
			return protoreflect.ValueOf(float32(someFloat(random)))
		case protoreflect.DoubleKind:
			return protoreflect.ValueOf(someFloat(random))
		case protoreflect.EnumKind:
			return protoreflect.ValueOf(protoreflect.EnumNumber(n % 3))
		case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
			return protoreflect.ValueOf(int32(n))
		case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
			return protoreflect.ValueOf(uint32(n))
		case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
			return protoreflect.ValueOf(uint64(n))
		default:
			return protoreflect.ValueOf(n)
		}
	}
	for fields, i := m.Descriptor().Fields(), 0; i < fields.Len() && depth < 3; i++ {
		for f, count := fields.Get(i), random.IntN(3); count > 0; count-- {
			switch {
			case f.IsMap():
				m.Mutable(f).Map().Set(value(f.MapKey()).MapKey(), value(f.MapValue()))
			case f.IsList():
				m.Mutable(f).List().Append(value(f))
			default:
				m.Set(f, value(f))
			}
		}
	}
	return m
}

// modelJSON is what docs/formats.md says of a message, by way of the reference library.
func modelJSON(m protoreflect.Message) string {
	value := func(f protoreflect.FieldDescriptor, v protoreflect.Value) string {
		switch x := v.Interface().(type) {
		case protoreflect.Message:
			return modelJSON(x)
		case string:
			return quote(x)
		case []byte:
			return quote(base64.StdEncoding.EncodeToString(x))
		case float32:
			return strconv.FormatFloat(float64(x), 'f', -1, 32)
		case float64:
			return strconv.FormatFloat(x, 'f', -1, 64)
		case protoreflect.EnumNumber:
			if named := f.Enum().Values().ByNumber(x); named != nil {
				return quote(string(named.Name()))
			}
		}
		return v.String()
	}
	var members []string
	for fields, i := m.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		f, text := fields.Get(i), "null"
		var parts []string
		switch {
		case f.IsMap():
			entries := map[string]string{}
			for key, v := range m.Get(f).Map().Range {
				entries[key.String()] = value(f.MapValue(), v)
			}
			for _, key := range sortedKeys(entries) {
				parts = append(parts, quote(key)+":"+entries[key])
			}
			text = "{" + strings.Join(parts, ",") + "}"
		case f.IsList():
			for j := range m.Get(f).List().Len() {
				parts = append(parts, value(f, m.Get(f).List().Get(j)))
			}
			text = "[" + strings.Join(parts, ",") + "]"
		case m.Has(f) || f.HasDefault() || !f.HasPresence():
			text = value(f, m.Get(f))
		}
		members = append(members, quote(string(f.Name()))+":"+text)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestProtobufAgreesWithTheReferenceLibrary(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 2))
		schema := someProto(random)
		descriptor := describe(t, schema)
		o := local(Protobuf, schema)
		o.Framing = NoFraming
		if seed%4 == 0 {
			o.Schema.Text = base64.StdEncoding.EncodeToString(must(proto.Marshal(protodesc.ToFileDescriptorProto(descriptor.ParentFile()))))
		}
		s := must(New(o))
		// Messages in a row merge into one, with fields out of order and repeated.
		var payload []byte
		for range 3 {
			payload = must(proto.MarshalOptions{Deterministic: true}.MarshalAppend(payload, someMessage(random, dynamicpb.NewMessage(descriptor), 0).Interface()))
			m := dynamicpb.NewMessage(descriptor)
			must(0, proto.Unmarshal(payload, m))
			agree(t, random, s, payload, modelJSON(m))
		}
		for i := 0; i < 10 && len(payload) > 0 && !strings.HasPrefix(schema, "edition"); i++ {
			damaged := slices.Clone(payload)
			damaged[random.IntN(len(damaged))] = byte(random.Uint32())
			got := newProbe(s).read(string(damaged))
			err := proto.Unmarshal(damaged, dynamicpb.NewMessage(descriptor))
			if (got == "") != (err == nil) {
				t.Fatalf("%x with\n%s\ngives %q, but the library %v", damaged, schema, got, err)
			}
		}
	}
}

const wellKnown = `syntax = "proto3";
	import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
	import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
	message M { google.protobuf.Timestamp at = 1; google.protobuf.Duration took = 2; google.protobuf.Int64Value tip = 3;
		google.protobuf.Struct extra = 4; google.protobuf.Value any = 5; string user_id = 6; repeated int32 sizes = 7; int64 n = 8; }`

func TestProtobufValues(t *testing.T) {
	for _, c := range []struct{ document, paths, want string }{
		{`{}`, "at took tip extra any extra.a user_id sizes", "null null null null null missing  []"},
		{`{"at":"2026-03-14T09:26:53.589Z","took":"-1.5s","tip":"0"}`, "at took tip", "2026-03-14T09:26:53.589Z -1.5 0"},
		{`{"took":"315576000000.000000001s"}`, "took", "315576000000.000000001"},
		{`{"extra":{"z":[1.5,{"b":null}],"a":true},"any":"x"}`, "extra extra.z.0 extra.z.1.b any", `{"a":true,"z":[1.5,{"b":null}]} 1.5 null x`},
		{`{"extra":{"a.b":1,"a":{"b":2},"c.d":3}}`, "extra.a.b extra.c.d", "2 3"},
		{`{"userId":"{\"a\":1}"}`, "user_id userId userId.a", `{"a":1} {"a":1} 1`},
	} {
		expect(t, c.document, newProbe(must(New(local(Protobuf, wellKnown))), strings.Fields(c.paths)...).read(encode(t, wellKnown, c.document)), c.want)
	}
	for _, c := range []struct{ what, payload, paths, want string }{
		{"packed and not", "\x38\x01\x3a\x02\x02\x03\x40\x05\x38\x04", "sizes sizes.3 n", "[1,2,3,4] 4 5"},
		{"a field that the schema lacks", "\x78\x01\x40\x05", "n", "5"},
		{"another type, unwanted", "\x30\x01\x40\x05", "n", "5"},
		{"another type, wanted", "\x42\x01x", "n", "decode: …field n is sent as another type"},
		{"damage in what is not wanted", "\x0a\x01\x08\x40\x05", "n", "decode: …"},
		{"a string that is not UTF-8", "\x32\x01\xff", "n", "decode: …not UTF-8"},
	} {
		expect(t, c.what, newProbe(must(New(local(Protobuf, wellKnown))), strings.Fields(c.paths)...).read(c.payload), c.want)
	}
	deep := `{"any":` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + "}"
	expect(t, "deep", newProbe(must(New(local(Protobuf, wellKnown))), "n").read(encode(t, wellKnown, deep)), "too_large: …")
}

func TestProtobufSchemasAsRegistriesTakeThem(t *testing.T) {
	const proto3 = `syntax = "proto3"; `
	try := func(schema, want string) {
		s, err := New(local(Protobuf, schema))
		got := fmt.Sprint(err)
		if err == nil {
			got = newProbe(s, "a").read("\x08\x03")
		}
		expect(t, schema, got, want)
	}
	for schema, want := range map[string]string{
		`message M { required int32 a = 1; required int32 b = 2; }`:                                                                                  "3",
		proto3 + `import "validate/validate.proto"; message M { int32 a = 1 [(validate.rules).int32.gt = 0]; }`:                                      "3",
		proto3 + `import "confluent/meta.proto"; message M { int32 a = 1 [(confluent.field_meta) = { rules: [{ name: "x" }] }]; }`:                   "3",
		proto3 + `option (unknown) = 1; option odd = 2; message M { int32 a = 1; int32 a_b = 2; int32 aB = 3; }`:                                     "3",
		proto3 + `message M { int32 a = 1; } service S { rpc Get (Absent) returns (M); }`:                                                            "3",
		proto3 + `import "confluent/types/decimal.proto"; message M { int32 a = 1; confluent.type.Decimal d = 2; }`:                                  "3",
		proto3 + `message M { int32 b = 1; repeated .M.AEntry a = 2; message AEntry { option map_entry = true; string key = 1; int32 value = 2; } }`: "{}",
		proto3 + `message M { E a = 1; enum E { option allow_alias = true; NO = 0; YES = 3; AYE = 3; } }`:                                            "YES",
		proto3 + `package google.protobuf; message Timestamp { int32 a = 1; }`:                                                                       "3",
		proto3 + `import "shop/item.proto"; message M { shop.Item a = 1; }`:                                                                          "…field M.a is not defined…shop/item.proto",
		proto3 + `enum E { A = 0; }`:   "…defines no message",
		proto3 + `message M { int32 }`: "…syntax error",
	} {
		try(schema, want)
	}
	for want, schemas := range map[string][]string{
		"3": {
			`edition = "2024"; import option "x.proto"; export message M { int32 a = 1; local enum E { A = 0; } }`,
			proto3 + `message M { int32 a = 1; Item Item = 2; Part Part = 3; message Part {} } message Item {}`,
			proto3 + `message M { int32 a = 1; int32 b = 19001 [default = 4]; oneof o {} reserved "c", "c"; extensions 10 to 20; }`,
			proto3 + `import "google/protobuf/descriptor.proto"; import "google/protobuf/descriptor.proto";
				message M { int32 a = 1; google.protobuf.FieldDescriptorProto.Type closed = 2; }`,
			proto3 + `message M { int32 a = 1; repeated Pair m = 2; message Pair { option map_entry = true; optional string key = 1; optional int32 value = 2; } }`,
		},
		"X": {
			proto3 + `message M { E a = 1; } enum E { UNKNOWN = 0; X = 3; M = 4; } enum F { UNKNOWN = 0; X = 1; }`,
			proto3 + `message M { E a = 1; } enum E { X = 3; Y = 3; E_X = 4; }`,
			proto3 + `package p.q; message M { q.E a = 1; message N { enum E { Y = 3; } } } enum E { X = 3; }`,
		},
		"…is taken":       {proto3 + `message M { int32 a = 1; int32 b = 1; }`, proto3 + `message M { int32 a = 1; int32 a = 2; }`, proto3 + `message M { int32 a = 0; }`},
		"…defined twice":  {proto3 + `message M {} message M { int32 a = 1; }`},
		"…syntax value":   {`syntax = "proto4"; message M { int32 a = 1; }`},
		"…not recognized": {`edition = "2099"; message M { int32 a = 1; }`},
	} {
		for _, schema := range schemas {
			try(schema, want)
		}
	}
	imports := `import "confluent/type/variant.proto"; `
	fields := "confluent.type.Variant a = 1; "
	for i, pair := range strings.Fields(`calendar_period:CalendarPeriod color:Color date:Date datetime:DateTime dayofweek:DayOfWeek decimal:Decimal
		expr:Expr fraction:Fraction interval:Interval latlng:LatLng money:Money month:Month phone_number:PhoneNumber
		postal_address:PostalAddress quaternion:Quaternion timeofday:TimeOfDay`) {
		file, name, _ := strings.Cut(pair, ":")
		imports = imports + `import "google/type/` + file + `.proto"; `
		fields = fields + fmt.Sprintf("google.type.%s %s = %d; ", name, file, i+2)
	}
	expect(t, "built in", newProbe(must(New(local(Protobuf, proto3+imports+"message M {"+fields+"}"))), "calendar_period").read("\x10\x02"), "WEEK")
}
