package field

import (
	"math/bits"
)

// MaxRows is how many payloads are read together.
const MaxRows = 64

// Rows is a set of payloads, by their places among those that are read together.
type Rows uint64

// First returns the least place in a set that is not empty. Go through a set thus:
//
//	for left := rows; left != 0; left = left.Rest() { row := left.First() }
func (r Rows) First() int { return bits.TrailingZeros64(uint64(r)) & (MaxRows - 1) }

// Rest returns the set without its first.
func (r Rows) Rest() Rows { return r & (r - 1) }

// RunFrom returns how many consecutive places the set has, from one on.
func (r Rows) RunFrom(row int) int { return bits.TrailingZeros64(^(uint64(r) >> row)) }

// FirstRows returns the set of the first so many places.
func FirstRows(count int) Rows { return 1<<count - 1 }

// Row returns the set of one place.
func Row(row int) Rows { return 1 << (row & (MaxRows - 1)) }

// A Column has one wanted value of each payload.
type Column [MaxRows]Value

// Columns are the wanted values of payloads that share a schema. A format fills them one
// field at a time, in a loop over all payloads. So it decides only once what to do with
// each field, and the processor can work on several payloads at a time.
//
// Columns never refuse a payload. One that is faulty or unusual drops out of the rows,
// and is then read by itself.
type Columns struct {
	columns []column
	// byNode has the same columns, or nil, by Node.Index.
	byNode []*Column
	// used are the rows that Clear was last given.
	used Rows
}

type column struct {
	into   *Value
	values *Column
}

// Add returns the column of a wanted node, which it makes if there is none.
func (c *Columns) Add(n *Node) *Column {
	if known := c.OfNode(n.Index); known != nil {
		return known
	}
	added := column{n.Into, new(Column)}
	c.columns = append(c.columns, added)
	c.byNode = append(c.byNode, make([]*Column, max(n.Index+1-len(c.byNode), 0))...)
	c.byNode[n.Index] = added.values
	return added.values
}

// OfNode returns the column of the node with that index, or nil.
func (c *Columns) OfNode(index int) *Column {
	if uint(index) < uint(len(c.byNode)) {
		return c.byNode[index]
	}
	return nil
}

// Of returns the column of a wanted value, or nil if the value is missing in every row.
func (c *Columns) Of(into *Value) *Column {
	for _, known := range c.columns {
		if known.into == into {
			return known.values
		}
	}
	return nil
}

// Clear makes every value missing, for payloads in some rows.
func (c *Columns) Clear(rows Rows) {
	// The earlier rows would keep their records in memory.
	for _, column := range c.columns {
		clear(column.values[:bits.Len64(uint64(rows|c.used))])
	}
	c.used = rows
}

// Load puts the values of one row into the tree. It leaves those alone that the schema lacks.
func (c *Columns) Load(row int) {
	for _, column := range c.columns {
		*column.into = column.values[row&(MaxRows-1)]
	}
}

// Store is the reverse of Load, for a row that has been cleared. A value gets its column when it first occurs.
func (c *Columns) Store(tree *Tree, row int) {
	for _, n := range tree.Wanted {
		if n.Into.Kind != Missing {
			c.Add(n)[row&(MaxRows-1)] = *n.Into
		}
	}
}
