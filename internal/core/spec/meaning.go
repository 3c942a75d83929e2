package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/windows"
)

// values maps full variable names to one spelling of their values.
type values map[string]string

func (v values) set(name string, value any) { v[Prefix+name] = fmt.Sprint(value) }

func (v values) get(name string) string { return v[Prefix+name] }

// Meaning returns the settings that give state its meaning, by variable. One
// that has no effect is absent. Checkpoints hold these values, so a release
// that spells one differently refuses the state of the release before.
func (c Spec) Meaning() map[string]string {
	v, w := values{}, c.Windows
	v.set("INPUT_TOPIC", strings.Join(c.InputTopics, ","))
	v.set("TIME_FIELD", c.Event.TimeField)
	v.set("KEY_FIELDS", cmp.Or(c.Event.KeyFields.String(), "none"))
	if len(c.Event.Unnest) > 0 {
		v.set("UNNEST", c.Event.Unnest)
	}
	if c.Event.KeyFormat != format.AnyKey && strings.Contains(c.Event.KeyFields.String(), event.KafkaKey.String()) {
		v.set("KEY_FORMAT", c.Event.KeyFormat)
	}
	c.describeSeriesFields(v)
	v.set("WINDOW", w.Kind)
	v.set("LATE_SCOPE", pick(w.PerPartition, "partition", "merged"))
	v.set("SHARDS", c.Shards)
	if c.Shards > 1 {
		v.set("KEYS_ARE_PARTITIONED", c.KeysArePartitioned)
	}

	zoneMatters := false
	if field := c.Event.TimeField; field != event.KafkaTimestamp && field != event.Clock {
		v.set("TIME_FORMAT", c.Event.TimeFormat)
		zoneMatters = !strings.HasPrefix(c.Event.TimeFormat.String(), "unix_") && c.Event.InputZone == nil
		if c.Event.InputZone != nil {
			v.set("INPUT_TIME_ZONE", c.Event.InputZone)
		}
	}
	for name, sizes := range map[string][]Size{
		"WINDOW_SIZE": c.Sizes(), "WINDOW_SLIDE": {{Length: w.Slide}}, "WINDOW_CUT": {{Length: w.Cut}},
		"WINDOW_GAP": {{Length: windows.Length{N: w.GapMs}}}, "WINDOW_OFFSET": {{Length: windows.Length{N: w.OffsetMs}}},
	} {
		var lengths []string
		for _, size := range sizes {
			l := size.Length
			zoneMatters = zoneMatters || l.Unit != windows.Millis
			if l.Unit == windows.Days && w.Zone == time.UTC {
				l = windows.Length{N: l.NominalMs()} // 1d and 24h are the same windows there.
			}
			lengths = append(lengths, FormatLength(l))
		}
		if sizes[0].N != 0 {
			v.set(name, strings.Join(lengths, ","))
		}
	}
	zoneMatters = zoneMatters || slices.ContainsFunc(c.Event.KeyFields, (*expr.Expr).WritesTime)
	if w.AlignLocal {
		zoneMatters = true
		v.set("WINDOW_ALIGN", "local")
	}
	v.set("TIME_ZONE", pick(zoneMatters, w.Zone, time.UTC))
	return v
}

// Job returns Meaning and the other settings that shape the outputs. Replicas
// whose jobs differ are probably not meant to be one application. It holds no
// credential.
func (c Spec) Job() map[string]string {
	v, w := values(c.Meaning()), c.Watermark
	c.describeQuery(v)
	c.describeSeriesFor(v)
	v.set("FORMAT", c.Event.Format)
	if c.Event.Filter != nil {
		v.set("FILTER", c.Event.Filter)
	}
	if c.Event.Framing != format.AnyFraming {
		v.set("FRAMING", c.Event.Framing)
	}
	var lookups []string
	for _, l := range c.Event.Lookups {
		lookups = append(lookups, l.String())
	}
	if lookups != nil {
		v.set("LOOKUP", strings.Join(lookups, ","))
	}

	v.set("RESULTS_TOPIC", c.ResultsTopic)
	v.set("LATE_TOPIC", c.LateTopic)
	v.set("INVALID_TOPIC", c.InvalidTopic)
	v.set("STATE_TOPIC", c.StateTopic)
	v.set("RESULT_FORMAT", pick(c.Output.Connect, "connect", "json"))
	v.set("RESULT_KEY", pick(c.Output.KeyByWindow, "window", "group"))
	v.set("PUBLISH_WATERMARKS", c.PublishWatermarks)
	for name, at := range map[string]time.Time{"OUTPUT_FROM": c.OutputFrom, "OUTPUT_UNTIL": c.OutputUntil} {
		if !at.IsZero() {
			v.set(name, at.Format(time.RFC3339Nano))
		}
	}

	v.set("WATERMARK", w.Kind)
	v.set("IDLE_ADVANCE", w.IdleAdvance)
	if w.Kind == Percentile {
		v.set("WATERMARK_PERCENTILE", strconv.FormatFloat(w.Percentile, 'f', -1, 64))
	}
	if w.Kind == Punctuated {
		v.set("WATERMARK_FIELD", c.Event.WatermarkField)
	}
	for name, d := range map[string]time.Duration{
		"MAX_OUT_OF_ORDERNESS": w.Bound, "WATERMARK_INTERVAL": w.Interval, "IDLE_TIMEOUT": w.IdleTimeout, "MAX_HOLD": w.MaxHold,
		"MAX_DRIFT": w.MaxDrift, "MAX_FUTURE": w.MaxFuture, "EARLY_INTERVAL": c.EarlyInterval,
		"ALLOWED_LATENESS": time.Duration(c.Windows.LatenessMs) * time.Millisecond,
	} {
		v.set(name, FormatDuration(d))
	}
	return v
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
