package protobuf

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A linker turns the messages of a file, and those that they use, into Messages.
type linker struct {
	imports map[string]string
	tried   map[string]bool
	missing []string
	// types are by full name. Of two with one name, the first counts.
	types map[string]*declared
	err   error
}

// declared is a message or an enum, and what it has been compiled to.
type declared struct {
	name    string
	file    *descriptorpb.FileDescriptorProto
	message *descriptorpb.DescriptorProto
	enum    *descriptorpb.EnumDescriptorProto

	compiled *Message
	symbols  map[int32][]byte
}

func qualify(scope, name string) string {
	if scope == "" {
		return name
	}
	return scope + "." + name
}

// add declares the types of a file, and of all that it imports.
func (l *linker) add(file *descriptorpb.FileDescriptorProto) error {
	l.declare(file, file.GetPackage(), file.GetMessageType(), file.GetEnumType())
	for _, path := range file.GetDependency() {
		if l.tried[path] {
			continue
		}
		l.tried[path] = true
		var imported *descriptorpb.FileDescriptorProto
		var err error
		if text := cmp.Or(l.imports[path], builtIn[path]); text != "" {
			imported, err = parse(path, text)
		} else if imported = standardFile(path); imported == nil {
			l.missing = append(l.missing, path)
		}
		if err = cmp.Or(err, l.add(imported)); err != nil {
			return err
		}
	}
	return nil
}

func (l *linker) declare(file *descriptorpb.FileDescriptorProto, scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	for _, m := range messages {
		name := qualify(scope, m.GetName())
		l.types[name] = cmp.Or(l.types[name], &declared{name: name, file: file, message: m})
		l.declare(file, name, m.GetNestedType(), m.GetEnumType())
	}
	for _, e := range enums {
		name := qualify(scope, e.GetName())
		l.types[name] = cmp.Or(l.types[name], &declared{name: name, file: file, enum: e})
	}
}

// resolve looks for a type in a scope, and then in those around it.
func (l *linker) resolve(scope, name string) *declared {
	if full, ok := strings.CutPrefix(name, "."); ok {
		return l.types[full]
	}
	for scope != "" && l.types[qualify(scope, name)] == nil {
		scope = scope[:max(strings.LastIndexByte(scope, '.'), 0)]
	}
	return l.types[qualify(scope, name)]
}

func (l *linker) message(t *declared) *Message {
	if t.compiled != nil {
		return t.compiled
	}
	m := &Message{Name: t.name, isEntry: isEntry(t.message), high: map[uint64]*member{}}
	fields := t.message.GetField()
	t.compiled = m
	names := map[string]bool{}
	firstOfOneof := map[int32]int{}
	for i, d := range fields {
		f := l.member(t, d)
		f.index, f.rival = i, i
		if d.OneofIndex != nil {
			firstOfOneof[d.GetOneofIndex()] = cmp.Or(firstOfOneof[d.GetOneofIndex()], i+1)
			f.rival = firstOfOneof[d.GetOneofIndex()] - 1
		}
		if f.number-1 >= uint64(protowire.MaxValidNumber) || m.member(f.number) != nil || names[d.GetName()] || f.repeated && d.OneofIndex != nil {
			l.err = fmt.Errorf("the field %s.%s has a number that is impossible, or a number or name that is taken", t.name, d.GetName())
		}
		names[d.GetName()] = true
		m.add(f)
	}
	m.meaning = m.findMeaning()
	for _, f := range m.members {
		f.nullEnum = m.meaning == wrapper && f.symbols != nil
		if names[f.jsonName] {
			f.jsonName = ""
		}
	}
	m.all, m.none = newLayout(m, m.members), newLayout(m, nil)
	return m
}

// isEntry reports whether a message is that of a map, with a key and a value.
func isEntry(m *descriptorpb.DescriptorProto) bool {
	fields := m.GetField()
	return m.GetOptions().GetMapEntry() && len(fields) == 2 && fields[0].GetNumber() == 1 && fields[1].GetNumber() == 2 && fields[0].TypeName == nil &&
		!slices.ContainsFunc(fields, func(f *descriptorpb.FieldDescriptorProto) bool {
			return f.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED || f.OneofIndex != nil && !f.GetProto3Optional()
		}) && (fields[0].OneofIndex == nil || fields[1].OneofIndex == nil || fields[0].GetOneofIndex() != fields[1].GetOneofIndex())
}

var afterUnderscores = regexp.MustCompile(`_+[a-z]?`)

