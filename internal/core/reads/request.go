package reads

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

// Request is a read, as its parameters describe it.
type Request struct {
	// Key is encoded as that of an event.
	Key  []byte
	AtMs int64
	// Size is a place among the job's sizes of window, or AllSizes.
	Size int
	// MaxAge is 0 for any age.
	MaxAge time.Duration
}

// AllSizes asks for a window of every size.
const AllSizes = -1

// longestValue bounds the parameters that are parsed and quoted. Keys are neither.
const longestValue = 100

// A Parser reads the parameters of one job's reads. It is safe for concurrent use.
type Parser struct {
	job *spec.Spec
	// keyParameters has a name for each key field: "key", or "key.NAME" for several.
	keyParameters []string
}

// NewParser returns the parser for a job.
func NewParser(job *spec.Spec) *Parser {
	p := &Parser{job: job}
	for _, name := range job.Output.KeyFields {
		p.keyParameters = append(p.keyParameters, "key."+name)
	}
	if len(p.keyParameters) == 1 {
		p.keyParameters[0] = "key"
	}
	return p
}

// Parse takes decoded parameters. Its error is a Refusal with the status BadRequest.
func (p *Parser) Parse(parameters map[string][]string, nowMs int64) (Request, error) {
	if err := p.checkNames(parameters); err != nil {
		return Request{}, err
	}
	request := Request{AtMs: nowMs, Size: AllSizes}
	var err error
	if request.Key, err = p.key(parameters); err != nil {
		return Request{}, err
	}
	if values, given := parameters["at"]; given {
		if request.AtMs, err = parseTime(values[0]); err != nil {
			return Request{}, err
		}
	}
	if values, given := parameters["window"]; given {
		if request.Size, err = p.size(strings.TrimSpace(values[0])); err != nil {
			return Request{}, err
		}
	}
	if values, given := parameters["max_age"]; given {
		if request.MaxAge, err = parseMaxAge(strings.TrimSpace(values[0])); err != nil {
			return Request{}, err
		}
	}
	return request, nil
}

func (p *Parser) checkNames(parameters map[string][]string) error {
	for name := range parameters {
		if p.checkName(name, parameters[name]) == nil {
			continue
		}
		// The same request must always get the same answer, and a map has no order.
		for _, name := range slices.Sorted(maps.Keys(parameters)) {
			if err := p.checkName(name, parameters[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Parser) checkName(name string, values []string) error {
	isKey := slices.Contains(p.keyParameters, name)
	isOption := name == "at" || name == "window" || name == "max_age"
	switch {
	case name == "null":
		return nil
	case !isKey && !isOption:
		return refusef(BadRequest, "there is no parameter %.*q: %s, and the others are at, window and max_age", longestValue, name, p.keyAdvice())
	case len(values) > 1:
		return refusef(BadRequest, "the parameter %s is given %d times; give it once, and make a request for each", name, len(values))
	case isOption && len(values[0]) > longestValue:
		return refusef(BadRequest, "the parameter %s is longer than the limit of %d bytes", name, longestValue)
	}
	return nil
}

func (p *Parser) keyAdvice() string {
	if len(p.keyParameters) == 0 {
		return "this job has " + spec.Prefix + "KEY_FIELDS=none, so a read names no key"
	}
	return "name the key as " + strings.Join(p.keyParameters, "=VALUE&") + "=VALUE"
}

func (p *Parser) key(parameters map[string][]string) ([]byte, error) {
	nulls := parameters["null"]
	for _, name := range nulls {
		if !slices.Contains(p.keyParameters, name) {
			return nil, refusef(BadRequest, "null takes the name of a key's parameter, and %.*q is none: %s", longestValue, name, p.keyAdvice())
		}
	}
	if len(p.keyParameters) == 0 {
		return nil, nil
	}

	columns := make([]event.KeyColumn, len(p.keyParameters))
	for i, name := range p.keyParameters {
		values, given := parameters[name]
		isNull := slices.Contains(nulls, name)
		switch {
		case given && isNull:
			return nil, refusef(BadRequest, "%s is given both a value and as null; leave one out", name)
		case given:
			columns[i].Text = []byte(values[0])
		case isNull:
			columns[i].Null = true
		default:
			return nil, refusef(BadRequest, "the parameter %s is missing: %s, or write null=%[1]s for events that lack the field", name, p.keyAdvice())
		}
		columns[i].Name = []byte(p.job.Output.KeyFields[i])
	}
	return event.JoinKey(nil, columns), nil
}

func parseTime(typed string) (int64, error) {
	text := strings.ToUpper(strings.TrimSpace(typed))
	// RFC 3339 allows a space after the date. Any other was the plus of a zone, typed into a URL.
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return 0, refusef(BadRequest, "at is %q, which is not an RFC 3339 time with a zone; write it as 2026-03-14T10:05:00Z", typed)
	}
	return at.UnixMilli(), nil
}

func (p *Parser) size(typed string) (int, error) {
	if p.job.Windows.Kind == windows.Session {
		return 0, refusef(BadRequest, "this job has sessions, which have no size; leave the parameter window out")
	}
	sizes := p.job.Sizes()
	if i := slices.IndexFunc(sizes, func(size spec.Size) bool { return size.Name == typed }); i >= 0 && typed != "" {
		return i, nil
	}
	length, err := spec.ParseLength(typed)
	if i := slices.IndexFunc(sizes, func(size spec.Size) bool { return size.Length == length }); i >= 0 && err == nil {
		return i, nil
	}
	if len(sizes) == 1 {
		return 0, refusef(BadRequest, "window is %q, which is not the one size that this job has; leave the parameter out", typed)
	}
	names := make([]string, len(sizes))
	for i, size := range sizes {
		names[i] = size.Name
	}
	return 0, refusef(BadRequest, "window is %q, which is no size of this job; give one of %s, or leave it out", typed, strings.Join(names, ", "))
}

func parseMaxAge(typed string) (time.Duration, error) {
	age, err := spec.ParseDuration(typed)
	if err != nil {
		return 0, Refusal{BadRequest, fmt.Sprint("max_age: ", err)}
	}
	if age == 0 {
		return 0, refusef(BadRequest, "max_age is 0, which no answer could meet; give a duration such as 5s, or leave it out")
	}
	return age, nil
}
