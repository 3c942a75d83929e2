package lookup

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// An Input is a partition of the job's input.
type Input struct {
	Topic     string
	Partition int32
}

// A Gate holds input records back until a table has every row that was committed
// before them. Offsets and timestamps of two topics say nothing of each other, so
// whoever fills the table proves it in this order:
//
//  1. Ask where the committed records of the waiting inputs end.
//  2. Ask where the table ends, and read that far.
//  3. Open the gate up to the first answer.
//
// One such round serves all the records that the inputs have, however many.
// Any goroutine may use a Gate.
type Gate struct {
	// Overdue is set while a round is taking far longer than it should.
	Overdue atomic.Bool
	knocked chan struct{}

	mu      sync.Mutex
	waiting map[Input]bool
	// openTo has, for an input, the first offset that must still wait.
	openTo map[Input]int64
}

// NewGate returns a gate that is closed to every record.
func NewGate() *Gate {
	return &Gate{knocked: make(chan struct{}, 1), waiting: map[Input]bool{}, openTo: map[Input]int64{}}
}

func (g *Gate) admits(in Input, offset int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if offset < g.openTo[in] {
		return true
	}
	g.waiting[in] = true
	select {
	case g.knocked <- struct{}{}:
	default:
	}
	return false
}

// Knocked receives when a record has been held back.
func (g *Gate) Knocked() <-chan struct{} { return g.knocked }

// TakeWaiting returns the inputs whose records were held back since the last call.
func (g *Gate) TakeWaiting() []Input {
	g.mu.Lock()
	defer g.mu.Unlock()
	inputs := slices.Collect(maps.Keys(g.waiting))
	clear(g.waiting)
	return inputs
}

// Open admits the records of some inputs that lie before the given offsets.
func (g *Gate) Open(ends map[Input]int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.Copy(g.openTo, ends)
}

// Close forgets what has been proved, so that it cannot be held against an input that is created anew.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.openTo)
}
