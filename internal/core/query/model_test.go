package query_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// model is the documented rules in the plainest terms: it keeps every value of every window for ever.
type model struct {
	sizes               []int64
	slideMs             int64 // 0 for tumbling
	latenessMs, emptyMs int64
	dedup, early        bool
	having              having
	top                 top

	watermarkMs, newestMs int64
	ids                   map[[2]string]bool
	windows               map[window]*contents
}

type window struct {
	key           string
	sizeMs, endMs int64
}

type contents struct {
	count    int
	values   []int
	written  int
	standing bool
}

func (c *contents) sum() (sum int) {
	for _, v := range c.values {
		sum += v
	}
	return sum
}

type having struct {
	text   string
	passes func(key string, c *contents) bool
}

var havings = []having{
	{"", func(string, *contents) bool { return true }},
	{"count == 0", func(_ string, c *contents) bool { return c.count == 0 }},
	{"sum_v > 0", func(_ string, c *contents) bool { return c.sum() > 0 }},
	{"twice <= 3 || k == 'b'", func(key string, c *contents) bool {
		return len(c.values) > 0 && 2*c.sum()-c.count <= 3 || strings.HasSuffix(key, "/b")
	}},
	{"count % 2 == 0 || max(v) > 4", func(_ string, c *contents) bool {
		return c.count%2 == 0 || len(c.values) > 0 && slices.Max(c.values) > 4
	}},
}

type top struct {
	n                     int
	bySum, asc, ties, per bool
}

var modelKeys = []string{"~/a", "eu/~", "eu/a", "eu/ab", "eu/b", "us/a", "us/b"} // in the order of keys

func randomModel(random *rand.Rand) *model {
	sometimes := func() bool { return random.IntN(2) == 0 }
	m := &model{
		sizes: []int64{1000}, dedup: sometimes(), having: havings[random.IntN(len(havings))],
		watermarkMs: watermark.None, newestMs: watermark.None, ids: map[[2]string]bool{}, windows: map[window]*contents{},
	}
	switch random.IntN(3) {
	case 0:
		m.sizes = []int64{500, 1000, 3000}
	case 1:
		m.slideMs = []int64{250, 400}[random.IntN(2)]
	}
	if random.IntN(3) > 0 {
		m.emptyMs = 500 * (2 + random.Int64N(6))
	}
	if random.IntN(3) == 0 {
		m.top = top{1 + random.IntN(3), sometimes(), sometimes(), sometimes(), sometimes()}
	} else {
		m.latenessMs, m.early = 1200*random.Int64N(3), sometimes()
	}
	return m
}

