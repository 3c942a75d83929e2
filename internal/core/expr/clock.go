package expr

import (
	"cmp"
	"errors"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
)

// A clock reads and writes times for one call.
type clock struct {
	auto *times.Reader
	// formatted reads TIME_FORMAT, and is nil if that is auto.
	formatted *times.Reader
	patterned bool
	zone      *time.Location
}

func newClock(c *Compiler) *clock {
	k := &clock{auto: times.NewReader(times.Format{}, c.Zone, c.InputZone), zone: cmp.Or(c.Zone, time.UTC)}
	if c.TimeFormat != (times.Format{}) {
		k.formatted = times.NewReader(c.TimeFormat, c.Zone, c.InputZone)
		k.patterned = c.TimeFormat.IsPattern()
	}
	return k
}

func (k *clock) read(v *field.Value) (ms int64, err error) {
	ms, cause := k.auto.Read(v)
	// Digits such as 20260314 are a number to auto, and then a time in 1970.
	doubtful := cause != "" || k.patterned && times.Odd(ms)
	if doubtful && k.formatted != nil {
		if formattedMs, wrong := k.formatted.Read(v); wrong == "" {
			return formattedMs, nil
		}
	}
	if cause != "" {
		return 0, errors.New(cause)
	}
	return ms, nil
}

func readTime(c *Call) error {
	ms, err := c.clock.read(&c.Args[0])
	c.Result.SetInt(ms, field.Millis)
	return err
}

func formatTime(c *Call) error {
	ms, err := c.clock.read(&c.Args[0])
	at := time.UnixMilli(ms).In(c.clock.zone)
	c.Result.Set(field.Text, c.Arena.Keep(times.AppendPattern(c.Arena.Bytes, at, c.Args[1].Text)))
	return err
}
