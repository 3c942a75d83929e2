// The race detector has nothing to find in a browser, and compiling its driver for it takes long.

//go:build !race

package monitor

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

var screenshots = flag.String("screenshots", "", "a directory to write pictures of the status page to")

// browser is one tab on a sidecar whose snapshot the test sets.
type browser struct {
	ctx     context.Context
	url     string
	handler atomic.Pointer[http.Handler]
	stop    func()
}

func newBrowser(t *testing.T) *browser {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, _ = exec.LookPath(name); path != "" {
			break
		}
	}
	if path == "" || testing.Short() {
		t.Skip("needs Chromium on the PATH, and no -short")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	b := &browser{ctx: ctx}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*b.handler.Load()).ServeHTTP(w, r) }))
	t.Cleanup(server.Close)
	b.url, b.stop = server.URL, server.Close
	return b
}

func run[T any](t *testing.T, b *browser, action chromedp.Action[T]) T {
	t.Helper()
	v, err := chromedp.Run(b.ctx, action)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func (b *browser) open(t *testing.T, s status.Snapshot) {
	t.Helper()
	m := monitorOf(s, "SHOW_RESULTS=true", "FILTER=status == \"paid\"")
	// All has been so for a minute. Each answer is then a second and 250 records later than the one before.
	at, first := now.Add(-time.Minute), s.Stages
	m.now = func() time.Time { return at }
	m.options.Snapshot = func() status.Snapshot {
		at = at.Add(time.Second)
		s.Stages = slices.Clone(first)
		s.Totals.Aggregated += 250
		for i := range s.Stages {
			s.Stages[i].AtMs = at.UnixMilli()
			if at.Before(now) {
				s.Stages[i].Tallies = nil
			}
			s.Stages[i].Partitions = slices.Clone(first[i].Partitions)
			for k := range s.Stages[i].Partitions {
				if p := &s.Stages[i].Partitions[k]; p.Committed >= 0 {
					p.Committed, p.ReadAtMs = at.Unix(), at.UnixMilli()
				}
			}
		}
		return s
	}
	for at.Before(now) {
		m.Look()
	}
	m.clients.throttledUntilMs.Store(s.ThrottledUntilMs)
	b.handler.Store(new(m.Handler()))
	run(t, b, chromedp.Navigate(b.url))
	b.waitFor(t, `document.querySelector("main").hidden`, "false")
}

func (b *browser) screen(t *testing.T, width int64, scheme string) {
	t.Helper()
	run(t, b, chromedp.EmulateViewport(width, 700))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		t.Fatal(err)
	}
}

// waitFor waits until a JavaScript expression, as a string, contains want.
func (b *browser) waitFor(t *testing.T, expression, want string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		got := run(t, b, chromedp.Evaluate[string]("String("+expression+")"))
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is %q, want %q", expression, got, want)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (b *browser) waitForText(t *testing.T, selector, want string) {
	t.Helper()
	b.waitFor(t, fmt.Sprintf("document.querySelector(%q)?.textContent", selector), want)
}

// layoutFaults lists what makes the page hard to read: sideways scrolling, and
// labels of the timeline that are cut off or lie on one another.
const layoutFaults = `(() => {
	const faults = document.documentElement.scrollWidth > innerWidth ? ["scrolls sideways"] : [];
	for (const cell of document.querySelectorAll("#stages td, #partitions td"))
		if (cell.getBoundingClientRect().right > innerWidth) faults.push(cell.textContent + " is out of sight");
	const frame = document.getElementById("timeline").getBoundingClientRect();
	const labels = [...document.querySelectorAll("#timeline text")].map((e) => [e.textContent, e.getBoundingClientRect()]);
	labels.forEach(([text, a], i) => {
		if (a.left < frame.left - 1 || a.right > frame.right + 1) faults.push(text + " is cut off");
		for (const [other, b] of labels.slice(0, i))
			if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) faults.push(text + " covers " + other);
	});
	return "[" + faults + "]";
})()`