func jsonName(d *descriptorpb.FieldDescriptorProto) string {
	return cmp.Or(d.GetJsonName(), afterUnderscores.ReplaceAllStringFunc(d.GetName(), func(s string) string {
		return strings.ToUpper(strings.TrimLeft(s, "_"))
	}))
}

func (l *linker) member(in *declared, d *descriptorpb.FieldDescriptorProto) *member {
	f := &member{
		name: []byte(d.GetName()), jsonName: jsonName(d), number: uint64(d.GetNumber()), kind: protoreflect.Kind(d.GetType()),
		repeated: d.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED,
	}
	own := d.GetOptions().GetFeatures()
	inherited := in.file.GetOptions().GetFeatures()
	proto3 := in.file.GetSyntax() == "proto3"
	implicit := proto3 || cmp.Or(own.GetFieldPresence(), inherited.GetFieldPresence()) == descriptorpb.FeatureSet_IMPLICIT
	unsent, hasDefault := defaultOf(d)
	f.nullable = !f.repeated && !hasDefault && (!implicit || d.OneofIndex != nil || d.GetProto3Optional())

	switch t := l.resolve(in.name, d.GetTypeName()); {
	case d.TypeName == nil && d.Type != nil && f.kind != protoreflect.MessageKind && f.kind != protoreflect.GroupKind && f.kind != protoreflect.EnumKind:
		f.checked, f.unsent = f.kind == protoreflect.StringKind && proto3, onWire(f.kind, unsent)
	case t == nil:
		l.err = fmt.Errorf("the type of the field %s.%s is not defined", in.name, d.GetName())
	case t.enum != nil:
		f.kind, f.symbols = protoreflect.EnumKind, t.enumSymbols()
		values := t.enum.GetValue()
		i := slices.IndexFunc(values, func(v *descriptorpb.EnumValueDescriptorProto) bool { return v.GetName() == unsent })
		if len(values) > 0 {
			f.unsent.bits = uint64(values[max(i, 0)].GetNumber())
		}
	default:
		f.message = l.message(t)
		f.nullable = !f.repeated
		f.isMap = f.repeated && f.message.isEntry && f.kind != protoreflect.GroupKind
		delimited := cmp.Or(own.GetMessageEncoding(), inherited.GetMessageEncoding()) == descriptorpb.FeatureSet_DELIMITED
		if delimited && !f.isMap && !in.compiled.isEntry {
			f.kind = protoreflect.GroupKind
		} else if f.kind != protoreflect.GroupKind {
			f.kind = protoreflect.MessageKind
		}
	}
	f.wire = wireOf(f.kind)
	return f
}

func (t *declared) enumSymbols() map[int32][]byte {
	if t.symbols == nil {
		t.symbols = map[int32][]byte{}
		for _, v := range slices.Backward(t.enum.GetValue()) { // Of aliases, the first is the name.
			t.symbols[v.GetNumber()] = []byte(v.GetName())
		}
	}
	return t.symbols
}

// defaultOf returns a field's declared default. The parser leaves that of an enum
// uninterpreted, since it does not know the field's type.
func defaultOf(d *descriptorpb.FieldDescriptorProto) (text string, ok bool) {
	for _, o := range d.GetOptions().GetUninterpretedOption() {
		if name := o.GetName(); len(name) == 1 && name[0].GetNamePart() == "default" && !name[0].GetIsExtension() {
			return o.GetIdentifierValue(), true
		}
	}
	return d.GetDefaultValue(), d.DefaultValue != nil
}

var asGoEscapes = strings.NewReplacer(`\\`, `\\`, `\'`, `'`)

// onWire is a default as it would have been sent. One that cannot be read is zero.
func onWire(k protoreflect.Kind, text string) value {
	signed, _ := strconv.ParseInt(text, 10, 64)
	unsigned, _ := strconv.ParseUint(text, 10, 64)
	float, _ := strconv.ParseFloat(text, 64)
	switch k {
	case protoreflect.StringKind:
		return value{bytes: []byte(text)}
	case protoreflect.BytesKind:
		unescaped, _ := strconv.Unquote(`"` + asGoEscapes.Replace(text) + `"`)
		return value{bytes: []byte(unescaped)}
	case protoreflect.BoolKind:
		return value{bits: protowire.EncodeBool(text == "true")}
	case protoreflect.FloatKind:
		return value{bits: uint64(math.Float32bits(float32(float)))}
	case protoreflect.DoubleKind:
		return value{bits: math.Float64bits(float)}
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return value{bits: protowire.EncodeZigZag(signed)}
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return value{bits: unsigned}
	default:
		return value{bits: uint64(signed)}
	}
}
