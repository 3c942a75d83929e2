// Package explain is the command that says what became of some events. It writes nothing to Kafka.
//
// A job keeps no record of an event that it counts, so the answer is put together. Its offsets
// say what it has read, and the late and invalid topics what it set aside. The rest is inferred
// by reading the input again with today's settings, and is marked so.
package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

const (
	// mostEvents are explained. Further ones are only counted.
	mostEvents = 1000
	// progressEvery is how often a long search says where it is.
	progressEvery = 5 * time.Second
)

type command struct {
	request
	cfg    config.Config
	client *kgo.Client

	job    *progress
	topics map[string]kafka.TopicInfo
	found  []*finding
	// notes are about the search as a whole.
	notes []string
}

// Run is the command `tidemark explain`.
func Run(ctx context.Context, cfg config.Config, args []string, stdout io.Writer) error {
	asked, err := parseArgs(&cfg.Spec, args)
	if err != nil {
		return err
	}
	client, err := cfg.Kafka.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	c := &command{request: asked, cfg: cfg, client: client}
	err = c.run(ctx)
	if ctx.Err() != nil {
		return errors.New("the search was interrupted")
	}
	if err != nil {
		return kafka.Explained(err)
	}
	if !c.json {
		return writeText(stdout, c.found, c.notes)
	}
	for _, note := range c.notes {
		cfg.Log.Warn(note)
	}
	return writeJSON(stdout, c.found)
}

func (c *command) run(ctx context.Context) error {
	matcher, err := newMatcher(c.cfg, c.where)
	if err != nil {
		return err
	}
	if c.topics, err = kafka.Await(ctx, c.client, c.cfg.CheckTimeout, c.cfg.InputTopics...); err != nil {
		return err
	}
	// The order matters. A record is set aside in the transaction that commits
	// its offset, so the side topics, which are read last, have all that lies before the offsets.
	if c.job, err = c.readProgress(ctx); err != nil {
		return err
	}
	if err := errors.Join(c.cfg.LoadTables(ctx), matcher.tables.LoadTables(ctx)); err != nil {
		return err
	}
	if err := c.search(ctx, matcher); err != nil || len(c.found) == 0 {
		return err
	}
	copies, err := c.findCopies(ctx)
	if err != nil {
		return err
	}
	aside, err := c.readAside(ctx, copies)
	if err != nil {
		return err
	}
	judge, err := newJudge(&c.cfg.Spec, c.job, aside, copies)
	if err != nil {
		return err
	}
	for _, f := range c.found {
		judge.conclude(f)
	}
	return nil
}

func (c *command) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}
