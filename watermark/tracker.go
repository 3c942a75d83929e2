package watermark

import "github.com/tidemark-stream/tidemark/internal/wire"

// Config is the policy of a [Tracker]. A zero duration switches its rule off.
type Config struct {
	// NewGenerator makes the generator of one input.
	NewGenerator func() Generator
	// BoundMs is the most by which a generator stays behind its newest event.
	BoundMs int64
	// Periodic moves the merged watermark at [Tracker.Emit] only.
	Periodic bool
	// IdleTimeoutMs is how long an input must be provably quiet to be idle.
	IdleTimeoutMs int64
	// IdleAdvance adds the quiet time to the watermark while all inputs are idle.
	IdleAdvance bool
	// MaxHoldMs is how far behind the leader a fully read input may hold the watermark.
	MaxHoldMs int64
	// MaxDriftMs is how far ahead of the slowest input another one may be read.
	// It must exceed MaxHoldMs.
	MaxDriftMs int64
}

// Tracker merges the watermarks of its inputs by their minimum.
//
// No input is ever left out of that minimum. One that is idle, or too far
// behind, is instead lifted to a floor, and only on proof that it had nothing
// to read (see [Tracker.Probe]). When the proofs stop, so does the watermark.
type Tracker struct {
	config Config
	inputs []input
	merged int64 // never falls

	holds minTree // each input's hold on the merged watermark
	pace  minTree // the same, for the inputs that others must wait for

	idleInputs int
	round      uint64 // probes taken so far
	probedAtMs int64
	peers      Progress
	advanceMs  int64 // where IdleAdvance has got to in this quiet spell, or None
}

type input struct {
	generator Generator
	ownMs     int64 // the greatest watermark of the generator
	floorMs   int64 // how far proofs let the merged watermark go regardless

	newestMs     int64 // the greatest event time, as far as it was believed
	claimed      Event // the greatest time and mark, believed or not
	lastMs       int64 // the time of the latest event
	beforeLastMs int64

	quietMs     int64
	stirredIn   uint64 // the round of the latest event at or after the watermark
	provedIn    uint64 // the round of the latest proof; 0 after a stall
	provedAtMs  int64
	end         int64  // as its leader last named it
	stillMs     int64  // how long the leader has kept naming it
	namedIn     uint64 // the round in which it last did
	namedAtMs   int64
	idle        bool
	stalled     bool // not known to be caught up
	paused      bool
	readToEnd   bool // by a bounded run
	gaveAnEvent bool // since the tracker was made
}

func (in *input) holdMs() int64 { return max(in.ownMs, in.floorMs) }

// holding reports whether the watermark waits for the input's next events.
func (in *input) holding() bool { return !in.idle || in.stalled }

// NewTracker returns a tracker without inputs, whose watermark is [None].
func NewTracker(config Config) *Tracker {
	return &Tracker{
		config: config, merged: None, advanceMs: None,
		holds: newMinTree(1), pace: newMinTree(1),
		peers: Progress{SlowestMs: End, LeaderMs: None},
	}
}

// Add adds an input and returns its number. It holds the watermark where it
// is until it gives an event or goes idle.
func (t *Tracker) Add() int {
	t.inputs = append(t.inputs, input{
		generator: t.config.NewGenerator(),
		end:       -1, ownMs: None, floorMs: None, newestMs: None, lastMs: None, beforeLastMs: None,
		claimed: Event{TimeMs: None, MarkMs: None},
	})
	added := len(t.inputs) - 1
	if added < t.holds.leaves() {
		t.place(added)
		return added
	}
	t.holds, t.pace = newMinTree(len(t.inputs)), newMinTree(len(t.inputs))
	for i := range t.inputs {
		t.place(i)
	}
	return added
}

// Watermark returns the merged watermark.
func (t *Tracker) Watermark() int64 { return t.merged }

// Own returns the watermark that an input's own events gave it.
func (t *Tracker) Own(i int) int64 { return t.inputs[i].ownMs }

// Newest returns the greatest event time of an input, or [None].
func (t *Tracker) Newest(i int) int64 { return t.inputs[i].newestMs }

