package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

const (
	defaultIdleTimeout = 10 * time.Second
	defaultMaxFuture   = 10 * time.Minute
	leastDefaultDrift  = 10 * time.Second
	// maxSizes bounds the cost of an event, which is placed once for each size.
	maxSizes = 8
)

// onlyFor handles a variable that belongs to another kind than the chosen one.
// Beside an explicit choice it is a leftover; beside the default, the choice
// was probably forgotten, and going on would give other numbers than meant.
func (l *loader) onlyFor(name, chooser, chosen, wanted string) {
	if l.isSet(chooser) {
		l.ignore(chooser+"="+chosen, name)
	} else if l.isSet(name) && !isOff(l.given[name]) {
		l.refuse(name, "has no effect on the default %s%s=%s; set that to %s, or unset this", Prefix, chooser, chosen, wanted)
	}
}

func (l *loader) loadWindows(c *Config) {
	w := &c.Windows
	w.Kind = windows.Kind(l.Window)
	w.Zone = c.Event.Zone
	w.OffsetMs, w.LatenessMs = time.Duration(l.Offset).Milliseconds(), l.Lateness.orZero().Milliseconds()
	w.PerPartition, c.EarlyInterval = l.LateScope == "partition", l.EarlyInterval.orOff()
	if !l.sound("WINDOW") {
		return
	}
	if w.AlignLocal = l.Align == "local"; w.AlignLocal && w.Kind != windows.Tumbling {
		l.refuse("WINDOW_ALIGN", "local is for tumbling windows, not %s ones; unset this, and move their edges with %sWINDOW_OFFSET", w.Kind, Prefix)
	}
	if w.Kind == windows.Session {
		w.GapMs, w.Cut = l.Gap.orZero().Milliseconds(), windows.Length(l.Cut)
		if w.GapMs == 0 {
			l.refuse("WINDOW_GAP", "sessions need a gap above 0, such as 30m")
		}
		if len(l.Size.sizes) > 1 {
			l.refuse("WINDOW_SIZE", "sessions have no size; unset this, or use %sWINDOW=tumbling", Prefix)
		}
		l.ignore("WINDOW=session", "WINDOW_SIZE", "WINDOW_SLIDE")
		if w.Cut.N == 0 {
			w.OffsetMs = 0
		}
		return
	}

	l.loadSizes(c)
	if l.Gap > 0 {
		l.onlyFor("WINDOW_GAP", "WINDOW", l.Window, "session")
	}
	if l.Cut.N > 0 {
		l.onlyFor("WINDOW_CUT", "WINDOW", l.Window, "session")
	}
	if w.Kind != windows.Tumbling {
		w.Slide = windows.Length(l.Slide)
		l.checkSlide(*w)
	} else if l.Slide.N > 0 && windows.Length(l.Slide) != w.Size {
		l.onlyFor("WINDOW_SLIDE", "WINDOW", l.Window, "sliding or cumulative")
	}
}

// loadSizes reads the one or several sizes of fixed windows.
func (l *loader) loadSizes(c *Config) {
	sizes := l.Size.sizes
	if len(sizes) == 0 || slices.ContainsFunc(sizes, func(s spec.Size) bool { return s.N == 0 }) {
		l.refuse("WINDOW_SIZE", "must be above 0, such as 1m")
		return
	}
	c.Windows.Size = sizes[0].Length
	if l.Size.summed {
		l.warnings = append(l.warnings, fmt.Sprintf("%sWINDOW_SIZE is read as one size, %s; list several from the smallest and with commas, as in 1m,1h",
			Prefix, spec.FormatLength(c.Windows.Size)))
	}
	switch {
	case len(sizes) > maxSizes:
		l.refuse("WINDOW_SIZE", "lists %d sizes, and the limit is %d", len(sizes), maxSizes)
	case len(sizes) > 1 && c.Windows.Kind != windows.Tumbling:
		l.refuse("WINDOW_SIZE", "several sizes are for tumbling windows; give %s ones a job for each size", c.Windows.Kind)
	case len(sizes) > 1:
		c.Query.Sizes = sizes
	}
	w := c.Windows
	for i, size := range sizes {
		if i > 0 {
			l.checkNesting(w, sizes[i-1], size)
		}
		w.Size = size.Length
		l.checkAlignment(w)
	}
}

// checkNesting refuses a size whose windows are not made of whole smaller ones, since the two would not add up.
func (l *loader) checkNesting(w windows.Config, smaller, larger spec.Size) {
	w.Size = smaller.Length
	local := w
	local.AlignLocal = true
	// In UTC, days are as fixed as hours.
	fixed := w.Zone == time.UTC && max(smaller.Unit, larger.Unit) <= windows.Days
	switch {
	case smaller.NominalMs() >= larger.NominalMs():
		l.refuse("WINDOW_SIZE", "%s is not larger than %s; list each size once, from the smallest, so that each fits whole into the next", larger.Name, smaller.Name)
	case w.Nests(larger.Length) || fixed && larger.NominalMs()%smaller.NominalMs() == 0 || !l.sound("TIME_ZONE"):
	case local.Nests(larger.Length):
		l.refuse("WINDOW_SIZE", "in %s, windows of %s do not fit whole into those of %s; set %sWINDOW_ALIGN=local", w.Zone, smaller.Name, larger.Name, Prefix)
	default:
		l.refuse("WINDOW_SIZE", "windows of %s do not fit whole into those of %s; choose sizes that do, such as 1m,1h,1d, or give one a job of its own", smaller.Name, larger.Name)
	}
}

