package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/times"
)

func (l *loader) loadEvents(c *Config) {
	o := &c.Event
	// The table of settings has checked these choices.
	o.Format, _ = format.ParseFormat(l.Format)
	o.Framing, _ = format.ParseFraming(l.Framing)
	o.KeyFormat, _ = format.ParseKeyFormat(l.KeyFormat)

	o.Unnest = l.unnest()
	l.loadTime(o)
	if !strings.EqualFold(l.KeyFields, "none") {
		o.KeyFields = l.keyItems("KEY_FIELDS", l.KeyFields, l.parser.Named)
		l.checkKeyNames(o.KeyFields)
	}
	if l.DedupBy != "" {
		o.DedupBy = l.keyItems("DEDUP_BY", l.DedupBy, l.parser.Value)
	}
	if l.Filter != "" {
		var err error
		if o.Filter, err = l.parser.Condition(l.Filter); err != nil {
			// In "a" == b && c == "d" the outer quotes are the expression's own.
			if o.Filter, _ = l.parser.Condition(l.typed["FILTER"]); o.Filter == nil {
				l.check("FILTER", err)
			}
		}
	}
}

func (l *loader) loadTime(o *event.Options) {
	var err error
	o.TimeField = event.KafkaTimestamp
	if l.TimeField == "" && l.Watermark == string(spec.Upstream) {
		l.TimeField = "header:" + output.HeaderEventTime
	}
	if l.TimeField != "" {
		o.TimeField, err = event.ParseTimeField(l.parser, l.TimeField)
		l.check("TIME_FIELD", err)
	}
	o.TimeFormat, err = times.ParseFormat(l.TimeFormat)
	l.check("TIME_FORMAT", err)
	if o.TimeField == event.KafkaTimestamp && !strings.EqualFold(l.TimeFormat, "auto") && !l.callsTime() {
		l.ignore("TIME_FIELD=kafka:timestamp", "TIME_FORMAT")
	}
	if o.Zone, err = parseZone(l.TimeZone); err != nil {
		l.check("TIME_ZONE", err)
		o.Zone = time.UTC
	}
	if l.InputTimeZone != "" {
		o.InputZone, err = parseZone(l.InputTimeZone)
		l.check("INPUT_TIME_ZONE", err)
	}
}

var timeCall = regexp.MustCompile(`(?i)time\s*\(`)

// callsTime reports whether some expression calls time or format_time, which fall back on TIME_FORMAT.
func (l *loader) callsTime() bool {
	expressions := []string{l.Unnest, l.Lookup, l.Filter, l.KeyFields, l.DedupBy, l.SeriesFields, l.Aggregates, l.Having, l.Top}
	return slices.ContainsFunc(expressions, timeCall.MatchString)
}

func (l *loader) unnest() (steps event.Steps) {
	for _, item := range l.items("UNNEST", l.Unnest) {
		step, err := event.ParseStep(l.parser, item)
		switch {
		case err != nil:
			l.refuse("UNNEST", "%q: %v", item, err)
		case slices.ContainsFunc(steps, func(s event.Step) bool { return s.As == step.As }):
			l.refuse("UNNEST", "two elements are called %s; give each a name of its own", step.As)
		case slices.ContainsFunc(steps, func(s event.Step) bool { return s.Array.String() == step.Array.String() }):
			l.refuse("UNNEST", "%s is listed twice", step.Array)
		default:
			steps = append(steps, step)
		}
	}
	return steps
}

func (l *loader) keyItems(name, list string, parse func(string) (*expr.Expr, error)) (fields expr.List) {
	items := l.items(name, list)
	if len(items) == 0 {
		l.refuse(name, "takes a list of fields%s", pick(name == "KEY_FIELDS", ", or none", ""))
	}
	for _, item := range items {
		switch e, err := parse(item); {
		case err != nil:
			l.refuse(name, "%q: %v", item, err)
		case slices.Contains(fields.Names(), e.Name()):
			l.refuse(name, "%s is listed twice", e.Name())
		default:
			fields = append(fields, e)
		}
	}
	return fields
}

func (l *loader) checkKeyNames(fields expr.List) {
	if i := slices.IndexFunc(fields, (*expr.Expr).Computed); i >= 0 && len(fields) > 1 {
		l.refuse("KEY_FIELDS", `a computed item among several needs a name: write "%s as NAME", or put a field with such a name in backquotes`, fields[i])
	}
}

// items splits a list whose items may hold spaces, and removes the brackets and
// quotes with which YAML or JSON would write it.
func (l *loader) items(name, fallback string) []string {
	list := fallback
	if quoted := expr.SplitList(l.typed[name]); len(quoted) > 1 && unquote(quoted[0]) != quoted[0] {
		list = l.typed[name] // "a", "b" has quotes around its items, not around the whole.
	}
	if strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1]
	}
	items := expr.SplitList(list)
	for i, item := range items {
		items[i] = unquote(item)
	}
	return items
}

// checkUnnest comes once every setting that reads events is known.
func (l *loader) checkUnnest(c *Config) {
	if len(l.problems) > 0 {
		return
	}
	l.check("UNNEST", c.Event.Check())
	if c.Event.ElementsAreCopies() {
		l.warnings = append(l.warnings, Prefix+"DEDUP_BY and the aggregates name nothing of an element of "+Prefix+"UNNEST, so a record's events "+
			"are copies of each other, and only the first for each key counts. To count them all, add position("+c.Event.Unnest[len(c.Event.Unnest)-1].As+") to DEDUP_BY")
	}
}
