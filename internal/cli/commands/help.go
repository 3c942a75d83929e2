package commands

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
)

const exitCodes = "Exit codes: 0 after a clean stop, 2 for wrong usage or settings, 1 for any other failure."

// help is the command `tidemark help [COMMAND]`.
func help(out io.Writer, args []string) error {
	switch {
	case len(args) == 0, args[0] == "help", isHelpFlag(args[0]):
		return listEverything(out)
	case len(args) > 1:
		return usage.Errorf("help describes one command at a time; usage: tidemark help [COMMAND]")
	}
	c, err := find(args[0])
	if err != nil {
		return err
	}
	return describe(out, c)
}

func listEverything(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(w, "tidemark computes event-time windows over a Kafka topic, exactly once.\n\nUsage: tidemark [COMMAND]\n\n")
	for _, c := range table {
		fmt.Fprintf(w, "  %s\t%s\n", c.name(), c.summary)
	}
	fmt.Fprintf(w, "  help\tPrint this help. `tidemark help COMMAND` describes one command and its options.\n\n%s\n\n", exitCodes)
	if err := w.Flush(); err != nil {
		return err
	}
	config.Help(out)
	return nil
}

func describe(out io.Writer, c command) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "Usage: tidemark %s\n\n%s\n\n", c.synopsis, c.description)
	for _, o := range c.options {
		fmt.Fprintf(w, "  %s\t%s\n", o.name, o.meaning)
	}
	if len(c.options) > 0 {
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, "Settings are environment variables, which `tidemark help` lists.")
	return w.Flush()
}
