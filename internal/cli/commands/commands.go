// Package commands has the table of tidemark's commands. It finds the one that
// a command line names, and runs or describes it.
package commands

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
)

// Process is what a command gets from the process that runs it.
type Process struct {
	Version        string
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A command is one row of the table.
type command struct {
	// synopsis begins with the command's name. It is the one that the command gives to usage.NewFlags.
	synopsis string
	// summary is the command's line in the general help.
	summary string
	// description is what `tidemark help COMMAND` says. It is printed as it is written.
	description string
	options     []option
	run         runner
}

// An option is a flag or an operand, as the synopsis spells it.
type option struct{ name, meaning string }

// A runner takes the arguments that follow the command's name.
type runner func(ctx context.Context, p Process, args []string) error

func (c command) name() string {
	name, _, _ := strings.Cut(c.synopsis, " ")
	return name
}

// Run runs the command with a name, or describes it if its arguments ask for help.
func Run(ctx context.Context, p Process, name string, args []string) error {
	if name == "help" || isHelpFlag(name) {
		return help(p.Stdout, args)
	}
	c, err := find(name)
	if err != nil {
		return err
	}
	if asksForHelp(args) {
		return describe(p.Stdout, c)
	}
	return c.run(ctx, p, args)
}

func find(name string) (command, error) {
	if name == "--version" {
		name = "version"
	}
	for _, c := range table {
		if c.name() == name {
			return c, nil
		}
	}
	return command{}, usage.Errorf("there is no command %q; `tidemark help` lists the commands, and settings are environment variables", name)
}

func isHelpFlag(arg string) bool { return arg == "--help" || arg == "-help" || arg == "-h" }

// asksForHelp looks no further than "--", after which every argument is an operand.
func asksForHelp(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.ContainsFunc(args, isHelpFlag)
}

// settings loads the job's settings, and logs those that have no effect.
func (p Process) settings(needKafka bool) (config.Config, error) {
	cfg, err := config.Load(p.Environ, needKafka)
	if err != nil {
		return cfg, err
	}
	cfg.LogWarnings()
	return cfg, nil
}

// onKafka runs a command that takes the job's settings and talks to its cluster.
func onKafka(run func(context.Context, config.Config, []string, io.Writer) error) runner {
	return func(ctx context.Context, p Process, args []string) error {
		cfg, err := p.settings(true)
		if err != nil {
			return err
		}
		return run(ctx, cfg, args, p.Stdout)
	}
}

// onSidecar runs a command that needs no setting but the sidecar's address, so that no other can fail it.
func onSidecar(run func(context.Context, string, []string, io.Writer) error) runner {
	return func(ctx context.Context, p Process, args []string) error {
		address, err := config.HTTPAddr(p.Environ)
		if err != nil {
			return err
		}
		return run(ctx, address, args, p.Stdout)
	}
}
