package event

import "encoding/binary"

// JoinKey appends the key whose fields KeyColumns would yield.
func JoinKey(key []byte, columns []KeyColumn) []byte {
	if len(columns) == 1 {
		c := columns[0]
		if !c.Null && (len(c.Text) == 0 || c.Text[0] >= tagColumns) {
			key = append(key, tagText)
		}
		return append(key, c.Text...)
	}
	key = append(key, tagColumns)
	for _, c := range columns {
		key = append(binary.AppendUvarint(key, uint64(len(c.Name))), c.Name...)
		if c.Null {
			key = append(key, 0)
		} else {
			key = append(binary.AppendUvarint(key, uint64(len(c.Text))+1), c.Text...)
		}
	}
	return key
}
