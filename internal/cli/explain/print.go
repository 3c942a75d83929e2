package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
)

func writeJSON(out io.Writer, found []*finding) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, f := range found {
		if err := encoder.Encode(f); err != nil {
			return err
		}
	}
	return nil
}

func writeText(out io.Writer, found []*finding, notes []string) error {
	var b strings.Builder
	for _, f := range found {
		f.writeText(&b)
		b.WriteString("\n")
	}
	if len(found) > 0 {
		b.WriteString("Times, keys, rows, values and windows are as today's settings and tables give them.\n")
	}
	for _, note := range notes {
		b.WriteString(printable(note) + "\n")
	}
	_, err := io.WriteString(out, b.String())
	return err
}

var windowStates = map[string]string{"open": ", which is open, so its result is yet to come", "fired": ", which has fired"}

func (f *finding) writeText(b *strings.Builder) {
	fmt.Fprintf(b, "%s partition %d offset %d", f.Topic, f.Partition, f.Offset)
	if f.Item != nil {
		fmt.Fprintf(b, " item %d", *f.Item)
	}
	b.WriteString("\n")
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(b, "  %-7s %s\n", label, printable(text))
		}
	}
	verdict := string(f.Fate)
	if f.Reason != "" {
		verdict += " (" + f.Reason + ")"
	}
	if f.Inferred {
		verdict += " (inferred from today's settings)"
	}
	line("fate", verdict+": "+f.Why)
	line("time", f.Time)
	line("key", string(f.Key))
	for _, table := range slices.Sorted(maps.Keys(f.Rows)) {
		line("row", table+": "+cmp.Or(pairs(f.Rows[table]), "none was found, or its fields are null"))
	}
	line("values", pairs(f.Values))
	for _, w := range f.Windows {
		line("window", strings.TrimSpace(w.Size+" "+w.Start)+" to "+w.End+windowStates[w.State])
	}
	if f.MoreWindows > 0 {
		line("window", fmt.Sprintf("and %d more", f.MoreWindows))
	}
	for _, note := range f.Notes {
		line("note", note)
	}
}

func pairs(values map[string]json.RawMessage) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, name+"="+string(values[name]))
	}
	return strings.Join(parts, ", ")
}

// printable keeps the records' own text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
