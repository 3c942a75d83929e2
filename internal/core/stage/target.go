package stage

import "slices"

// A target is what a run makes of its events: windows, or parcels for the shards of their keys.
type target interface {
	// stateLimit returns the limit on the state that it holds, or 0 for none.
	stateLimit() int64
	// askedToAlign reports whether other stages want only the inputs that hold the watermark to be read.
	askedToAlign() bool
	// askedToWait reports whether other stages want no input to be read.
	askedToWait() bool
	postsOfItsKind() []Post
	// giveUpKept gives up the kept aggregates that are no longer wanted.
	giveUpKept()
	// passed returns up to where an input has had its effect, for those who come after the stage.
	passed(in *input) int64
}

type windowsTarget struct{ *run }

func (t windowsTarget) stateLimit() int64      { return t.stage.options.StateLimitBytes }
func (t windowsTarget) askedToAlign() bool     { return false }
func (t windowsTarget) askedToWait() bool      { return false }
func (t windowsTarget) postsOfItsKind() []Post { return t.posts.Windows }
func (t windowsTarget) passed(in *input) int64 { return in.at.Offset }

// routerTarget holds no state. It goes by that of the windows, so that the repartition topic stays bounded.
type routerTarget struct{ *run }

func (t routerTarget) stateLimit() int64      { return 0 }
func (t routerTarget) postsOfItsKind() []Post { return t.posts.Routers }
func (t routerTarget) passed(in *input) int64 { return in.Offset }

func (t routerTarget) askedToAlign() bool {
	return slices.ContainsFunc(t.posts.Windows, func(p Post) bool { return p.NearLimit })
}

func (t routerTarget) askedToWait() bool {
	bit := uint64(1) << t.stage.options.Shard
	return slices.ContainsFunc(t.posts.Windows, func(p Post) bool { return p.Backlogged&bit != 0 })
}
