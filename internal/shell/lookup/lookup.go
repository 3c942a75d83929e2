// Package lookup fills the tables of LOOKUP from files and topics, and keeps
// them up to date, beside the loop that reads events.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/record"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/registry"
)

// A Packer makes rows of the fields that settings name. What it returns is lent
// until the next call. An error that is no *field.Invalid means "try again".
type Packer interface {
	// Read gives a nil row for a tombstone, and the key even if the value is invalid.
	Read(r *record.Record) (key, row []byte, err error)
	ReadJSON(document []byte) (row []byte, err error)
	// SinceMs dates what was read last, in a dated table.
	SinceMs() int64
	// Needs lists the paths in a row that settings name.
	Needs() []string
	// Keeps reports whether any setting names a member of the row.
	Keeps(member string) bool
	// Warnings returns those that are new since the last call.
	Warnings() []string
}

// A Source is where a table comes from: a Topic, or else a File.
type Source struct {
	Name        string
	Topic, File string
	// Dated is set if every version of a row is kept, and Required if no event may miss one.
	Dated, Required bool
	Table           *lookup.Table
	Packer          Packer
}

func (s Source) String() string {
	if s.Topic != "" {
		return s.Topic
	}
	return "file:" + s.File
}

// Options are what loading needs of its job.
type Options struct {
	Kafka kafka.Options
	// Registry is the client that the packers ask, or nil.
	Registry *registry.Client
	Log      *slog.Logger
	// LimitBytes is for all tables together; 0 is no limit.
	LimitBytes int64
	// Patience, if positive, is for how long trouble may keep a table from loading.
	Patience time.Duration
}

// Tables are those of one job. A nil *Tables has none. Any goroutine may use it.
type Tables struct {
	loaders []*loader
	changed atomic.Pointer[chan struct{}]
	// tick is how often a file is looked at, and the least wait before a retry.
	tick time.Duration
}

// New reads nothing yet.
func New(sources ...Source) *Tables {
	t := &Tables{tick: time.Second}
	t.changed.Store(new(make(chan struct{})))
	for _, source := range sources {
		t.loaders = append(t.loaders, &loader{Source: source, all: t})
	}
	return t
}

func (t *Tables) each() []*loader {
	if t == nil {
		return nil
	}
	return t.loaders
}

// Sources returns what New was given.
func (t *Tables) Sources() (sources []Source) {
	for _, l := range t.each() {
		sources = append(sources, l.Source)
	}
	return sources
}

// Topics lists the topics that the tables come from.
func (t *Tables) Topics() (topics []string) {
	for _, l := range t.each() {
		if l.Topic != "" {
			topics = append(topics, l.Topic)
		}
	}
	return topics
}

// Load reads every table once, as it is now.
func (t *Tables) Load(ctx context.Context, o Options) error {
	for _, l := range t.each() {
		err := l.read(ctx, o, false)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return &lookup.NotLoaded{Table: l.Name, Trouble: kafka.Explained(err).Error()}
		}
	}
	return nil
}

// Follow loads the tables and keeps them up to date, until ctx ends or Patience does.
func (t *Tables) Follow(ctx context.Context, o Options) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range t.each() {
		group.Go(func() error { return l.follow(ctx, o) })
	}
	return group.Wait()
}

// Changed returns a channel that is closed when records that wait for a table should next be tried again.
func (t *Tables) Changed() <-chan struct{} {
	if t == nil {
		return nil
	}
	return *t.changed.Load()
}

// Bytes is the heap that the tables hold.
func (t *Tables) Bytes() (total int64) {
	for _, l := range t.each() {
		total += l.bytes()
	}
	return total
}

// Status describes the tables, in the order of the setting.
func (t *Tables) Status() (tables []status.Table) {
	for _, l := range t.each() {
		rows, _, loaded := l.Table.Size()
		l.mu.Lock()
		tables = append(tables, status.Table{
			Name: l.Name, Source: l.String(), Loaded: loaded, Rows: int64(rows), Bytes: l.bytes(),
			Warnings: l.warnings, Trouble: l.trouble, Unreadable: l.unreadable, LastUnreadable: l.lastUnreadable,
		})
		l.mu.Unlock()
	}
	return tables
}

// A loader fills one table, on one goroutine.
type loader struct {
	Source
	all *Tables
	// freshBytes is the size of rows that are being read, and are not yet the table's.
	freshBytes atomic.Int64
	troubledAt time.Time
	// missLogged is set once the log has shown a key that found no row.
	missLogged bool
	// gate is nil unless a required topic is being followed.
	gate *lookup.Gate

	mu             sync.Mutex
	trouble        string
	unreadable     int64
	lastUnreadable string
	warnings       []string
}

