package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// maxAggregates is far above any real list, and bounds the size of a result.
const maxAggregates = 256

func (l *loader) loadResults(c *Config) {
	o := &c.Output
	o.KeyFields = c.Event.KeyFields.Names()
	o.Connect = l.ResultFormat == "connect"
	o.KeyByWindow = l.ResultKey == "window"
	o.HasWindow = len(c.Query.Sizes) > 1
	o.HasRank = l.Top != ""
	o.HasRetracted = l.Having != "" || l.Top != ""

	c.Query.Parser = l.parser
	b := newBinder(&c.Spec)
	l.loadColumns(c, b)
	l.loadHaving(c, b)
	if l.Top != "" {
		l.loadTop(c, b)
	}
	l.loadSeries(c, b)
	if len(c.Columns) > maxAggregates {
		l.refuse("AGGREGATES", "with those that only an expression names, there are %d aggregates, and the limit is %d", len(c.Columns), maxAggregates)
	}
	if kind, ok := map[string]aggregate.Kind{"earliest": aggregate.Earliest, "latest": aggregate.Latest}[l.OutputTimestamp]; ok {
		b.addAggregate(l.OutputTimestamp, aggregate.Spec{Kind: kind})
	}
	l.loadEmptyWindows(c)
	l.loadDedup(c)
	l.checkUnnest(c)

	c.PublishWatermarks = bool(l.PublishWatermarks)
	c.OutputFrom = l.OutputFrom.Time
	c.OutputUntil = l.OutputUntil.Time
	if !c.OutputUntil.IsZero() && !c.OutputUntil.After(c.OutputFrom) {
		l.refuse("OUTPUT_UNTIL", "must be after %sOUTPUT_FROM, or no window is written", Prefix)
	}
	if c.PublishWatermarks {
		l.checkPromise(c)
	}
}

// loadColumns gives the listed aggregates their places first, so that a computed column shares one that comes later.
func (l *loader) loadColumns(c *Config, b binder) {
	items := l.items("AGGREGATES", l.Aggregates)
	if len(items) == 0 || len(items) > maxAggregates {
		l.refuse("AGGREGATES", "takes 1 to %d items, not %d", maxAggregates, len(items))
		return
	}
	var problems []string
	for _, item := range items {
		if e, err := l.parser.Column(item); err != nil {
			problems = append(problems, fmt.Sprintf("%q: %v", item, err))
		} else {
			l.addColumn(c, b, e)
		}
	}
	// With a broken item or key, the names that it should have given would be blamed.
	if len(problems) == 0 && l.sound("KEY_FIELDS") {
		for i, column := range c.Query.Columns {
			if column.Computed != nil {
				if err := b.bind(column.Computed, i); err != nil {
					problems = append(problems, fmt.Sprintf("%q: %v", items[i], err))
					break
				}
			}
			c.Output.Types = append(c.Output.Types, b.typeOf(i))
		}
	}
	switch {
	case len(problems) > 0:
		l.refuse("AGGREGATES", "%s", strings.Join(problems, "; and "))
	case len(c.Columns) == 0:
		b.findOrAdd(expr.Count()) // A window has to keep something.
	}
}

func (l *loader) addColumn(c *Config, b binder, e *expr.Expr) {
	name := e.Name()
	if slices.Contains(c.Output.Members(), name) || slices.Contains(c.Output.Names, name) {
		l.refuse("AGGREGATES", "a result would have two fields named %q; write \"%s as NAME\" with another name", name, e.Definition())
	}
	column := spec.Column{Computed: e}
	if e.Aggregate != nil {
		// A quotient such as rate is computed from a sum that no result shows.
		if _, divisor := e.Aggregate.Quotient(); divisor == expr.NoDivisor {
			column = spec.Column{Aggregate: b.add(e.Aggregate)}
		}
	}
	c.Output.Names = append(c.Output.Names, name)
	c.Query.Columns = append(c.Query.Columns, column)
}

// checkPromise refuses what would make a published watermark untrue.
func (l *loader) checkPromise(c *Config) {
	const promise = "cannot go with " + Prefix + "PUBLISH_WATERMARKS=true, "
	if c.Windows.LatenessMs > 0 {
		l.refuse("ALLOWED_LATENESS", promise+"since a revision would come behind a published watermark; raise %sMAX_OUT_OF_ORDERNESS instead", Prefix)
	}
	if c.EarlyInterval != spec.Off {
		l.refuse("EARLY_INTERVAL", promise+"since the next job would count a window's early results too; unset one of them")
	}
	if len(c.Query.Sizes) > 1 {
		l.refuse("WINDOW_SIZE", "several sizes "+promise+"since the next job would count an event once for each; "+
			"keep the smallest here, and list the sizes in the next job")
	}
	for _, name := range []string{"OUTPUT_FROM", "OUTPUT_UNTIL"} {
		if l.isSet(name) {
			l.refuse(name, promise+"since two jobs' watermarks in one topic would each pass the other's results; unset one of them")
		}
	}
}
