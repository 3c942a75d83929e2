// Package field is what formats, expressions and the decoder share: the name of
// a field, its value, and the tree of paths that a job wants from a payload.
package field

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Source is the part of a record that a field is in.
type Source uint8

// The sources. Clock is the time of reading.
const (
	Payload Source = iota
	Header
	Key
	Timestamp
	Topic
	Partition
	Clock
	Offset
	// RawValue is the payload as text.
	RawValue
)

var sourceNames = [...]string{
	Header: "header:", Key: "kafka:key", Timestamp: "kafka:timestamp", Topic: "kafka:topic", Partition: "kafka:partition", Clock: "clock",
	Offset: "kafka:offset", RawValue: "kafka:value",
}

// Name names a part of a record. The zero Name is the whole payload.
type Name struct {
	Source Source
	// Path is a header's name, or a path into the payload or the key, with dots between its parts.
	Path string
}

const maxPathParts = 64

var indexBrackets = strings.NewReplacer("[", ".", "]", "")

// ParseName reads a path into the payload, a kafka: field or header:NAME. The
// JSONPath spelling $.items[0].price means items.0.price, and a name in
// backquotes is taken as it stands.
func ParseName(s string) (Name, error) {
	s = strings.TrimSpace(s)
	if len(s) > 2 && s[0] == '`' && s[len(s)-1] == '`' {
		return Literally(s[1 : len(s)-1])
	}
	if prefix, rest, ok := strings.Cut(s, ":"); ok {
		rest = strings.TrimSpace(rest)
		switch strings.ToLower(strings.TrimSpace(prefix)) {
		case "kafka":
			if i := slices.Index(sourceNames[:], "kafka:"+strings.ToLower(rest)); i >= 0 {
				return Name{Source: Source(i)}, nil
			}
			if len(rest) > len("key.") && strings.EqualFold(rest[:3], "key") && (rest[3] == '.' || rest[3] == '[') {
				inside, err := parsePath(rest[3:])
				return Name{Key, inside.Path}, err
			}
			return Name{}, fmt.Errorf("%q is not one of kafka:timestamp, kafka:key, kafka:topic, kafka:partition, kafka:offset, kafka:value, "+
				"or a path into the key such as kafka:key.id", s)
		case "header":
			if rest == "" {
				return Name{}, errors.New("header: needs a name, as in header:ce_time")
			}
			return Name{Header, rest}, nil
		}
	}
	return parsePath(s)
}

func parsePath(s string) (Name, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(s, "$."), ".")
	if strings.Contains(path, "[") && strings.Contains(path, "]") {
		path = strings.TrimPrefix(indexBrackets.Replace(path), ".")
	}
	if path != "" && slices.Contains(strings.Split(path, "."), "") {
		return Name{}, fmt.Errorf("%q has an empty part; a path looks like order.created_at", s)
	}
	return Literally(path)
}

// Literally names a path into the payload, whatever characters it has.
func Literally(path string) (Name, error) {
	if path == "" {
		return Name{}, errors.New("a field name is missing")
	}
	if strings.Count(path, ".") >= maxPathParts {
		return Name{}, fmt.Errorf("a path may have at most %d parts", maxPathParts)
	}
	return Name{Payload, path}, nil
}

// Member names what lies at a path inside n.
func (n Name) Member(path string) (Name, error) {
	if n.Source != Payload && n.Source != Key {
		return Name{}, fmt.Errorf("%s has no members; only the payload and kafka:key have", n)
	}
	inside, err := Literally(join(n.Path, path))
	return Name{n.Source, inside.Path}, err
}

// String is the canonical spelling.
func (n Name) String() string {
	if n == (Name{}) {
		return "$"
	}
	if n.Source == Key && n.Path != "" {
		return sourceNames[Key] + "." + n.Path
	}
	return sourceNames[n.Source] + n.Path
}