// bytes counts the larger of the old rows and the fresh ones. They are both
// there for a short time only, for which MAX_STATE leaves room.
func (l *loader) bytes() int64 {
	_, held, _ := l.Table.Size()
	return max(held, l.freshBytes.Load())
}

var errTooLarge = errors.New("it does not fit in TIDEMARK_MAX_STATE")

// fits fails if the tables together have passed the limit.
func (l *loader) fits(o Options, rows int) error {
	if o.LimitBytes == 0 || l.all.Bytes() <= o.LimitBytes {
		return nil
	}
	return l.tooLarge(o, rows)
}

func (l *loader) tooLarge(o Options, rows int) error {
	advice := "raise that, or name fewer of its fields"
	if l.Topic != "" && !l.Dated {
		advice += "; if the topic still holds rows that were deleted, have it compacted"
	}
	return fmt.Errorf("%w, %d bytes, which was reached at %d rows of %s; %s", errTooLarge, o.LimitBytes, rows, l, advice)
}

// maxWarnings bounds those that a table keeps. Later ones take the place of the oldest.
const maxWarnings = 16

// warn logs each sentence that is new, and keeps it for Status. None may quote a key or a row.
func (l *loader) warn(o Options, sentences ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, sentence := range sentences {
		if !slices.Contains(l.warnings, sentence) {
			o.Log.Warn(sentence, "table", l.Name, "source", l.String())
			l.warnings = append(l.warnings[max(len(l.warnings)+1-maxWarnings, 0):], sentence)
		}
	}
}

// read loads the table. If it follows, it returns only when it must start over.
func (l *loader) read(ctx context.Context, o Options, follow bool) error {
	defer l.freshBytes.Store(0)
	if l.Topic != "" {
		return l.readTopic(ctx, o, follow)
	}
	if follow {
		return l.watchFile(ctx, o)
	}
	return l.readFile(ctx, o)
}

// ticksAfterOverflow is the longest wait before a table that did not fit is read again.
const ticksAfterOverflow = 60

func (l *loader) follow(ctx context.Context, o Options) error {
	if l.Required && l.Topic != "" {
		l.gate = lookup.NewGate()
		l.Table.Guard(l.gate)
	}
	rest := l.all.tick
	for {
		err := l.read(ctx, o, true)
		if ctx.Err() != nil {
			return nil
		}
		if l.gate != nil {
			l.gate.Overdue.Store(true)
		}
		if gaveUp := l.note(o, err); gaveUp != nil {
			return gaveUp
		}
		if errors.Is(err, errTooLarge) {
			rest = min(2*rest, ticksAfterOverflow*l.all.tick)
		} else {
			rest = l.all.tick
		}
		if !sleep(ctx, rest) {
			return nil
		}
	}
}

// note shows the trouble, or that there is none. It fails once patience has run out.
func (l *loader) note(o Options, err error) error {
	l.logFirstMiss(o)
	trouble, _ := kafka.Explain(err)
	_, _, loaded := l.Table.Size()
	l.mu.Lock()
	before := l.trouble
	l.trouble = trouble
	l.mu.Unlock()
	if before == "" {
		l.troubledAt = time.Now()
	}
	if !loaded {
		l.Table.Unload(trouble)
	}
	switch {
	case trouble == "":
		return nil
	case trouble == before:
	case loaded:
		o.Log.Warn("a LOOKUP table keeps its rows, which may be out of date", "table", l.Name, "reason", trouble)
	default:
		o.Log.Warn("events wait for a LOOKUP table", "table", l.Name, "reason", trouble)
	}
	if !loaded && o.Patience > 0 && time.Since(l.troubledAt) > o.Patience {
		return fmt.Errorf("gave up on the LOOKUP table %s after %v (TIDEMARK_STARTUP_TIMEOUT): %s", l.Name, o.Patience, trouble)
	}
	return nil
}

// logFirstMiss gives the example that the verdict may not, since it is served over HTTP.
func (l *loader) logFirstMiss(o Options) {
	if l.missLogged {
		return
	}
	if example := l.Table.LastMiss(); example != "" {
		o.Log.Info("an event found no row in a LOOKUP table", "table", l.Name, "example", example)
		l.missLogged = true
	}
}

// publish makes fresh rows the table's, and wakes whoever waits for it.
func (l *loader) publish(rows *lookup.Rows) {
	l.Table.Load(rows)
	l.freshBytes.Store(0)
	l.mu.Lock()
	l.trouble = ""
	l.mu.Unlock()
	l.all.wake()
}

func (t *Tables) wake() {
	next := make(chan struct{})
	close(*t.changed.Swap(&next))
}

func (l *loader) logLoaded(o Options) {
	rows, bytes, _ := l.Table.Size()
	o.Log.Info("loaded a LOOKUP table", "table", l.Name, "source", l.String(), "rows", rows, "bytes", bytes)
}

// sleep reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
