// Package replay runs the pipeline over a file, without Kafka and without timers.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/eventfile"
	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/internal/plural"
)

type options struct {
	file             string
	kcat, watermarks bool
}

func parseArgs(args []string) (o options, err error) {
	flags := usage.NewFlags("replay [--kcat] [--watermarks] [FILE]")
	flags.BoolVar(&o.kcat, "kcat", false, "")
	flags.BoolVar(&o.watermarks, "watermarks", false, "")
	o.file, err = flags.Parse(args, true)
	return o, err
}

// Run is the replay command. When ctx ends it stops without firing the open
// windows, since their events may not all have been read.
func Run(ctx context.Context, cfg config.Config, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	o, err := parseArgs(args)
	if err != nil {
		return err
	}
	if err := cfg.LoadTables(ctx); err != nil {
		return err
	}
	out := newPrinter(stdout)
	p, err := offline.New(&cfg.Spec, offline.Options{Registry: cfg.Registry, Log: cfg.Log, Write: out.write})
	if err != nil {
		return err
	}
	if o.watermarks {
		out.tracker = p.Tracker()
	}

	err = feed(ctx, &cfg, o, &liveInput{ctx: ctx, in: stdin, beforeRead: out.flush}, p, out)
	out.flush()
	if out.err != nil {
		return fmt.Errorf("cannot write the output: %w", out.err)
	}
	stopped := err != nil && errors.Is(err, ctx.Err())
	if err != nil && !stopped {
		return err
	}
	p.Conclude()
	warn(cfg.Log, p.Warnings())
	t := newTotals(p.TakeCounts())
	if losses := verdict.Losses(&spec.Spec{LateTopic: "the stream late", InvalidTopic: "the stream invalid"}, t.Late, t.invalid, t.all); losses != "" {
		cfg.Log.Warn(losses)
	}
	unit := "record"
	if len(cfg.Event.Unnest) > 0 {
		unit = "event"
	}
	_, err = io.WriteString(stderr, t.summary(unit, stopped))
	return err
}

func feed(ctx context.Context, cfg *config.Config, o options, stdin io.Reader, p *offline.Driver, out *printer) error {
	file, err := eventfile.Open(o.file, stdin, o.kcat, &cfg.Event)
	if err != nil {
		return err
	}
	defer file.Close()
	err = p.ReadFile(ctx, file, func(line int) { out.line = line }, func(offline.Taken) error {
		out.showWatermark()
		if warnings := append(file.Warnings(), p.Warnings()...); len(warnings) > 0 {
			warn(cfg.Log, warnings, "line", out.line)
		}
		return out.err
	})
	if err != nil {
		return err
	}
	out.line = endOfInput
	out.tracker = nil
	p.Finish()
	return nil
}

func warn(log *slog.Logger, warnings []string, attributes ...any) {
	for _, warning := range warnings {
		log.Warn(warning, attributes...)
	}
}

type totals struct {
	status.Counts
	invalid, all int64
}

func newTotals(c status.Counts) totals {
	t := totals{Counts: c}
	for _, count := range c.Invalid {
		t.invalid += count
	}
	t.all = c.Aggregated + c.Late + t.invalid + c.Skipped()
	return t
}

func (t totals) summary(unit string, stopped bool) string {
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(t.Invalid)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", t.Invalid[reason], reason))
	}
	var detail, ending string
	if t.invalid > 0 {
		detail = " (" + strings.Join(reasons, ", ") + ")"
	}
	if stopped {
		ending = "; stopped early, so open windows did not fire"
	}
	return fmt.Sprintf("%s: %d aggregated, %d late, %d invalid%s, %d skipped; %s%s\n",
		plural.Of(t.all, unit), t.Aggregated, t.Late, t.invalid, detail, t.Skipped(),
		plural.Of(t.OnTimeFirings+t.LateFirings, "result"), ending)
}

// liveInput is a pipe that may fall silent, as after tail -f. The output so far
// is shown before each wait, and the wait ends with the context.
type liveInput struct {
	ctx        context.Context // Read has no parameter for it.
	in         io.Reader
	beforeRead func()
	buffer     [64 << 10]byte
}

func (l *liveInput) Read(p []byte) (int, error) {
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	l.beforeRead()
	var n int
	var err error
	done := make(chan struct{})
	into := l.buffer[:min(len(p), len(l.buffer))]
	go func() {
		defer close(done)
		n, err = l.in.Read(into)
	}()
	select {
	case <-done:
		return copy(p, into[:n]), err
	case <-l.ctx.Done():
		return 0, l.ctx.Err()
	}
}
