package lookup

import "hash/maphash"

const (
	// Keys are spread over this many classes by their hash. A pass takes at least one.
	keyClasses = 64
	// From so many rows on, some classes tell how large all are.
	enoughToEstimate = 1000
)

// classSeed is not the index's, where the keys of one class would crowd together.
var classSeed = maphash.MakeSeed()

func classOf(key []byte) int { return int(maphash.Bytes(classSeed, key) % keyClasses) }

// Passes loads a log whose rows fit in the end, though they did not at some time
// in its past. It then takes only some of the keys, and the log is read again for
// the others. A log that always fitted takes one pass.
type Passes struct {
	Rows
	// The classes before from were loaded by earlier passes, and this one loads width more.
	from, width int
}

// NewPasses returns rows that are empty, for the first pass.
func NewPasses(keepDeleted bool) *Passes {
	return &Passes{Rows: Rows{KeepDeleted: keepDeleted}, width: keyClasses}
}

// Wants reports whether a write of the key belongs to this pass. One that an
// earlier pass has not read must also reach the keys that are loaded already.
func (p *Passes) Wants(key []byte, readBefore bool) bool {
	if p.width == keyClasses {
		return true
	}
	class := classOf(p.written(key))
	if class < p.from {
		return !readBefore
	}
	return class < p.from+p.width
}

// Narrow leaves half of this pass's keys to later ones. It reports false if it cannot.
func (p *Passes) Narrow() bool {
	keepsEveryVersion := p.histories.Len() > 0
	if p.width == 1 || keepsEveryVersion {
		return false
	}
	p.width /= 2
	p.retain(func(key []byte) bool { return classOf(key) < p.from+p.width })
	return true
}

// Next ends a pass, and reports whether there is another.
func (p *Passes) Next() bool {
	p.from += p.width
	p.Sweep()
	return p.from < keyClasses
}

// LeastBytes is, between two passes, a low estimate of what all rows will take.
func (p *Passes) LeastBytes() int64 {
	if p.Len() < enoughToEstimate {
		return p.entryBytes
	}
	return p.entryBytes * keyClasses / int64(p.from)
}
