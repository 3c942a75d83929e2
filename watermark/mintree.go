package watermark

// minTree keeps the least of many values, at O(log n) a change. The leaves are
// its second half, and every other node is the lesser of its two children.
type minTree []int64

func newMinTree(leaves int) minTree {
	size := 1
	for size < leaves {
		size *= 2
	}
	tree := make(minTree, 2*size)
	for i := range tree {
		tree[i] = End
	}
	return tree
}

func (t minTree) leaves() int  { return len(t) / 2 }
func (t minTree) least() int64 { return t[1] }

func (t minTree) set(leaf int, value int64) {
	for node := t.leaves() + leaf; node >= 1 && t[node] != value; node /= 2 {
		t[node] = value
		value = min(value, t[node^1])
	}
}

// leastBut returns the least value of all leaves but one.
func (t minTree) leastBut(leaf int) int64 {
	least := End
	for node := t.leaves() + leaf; node > 1; node /= 2 {
		least = min(least, t[node^1])
	}
	return least
}
