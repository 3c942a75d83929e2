package spec

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Edges returns an engine for each size of window. They are to hold no window, and only tell where windows lie.
func (c *Spec) Edges() ([]windows.Engine, error) {
	var edges []windows.Engine
	for _, size := range c.Sizes() {
		config := c.Windows
		config.Size = size.Length
		config.LatenessMs = 0
		config.PerPartition = false
		config.Aggregates = nil
		engine, err := windows.NewEngine(config)
		if err != nil {
			return nil, err
		}
		edges = append(edges, engine)
	}
	return edges, nil
}

// OfStored returns a job with the windows, shards and timers of a checkpoint's Job, and nothing else.
func OfStored(job map[string]string) (*Spec, error) {
	v := values(job)
	var problems []error
	length := func(text string) windows.Length {
		l, err := ParseLength(cmp.Or(text, "0"))
		problems = append(problems, err)
		return l
	}
	zone, err := time.LoadLocation(v.get("TIME_ZONE"))
	problems = append(problems, err)
	c := &Spec{InputTopics: strings.Split(v.get("INPUT_TOPIC"), ","), EarlyInterval: Off}
	c.Windows = windows.Config{
		Kind: windows.Kind(v.get("WINDOW")), Zone: zone, AlignLocal: v.get("WINDOW_ALIGN") == "local",
		Slide: length(v.get("WINDOW_SLIDE")), Cut: length(v.get("WINDOW_CUT")), GapMs: length(v.get("WINDOW_GAP")).NominalMs(),
		OffsetMs: length(strings.TrimPrefix(v.get("WINDOW_OFFSET"), "-")).NominalMs(), LatenessMs: length(v.get("ALLOWED_LATENESS")).NominalMs(),
	}
	if strings.HasPrefix(v.get("WINDOW_OFFSET"), "-") {
		c.Windows.OffsetMs = -c.Windows.OffsetMs
	}
	for size := range strings.SplitSeq(v.get("WINDOW_SIZE"), ",") {
		c.Query.Sizes = append(c.Query.Sizes, Size{Length: length(size)})
	}
	c.Windows.Size = c.Query.Sizes[0].Length
	c.Shards, err = strconv.Atoi(v.get("SHARDS"))
	problems = append(problems, err)
	c.KeysArePartitioned = v.get("KEYS_ARE_PARTITIONED") == "true"
	c.PublishWatermarks = v.get("PUBLISH_WATERMARKS") == "true"
	if early := v.get("EARLY_INTERVAL"); early != "off" {
		c.EarlyInterval = time.Duration(length(early).NominalMs()) * time.Millisecond
	}
	return c, errors.Join(problems...)
}

// SeriesFromMs returns from when the input must be whole for the series of a window that starts at ms.
func (c *Spec) SeriesFromMs(ms int64) int64 {
	if reachMs := c.SeriesReachMs(); reachMs < ms-watermark.None {
		return ms - reachMs
	}
	return watermark.None
}
