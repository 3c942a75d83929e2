// Package watermark decides how far event time has come.
//
// A watermark is a claim about the future of an input: no event older than it
// will come. A [Generator] makes that claim for one partition, and a [Tracker]
// merges the claims of many into one that never falls.
//
// The package has no clock, goroutine or I/O. Times and facts about the
// partitions arrive as arguments.
package watermark
