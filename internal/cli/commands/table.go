package commands

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/tidemark-stream/tidemark/internal/cli/ask"
	"github.com/tidemark-stream/tidemark/internal/cli/check"
	"github.com/tidemark-stream/tidemark/internal/cli/demo"
	"github.com/tidemark-stream/tidemark/internal/cli/explain"
	"github.com/tidemark-stream/tidemark/internal/cli/rebuild"
	"github.com/tidemark-stream/tidemark/internal/cli/replay"
	"github.com/tidemark-stream/tidemark/internal/cli/reprocess"
	"github.com/tidemark-stream/tidemark/internal/cli/reset"
	"github.com/tidemark-stream/tidemark/internal/cli/tune"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/job"
)

var (
	kcatOption    = option{"--kcat", "The lines are the envelopes that `kcat -C -e -J` prints, with keys and partitions."}
	addressOption = option{"HOST:PORT", "The sidecar to ask. The default is the one at TIDEMARK_HTTP_ADDR."}
)

// table has every command but help, in the order in which the help lists them.
var table = []command{
	{
		synopsis: "run",
		summary:  "Run the sidecar. This is the default.",
		description: `Runs the job: it reads the input topic, and writes each window's result exactly once.
Only TIDEMARK_BROKERS and TIDEMARK_INPUT_TOPIC are required. Processes with the same
TIDEMARK_APP_ID are replicas of one job. SIGTERM or Ctrl-C commits and exits 0.`,
		run: runSidecar,
	},
	{
		synopsis: "demo [--duration 25s]",
		summary:  "See it work on an embedded broker.",
		description: `Starts a broker on loopback, a producer whose events are out of order, and the real sidecar.
It prints the results and the late events, and needs no settings.`,
		options: []option{{"--duration 25s", "How long it runs. With 0 it runs until Ctrl-C."}},
		run: func(ctx context.Context, p Process, args []string) error {
			return demo.Run(ctx, p.Version, p.Environ, args, p.Stdout)
		},
	},
	{
		synopsis: "replay [--kcat] [--watermarks] [FILE]",
		summary:  "Compute the same windows over a file, without Kafka.",
		description: `Runs the job over events in a file, and prints each result, late event and invalid record as
a line of JSON. Every window fires at the end. It has no timers, so it gives no early results.`,
		options: []option{
			kcatOption,
			{"--watermarks", "Print each rise of the watermark too."},
			{"FILE", "The events, as JSON. Without it, or with -, they are read from stdin."},
		},
		run: runReplay,
	},
	{
		synopsis: "tune [--kcat] [--json] [--late PERCENT] [--records N] [FILE]",
		summary:  "Measure how far events are out of order, and recommend settings.",
		description: `Measures the disorder of the input topic or of a file, and recommends a watermark for it.
It writes nothing to Kafka.`,
		options: []option{
			kcatOption,
			{"--json", "Print the report as JSON."},
			{"--late PERCENT", "The share of events that may be late. The default is 0.1."},
			{"--records N", "How many of the topic's records to sample."},
			{"FILE", "The events, or - for stdin. Without it, the input topic is read."},
		},
		run: runTune,
	},
	{
		synopsis: "check [--acls]",
		summary:  "Say whether a run with these settings will work.",
		description: `Checks the settings, the connection, the permissions, the topics, the stored state and a sample
of the records. It writes nothing, so it is safe beside a running job. It exits 1 if a run is
certain to be useless.`,
		options: []option{{"--acls", "Print the kafka-acls.sh commands for a run and for the other commands, even if no ACL is missing."}},
		run:     onKafka(check.Run),
	},
	{
		synopsis: "status [--json] [HOST:PORT]",
		summary:  "Ask a running sidecar how the job is.",
		description: `Prints the verdict on the whole job, with its cause and advice, and what holds the watermark.
Any replica can be asked, a standby too.`,
		options: []option{{"--json", "Print all that /status answers."}, addressOption},
		run:     onSidecar(ask.Status),
	},
	{
		synopsis:    "health [--ready] [HOST:PORT]",
		summary:     "Probe a running sidecar, in an image without a shell.",
		description: `Exits 0 if the sidecar's process works, which it does also while Kafka is away.`,
		options:     []option{{"--ready", "Ask /readyz instead: exit 0 only while it runs the job or stands by."}, addressOption},
		run:         onSidecar(ask.Health),
	},
	{
		synopsis: "explain --where CONDITION [--from TIME] [--to TIME] [--json]",
		summary:  "Say what became of some events, and why one is not in a total.",
		description: `Finds the events of the input for which a condition holds. For each it prints where it is, how the
job reads it, its windows, and its fate: counted, unread, filtered, duplicate, late or invalid.
Give it the job's settings. It writes nothing to Kafka, and the job may keep running.`,
		options: []option{
			{"--where CONDITION", `Which events, written as for TIDEMARK_FILTER: 'id == "A-17"' or 'kafka:offset == 42'.`},
			{"--from TIME", "Only events of this time or later, such as 2026-01-30. It makes the search shorter."},
			{"--to TIME", "Only events before this time. A date is its midnight in TIDEMARK_TIME_ZONE."},
			{"--json", "Print a line of JSON for each event."},
		},
		run: onKafka(explain.Run),
	},
	{
		synopsis: "rebuild [--yes]",
		summary:  "Compute the open windows again, with these settings.",
		description: `Gives the job new open windows, computed from the input with the settings of this command. Use it to
fill in a new aggregate, mend a wrong TIDEMARK_FILTER, take late events into an open window, or change
the time field, the key, the windows or TIDEMARK_SHARDS. The job may keep running.`,
		options: []option{{"--yes", "Do it. Without it, the changed settings and the windows that would differ are only shown."}},
		run:     onKafka(rebuild.Run),
	},
	{
		synopsis: "reprocess --from TIME --to TIME [--yes]",
		summary:  "Compute closed windows again, and write what differs.",
		description: `Computes the closed windows that lie within a range again from the input, in which no event is
now late, and compares them with the results topic. Use it to take late events in, or to put a
wrong TIDEMARK_FILTER right. Give it the job's settings. The job may keep running.`,
		options: []option{
			{"--from TIME", "Where the range starts, such as 2026-01-30 or 2026-01-30T08:00:00Z."},
			{"--to TIME", "Where it ends. A date is its midnight in TIDEMARK_TIME_ZONE."},
			{"--yes", "Write the corrections. Without it, they are only shown."},
		},
		run: onKafka(reprocess.Run),
	},
	{
		synopsis: "reset --yes",
		summary:  "Forget a stopped job's state and offsets.",
		description: `Forgets the open windows and the offsets of a job, whose replicas must all have stopped. Its next
run starts at TIDEMARK_START_AT, and so may write results again. Results, late records and
invalid records that were written stay in their topics. To change a setting and keep the open
windows, use tidemark rebuild instead.`,
		options: []option{{"--yes", "Do it. Without it, nothing is changed."}},
		run:     onKafka(reset.Run),
	},
	{
		synopsis:    "version",
		summary:     "Print the version.",
		description: "Prints the version of this binary.",
		run: func(_ context.Context, p Process, _ []string) error {
			_, err := fmt.Fprintln(p.Stdout, "tidemark", p.Version)
			return err
		},
	},
}

func runSidecar(ctx context.Context, p Process, args []string) error {
	if len(args) > 0 {
		return usage.Errorf("run takes no arguments, but got %q; settings are environment variables, which `tidemark help` lists", args[0])
	}
	return job.Run(ctx, job.Options{Environ: p.Environ, Logger: slog.Default(), Version: p.Version})
}

func runReplay(ctx context.Context, p Process, args []string) error {
	cfg, err := p.settings(false)
	if err != nil {
		return err
	}
	return replay.Run(ctx, cfg, args, p.Stdin, p.Stdout, p.Stderr)
}

func runTune(ctx context.Context, p Process, args []string) error {
	cfg, err := p.settings(tune.NeedsKafka(args))
	if err != nil {
		return err
	}
	return tune.Run(ctx, cfg, args, p.Stdin, p.Stdout)
}
