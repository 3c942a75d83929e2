package status

// CopyState is how far a copy has come.
type CopyState string

// The states of a copy.
const (
	// CopyCatchingUp is a copy that has more of the state log to read than a moment's worth.
	CopyCatchingUp CopyState = "catching_up"
	CopyCaughtUp   CopyState = "caught_up"
	// CopyDropped is a copy that was given up, so that the replica's own work has room under MAX_STATE.
	CopyDropped CopyState = "dropped"
)

// Copy is the state of a stage that another replica owns, which this one keeps by following its state log.
type Copy struct {
	Place
	State CopyState
	// HasCaughtUp is set once it has been level with the state log, and stays if it falls behind again.
	HasCaughtUp bool
	// BehindRecords counts the offsets of the state log that it has yet to read.
	BehindRecords int64
	// BehindMs is the time since it was last level with the state log, or since it was begun if it never was.
	BehindMs int64
	Bytes    int64
	// WatermarkMs is that of the last commit that it has read, or watermark.None.
	WatermarkMs int64
}

// Awaited reports whether the copy keeps its replica from being ready.
func (c Copy) Awaited() bool { return c.State == CopyCatchingUp && !c.HasCaughtUp }
