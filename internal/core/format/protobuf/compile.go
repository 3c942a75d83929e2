// Package protobuf reads Protobuf's binary encoding into a tree of wanted fields.
package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/descriptorpb"
)

// A File is a compiled schema. It never changes.
type File struct {
	pkg string
	top []*Message
	// sorted has the nested messages too, by full name.
	sorted []*Message
	// asWritten is set if routes are likelier not to count the entry messages that "map<…>" stands for.
	asWritten bool
}

// Compile reads a .proto file, or its descriptor in base64 as some clients
// register it. imports has the text of other files by the path that imports them.
//
// It judges only what decides how bytes are read. Java's library and Confluent's
// registry let through much that protoc and Go's library refuse, such as two enums
// with a value UNKNOWN. So too, a missing import matters only if a field has its type from there.
func Compile(text string, imports map[string]string) (*File, error) {
	root, err := parse("(schema)", text)
	if err != nil {
		return nil, err
	}
	l := linker{imports: imports, tried: map[string]bool{}, types: map[string]*declared{}}
	if err := l.add(root); err != nil {
		return nil, err
	}
	f := &File{pkg: root.GetPackage()}
	var compile func(scope string, list []*descriptorpb.DescriptorProto) []*Message
	compile = func(scope string, list []*descriptorpb.DescriptorProto) (messages []*Message) {
		for _, d := range list {
			if t := l.types[qualify(scope, d.GetName())]; t.message != d {
				l.err = fmt.Errorf("%s is defined twice", t.name)
			} else {
				m := l.message(t)
				m.nested = compile(m.Name, d.GetNestedType())
				messages = append(messages, m)
				f.sorted = append(f.sorted, m)
			}
		}
		return messages
	}
	f.top = compile(f.pkg, root.GetMessageType())
	slices.SortFunc(f.sorted, func(a, b *Message) int { return strings.Compare(a.Name, b.Name) })
	switch {
	case l.err != nil && len(l.missing) > 0:
		return nil, fmt.Errorf("%w; these imports were not found: %s", l.err, strings.Join(l.missing, ", "))
	case l.err != nil:
		return nil, l.err
	case len(f.top) == 0:
		return nil, errors.New("it defines no message")
	}
	return f, nil
}

// First is the first message in the file.
func (f *File) First() *Message { return f.top[0] }

// Single reports whether the file has one message, apart from nested ones.
func (f *File) Single() bool { return len(f.top) == 1 }

// Registered says that the file is a registry's, with that text. Routes then count
// the messages that are written in it, where generated code counts those of maps too.
func (f *File) Registered(text string) {
	f.asWritten = strings.Contains(text, "{") && !strings.Contains(text, "map_entry")
}

// Named returns the message with that name, with or without the package, or nil.
func (f *File) Named(name string) *Message {
	for _, m := range f.sorted {
		if m.Name == name || (f.pkg != "" && m.Name[len(f.pkg)+1:] == name) {
			return m
		}
	}
	return nil
}

// Sorted returns the message at that place among all by full name, as Glue numbers them, or nil.
func (f *File) Sorted(index uint64) *Message {
	if index >= uint64(len(f.sorted)) {
		return nil
	}
	return f.sorted[index]
}

// Follow cuts Confluent's route to a message off b: a count, and that many indexes
// of nested messages. A count of zero is the first. The message is nil if there is none.
func (f *File) Follow(b []byte) (m *Message, rest []byte) {
	count, size := binary.Varint(b)
	if size <= 0 || count < 0 {
		return nil, nil
	}
	m, b = f.top[0], b[size:]
	for among := f.top; count > 0; count-- {
		i, size := binary.Varint(b)
		if m = f.nth(among, i); size <= 0 || m == nil {
			return nil, nil
		}
		among, b = m.nested, b[size:]
	}
	return m, b
}

// nth counts in the less likely way if the likelier one leads to nothing that can be a payload.
func (f *File) nth(among []*Message, n int64) *Message {
	var ofAll *Message
	if uint64(n) < uint64(len(among)) && !among[n].isEntry {
		ofAll = among[n]
		if !f.asWritten {
			return ofAll
		}
	}
	for _, m := range among {
		if m.isEntry {
			continue
		}
		n--
		if n == -1 {
			return m
		}
	}
	return ofAll
}