// faintPills lists the tones in which a pill, on the page or on a card, has a contrast under 4.5 to 1.
const faintPills = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
	const luminance = (...layers) => {
		for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const faint = [];
	for (const ground of [document.body, document.getElementById("verdict")])
		for (const tone of ["good", "calm", "warn", "bad", "idle"]) {
			const pill = document.body.appendChild(Object.assign(document.createElement("span"), { className: "pill " + tone }));
			const { color, backgroundColor } = getComputedStyle(pill);
			const ratio = luminance(color) / luminance(getComputedStyle(ground).backgroundColor, backgroundColor);
			if (Math.max(ratio, 1 / ratio) < 4.5) faint.push(tone + " " + ratio);
			pill.remove();
		}
	return "[" + faint + "]";
})()`

// save writes a picture of the page, if those are asked for.
func (b *browser) save(t *testing.T, name string) {
	t.Helper()
	if *screenshots == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), run(t, b, chromedp.FullScreenshot(100)), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestPage(t *testing.T) {
	b := newBrowser(t)
	console := chromedp.Console(b.ctx)

	const markup = `<img src=x><b>bold</b>`
	type (
		snapshot = status.Snapshot
		stage    = status.Stage
	)

	for _, c := range []struct {
		name           string
		snapshot       status.Snapshot
		selector, text string
	}{
		{"1", held(1, 0), "#timeline .holder .name", "events/0"},
		{"8", held(8, 3), "#headline", "warning The timestamps on events/3 are old"},
		{"1000", held(1000, 317), "#timeline .holder .name", "events/317"},
		{"sharded", sharded(), "#stages", "router 1"},
		{"no-event", watermarkAt(watermark.None), "#timeline .holder", "no event yet"},
		{"ended", watermarkAt(watermark.End), "#watermark strong", "end of input"},
		{"standby", snapshot{Role: status.Standby, Peers: peers()}, "#stages", "none, last orders-7d9f6c5b8-1/1"},
		{"copies", copying(), "#copies", "windows 1catching upnone yet1,500 records, 4.2 s1 MiB"},
		{"waiting", snapshot{Role: status.Starting, Trouble: "no broker answers"}, "#advice code", "tidemark check"},
		{"markup", flowing(func(s *snapshot, _ *stage) { s.Notes = []status.Note{{Text: markup, AtMs: ago(0)}} }), "#warnings", markup},
		{"results", flowing(withResults), "#keys", "northsoutheastwest<b>web</b>"},
		{"some-results", shardedWithResults(), "#plotted", "only of this replica's shards 0, 1, of 4"},
		{"some-late", shardedWithLateEvents(), "#partitions", "100 records, 33% late here"},
		{"kafka-away", shardedWithoutKafka(), "#stages", "unknown: Last heard of 40s ago"},
		{"no-topic", snapshot{Role: status.Starting, Trouble: status.MissingTopic("events")}, "#headline", "The input topic does not exist"},
		{"all-fired", flowing(func(_ *snapshot, s *stage) { s.NextWindows = nil }), "#state", "kept for late events"},
		{"fallen", flowing(func(_ *snapshot, s *stage) {
			s.Gaps = []status.Gap{{
				Source: source(0), Wanted: event.Wanted{Field: "amount", Setting: "AGGREGATES"}, Events: 539, Missing: 100, Fallen: true,
				Usual: status.Share{Had: 339, Events: 339}, Today: status.Share{Had: 100, Events: 200}, Instead: []string{"total"},
			}}
		}), "#fields tbody", "amounteventsAGGREGATES100%50%"},
		{"failed", flowing(func(s *snapshot, _ *stage) { s.Failure = markup }), "#headline[role=status]", "failing The job has failed"},
		{"late", flowing(func(_ *snapshot, s *stage) {
			s.Tallies[1].Late = 1500
			s.Tallies[1].LateByMs = 55_000
		}), "#partitions", "33% late"},
		{"invalid", flowing(func(_ *snapshot, s *stage) {
			s.Tallies = []status.Tally{{Source: source(0), Outcomes: status.Outcomes{Invalid: 40}, LastInvalid: &event.Invalid{Reason: "time", Summary: "field ts is missing"}}}
		}), "#headline", "failing The records cannot be read"},
		{"filtered", flowing(func(_ *snapshot, s *stage) {
			s.Tallies = []status.Tally{{Source: source(0), Outcomes: status.Outcomes{Filtered: 40}}}
			s.Size = status.Size{}
		}), "#headline", "The filter drops every event"},
		{"field", flowing(func(_ *snapshot, s *stage) {
			s.Gaps = []status.Gap{{Source: source(0), Wanted: event.Wanted{Field: "amount", Setting: "AGGREGATES"}, Events: 40, Missing: 40, Seen: []string{"ts", "shop", "Amount"}, Instead: []string{"Amount"}}}
		}), "#advice", "the nearest field seen is Amount"},
		{"stuck", flowing(func(_ *snapshot, s *stage) {
			s.Partitions = []status.Partition{{Source: source(0), State: status.PartitionActive, WatermarkMs: s.WatermarkMs, Committed: -1, Lag: 900, Stalled: true}}
		}), "#headline", "Nothing is being committed"},
		{"throttled", flowing(func(s *snapshot, st *stage) {
			s.ThrottledUntilMs = ago(-time.Hour)
			st.Partitions[0].Stalled = true
		}), "#reason", "throttled"},
		{"registry", flowing(func(_ *snapshot, s *stage) {
			s.Partitions[0].Blocked = "schema 7 cannot be fetched"
			s.Partitions[0].BlockedBySchema = true
		}), "#headline", "schema registry"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b.open(t, c.snapshot)
			b.waitForText(t, c.selector, c.text)
			b.waitForText(t, "#job", "InputeventsTimetsWindowtumbling 1mKeyshopAggregatescount, sum(amount) as revenue")
			run(t, b, chromedp.Evaluate[bool](`document.getElementById("list").open = document.querySelectorAll("#partitions tbody tr").length < 5`))
			b.waitFor(t, `document.querySelector("b, img[src=x]") === null`, "true")
			if *screenshots == "" && slices.Contains([]string{"#headline", "#reason", "#advice"}, c.selector) {
				return // only its words are new, not its layout
			}
			for _, screen := range []struct {
				width              int64
				scheme, background string
			}{{1200, "light", "rgb(244, 246, 247)"}, {360, "dark", "rgb(14, 20, 23)"}} {
				b.screen(t, screen.width, screen.scheme)
				b.waitFor(t, "getComputedStyle(document.body).backgroundColor", screen.background)
				b.waitFor(t, layoutFaults, "[]")
				b.save(t, c.name+"-"+screen.scheme)
			}
		})
	}

	t.Run("finds one partition of a thousand", func(t *testing.T) {
		b.open(t, held(1000, 317))
		run(t, b, chromedp.Click(chromedp.CSS("#list summary")))
		run(t, b, chromedp.SendKeys(chromedp.CSS("#filter"), "/994"))
		b.waitForText(t, "#partitions tbody tr:only-child", "events/994idle")
	})

	t.Run("shows one stage", func(t *testing.T) {
		b.open(t, sharded())
		run(t, b, chromedp.SetValue(chromedp.CSS("#view"), "windows 1"))
		b.waitForText(t, "#timeline .row title", "orders.keyed/1")
	})

	t.Run("is live", func(t *testing.T) {
		b.open(t, held(3, 0))
		b.waitForText(t, "#aggregated strong", "250/s")
	})

	t.Run("leaves selected text alone", func(t *testing.T) {
		b.open(t, sharded())
		run(t, b, chromedp.Evaluate[bool](`getSelection().selectAllChildren(document.querySelector("#stages td:last-child")), true`))
		b.waitForText(t, "#aggregated strong", "250/s")
		b.waitFor(t, "getSelection()", "Working through a backlog")
	})

	t.Run("lists results with every digit", func(t *testing.T) {
		b.open(t, flowing(withResults))
		b.waitForText(t, "#latest tbody tr", "9007199254740993")
	})

	t.Run("draws no line through an outage", func(t *testing.T) {
		b.open(t, flowing(withResults))
		b.waitFor(t, `[...document.querySelectorAll("#plot .key0 polyline")].map((line) => line.points.length)`, "10,17")
	})
	t.Run("has pills that can be read", func(t *testing.T) {
		for _, scheme := range []string{"light", "dark"} {
			b.screen(t, 1200, scheme)
			b.waitFor(t, faintPills, "[]")
		}
	})
	t.Run("logs no error and no breach of its content policy", func(t *testing.T) {
		run(t, b, chromedp.Evaluate[bool](`console.log("end"), true`))
		for message, err := range console {
			if err != nil {
				t.Fatal(err)
			}
			if message.Text == "end" {
				break
			}
			t.Error(message)
		}
	})

	t.Run("says when the sidecar has gone", func(t *testing.T) {
		b.screen(t, 1200, "light")
		b.open(t, sharded())
		b.stop()
		b.waitForText(t, "#offline:not([hidden])", "does not answer")
		b.waitFor(t, "document.title", "unknown · ")
		b.waitForText(t, "#headline", "unknown No answer for")
		b.waitFor(t, `document.querySelectorAll("#stages .verdict:not(.idle)").length`, "0")
		b.screen(t, 1100, "light")
		b.waitForText(t, "#role", "no answer")
		b.save(t, "gone-light")
	})
}
