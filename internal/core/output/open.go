package output

// AppendOpen appends a window as a read shows it: a result in plain JSON,
// without what belongs to a firing.
func (e *Encoder) AppendOpen(dst []byte, r *Result) []byte {
	dst = e.appendIdentity(dst, r)
	for i, label := range e.labels {
		dst = append(dst, label...)
		dst = r.Columns.AppendJSON(dst, i)
	}
	return append(dst, '}')
}
