// Package prefetch asks the processor for memory that will soon be needed. Unlike a
// load, that does not wait, so other work goes on while the memory is on its way.
package prefetch

import "unsafe"

// Value asks for the beginning of a value.
func Value[T any](v *T) { lines(unsafe.Pointer(v), unsafe.Pointer(v)) }

// Both does so for two values, at the cost of one.
func Both[T any](a, b *T) { lines(unsafe.Pointer(a), unsafe.Pointer(b)) }

// Ends asks for the first and the last item of a list that is not empty.
func Ends[T any](list []T) { lines(unsafe.Pointer(&list[0]), unsafe.Pointer(&list[len(list)-1])) }
