package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	tables "github.com/tidemark-stream/tidemark/internal/shell/lookup"
	"github.com/tidemark-stream/tidemark/internal/shell/registry"
)

const filePrefix = "file:"

// A table is an item of LOOKUP.
type table struct {
	tables.Source
	on    *expr.Expr
	since *field.Name
	// schemaFile and message describe the records of its topic.
	schemaFile, message string
}

const (
	lookupForm = "the form is SOURCE on FIELD as NAME, such as campaigns on ad_id as ad, which since FIELD and required may follow"
	// inQuotes matches a text whose words are no keywords.
	inQuotes = "\"[^\"]*\"|'[^']*'|`[^`]*`"
)

var (
	// sourceOn cuts an item at the first "on" that is not in quotes.
	sourceOn = regexp.MustCompile(`(?is)^((?:"[^"]*"|'[^']*'|.)+?)\s+on\s+(.+)$`)
	// nameThenClauses cuts an item after the table's name.
	nameThenClauses = regexp.MustCompile(`(?is)^(.+\s+as\s+(?:` + inQuotes + `|\S+))\s+((?:since|required|schema|message)(?:\s.*)?)$`)
	// firstClause gives a keyword, what it takes, and the clauses after it.
	firstClause = regexp.MustCompile(`(?is)^(?:(required)|(since|schema|message)\s+((?:` + inQuotes + `|.)+?))(?:\s+((?:required(?:\s.*)?|(?:since|schema|message)\s.+)))?$`)
	earlyClause = regexp.MustCompile(`(?i)\S\s+(?:required$|since\s)`)
)

// loadLookups returns the tables, which lack their packers until loadTables.
func (l *loader) loadLookups(c *Config, needKafka bool) (all []table) {
	o := &c.Event
	for _, item := range l.items("LOOKUP", l.Lookup) {
		t, err := l.parseLookup(item)
		switch name := t.Name; {
		case err != nil:
			l.refuse("LOOKUP", "%q: %v", item, err)
		case slices.ContainsFunc(o.Lookups, func(other event.Lookup) bool { return other.As == name }),
			slices.ContainsFunc(o.Unnest, func(step event.Step) bool { return step.As == name }):
			l.refuse("LOOKUP", "the name %s is given twice, here or in %sUNNEST; give each a name of its own", name, Prefix)
		case t.Topic != "" && !needKafka:
			l.refuse("LOOKUP", "%s is a topic, and this command does not read Kafka; save the table as CSV or as one JSON object, and name it as file:PATH", t.Topic)
		case t.Topic != "" && o.Format == format.Raw:
			l.refuse("LOOKUP", "%sFORMAT=raw does not read payloads, so the rows of %s would have no field; use file:PATH, or another format", Prefix, t.Topic)
		case len(all) == lookup.MaxTables:
			l.refuse("LOOKUP", "has more than the limit of %d tables", lookup.MaxTables)
		default:
			t.Table = lookup.NewTable(name)
			o.Lookups = append(o.Lookups, event.Lookup{Source: t.String(), On: t.on, As: name, Since: t.since, Required: t.Required, Table: t.Table})
			all = append(all, t)
		}
	}
	l.check("LOOKUP", o.CheckLookups())
	return all
}

func (l *loader) parseLookup(item string) (t table, err error) {
	var clauses string
	if parts := nameThenClauses.FindStringSubmatch(item); parts != nil {
		item, clauses = parts[1], parts[2]
	}
	item, t.Name = expr.CutAlias(item)
	parts := sourceOn.FindStringSubmatch(item)
	if parts == nil || t.Name == "" {
		return t, errors.New(lookupForm)
	}
	if strings.Contains(t.Name, ".") {
		return t, fmt.Errorf("the name %s has a dot, which parts a path", t.Name)
	}
	if err := t.parseSource(unquote(parts[1])); err != nil {
		return t, err
	}
	if t.on, err = l.parser.Value(parts[2]); err != nil {
		return t, err
	}
	if t.on.Type(func(*expr.Expr) field.Kind { return field.Missing }) == field.Bool {
		return t, errors.New("on takes the event's field, not a condition: a row is found by its key, as in campaigns on ad_id as ad")
	}
	if earlyClause.MatchString(parts[2]) {
		l.warnings = append(l.warnings, fmt.Sprintf("%sLOOKUP reads %q as the name of one field; since and required come after as %s", Prefix, parts[2], t.Name))
	}
	return t, t.parseClauses(clauses)
}

