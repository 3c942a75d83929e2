// Package demo runs the real sidecar on an embedded broker, with producers that
// misbehave on purpose, and tells what it sees happen.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/shell/replica"
)

const (
	topic      = "orders"
	partitions = 3
	windowSize = 4 * time.Second
)

var settings = []string{
	"INPUT_TOPIC=" + topic, "TIME_FIELD=ts", "KEY_FIELDS=shop", "AGGREGATES=count, sum(amount)",
	"WINDOW_SIZE=" + windowSize.String(), "MAX_OUT_OF_ORDERNESS=1s", "IDLE_TIMEOUT=3s", "SHOW_RESULTS=true",
}

// Run is the command `tidemark demo [--duration D]`. Of the environment, it takes only HTTP_ADDR.
func Run(ctx context.Context, version string, environ, args []string, stdout io.Writer) error {
	duration, err := parseArgs(args)
	if err != nil {
		return err
	}
	addresses, err := httpAddresses(environ)
	if err != nil {
		return err
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return fmt.Errorf("starting the embedded broker: %w", err)
	}
	defer cluster.Close()
	broker := cluster.ListenAddrs()[0]
	cfg, sidecar, err := listen(broker, version, addresses)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumeTopics(cfg.ResultsTopic, cfg.LateTopic, cfg.InvalidTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()

	fmt.Fprintf(stdout, "Orders of two shops arrive out of order on %d partitions. The sidecar runs with\n  %s\n\n", partitions, strings.Join(settings, "  "))
	fmt.Fprintf(stdout, "  broker  %s    try: kcat -b %s -t %s\n", broker, broker, cfg.ResultsTopic)
	if cfg.HTTPAddr != "" {
		fmt.Fprintf(stdout, "  status  http://%s/\n", sidecar.Addr())
	}
	fmt.Fprintf(stdout, "  reads   curl '%s/windows?key=north'\n\n", sidecar.ReadAddr())

	// Ctrl-C stops the producers only, so that the sidecar can still account for all they sent.
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer end(nil)
	n := &narrator{out: stdout, cfg: cfg, client: client, look: sidecar.Look, missed: make(chan time.Time, 16)}
	background.Go(func() { end(sidecar.Run(life)) })
	background.Go(func() { n.tellRecords(life) })
	background.Go(func() { n.tellStatus(life) })
	background.Go(func() { n.foldBack(life) })
	background.Go(func() { n.askOpenWindow(life, sidecar.ReadAddr()) })

	playing, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(life, stop)
	if duration > 0 {
		time.AfterFunc(duration, stop)
	}
	if err := play(playing, client, n.say); err != nil {
		return err
	}
	return n.tally(life)
}

func parseArgs(args []string) (time.Duration, error) {
	flags := usage.NewFlags("demo [--duration 25s]")
	text := flags.String("duration", (storyLength - time.Second).String(), "") // before the story starts over
	if _, err := flags.Parse(args, false); err != nil {
		return 0, err
	}
	duration, err := spec.ParseDuration(*text)
	if err != nil || duration < 0 {
		return 0, usage.Errorf("--duration takes a duration such as 25s, or 0 to run until Ctrl-C, not %q", *text)
	}
	return duration, nil
}

// httpAddresses lists where to try to listen. Unless HTTP_ADDR says otherwise, that is on
// loopback, and on the usual port if it is free, so that `tidemark status` finds the demo.
func httpAddresses(environ []string) ([]string, error) {
	isSet := func(variable string) bool {
		value, ok := strings.CutPrefix(variable, config.Prefix+"HTTP_ADDR=")
		return ok && strings.Trim(value, " \t\r\"'") != ""
	}
	if !slices.ContainsFunc(environ, isSet) {
		return []string{"127.0.0.1:9310", "127.0.0.1:0"}, nil
	}
	address, err := config.HTTPAddr(environ)
	return []string{cmp.Or(address, "off")}, err
}

func listen(broker, version string, addresses []string) (cfg config.Config, sidecar *replica.Sidecar, err error) {
	// The story is told from the topics and the status, so the log keeps to failures.
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	for _, address := range addresses {
		var environ []string
		for _, setting := range append([]string{"BROKERS=" + broker, "HTTP_ADDR=" + address, "READ_ADDR=127.0.0.1:0"}, settings...) {
			environ = append(environ, config.Prefix+setting)
		}
		if cfg, err = config.LoadWith(environ, true, config.Extensions{Log: log}); err != nil {
			break
		}
		if sidecar, err = replica.Listen(cfg.Setup, version); err == nil {
			break
		}
	}
	return cfg, sidecar, err
}