// checkAlignment leaves days, weeks and months alone: they follow the local clock anyway.
func (l *loader) checkAlignment(w windows.Config) {
	size := spec.FormatLength(w.Size)
	switch {
	case w.AlignLocal && w.Size.Unit == windows.Millis && day.Milliseconds()%w.Size.N != 0:
		l.refuse("WINDOW_ALIGN", "local needs a %sWINDOW_SIZE that divides a day, such as 15m or 8h, and %s does not; change that, or unset this", Prefix, size)
	case !l.isSet("WINDOW_ALIGN") && w.LocalEdgesDiffer(time.Now().UnixMilli()):
		l.warnings = append(l.warnings, fmt.Sprintf("windows of %s are aligned to the epoch, and so not always to the clock of %s; "+
			"set %sWINDOW_ALIGN=local for that, or epoch to keep them as they are", size, w.Zone, Prefix))
	}
}

func (l *loader) checkSlide(w windows.Config) {
	size := w.Size.NominalMs()
	slide := w.Slide.NominalMs()
	inMonths := w.Size.Unit == windows.Months
	switch {
	case slide == 0:
		l.refuse("WINDOW_SLIDE", "%s windows need a slide above 0, such as 10s", w.Kind)
	case !l.sound("WINDOW_SIZE"):
	case w.Slide.Unit == windows.Months && !inMonths:
		l.refuse("WINDOW_SLIDE", "a slide in months needs a %sWINDOW_SIZE in months", Prefix)
	case w.Slide.Unit != windows.Months && inMonths && w.Kind == windows.Sliding:
		l.refuse("WINDOW_SLIDE", "a %sWINDOW_SIZE in months slides by months; for a finer slide give the size in days, such as 30d", Prefix)
	case slide > size:
		l.refuse("WINDOW_SLIDE", "%s is more than %sWINDOW_SIZE (%s), so some events would be in no window", spec.FormatLength(w.Slide), Prefix, spec.FormatLength(w.Size))
	case size/slide > windows.MaxSlices:
		l.refuse("WINDOW_SLIDE", "%sWINDOW_SIZE spans %d slides and the limit is %d; slide further, or shorten the window", Prefix, size/slide, windows.MaxSlices)
	}
}

func (l *loader) loadWatermark(c *Config) {
	w := &c.Watermark
	*w = spec.Watermark{
		Kind: spec.WatermarkKind(l.Watermark), Interval: l.WatermarkInterval.orZero(), Percentile: float64(l.Percentile),
		IdleTimeout: defaultIdleTimeout, IdleAdvance: bool(l.IdleAdvance), MaxHold: time.Duration(l.MaxHold), MaxFuture: defaultMaxFuture,
	}
	if w.Kind == spec.Upstream {
		w.IdleTimeout = spec.Off
		w.MaxFuture = spec.Off
		c.Event.Upstream = true
	}
	if l.isSet("IDLE_TIMEOUT") {
		w.IdleTimeout = l.IdleTimeout.orOff()
	}
	if l.isSet("MAX_FUTURE") {
		w.MaxFuture = time.Duration(l.MaxFuture)
	}
	if w.IdleAdvance && w.IdleTimeout == spec.Off && l.sound("IDLE_TIMEOUT") {
		l.refuse("IDLE_ADVANCE", "nothing is ever idle while %sIDLE_TIMEOUT is off; set that to a duration", Prefix)
	}
	if w.MaxHold == 0 {
		l.refuse("MAX_HOLD", "0 could mean no limit or no hold; write off, or at least 1ms")
	}
	if l.sound("WATERMARK") {
		l.loadGenerator(c)
	}

	extent := time.Duration(max(c.Windows.Size.NominalMs(), c.Windows.GapMs)) * time.Millisecond
	w.MaxDrift = max(extent, w.Bound, leastDefaultDrift, 2*w.MaxHold)
	if l.isSet("MAX_DRIFT") {
		w.MaxDrift = time.Duration(l.MaxDrift)
	}
	if w.MaxDrift == 0 {
		l.refuse("MAX_DRIFT", "0 could mean no limit or no drift; write off, or at least 1ms")
	} else if w.MaxDrift != spec.Off && w.MaxDrift <= w.MaxHold {
		l.refuse("MAX_DRIFT", "must exceed %sMAX_HOLD (%s), or the leading partition is paused before the hold ends", Prefix, spec.FormatDuration(w.MaxHold))
	}
}

// loadGenerator reads what depends on the kind of watermark.
func (l *loader) loadGenerator(c *Config) {
	kind := c.Watermark.Kind
	choice := "WATERMARK=" + l.Watermark
	if kind == spec.Bounded || kind == spec.Percentile {
		c.Watermark.Bound = time.Duration(l.Bound)
	} else if l.Bound > 0 {
		l.ignore(choice, "MAX_OUT_OF_ORDERNESS")
	}
	if kind != spec.Percentile {
		l.ignore(choice, "WATERMARK_PERCENTILE")
	}
	switch {
	case kind != spec.Punctuated:
		l.onlyFor("WATERMARK_FIELD", "WATERMARK", l.Watermark, "punctuated")
	case l.WatermarkField == "":
		l.refuse("WATERMARK_FIELD", "required with %s%s: the field in which producers state their progress", Prefix, choice)
	default:
		var err error
		c.Event.WatermarkField, err = l.parser.Value(l.WatermarkField)
		l.check("WATERMARK_FIELD", err)
	}
	if kind == spec.Upstream && (c.Event.TimeField == event.Clock || c.Event.TimeField == event.KafkaTimestamp) {
		l.refuse("TIME_FIELD", "%s is when a result was written or read, which the watermarks of %s%s say nothing about; unset it", c.Event.TimeField, Prefix, choice)
	}
}
