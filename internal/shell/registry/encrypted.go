package registry

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

// encryptedFields names the fields that Confluent's field-level encryption covers. A rule
// picks them by tags, which stand in the schema's text or in its metadata.
func encryptedFields(registered *sr.Schema, whole format.Schema) (names []string) {
	if registered.SchemaRuleSet == nil {
		return nil
	}
	for _, rule := range registered.SchemaRuleSet.DomainRules {
		if rule.Disabled || !strings.EqualFold(rule.Type, "ENCRYPT") {
			continue
		}
		t := tagged{tags: rule.Tags}
		if registered.SchemaMetadata != nil {
			t.inMetadata(registered.SchemaMetadata.Tags)
		}
		t.inText(whole.Text)
		for _, imported := range whole.Imports {
			t.inText(imported.Text)
		}
		// A rule without tags covers every field, and one whose fields are not found may cover any.
		if len(t.names) == 0 {
			return []string{format.AnyField}
		}
		names = append(names, t.names...)
	}
	return names
}

// tagged gathers the names of the fields that have one of some tags.
type tagged struct{ tags, names []string }

// inMetadata takes paths such as shop.Sale.email or **.email.
func (t *tagged) inMetadata(tagsByPath map[string][]string) {
	for path, tags := range tagsByPath {
		if !slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(t.tags, tag) }) {
			continue
		}
		name := path[strings.LastIndexByte(path, '.')+1:]
		if strings.Contains(name, "*") {
			name = format.AnyField
		}
		t.names = append(t.names, name)
	}
}

// protoField finds a field's name and its options.
var protoField = regexp.MustCompile(`(\w+)\s*=\s*\d+\s*\[([^;]*field_meta[^;]*)\]\s*;`)

func (t *tagged) inText(text string) {
	var document any
	if json.Unmarshal([]byte(text), &document) == nil {
		t.inAvro(document)
		return
	}
	for _, found := range protoField.FindAllStringSubmatch(text, -1) {
		if slices.ContainsFunc(t.tags, func(tag string) bool { return strings.Contains(found[2], `"`+tag+`"`) }) {
			t.names = append(t.names, found[1])
		}
	}
}

func (t *tagged) inAvro(part any) {
	switch part := part.(type) {
	case []any:
		for _, element := range part {
			t.inAvro(element)
		}
	case map[string]any:
		name, _ := part["name"].(string)
		tags, _ := part["confluent:tags"].([]any)
		if slices.ContainsFunc(t.tags, func(tag string) bool { return slices.Contains(tags, any(tag)) }) {
			t.names = append(t.names, name)
		}
		for _, member := range part {
			t.inAvro(member)
		}
	}
}
