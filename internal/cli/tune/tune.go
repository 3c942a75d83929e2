// Package tune measures the disorder of a file or a topic, and recommends
// watermark settings.
//
// It reads its input once, through the real pipeline, and notes the time of each
// event. It then tries settings on those notes with the real tracker and windows,
// so the share late that it predicts is counted and not estimated.
package tune

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/eventfile"
	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
)

type options struct {
	file       string // empty for the input topic
	kcat, json bool
	lateShare  float64
	records    int64
}

func parseArgs(args []string) (options, error) {
	o := options{lateShare: 0.001}
	flags := usage.NewFlags("tune [--kcat] [--json] [--late PERCENT] [--records N] [FILE]")
	flags.BoolVar(&o.kcat, "kcat", false, "")
	flags.BoolVar(&o.json, "json", false, "")
	flags.Func("records", "", func(s string) (err error) {
		if o.records, err = strconv.ParseInt(s, 10, 64); err != nil || o.records <= 0 {
			return errors.New("give a positive whole number, such as 1000000")
		}
		return nil
	})
	flags.Func("late", "", func(s string) error {
		percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(s, "%")), 64)
		o.lateShare = percent / 100
		if err == nil && percent >= 0 && percent < 100 {
			return nil
		}
		return errors.New("give a percentage from 0 to below 100, such as 0.1")
	})
	var err error
	switch o.file, err = flags.Parse(args, true); {
	case err != nil:
		return o, err
	case o.kcat && o.file == "":
		return o, flags.Errorf("--kcat needs a FILE, or - for stdin")
	case o.records > 0 && o.file != "":
		return o, flags.Errorf("--records sizes the sample of a topic, and a file is read whole")
	}
	return o, nil
}

// NeedsKafka reports whether Run would read the input topic.
func NeedsKafka(args []string) bool {
	o, err := parseArgs(args)
	return err == nil && o.file == ""
}

// Run is the tune command.
func Run(ctx context.Context, cfg config.Config, args []string, stdin io.Reader, stdout io.Writer) error {
	o, err := parseArgs(args)
	if err != nil {
		return err
	}
	if err := cfg.LoadTables(ctx); err != nil {
		return err
	}
	s, err := newSample(cfg)
	if err != nil {
		return err
	}
	defer s.spool.close()
	if o.file == "" {
		err = s.readTopic(ctx, cmp.Or(o.records, defaultRecords))
	} else {
		err = s.readFile(ctx, o, stdin)
	}
	if err != nil {
		return err
	}
	s.driver.Conclude()
	s.warn(s.driver.Warnings())
	r, err := s.report(ctx, o.lateShare)
	if err != nil {
		return err
	}
	if !o.json {
		_, err = io.WriteString(stdout, r.text())
		return err
	}
	out := json.NewEncoder(stdout)
	out.SetIndent("", "  ")
	return out.Encode(r)
}

func (s *sample) readFile(ctx context.Context, o options, stdin io.Reader) error {
	if o.file == "-" {
		stdin = interruptible(ctx, stdin)
	}
	file, err := eventfile.Open(o.file, stdin, o.kcat, &s.cfg.Event)
	if err != nil {
		return err
	}
	defer file.Close()
	defer func() { s.warn(file.Warnings()) }()
	for _, p := range file.Partitions() {
		s.survey.addPartition(p.Topic, p.Partition)
	}
	return s.driver.ReadFile(ctx, file, nil, func(t offline.Taken) error {
		arrivals := s.note(t)
		for i := range arrivals {
			if err := s.add(&arrivals[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// interruptible reads in until ctx ends, even if it is waiting for input then.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}

func (s *sample) warn(warnings []string) {
	for _, warning := range warnings {
		s.cfg.Log.Warn(warning)
	}
}

// progress logs at most once in progressEvery, so that short runs are silent.
type progress struct {
	log  *slog.Logger
	last time.Time
}

const progressEvery = 2 * time.Second

func (p *progress) show(now time.Time, message string, args ...any) {
	if now.Sub(p.last) >= progressEvery {
		p.last = now
		p.log.Info(message, args...)
	}
}
