package status

// Table is a table of LOOKUP, as this replica holds it.
type Table struct {
	// Name is what follows "as", and Source is a topic or file:PATH.
	Name, Source string
	// Until it is Loaded, no event is read.
	Loaded      bool
	Rows, Bytes int64
	// Trouble is why the table is not loaded, or else why it may be out of date.
	// It is a sentence with the way out, and empty while all is well.
	Trouble string
	// Unreadable counts the records of its topic that gave no row, and LastUnreadable says why.
	Unreadable     int64
	LastUnreadable string
	// Warnings are doubts about its source that do not keep it from loading.
	Warnings []string
}
