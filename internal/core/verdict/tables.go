package verdict

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/plural"
)

const checkTable = "check the source that TIDEMARK_LOOKUP names; it is tried again by itself"

// Tables finds what is wrong with the tables of LOOKUP.
func Tables(tables []status.Table) (findings []Finding) {
	for _, t := range tables {
		var f Finding
		switch table := "the LOOKUP table " + t.Name; {
		case t.Trouble != "" && !t.Loaded:
			f = find(status.Warning, status.Stuck, "A lookup table cannot be loaded", "no event is read until "+table+" is loaded: "+t.Trouble, checkTable)
		case t.Trouble != "":
			f = find(status.Warning, status.FieldMissing, "A lookup table may be out of date", table+" keeps the rows that it had: "+t.Trouble, checkTable)
		case t.Unreadable > 0 && t.Loaded:
			f = find(levelIf(t.Rows == 0, status.Warning, status.OK), status.FieldMissing, "Records of a lookup table cannot be read",
				fmt.Sprintf("%s has %s, and could not read %d of the records of %s: %s", table, plural.Of(t.Rows, "row"), t.Unreadable, t.Source, t.LastUnreadable),
				"have the table's producer give every record a key, and a value in the format that TIDEMARK_FORMAT names")
		default:
			continue
		}
		findings = append(findings, f.about("table "+t.Name))
	}
	return findings
}

// blockage explains a record that waits for a schema or a table.
func (j *judge) blockage(p *status.Partition, forMs int64) Finding {
	level := levelIf(forMs < longMs, status.Warning, status.Failing)
	reason := fmt.Sprintf("%s has waited %s at offset %d: %s", name(p.Source), span(forMs), p.Offset, p.Blocked)
	if p.BlockedBySchema {
		return find(level, status.Registry, "Waiting for the schema registry", reason,
			"check the registry and TIDEMARK_SCHEMA_REGISTRY_URL; the record is tried again until it can be read, and nothing is lost")
	}
	for _, t := range j.Tables {
		if !t.Loaded && t.Trouble != "" {
			return find(level, status.Stuck, "A lookup table cannot be loaded", reason, checkTable).about("table " + t.Name)
		}
	}
	return find(status.Warning, status.Backlog, "Waiting for a lookup table", reason, "wait; the larger the table, the longer this takes, and nothing is lost meanwhile")
}
