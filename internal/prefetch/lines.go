//go:build amd64 || arm64

package prefetch

import "unsafe"

// lines asks for the cache lines of two addresses.
//
//go:noescape
func lines(a, b unsafe.Pointer)