func (t *table) parseSource(from string) (err error) {
	switch {
	case strings.HasPrefix(strings.ToLower(from), filePrefix):
		t.File = unquote(trim(strings.TrimPrefix(from[len(filePrefix):], "//")))
		_, err = os.Stat(t.File)
	case topicName.MatchString(from) && len(from) <= maxTopicName:
		t.Topic = from
	default:
		err = fmt.Errorf("%s is not a topic's name; a file is written as file:PATH", from)
	}
	return err
}

// parseClauses reads what follows the table's name, in any order.
func (t *table) parseClauses(clauses string) error {
	given := map[string]bool{}
	for clauses != "" {
		parts := firstClause.FindStringSubmatch(clauses)
		if parts == nil {
			return errors.New(lookupForm)
		}
		keyword := strings.ToLower(parts[1] + parts[2])
		argument := unquote(parts[3])
		clauses = parts[4]
		if given[keyword] {
			return fmt.Errorf("%s is given twice", keyword)
		}
		given[keyword] = true
		switch keyword {
		case "required":
			t.Required = true
		case "schema":
			t.schemaFile = unquote(strings.TrimPrefix(argument, filePrefix))
		case "message":
			t.message = argument
		default:
			if err := t.parseSince(argument); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) parseSince(text string) error {
	// The field is the row's, so p.valid_from can only mean valid_from.
	name, err := field.ParseName(strings.TrimPrefix(text, t.Name+"."))
	switch {
	case err != nil:
		return err
	case name.Source == field.Timestamp && t.File != "":
		return errors.New("the rows of a file have no kafka:timestamp; after since, name the field that dates them")
	case name.Source != field.Payload && name.Source != field.Timestamp, strings.HasSuffix(text, ")"):
		return errors.New("since takes a field of the row, or kafka:timestamp; a name with parentheses goes in backquotes")
	}
	t.since = &name
	t.Dated = true
	return nil
}

// formatOf returns how the records of a table's topic are written, or nil if as the events are.
func (t *table) formatOf(events *event.Options) (*format.Options, error) {
	own := events.Options
	own.Message = t.message
	hasSchemas := t.Topic != "" && (own.Format == format.Avro || own.Format == format.Protobuf)
	named := t.schemaFile != "" || t.message != ""
	var err error
	switch {
	case !hasSchemas && named:
		err = fmt.Errorf("schema and message are for a topic in Avro or Protobuf, which %s is not; leave them out", t)
	case t.message != "" && own.Format != format.Protobuf:
		err = errors.New("message is for Protobuf; name the table's own .avsc file after schema")
	case t.schemaFile != "":
		own.Schema, err = registry.ReadFile(t.schemaFile)
	case t.message != "" && own.Schema == nil:
		err = errors.New("message picks from a file, and the registry's records name their own; leave it out, or name the file after schema")
	case !hasSchemas || own.Schema == nil:
		return nil, nil
	case t.message != "":
	case own.Registry != nil:
		// SCHEMA_FILE is the events', and would read the rows' fields under wrong names.
		own.Schema = nil
		own.Framing = format.AnyFraming
	default:
		err = fmt.Errorf("%sSCHEMA_FILE describes the events, and would misread the rows of %s; after as %s, write schema and the table's own file, "+
			"or for Protobuf, message and the name of its message", Prefix, t, t.Name)
	}
	return &own, err
}

// loadTables comes last, since a row has the fields that all other settings name.
func (l *loader) loadTables(c *Config, all []table) {
	if len(all) == 0 || len(l.problems) > 0 {
		return
	}
	var sources []tables.Source
	for i, t := range all {
		var err error
		c.Event.Lookups[i].Format, err = t.formatOf(&c.Event)
		if err == nil {
			t.Packer, err = event.NewRowReader(c.Event, i)
		}
		l.check("LOOKUP", err)
		sources = append(sources, t.Source)
	}
	c.Tables = tables.New(sources...)
}