func only(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (m *model) settings() []string {
	t := m.top
	return []string{
		"KEY_FIELDS=r, k", "AGGREGATES=count, 2 * sum(v) - count as twice, sum(v)", "HAVING=" + m.having.text,
		"WINDOW_SIZE=" + strings.ReplaceAll(strings.Trim(fmt.Sprint(m.sizes), "[]"), " ", "ms,") + "ms",
		"WINDOW=" + only(m.slideMs > 0, "sliding"), "WINDOW_SLIDE=" + only(m.slideMs > 0, fmt.Sprint(m.slideMs, "ms")),
		fmt.Sprint("ALLOWED_LATENESS=", m.latenessMs, "ms"), fmt.Sprint("EMPTY_WINDOWS=", m.emptyMs, "ms"), "DEDUP_BY=" + only(m.dedup, "id"),
		"TOP=" + only(t.n > 0, fmt.Sprint(t.n, " by ", cmp.Or(only(t.bySum, "sum_v"), "count"), only(t.asc, " asc"), only(t.ties, " with ties"), only(t.per, " per r"))),
	}
}

// ends returns the window ends of a size in (afterMs, untilMs]. Times are positive.
func (m *model) ends(sizeMs, afterMs, untilMs int64) (ends []int64) {
	step := cmp.Or(m.slideMs, sizeMs)
	for endMs := sizeMs + (afterMs-sizeMs)/step*step - step; endMs <= untilMs; endMs += step {
		if endMs > afterMs {
			ends = append(ends, endMs)
		}
	}
	return ends
}

func (m *model) at(w window) *contents {
	if m.windows[w] == nil {
		m.windows[w] = new(contents)
	}
	return m.windows[w]
}

func (m *model) add(key string, timeMs int64, v *int, id string) (fate query.Fate, results []string) {
	m.newestMs = max(m.newestMs, timeMs)
	if m.dedup && id != "" {
		if m.ids[[2]string{key, id}] {
			return query.Duplicate, nil
		}
		m.ids[[2]string{key, id}] = true
	}
	for i, sizeMs := range m.sizes {
		ends := m.ends(sizeMs, timeMs, timeMs+sizeMs)
		open := slices.DeleteFunc(slices.Clone(ends), func(endMs int64) bool { return endMs+m.latenessMs <= m.watermarkMs })
		if i == 0 && len(open) == 0 {
			return query.Late, nil
		} else if len(open) < len(ends) {
			fate = query.PartlyLate
		}
		for _, endMs := range open {
			w := window{key, sizeMs, endMs}
			m.at(w).count++
			if v != nil {
				m.at(w).values = append(m.at(w).values, *v)
			}
			if endMs <= m.watermarkMs {
				results = append(results, m.fire(w, "late", 0)...)
			}
		}
	}
	return fate, results
}

func (m *model) advance(ms int64) (results []string) {
	for _, sizeMs := range m.sizes {
		for _, endMs := range m.ends(sizeMs, max(m.watermarkMs, firstMs/2), min(ms, m.newestMs+20_000)) {
			var firing []window
			for _, key := range modelKeys {
				if w := (window{key, sizeMs, endMs}); m.at(w).count > 0 || m.followsEvents(w) && (ms != watermark.End || endMs-sizeMs <= m.newestMs) {
					firing = append(firing, w)
				}
			}
			for _, w := range firing {
				if rank := m.rank(w, firing); rank <= m.top.n {
					results = append(results, m.fire(w, "on_time", rank)...)
				}
			}
		}
	}
	m.watermarkMs = max(m.watermarkMs, ms)
	return results
}

func (m *model) followsEvents(w window) bool {
	return slices.ContainsFunc(m.ends(w.sizeMs, w.endMs-m.emptyMs-1, w.endMs-1), func(endMs int64) bool {
		return m.at(window{w.key, w.sizeMs, endMs}).count > 0
	})
}

// rank is one more than the number of rivals that are ahead.
func (m *model) rank(w window, rivals []window) int {
	if m.top.n == 0 {
		return 0
	}
	badness := func(c *contents) int {
		score := c.count
		if m.top.bySum {
			score = c.sum()
			if len(c.values) == 0 {
				return 1 << 30
			}
		}
		if m.top.asc {
			return score
		}
		return -score
	}
	rank := 1
	for _, rival := range rivals {
		order := cmp.Compare(badness(m.at(rival)), badness(m.at(w)))
		if order == 0 && !m.top.ties {
			order = slices.Index(modelKeys, rival.key) - slices.Index(modelKeys, w.key)
		}
		if order < 0 && m.having.passes(rival.key, m.at(rival)) && (!m.top.per || rival.key[0] == w.key[0]) {
			rank++
		}
	}
	return rank
}

// fire returns a window's next result, if it has one.
func (m *model) fire(w window, firing string, rank int) []string {
	c := m.at(w)
	passes := m.having.passes(w.key, c)
	if !passes && !c.standing {
		return nil
	}
	r := result{Firing: firing, Revision: c.written, Rank: rank, Retracted: !passes, Count: c.count}
	r.Key.R, r.Key.K, _ = strings.Cut(w.key, "/")
	r.Start = instant(w.endMs - w.sizeMs)
	r.End = instant(w.endMs)
	r.Window = only(len(m.sizes) > 1, fmt.Sprint(w.sizeMs, "ms"))
	if len(c.values) > 0 {
		r.Sum, r.Twice = json.Number(fmt.Sprint(c.sum())), json.Number(fmt.Sprint(2*c.sum()-c.count))
	}
	c.written, c.standing = c.written+1, passes
	return []string{fmt.Sprintf("%+v", r)}
}

type result struct {
	Key            struct{ R, K string }
	Start          instant `json:"window_start"`
	End            instant `json:"window_end"`
	Window, Firing string
	Revision, Rank int
	Retracted      bool
	Count          int
	Sum            json.Number `json:"sum_v"`
	Twice          json.Number
}

type instant int64

func (i *instant) UnmarshalText(text []byte) error {
	t, err := time.Parse(time.RFC3339, string(text))
	*i = instant(t.UnixMilli())
	return err
}

func (j *job) takeParsed() (results []result) {
	for _, text := range j.take() {
		var r result
		r.Key.R, r.Key.K = "~", "~"
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		j.must(decoder.Decode(&r))
		results = append(results, r)
	}
	return results
}

func (j *job) agree(results []result, want []string) {
	j.Helper()
	var got []string
	for _, r := range results {
		got = append(got, fmt.Sprintf("%+v", r))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		j.Fatalf("after event %d at watermark %d got\n\t%s\nwant\n\t%s", j.offset, j.watermarkMs, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// agreeEarly takes the job's word for which windows have changed, as a restore makes that all of them.
func (j *job) agreeEarly(m *model) {
	for !j.FireEarly() {
	}
	results := j.takeParsed()
	var want []string
	for _, r := range results {
		want = append(want, m.fire(window{r.Key.R + "/" + r.Key.K, int64(r.End - r.Start), int64(r.End)}, "early", 0)...)
	}
	j.agree(results, want)
}

const firstMs = 20_000

var modelSeeds = flag.Uint64("seeds", 150, "how many random jobs to compare with the model")

func TestRandomJobsAgreeWithTheModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { compareWithModel(t, seed) })
	}
}

// compareWithModel restores two jobs in three after every event, and one of those at every pause too.
func compareWithModel(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	m := randomModel(random)
	t.Logf("%q", m.settings())
	j := start(t, m.settings()...)
	j.pause = func() bool { return random.IntN(3) == 0 }
	if seed%3 == 0 {
		j.whenPaused = func() { j.restart() }
	}
	nowMs := int64(firstMs)
	for range 60 {
		nowMs += random.Int64N(300)
		if random.IntN(15) == 0 {
			nowMs += random.Int64N(6000)
		}
		key := modelKeys[random.IntN(len(modelKeys))]
		timeMs := nowMs - random.Int64N(1+random.Int64N(4000))
		id := only(random.IntN(4) > 0, fmt.Sprint(random.IntN(12)))
		var v *int
		var value aggregate.Value
		if random.IntN(5) > 0 {
			v = new(random.IntN(11) - 5)
			value = number(*v)
		}
		fate, want := m.add(key, timeMs, v, id)
		if got := j.add(key, timeMs, value, id); got != fate {
			t.Fatalf("event %d has the fate %d, want %d", j.offset, got, fate)
		}
		dueMs := j.DueMs()
		onTime := m.advance(m.newestMs - 500)
		j.advance(m.watermarkMs)
		if len(onTime) > 0 && dueMs > m.watermarkMs {
			t.Fatalf("nothing was due before %d, but windows fired at %d", dueMs, m.watermarkMs)
		}
		j.agree(j.takeParsed(), append(want, onTime...))
		if m.early && random.IntN(5) == 0 {
			j.agreeEarly(m)
		}
		if seed%3 < 2 {
			j.restart()
		}
	}
	j.advance(watermark.End)
	j.agree(j.takeParsed(), m.advance(watermark.End))
	if size := j.Size(); size.OpenWindows+size.IDs+size.SilentKeys != 0 {
		t.Errorf("%+v is left", size)
	}
}
