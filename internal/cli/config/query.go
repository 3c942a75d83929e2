package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

// maxTop is far above any list that is read as a ranking.
const maxTop = 1_000_000

func (l *loader) loadDedup(c *Config) {
	if l.isSet("DEDUP_BY") {
		c.Query.DedupForMs = time.Duration(l.DedupFor).Milliseconds()
	} else if l.isSet("DEDUP_FOR") {
		l.refuse("DEDUP_FOR", "has no effect without %sDEDUP_BY; set that to the fields that identify an event, or unset this", Prefix)
	}
}

func (l *loader) loadEmptyWindows(c *Config) {
	w := c.Windows
	forMs := l.EmptyWindows.orZero().Milliseconds()
	c.Query.EmptyWindowsMs = forMs
	if forMs == 0 || !l.sound("WINDOW") {
		return
	}
	if w.Kind != windows.Tumbling && w.Kind != windows.Sliding {
		l.refuse("EMPTY_WINDOWS", "is for tumbling and sliding windows, not %s ones; use one of those, or unset this", w.Kind)
		return
	}
	for _, size := range c.Sizes() {
		switch step := pick(w.Kind == windows.Sliding, w.Slide, size.Length); {
		case forMs < step.NominalMs():
			l.warnings = append(l.warnings, Prefix+"EMPTY_WINDOWS is less than the "+spec.FormatLength(step)+
				" from the end of one window to that of the next, so such empty windows are not written; raise it to at least that")
			return
		case forMs == step.NominalMs() && w.Zone != time.UTC && (step.Unit == windows.Days || step.Unit == windows.Weeks):
			l.warnings = append(l.warnings, Prefix+"EMPTY_WINDOWS counts 24 hours to a day, so an empty window that a change of the clock makes longer is not written; add 1h to it")
		}
	}
}

// overResults reads an expression that decides which results are written.
func (l *loader) overResults(b binder, name string, spellings ...string) *expr.Expr {
	var first error
	for _, text := range spellings {
		e, err := l.parser.Result(text)
		first = cmp.Or(first, err)
		if err != nil {
			continue
		}
		// With a broken list, the names that it should have given would be blamed.
		if l.sound("AGGREGATES", "KEY_FIELDS") {
			l.check(name, b.bind(e, len(b.Query.Columns)))
			if l.sound(name) {
				b.decide(e)
			}
		}
		return e
	}
	l.check(name, first)
	return nil
}

func (l *loader) loadHaving(c *Config, b binder) {
	if l.Having == "" {
		return
	}
	// In "a" == b && c == "d" the outer quotes are the expression's own.
	e := l.overResults(b, "HAVING", l.Having, l.typed["HAVING"])
	c.Query.Having = e
	if !l.sound("HAVING", "AGGREGATES", "KEY_FIELDS") {
		return
	}
	kind := b.kindOf(e)
	if e.Aggregate != nil && e.Aggregate.Where != nil {
		l.refuse("HAVING", "all that follows where belongs to it; put the aggregate in parentheses, as in (count where ok) > 0")
	} else if e.String() == "count == 0" && l.EmptyWindows.orZero() == 0 {
		l.warnings = append(l.warnings, Prefix+"HAVING=count == 0 passes nothing unless "+Prefix+"EMPTY_WINDOWS is set")
	} else if kind == field.Number {
		l.refuse("HAVING", "%s is a number, not a condition; compare it, as in %[1]s > 0", e)
	} else if kind == field.Text {
		l.refuse("HAVING", `%s is text, not a condition; compare it, as in %[1]s == "a"`, e)
	}
}

// unquoted matches text in which quotes, and so the words within them, are passed over whole.
const unquoted = `(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`|[^\"'`])+?"

var topPattern = regexp.MustCompile(`(?is)^(?:top\s+)?(\d+)\s+by\s+(` + unquoted +
	`)(\s+with\s+ties)?(?:\s+per\s+(` + unquoted + `))?(\s+with\s+ties)?$`)

var orderPattern = regexp.MustCompile(`(?is)^(.+?)(?:\s+(asc|desc)(?:ending)?)?$`)

// maxOrders is far above the columns of any real ranking.
const maxOrders = 16

func (l *loader) loadOrders(top *spec.Top, b binder, list string) {
	items := expr.SplitList(list)
	if len(items) == 0 || len(items) > maxOrders {
		l.refuse("TOP", "goes by 1 to %d columns, not %d", maxOrders, len(items))
		return
	}
	for i, item := range items {
		parts := orderPattern.FindStringSubmatch(item)
		order := spec.Order{By: l.overResults(b, "TOP", parts[1]), Ascending: strings.EqualFold(parts[2], "asc")}
		if i == 0 {
			top.Order = order
		} else {
			top.Then = append(top.Then, order)
		}
	}
}

func (l *loader) loadTop(c *Config, b binder) {
	parts := topPattern.FindStringSubmatch(l.Top)
	if parts == nil {
		l.refuse("TOP", "%q is not of the form N by COLUMN [asc][, COLUMN …] [with ties] [per KEY FIELDS], such as 3 by count", l.Top)
		return
	}
	top := &c.Query.Top
	top.WithTies = parts[3]+parts[5] != ""
	var err error
	if top.N, err = strconv.Atoi(parts[1]); err != nil || top.N < 1 || top.N > maxTop {
		l.refuse("TOP", "keeps from 1 to %d keys, not %s", maxTop, parts[1])
	}
	l.loadOrders(top, b, parts[2])
	for _, item := range expr.SplitList(parts[4]) {
		if i := slices.Index(c.Output.KeyFields, strings.Trim(item, "\"'`")); i >= 0 && !slices.Contains(top.Per, i) {
			top.Per = append(top.Per, i)
		} else if i < 0 && l.sound("KEY_FIELDS") {
			l.refuse("TOP", "per takes key fields, and %s is not one; add it to %sKEY_FIELDS", item, Prefix)
		}
	}
	l.checkTop(c)
}

// checkTop refuses what gives a window several results, or spreads its keys over shards.
func (l *loader) checkTop(c *Config) {
	const needs = "needs one result a window, "
	switch {
	case c.Windows.Kind == windows.Session:
		l.refuse("TOP", "ranks the keys of a window, and each key has sessions of its own; use another %sWINDOW, or rank the sessions in a chained job", Prefix)
	case c.Windows.LatenessMs > 0:
		l.refuse("TOP", needs+"so it cannot go with %sALLOWED_LATENESS; raise %[1]sMAX_OUT_OF_ORDERNESS instead", Prefix)
	case c.EarlyInterval != spec.Off:
		l.refuse("TOP", needs+"so it cannot go with %sEARLY_INTERVAL; unset one of them", Prefix)
	case l.Shards > 1:
		l.refuse("TOP", "needs all of a window's keys in one place, so it cannot go with %sSHARDS=%d; let this job write every key with "+
			"%[1]sPUBLISH_WATERMARKS=true, and rank them in a chained job of one shard with %[1]sWATERMARK=upstream", Prefix, l.Shards)
	}
}
