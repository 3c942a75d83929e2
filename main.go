// Command tidemark computes event-time windows over a Kafka topic.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // the image has no zone files

	"github.com/tidemark-stream/tidemark/internal/cli/collector"
	"github.com/tidemark-stream/tidemark/internal/cli/commands"
	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
)

// version is set by the release build.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	name, args := "run", os.Args[1:]
	if len(args) > 0 {
		name, args = args[0], args[1:]
	}

	slog.SetDefault(config.Logger(os.Environ()))
	go collector.Tune(ctx)
	process := commands.Process{Version: buildVersion(), Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	err := commands.Run(ctx, process, name, args)
	problems, wrongUsage := errors.AsType[usage.Error](err)
	switch {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return
	case wrongUsage:
		for _, problem := range problems {
			fmt.Fprintln(os.Stderr, "tidemark:", problem)
		}
		os.Exit(2)
	case name == "run":
		slog.Error(err.Error())
	default:
		fmt.Fprintln(os.Stderr, "tidemark:", err)
	}
	os.Exit(1)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}