// Observe takes the next event of an input. Its times count only up to
// limitMs, so that a fast clock cannot hurry the watermark; [End] sets no limit.
func (t *Tracker) Observe(i int, e Event, limitMs int64) {
	in := &t.inputs[i]
	in.gaveAnEvent = true
	if max(e.TimeMs, e.MarkMs) >= t.merged {
		t.stir(i)
	}
	in.claimed.TimeMs = max(in.claimed.TimeMs, e.TimeMs)
	if e.MarkMs > limitMs+1 && e.MarkMs > in.claimed.MarkMs {
		in.claimed.MarkMs = e.MarkMs
		in.claimed.Writer = e.Writer
		in.claimed.Writers = e.Writers
	}

	e = limited(e, limitMs)
	in.beforeLastMs = in.lastMs
	in.lastMs = e.TimeMs
	if e.TimeMs == None {
		in.lastMs = e.MarkMs + t.config.BoundMs
	}
	t.generate(i, e)
}

// stir notes an event that is not behind the watermark, which ends an input's quiet time.
func (t *Tracker) stir(i int) {
	in := &t.inputs[i]
	if in.idle {
		t.wake(i)
	}
	in.quietMs, in.stirredIn = 0, t.round
}

// limited holds an event to limitMs. A mark may be a millisecond later, as it
// says that nothing comes before it; and the end of the input is no clock reading.
func limited(e Event, limitMs int64) Event {
	e.TimeMs = min(e.TimeMs, limitMs)
	if e.MarkMs != End {
		e.MarkMs = min(e.MarkMs, limitMs+1)
	}
	return e
}

func (t *Tracker) generate(i int, e Event) {
	in := &t.inputs[i]
	in.newestMs = max(in.newestMs, e.TimeMs)
	if ms := in.generator.Observe(e); ms > in.ownMs {
		in.ownMs = ms
		t.update(i)
	}
}

// Finish notes that a bounded run has read all it will of an input. If the
// input is complete, it holds nothing back any more. If not, it keeps its
// hold for a later run, unless it gave no event in this one.
func (t *Tracker) Finish(i int, complete bool) {
	in := &t.inputs[i]
	in.readToEnd, in.stalled = true, false
	if complete {
		in.floorMs = End
	} else if !in.gaveAnEvent {
		t.setIdle(in, true)
	}
	t.update(i)
}

// Emit raises the merged watermark to the minimum of the inputs. Only a
// periodic tracker needs the call.
func (t *Tracker) Emit() {
	if len(t.inputs) > 0 {
		t.merged = max(t.merged, t.holds.least())
	}
}

// update follows every change to an input's hold or state.
func (t *Tracker) update(i int) {
	t.place(i)
	if !t.config.Periodic {
		t.Emit()
	}
}

func (t *Tracker) place(i int) {
	in := &t.inputs[i]
	t.holds.set(i, in.holdMs())
	if in.holding() && !in.readToEnd {
		t.pace.set(i, in.holdMs())
	} else {
		t.pace.set(i, End)
	}
}

// Input is a view of one input.
type Input struct {
	Generator Generator
	// HoldMs is how far the input lets the merged watermark go.
	HoldMs       int64
	Idle, Paused bool
}

// Input returns a view of input i.
func (t *Tracker) Input(i int) Input {
	in := &t.inputs[i]
	return Input{Generator: in.generator, HoldMs: in.holdMs(), Idle: in.idle, Paused: in.paused}
}

// AppendInput appends what an input must remember over a restart. Idleness is
// not part of it: that is proved afresh.
func (t *Tracker) AppendInput(b []byte, i int) []byte {
	in := &t.inputs[i]
	c := in.claimed
	b = wire.AppendVarints(b, in.ownMs, in.newestMs, c.TimeMs, c.MarkMs, int64(c.Writer), int64(c.Writers))
	return in.generator.AppendState(b)
}

// RestoreInput reads what [Tracker.AppendInput] wrote. If it was written with
// another kind of generator, the watermark is kept and the generator starts anew.
func (t *Tracker) RestoreInput(i int, b []byte, sameGenerator bool) error {
	in := &t.inputs[i]
	r := wire.Reader{Data: b}
	in.ownMs, in.newestMs = r.Varint(), r.Varint()
	in.claimed = Event{TimeMs: r.Varint(), MarkMs: r.Varint(), Writer: int(r.Varint()), Writers: int(r.Varint())}
	if r.Failed {
		return errCutShort
	}
	t.place(i)
	if !sameGenerator {
		return nil
	}
	return in.generator.RestoreState(r.Data)
}

// Resume sets the merged watermark that an earlier run reached.
func (t *Tracker) Resume(watermarkMs int64) { t.merged = max(t.merged, watermarkMs) }
