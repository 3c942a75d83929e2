package spec

// UndatedTables names the tables of LOOKUP that have no since. They hold only
// today's rows, so an old event that is read again may get another row than it had.
func (c *Spec) UndatedTables() (names []string) {
	for _, l := range c.Event.Lookups {
		if l.Since == nil {
			names = append(names, l.As)
		}
	}
	return names
}
