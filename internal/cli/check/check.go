// Package check answers "will this work?" before a deployment. It writes
// nothing to the cluster.
package check

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// stepTimeout bounds each step once the cluster has answered.
const stepTimeout = 30 * time.Second

type checker struct {
	cfg    config.Config
	client *kgo.Client
	out    io.Writer
	// broker is one that answers.
	broker *kgo.Broker
	inputs map[string]kafka.TopicInfo
	// existing names the job's topics that the cluster has.
	existing           []string
	failures, warnings int
	// namedACL is set once a failure or a warning has spoken of an ACL.
	namedACL bool
}

// Run prints its findings as it goes, and fails only if a run is certain to be useless.
func Run(ctx context.Context, cfg config.Config, args []string, stdout io.Writer) error {
	flags := usage.NewFlags("check [--acls]")
	askedForACLs := flags.Bool("acls", false, "")
	if _, err := flags.Parse(args, false); err != nil {
		return err
	}
	client, err := cfg.Kafka.Client(kgo.RetryTimeout(stepTimeout / 3))
	if err != nil {
		return err
	}
	defer client.Close()

	c := &checker{cfg: cfg, client: client, out: stdout}
	c.settings()
	connected := c.connection(ctx)
	if connected {
		c.findInputs(ctx)
		c.step(ctx, c.outputs)
		c.step(ctx, c.permissions)
		c.step(ctx, c.storedState)
		if c.tables(ctx) && c.inputs != nil {
			c.step(ctx, c.sample)
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the check was interrupted: %w", ctx.Err())
	}
	// Without a connection, nothing shows that no ACL is missing.
	if *askedForACLs || c.namedACL || !connected {
		c.printACLs()
	} else {
		c.summarizeACLs()
	}
	if c.failures > 0 {
		return fmt.Errorf("the check found %s, marked FAIL", plural.Of(c.failures, "problem"))
	}
	c.printf("\nThe check passed with %s.", plural.Of(c.warnings, "warning"))
	return nil
}

func (c *checker) step(ctx context.Context, do func(context.Context) error) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	c.report(do(ctx))
}

func (c *checker) settings() {
	c.section("Settings")
	meaning := c.cfg.SpeltMeaning()
	c.okf("valid, for the application %s", c.cfg.AppID)
	for _, name := range slices.Sorted(maps.Keys(meaning)) {
		c.notef("%s=%s", name, meaning[name])
	}
	if verdict.MayKeepIDsForEver(&c.cfg.Spec) {
		c.notef("A session keeps the ids of %[1]sDEDUP_BY until it closes. If some key is never silent, set %[1]sWINDOW_CUT, or they are kept for ever.", config.Prefix)
	}
	for _, warning := range c.cfg.Warnings {
		c.warnf("%s", warning)
	}
}

func (c *checker) section(title string) { c.printf("\n%s", title) }

func (c *checker) okf(format string, args ...any)   { c.line("ok", format, args) }
func (c *checker) notef(format string, args ...any) { c.line("", format, args) }

func (c *checker) warnf(format string, args ...any) {
	c.warnings++
	c.noteACL(fmt.Sprintf(format, args...))
	c.line("warn", format, args)
}

func (c *checker) failf(format string, args ...any) {
	c.failures++
	c.noteACL(fmt.Sprintf(format, args...))
	c.line("FAIL", format, args)
}

// report prints an error from Kafka as a failure, and tells whether there was one.
func (c *checker) report(err error) bool {
	if err != nil {
		c.failf("%v", kafka.Explained(err))
	}
	return err != nil
}

// line keeps the records' own text from steering the terminal.
func (c *checker) line(verdict, format string, args []any) {
	c.printf("  %-4s  %s", verdict, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, fmt.Sprintf(format, args...)))
}

func (c *checker) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, format+"\n", args...)
}
