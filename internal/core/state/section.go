package state

import (
	"github.com/tidemark-stream/tidemark/windows"
)

// A Part is state that saves itself as entries. A windows.Engine is one, and says what the methods must do.
type Part interface {
	Save(windows.Log) windows.Saved
	Apply(windows.Entry) error
	Settle(windows.Progress) error
}

// A Section is a part under its name. Sections share the chunks of one log, and
// with them one rule for when unchanged state is written again.
type Section struct {
	// A section whose Definition changes starts empty.
	Name, Definition string
	Part
}

// Windows names the section of a job's only or smallest windows.
const Windows = "windows"

// An entry begins with the id of its section. Format 1 had only these.
const (
	format1WindowsID = 1
	inputsID         = 2
)

// StoredSection is what a checkpoint says of a section.
type StoredSection struct {
	ID         uint64 `json:"id"`
	Name       string `json:"name"`
	Definition string `json:"definition,omitempty"`
	progress
}

// progress is a windows.Progress as it is stored.
type progress struct {
	FiredMs   int64 `json:"fired_ms"`
	ClosedMs  int64 `json:"closed_ms"`
	FiredKeys int   `json:"fired_keys,omitempty"`
}

func (c *Checkpoint) find(s Section) (stored StoredSection, ok bool) {
	for _, stored := range c.Sections {
		if stored.Name == s.Name && stored.Definition == s.Definition {
			return stored, true
		}
	}
	return StoredSection{}, false
}

func (c *Checkpoint) findOrAdd(s Section) StoredSection {
	if stored, ok := c.find(s); ok {
		return stored
	}
	c.LastSectionID = max(c.LastSectionID, inputsID) + 1
	return StoredSection{ID: c.LastSectionID, Name: s.Name, Definition: s.Definition}
}
